"""A Python number that depends on the data gives Python's value, or the graph fails with the user's line."""

import itertools
import math
import operator

import numpy as np
import pytest

import autograph as ag

BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod, operator.pow]
BITWISE = [operator.lshift, operator.rshift, operator.xor]
UNARY = {
    "negative": operator.neg,
    "abs": abs,
    "int": int,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": round,
    "decimals": lambda a: round(a, 1),
    "tens": lambda a: round(a, -1),
    "increment": lambda a: a + 1,
    "huge_limit": lambda a: a < 10**30,
}
CASES = [
    *(pytest.param(f, (int, int), id=f"int-{f.__name__}") for f in BINARY + BITWISE),
    *(pytest.param(f, (float, float), id=f"float-{f.__name__}") for f in BINARY[3:]),
    *(pytest.param(f, (bool, bool), id=f"bool-{f.__name__}") for f in (operator.add, operator.sub, operator.and_)),
    *(pytest.param(f, (kind,), id=f"{kind.__name__}-{name}") for name, f in UNARY.items() for kind in (int, float)),
]


def samples(framework, kinds):
    ints = np.iinfo(framework.NUMBER_DTYPES[int])
    values = {bool: [False, True], int: [0, -1, 64, ints.min], float: [0.0, -1.0, 0.1, math.inf]}
    if len(kinds) == 1:
        values[int] += [ints.max, 15, 25]
        values[float] += [math.nan, 0.15, 0.25, -0.35, 2.5, 25.0, 1e30]
    return itertools.product(*(np.array(values[kind], framework.NUMBER_DTYPES[kind]) for kind in kinds))


@pytest.mark.parametrize(("function", "kinds"), CASES)
def test_an_operator_gives_pythons_value_or_fails(framework, function, kinds):
    def program(*arrays):
        return function(*[kind(array) for kind, array in zip(kinds, arrays, strict=True)])

    ints = np.iinfo(framework.NUMBER_DTYPES[int])
    staged = framework.stage(ag.convert(program), *next(samples(framework, kinds)))
    for arrays in samples(framework, kinds):
        try:
            expected = program(*arrays)
        except (ArithmeticError, ValueError) as error:
            changes_kind = function is operator.pow and kinds[0] is int
            cause = "StagingError" if changes_kind else type(error).__name__
        else:
            changes_kind = function is operator.pow and type(expected) is not kinds[0]
            is_too_large = type(expected) is int and not ints.min <= expected <= ints.max
            cause = "StagingError" if changes_kind else "OverflowError" if is_too_large else None
        if cause:
            with pytest.raises(framework.ArithmeticFailure, match=rf"test_staged_numbers.py:\d+: {cause}"):
                staged(*arrays)
        else:
            actual = np.asarray(staged(*arrays)).item()
            assert type(actual) is type(expected)
            assert actual == (pytest.approx(expected, nan_ok=True) if type(expected) is float else expected), arrays


def factorial(n):
    product = 1
    for i in range(1, n + 1):
        product *= i
    return product


def doubles_in_a_branch(n):
    power = 1
    for i in range(100):
        if i < n:
            power += power
    return power


def would_never_end_on_a_wrapped_number(n):
    power = 1
    while power < 2.0 ** int(n):
        power *= 2
    return power


def fibonacci_in_a_tuple(n):
    pair = (0, 1)
    for _ in range(n):
        pair = (pair[1], pair[0] + pair[1])
    return pair[0]


def overflows_in_the_test(n):
    i = 0
    while 2**i > 0 and i < n:
        i += 1
    return i


def grows_in_an_inner_loop(n):
    total = 1
    for _ in range(n):
        step = total
        for _ in range(3):
            total += step
    return total


@pytest.mark.parametrize(
    "program",
    [
        factorial,
        doubles_in_a_branch,
        would_never_end_on_a_wrapped_number,
        fibonacci_in_a_tuple,
        overflows_in_the_test,
        grows_in_an_inner_loop,
    ],
)
def test_a_carried_int_does_not_wrap(framework, program):
    staged = framework.stage(ag.convert(program), np.int32(1))
    assert [staged(np.int32(n)) for n in (0, 12)] == [program(0), program(12)]
    with pytest.raises(
        framework.ArithmeticFailure, match=r"test_staged_numbers.py:\d+: OverflowError: this int does not fit"
    ):
        staged(np.int32(99))


def test_a_number_that_meets_a_narrow_array_on_another_path_does_not_wrap(framework):
    def program(small, n):
        return small if n < 0 else int(n)

    staged = framework.stage(ag.convert(program), np.int8(1), np.int32(1))
    assert staged(np.int8(1), np.int32(100)) == 100
    with pytest.raises(framework.ArithmeticFailure, match="does not fit the int8"):
        staged(np.int8(1), np.int32(300))


def test_an_int_to_the_power_of_a_negated_counter_is_a_float(framework):
    def program(n):
        total = 0
        for i in range(n):
            total += 2**-i
        return total

    assert framework.stage(ag.convert(program), np.int32(1))(np.int32(4)) == program(4)


def test_an_array_wraps_as_it_does_unconverted(framework):
    def program(n):
        for _ in range(n):
            n = n * 1000003
        return n

    with np.errstate(over="ignore"):
        assert framework.stage(ag.convert(program), np.int32(1))(np.int32(9)) == program(np.int32(9))


@pytest.mark.parametrize("step", [1, 3, -1, -2, None])
def test_a_range_has_pythons_items(framework, step):
    def program(start, stop, staged_step):
        count = last = first = 0
        for item in range(start, stop, step or staged_step):
            count, last = count + 1, item
        for item in reversed(range(start, stop, step or staged_step)):
            first = item
        return [count, first, last]

    staged = framework.stage(ag.convert(program), *np.int32([0, 1, 1]))
    for arguments in [(0, 7, 2), (7, -2, -3), (3, 3, 1), (2**31 - 5, 2**31 - 1, 3)]:
        assert staged(*np.int32(arguments)) == program(*arguments)


def test_a_staged_int_is_no_key(framework):
    def program(n):
        total = 0
        for i in range(n):
            total += i in {1, 2}
        return total

    with pytest.raises(ag.StagingError, match=r"test_staged_numbers.py:\d+: .*cannot be looked up"):
        framework.stage(ag.convert(program), np.int32(3))(np.int32(3))


def test_a_loop_of_known_length_is_unrolled_for_a_key(framework):
    def program(x):
        total = 0
        for i, item in enumerate(x):
            total = total + item * {1: 10, 2: 100}.get(i, 1)
        return total

    assert framework.stage(ag.convert(program), np.ones(3, "f4"))(np.ones(3, "f4")) == 111
