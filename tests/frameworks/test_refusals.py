"""What no framework can express is refused with the user's line and variable, and what fails at run time says why."""

import inspect
import random
import re

import numpy as np
import pytest

import autograph as ag
from tests.frameworks.programs import INPUTS

POSITIVE, NEGATIVE = INPUTS[0], INPUTS[1]  # the signs of `x[0]`; `n` is 3 and 0


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    (offset,) = (offset for offset, line in enumerate(lines) if line.rstrip().endswith("# here"))
    return f"{__file__}:{first + offset}: "


class Counter:
    def __init__(self):
        self.count = 0

    def bump(self):
        self.count += 1


COUNTER, LOG, TABLE, CALLS = Counter(), [], {}, 0


def none_against_array(lib, x, w, n):
    y = None
    if x[0] > 0:  # here
        y = x
    return y


def falls_off_the_end(lib, x, w, n):
    if x[0] > 0:  # here
        return x


def different_strings(lib, x, w, n):
    if x[0] > 0:  # here
        mode = "up"
    else:
        mode = "down"
    return x if mode == "up" else w


def different_dtypes(lib, x, w, n):
    return x[0] if x[0] > 0 else n  # here


def dtype_changes_in_a_dict(lib, x, w, n):
    state = {"parts": (w, n)}
    while x[0] > 0:  # here
        x, state = x - 1, {"parts": (w, x[0])}
    return state


def tuple_grows(lib, x, w, n):
    seen = ()
    for _ in range(n):  # here
        seen += (x,)
    return seen


def vector_test(lib, x, w, n):
    if x > 0:  # here
        x = w
    return x


def writes_an_attribute(lib, x, w, n):
    if x[0] > 0:  # here
        COUNTER.count = n
    return x


def callee_writes_an_attribute(lib, x, w, n):
    for _ in range(n):  # here
        COUNTER.bump()
    return x


def writes_a_computed_attribute(lib, x, w, n):
    name = "count"
    if x[0] > 0:  # here
        setattr(COUNTER, name, n)
    return x


def adds_a_computed_attribute(lib, x, w, n):
    for _ in range(n):  # here
        vars(COUNTER)["ex" + "tra"] = 1
    return x


def appends_to_a_computed_attribute(lib, x, w, n):
    holder, name = Counter(), "rows"
    setattr(holder, name, [])
    if x[0] > 0:  # here
        getattr(holder, name).append(1)
    return x


def appends_to_a_global(lib, x, w, n):
    for value in x:  # here
        LOG.append(value)
    return x


def writes_through_an_alias(lib, x, w, n):
    table = TABLE
    if x[0] > 0:  # here
        table["last"] = x
        x = x * len(TABLE)
    return x


def writes_a_global(lib, x, w, n):
    global CALLS
    if x[0] > 0:  # here
        CALLS += 1
    return x


def make_nonlocal_writer():
    total = 0

    def writes_a_nonlocal(lib, x, w, n):
        nonlocal total
        if x[0] > 0:  # here
            total += 1
        return x

    return writes_a_nonlocal


def writes_a_numpy_array(lib, x, w, n):
    marks = np.zeros(2)
    if x[0] > 0:  # here
        marks[0] = 1
    return x * marks.sum()


def draws_a_python_random_number(lib, x, w, n):
    for _ in range(n):  # here
        x = x + random.random()
    return x


def advances_an_iterator(lib, x, w, n):
    steps = iter([1, 2, 3, 4])
    for _ in range(n):  # here
        x = x + next(steps)
    return x


def breaks_out_of_a_shared_iterator(lib, x, w, n):
    steps = iter([1, 2, 3, 4])
    for step in steps:  # here
        if x[0] > step:
            break
    return x + next(steps)


def comprehension_over_a_staged_range(lib, x, w, n):
    return [x * i for i in range(n)]  # here


def closure_adds_to_a_partly_assigned_variable(lib, x, w, n):
    def shifted():
        return x + y  # here

    if n:
        y = w
    return shifted()


def comprehension_tests_a_partly_assigned_variable(lib, x, w, n):
    if n:
        flag = x[0] > 0
    return [x if flag else w for _ in range(2)]  # here


def any_with_a_write(lib, x, w, n):
    seen = []
    return any(seen.append(i) or x[i] > 0 for i in range(4))  # here


def all_with_a_print(lib, x, w, n):
    return all(print(end="") or x[i] > 0 for i in range(4))  # here


def any_of_a_shared_generator(lib, x, w, n):
    signs = (x[i] > 0 for i in range(4))
    return any(signs), next(signs)  # here


REFUSALS = [
    (comprehension_tests_a_partly_assigned_variable, "a closure or comprehension reads 'flag'"),
    (any_with_a_write, "`any` or `all` stops .* 'seen' would change for every item"),
    (all_with_a_print, "`any` or `all` stops .* a `print` would run for every item"),
    (any_of_a_shared_generator, "`any` or `all` stops .* use up the generator 'signs'"),
    (closure_adds_to_a_partly_assigned_variable, "a closure or comprehension reads 'y', .*; give it a value"),
    (none_against_array, r"'y' is float32\[4\] if the test holds and None otherwise.*; make it an array"),
    (falls_off_the_end, r"the returned value is float32\[4\] if the test holds and None otherwise"),
    (different_strings, "'mode' is 'up' if the test holds and 'down' otherwise"),
    (different_dtypes, r"the result is float32\[\] if the test holds and int\d\d\[\] otherwise.*; cast"),
    (dtype_changes_in_a_dict, r"'state\['parts'\]\[1\]' is int\d\d\[\] before the loop and float32\[\] after a trip"),
    (tuple_grows, "'seen' is a tuple of length 0 before the loop and a tuple of length 1 after a trip"),
    (vector_test, r"one number is needed here, not bool\[4\]; reduce it"),
    (writes_an_attribute, "'COUNTER.count' would change .* whichever way this test goes; keep the value in a local"),
    (callee_writes_an_attribute, "'COUNTER.count' would change .* not on each trip"),
    (writes_a_computed_attribute, "'COUNTER.count' would change"),
    (adds_a_computed_attribute, "'COUNTER.(extra|__dict__)' would change"),
    (appends_to_a_computed_attribute, "'holder.rows' would change"),
    (appends_to_a_global, "'LOG' would change"),
    (writes_through_an_alias, "'(table|TABLE)' would change"),
    (writes_a_global, "'CALLS' would change"),
    (make_nonlocal_writer(), "'total' would change"),
    (writes_a_numpy_array, "'marks' would change"),
    (draws_a_python_random_number, "'random.random' would change"),
    (advances_an_iterator, "'steps' would change"),
    (breaks_out_of_a_shared_iterator, "this loop ends on a staged test, .* use up the iterator 'steps'"),
    (comprehension_over_a_staged_range, "the number of items depends on the data.*write a loop"),
]


@pytest.mark.parametrize(("program", "message"), REFUSALS, ids=[program.__name__ for program, _ in REFUSALS])
def test_refusal(framework, program, message):
    with pytest.raises(ag.StagingError, match=re.escape(marked_line(program)) + message):
        framework.Staged(program).results(*POSITIVE)
    assert (vars(COUNTER), LOG, TABLE, CALLS) == ({"count": 0}, [], {}, 0)


def failing_assert(lib, x, w, n):
    assert x[0] > 0, "{braces} and 100% stay"  # here
    return x


def assert_in_a_branch_without_results(lib, x, w, n):
    if x[0] < 0:
        assert n, "no trips"  # here
    return x


def assert_in_a_loop_without_results(lib, x, w, n):
    for value in x:
        assert value != 0.125, "an eighth"  # here
    return x


def raise_in_a_branch(lib, x, w, n):
    if x[0] < 0:
        raise ValueError("negative")  # here
    return x


def reads_an_unassigned_variable(lib, x, w, n):
    for _ in range(n):
        last = x
    return last  # here


def augments_an_unassigned_variable(lib, x, w, n):
    if n:
        y = x * 0
    y += x  # here
    return y


def zero_step(lib, x, w, n):
    for _ in range(0, 0, n):  # here
        x = x + 1
    return x


FAILURES = [
    (failing_assert, "AssertionError: {braces} and 100% stay"),
    (assert_in_a_branch_without_results, "AssertionError: no trips"),
    (assert_in_a_loop_without_results, "AssertionError: an eighth"),
    (raise_in_a_branch, "ValueError: negative"),
    (reads_an_unassigned_variable, "UnboundLocalError: 'last' has no value"),
    (augments_an_unassigned_variable, "UnboundLocalError: 'y' has no value"),
    (zero_step, "ValueError: range() arg 3 must not be zero"),
]


@pytest.mark.parametrize(("program", "message"), FAILURES, ids=[program.__name__ for program, _ in FAILURES])
def test_fails_only_on_the_path_where_python_does(framework, program, message):
    staged = framework.Staged(program)
    np.testing.assert_array_equal(staged.results(*POSITIVE)[0], POSITIVE[0])
    with pytest.raises(framework.RunError) as failure:
        staged.results(*NEGATIVE)
    assert marked_line(program) + message in str(failure.value).replace("\\'", "'")  # TensorFlow escapes quotes


@pytest.mark.parametrize("use", [lambda lib, y: lib.tanh(y), lambda lib, y: y.shape, lambda lib, y: 2 * y[0]])
def test_a_closure_cannot_pass_on_a_partly_assigned_variable(framework, use):
    def program(lib, x, w, n):
        if n:
            y = w
        return (lambda: use(lib, y))()

    with pytest.raises(ag.StagingError, match="a closure or comprehension reads 'y'"):
        framework.Staged(program).results(*POSITIVE)


def test_an_error_from_tracing_a_branch_cannot_become_a_result(framework):
    def program(lib, x, w, n):
        try:
            if x[0] < 0:
                x = {}["missing"]
        except KeyError:
            x = w
        return x

    with pytest.raises(framework.RunError, match="was not staged, and the function went on without it"):
        framework.Staged(program).results(*POSITIVE)


def test_print_runs_with_the_graph(framework, capsys):
    def program(lib, x, w, n):
        for i in range(n):
            if x[i] > 0:
                print("{positive}", "at", i, sep="%")
            else:
                print("{} not")
        return x

    staged = framework.Staged(program)
    staged.results(*NEGATIVE)
    assert capsys.readouterr().out == ""
    staged.results(*POSITIVE)
    lines = re.sub(r"tensor\((\d)\)", r"\1", capsys.readouterr().out).splitlines()
    assert sorted(lines) == ["{positive}%at%0", "{positive}%at%2", "{} not"]
