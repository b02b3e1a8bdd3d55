"""Work is counted in Python calls, so that these tests do not depend on the machine."""

import cProfile
import itertools
import linecache
import pstats
import textwrap

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.tracing import effort

ARGUMENTS = np.float64(1), np.arange(3.0)
_file_numbers = itertools.count()


def _function(body, before=""):
    source = f"{before}\ndef f(x, a):\n{textwrap.indent(body, '    ')}\n    return x\n"
    name, namespace = f"<generated {next(_file_numbers)}>", {"__name__": "generated", "np": np}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)
    return namespace["f"]


def _each(template, count):
    return "".join(template.replace("#", str(i)) + "\n" for i in range(count))


def _nested(start, innermost, depth):
    loops = "".join(f"{'    ' * i}for i{i} in range(int(x)):\n" for i in range(depth))
    return f"{start}\n{loops}{'    ' * depth}{innermost}"


def _work(function):
    staged, profile = ag.function(function, backend="numpy"), cProfile.Profile(builtins=False)
    profile.runcall(staged.get_concrete_function, *ARGUMENTS)
    assert staged(*ARGUMENTS) is not None
    return sum(row[1] for (file, _, _), row in pstats.Stats(profile).stats.items() if "runtime" in file)


HELPER = "def first(a):\n    kept = []\n    for item in a:\n        kept.append(item)\n    return kept[0]"
PROGRAMS = {
    "straight": lambda n: (_each("v# = x = x * 1.5 + a[0]", n),),
    "branches": lambda n: (_each("if x > #:\n    x = x - 1", n),),
    "loops": lambda n: (_each("for i in range(3):\n    x = x + a[i]", n),),
    "elif": lambda n: ("if x < 0:\n    x = -x\n" + _each("elif x < #:\n    x = x * #", 2 * n),),
    "returns": lambda n: (_each("if x > #:\n    x = x / 2\nif x < -#:\n    return x", n),),
    "trips": lambda n: (f"for g in (np.sin, np.cos) * {n}:\n    x = g(x)\n    if x > 5:\n        break",),
    "globals": lambda n: (_each("x = x + G#", n), _each("G# = #.5", n)),
    "objects": lambda n: (_each("G#.v += x", n), "class Box:\n    v = 1.0\n" + _each("G# = Box()", n)),
    "unrolled loops": lambda n: (_each("for i in range(2):\n    x = (np.sin, np.cos)[i](x)", n // 2),),
    "comprehensions": lambda n: (_each("x = x + len([v for v in range(int(x)) if v > #])", n // 2),),
    "lists in helpers": lambda n: (_each("x = x + first(a)", n // 2), HELPER),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_ten_times_the_code_takes_about_ten_times_the_work(name):
    small, large = (_work(_function(*PROGRAMS[name](size))) for size in (8, 80))
    assert large < 13 * small


def test_many_growing_lists_do_not_each_restart_the_trace():
    grows = "kept = []\nfor i in range(2):\n    kept.append(x)\nx = kept[0] + 1"
    small, large = (_work(_function(_each(grows, count))) for count in (25, 75))
    assert large < 3 * small


@pytest.mark.parametrize(
    ("start", "innermost"), [("t = 0", "t += a[0]"), ("t = [0]", "t[0] += a[0]"), ("global G", "G += a[0]")]
)
def test_nested_loops_do_not_double_the_work_at_each_level(start, innermost):
    shallow, deep = (_work(_function(_nested(start, innermost, depth), "G = 0")) for depth in (3, 6))
    assert deep < 4 * shallow


def test_many_written_objects_may_become_one():
    function = _function(*PROGRAMS["objects"](40))
    staged, namespace = ag.function(function, backend="numpy"), function.__globals__
    staged(*ARGUMENTS)
    namespace["G0"] = namespace["G39"]
    staged(*ARGUMENTS)
    assert (namespace["G0"].v, namespace["G1"].v) == (4, 3)


@pytest.mark.parametrize(
    ("body", "before", "limit"),
    [
        ("for g in (np.sin,) * 2001:\n    pass", "", "unrolled more than 2000 times"),
        ("for g in T:\n    for h in T:\n        pass", "T = (np.sin,) * 200", "2,100 copies"),
        ("g0(x)", "".join(f"def g{i}(x):\n    g{i + 1}(x)\n" for i in range(201)), "more than 200 deep"),
    ],
    ids=["trips", "copies", "depth"],
)
def test_a_runaway_trace_meets_a_limit(monkeypatch, body, before, limit):
    monkeypatch.setattr(effort, "MOST_COPIES", 2100)  # to spare the suite's time
    with pytest.raises(ag.StagingError, match=rf"<generated \d+>:\d+: .*{limit}"):
        ag.function(_function(body, before))(*ARGUMENTS)
