"""Code that looks at frames sees the user's file, function and line."""

import linecache
import logging
import sys
import traceback
import warnings

import numpy as np
import pytest

import autograph as ag


def failing(kind):
    for _ in range(2):
        while kind:
            if kind == "raise":
                raise KeyError("key") from OSError("cause")
            assert kind != "assert", "message"
            if kind == "truth" and np.ones(2):
                pass
            for _ in 1 if kind == "iterate" else ():
                pass
            kind == "builtin" and int("x")
            if kind == "bind":
                unbound = 1
            return unbound


@pytest.mark.parametrize("kind", ["raise", "assert", "truth", "iterate", "builtin", "unbound"])
def test_traceback_holds_only_the_users_frames(kind):
    errors = []
    for function in (failing, ag.convert(failing)):
        with pytest.raises(Exception) as caught:
            function(kind)
        errors.append(caught.value)
    expected, actual = (traceback.extract_tb(error.__traceback__)[1:] for error in errors)
    assert {(frame.filename, frame.name) for frame in actual} == {(__file__, "failing")}
    assert actual[-1].lineno == expected[-1].lineno
    assert len({(type(error), str(error).split("\n")[0], repr(error.__cause__)) for error in errors}) == 1


def test_method_call_is_reported_on_its_own_line(module_from):
    function = module_from("def f(text):\n    return (text\n        .strip()\n        .index('z'))\n").f
    with pytest.raises(ValueError, match="not found") as caught:
        ag.to_graph(function)("abc")
    assert traceback.extract_tb(caught.tb)[-1].lineno == 4


def complain(level):
    for _ in range(1):
        if level:
            warnings.warn("old", DeprecationWarning, level)
            logging.getLogger("user").warning("old", stacklevel=level)


def caller(level):
    while level:
        return complain(level)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_warnings_and_logging(level, caplog):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function in (caller, ag.convert(caller)):
            function(level)
    assert len(caught) == len(caplog.records) == 2
    assert len({(warning.filename, warning.lineno) for warning in caught}) == 1
    assert len({(record.pathname, record.funcName, record.lineno) for record in caplog.records}) == 1


def test_frame_of_the_caller():
    def callers():
        for _ in range(1):
            if True:
                return [frame.f_code.co_name for frame in (sys._getframe(1), sys._getframe().f_back.f_back)]

    def middle():
        if True:
            return callers()

    assert ag.convert(middle)() == middle() == ["middle", "test_frame_of_the_caller"]


def test_locals_eval_and_exec_in_blocks():
    outer = "outer"

    def function(n):
        first = outer
        for i in range(n):
            if i:
                later = 3
                exec("made = first * 2")
                return {**locals()}, dir(), eval("n + later"), [eval("j") for j in range(2)]

    assert ag.to_graph(function)(2) == function(2)


def test_shadowed_builtins_are_called_as_they_are():
    def function(locals, eval, super):
        if locals:
            return locals(), eval("text"), super()

    assert ag.to_graph(function)(list, len, dict) == ([], 4, {})


def test_tracing_sees_the_lines_that_run():
    def function(n):
        total = 0
        for i in range(n):
            if i == 5:
                total = None
            total += i
        return total

    def lines_run(run):
        lines, previous = set(), sys.gettrace()

        def trace(frame, event, _):
            if event == "line" and frame.f_code.co_name == "function":
                lines.add(frame.f_lineno)
            return trace

        sys.settrace(trace)
        try:
            run(2)
        finally:
            sys.settrace(previous)
        return lines - {function.__code__.co_firstlineno}

    assert lines_run(ag.to_graph(function)) == lines_run(function)


def test_source_map():
    source_map, lines = ag.to_graph(caller).ag_source_map, ag.to_code(caller).splitlines()
    assert list(source_map) == list(range(1, len(lines) + 1))
    for generated, written in [("ag__.while_stmt(", "while level:"), ("warnings.warn)", 'warnings.warn("old"')]:
        file, line, _ = source_map[next(number for number, text in enumerate(lines, 1) if generated in text)]
        assert file == __file__
        assert written in linecache.getline(file, line)


def test_nested_definitions_keep_their_names():
    def function(n):
        if n:

            class Local:
                size = 2 if n else 0

                def method(self):
                    return self.size and (lambda: sys._getframe().f_code.co_qualname)()

            return Local.__qualname__, Local.method.__qualname__, Local().method()

    assert ag.to_graph(function)(1) == function(1)
