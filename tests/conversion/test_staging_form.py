import ast
import functools
import traceback

import pytest
from eager_runtime import Eager, Unsupported, run_eagerly
from sample_programs import PROGRAMS, Derived, closures, outcome

import autograph as ag
from autograph.staging_source import convert_for_staging, run_mode, undecorated

NATIVE = (
    *(ast.If, ast.While, ast.For, ast.Try, ast.With, ast.Match, ast.Raise, ast.Assert, ast.Break, ast.Continue),
    *(ast.Yield, ast.comprehension, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.List, ast.Dict, ast.JoinedStr),
)


@pytest.mark.parametrize("function", PROGRAMS)
def test_does_what_python_does(function):
    for n in range(6):
        assert outcome(run_eagerly, function, n) == outcome(function, n)


@pytest.mark.parametrize("function", PROGRAMS)
def test_nothing_is_left_native(function):
    tree = ast.parse(convert_for_staging(function).source)
    assert not [node for node in ast.walk(tree) if isinstance(node, NATIVE)]


def test_private_names_and_bare_super():
    for n in range(4):
        assert run_eagerly(Derived.describe, Derived(), n) == Derived().describe(n)


def test_only_what_is_read_later_is_live():
    def function(n):
        total = 0
        for i in range(n):
            square = i * i
            total += square
        return total

    assert "ag__.variables(lambda: (i, square, total), ('total',))" in convert_for_staging(function).source


def test_nested_functions_map_to_their_originals():
    originals = convert_for_staging(closures).originals
    assert sorted(code.co_name for code in originals) == ["<lambda>", "add"]
    assert all(old in closures.__code__.co_consts and old.co_name == new.co_name for new, old in originals.items())


def test_closure_is_only_the_runtime_and_the_scope():
    code = convert_for_staging(Derived.describe)
    assert code.instantiate(Eager(code), None).__code__.co_freevars == ("ag__", "scope__")


def test_unsupported_construct_is_refused_at_its_line_when_reached():
    def function(n):
        if n:

            class Local:
                pass

        return n

    assert run_eagerly(function, 0) == 0
    with pytest.raises(Unsupported, match="class") as caught:
        run_eagerly(function, 1)
    frame = traceback.extract_tb(caught.tb)[-2]
    assert (frame.filename, frame.name, frame.line) == (__file__, "function", "class Local:")


def test_producer_starts_afresh_each_time():
    def countdown(n):
        while n:
            yield n
            n -= 1

    class Twice(Eager):
        def generator(self, producer):
            return self.comprehension("list", producer) + self.comprehension("list", producer)

    code = convert_for_staging(countdown)
    runtime = Twice(code)
    assert runtime.made_function(code.instantiate(runtime, countdown))(2) == [2, 1, 2, 1]


def test_long_elif_chain_stays_flat(module_from):
    branches = "".join(f"    elif n == {i}:\n        n = {-i}\n" for i in range(1, 1001))
    function = module_from(f"def f(n):\n    if n == 0:\n        return None\n{branches}    return n\n").f
    assert [run_eagerly(function, n) for n in (0, 1000, 1001)] == [None, -1000, 1001]


def test_converted_function_stands_for_its_original():
    for converted in (ag.convert(closures), ag.to_graph(closures)):
        assert convert_for_staging(converted) is convert_for_staging(closures)


def test_marks_are_not_passed_on_by_wraps():
    marked = ag.do_not_convert(ag.RunMode.PY_FUNC, float)(closures)
    wrapper = functools.wraps(marked)(lambda n: marked(n))
    assert (run_mode(marked), undecorated(marked)) == ((ag.RunMode.PY_FUNC, float), closures)
    assert (run_mode(wrapper), undecorated(wrapper)) == (None, wrapper)
