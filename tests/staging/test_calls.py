"""Calls with arguments from data, and functions that a library keeps."""

import collections
import functools
import heapq
import itertools

import numpy as np
import pytest

import autograph as ag

SOME, ONE, ALL, NONE = (np.array(x) for x in ([1.0, -2, 3], [-1.0, 2, -3], [1.0, 2, 3], [-1.0, -2, -3]))
Pair = collections.namedtuple("Pair", "first second")


def test_a_library_gets_any_number_of_arguments(agrees):
    def program(x):
        pairs = [(v, 2 * v) for v in x if v > 0]
        print(*x[x > 0], "and", *(str(v) for v in x if v < 0), sep=",")
        firsts, seconds = zip(*pairs, strict=True)
        return firsts, max(0, *seconds), list(itertools.chain(*pairs))

    agrees(program, SOME, ONE, ALL, NONE)


def test_own_functions_get_any_number_of_arguments_and_stay_staged(agrees):
    def line(t, slope, offset=0.5):
        return slope * t + offset

    def program(x):
        return line(x, *x[x > 0]), Pair(*x[x > 0][:1], 7)

    assert agrees(program, SOME, ONE, ALL, NONE).get_concrete_function(SOME).explain() == ""


@pytest.mark.parametrize(
    "program",
    [
        lambda x: len((*x[x > 0], 1)),
        lambda x: print((*x[x > 0],)[0]),
        lambda x: print(*(*x[x > 0], 1)[:2]),
    ],
)
def test_a_tuple_of_unknown_length(agrees, program):
    agrees(program, SOME, ONE, ALL, NONE)


def test_an_unknown_number_of_extra_arguments_is_refused(stage):
    with pytest.raises(ag.StagingError, match="`\\*` gives"):
        stage(lambda x: (lambda *rest: rest)(*x[x > 0]))(SOME)


def test_a_function_that_a_library_kept_sees_later_assignments(agrees):
    def program(x):
        scale = 1.0
        scaled = np.vectorize(lambda v: v * scale)
        results = [scaled(x)]
        for value in x:
            scale = value
            results.append(scaled(x))
        scale = 1.0
        return results, scaled(x)

    agrees(program, SOME, ONE)


def test_a_memoised_inner_function_calls_its_decorated_self(agrees):
    def program(x):
        @functools.cache
        def best(i):
            return 0.0 if i >= len(x) else max(best(i + 1), x[i] + best(i + 2))

        return best(0), best.cache_info().hits

    agrees(program, SOME, ONE)


def test_an_attribute_name_must_be_a_string(agrees):
    agrees(lambda x: getattr(np, "sin" if x[0] > 0 else None)(x), SOME, ONE)


def test_scalars_have_no_matrix_product(agrees):
    agrees(lambda x: x[0] @ x[1] if x[0] > 0 else x @ x[1], SOME, ONE)


def test_setting_an_arrays_flags_is_refused(stage):
    def by_attribute(x):
        x.flags.writeable = False

    def by_key(x):
        x.flags["WRITEABLE"] = False

    for program in (by_attribute, by_key):
        with pytest.raises(ag.StagingError, match="flags are changed"):
            stage(program)(SOME.copy())


def test_keywords_from_data(agrees):
    def line(t, slope, *, offset=0.5):
        return slope * t + offset

    def program(x):
        options = {name: v for name, v in zip(("slope", "other", "offset"), x, strict=True) if v > 0}
        print(dict(first=1, **options))
        return line(x, **options)

    calls = SOME, ONE, ALL, NONE, np.array([1.0, -1, -1])
    agrees(program, *calls)
    agrees(lambda x: dict(a=1, **{name: 2 for name, v in zip("abc", x, strict=True) if v > 0}), *calls)


def test_a_mapping_from_a_library_is_copied_by_its_items(agrees):
    def program(x):
        table = collections.defaultdict(lambda: np.zeros(2))
        for v in x:
            table[int(v), 0][1] += v
        return dict(table), {**collections.ChainMap(table)}

    agrees(program, SOME, ONE)


def test_a_loop_may_change_what_an_exhausted_generator_or_a_key_read(agrees):
    def program(x):
        found = []
        for t in range(len(x)):
            found += heapq.nlargest(2, (v * t for v in x), key=lambda v: abs(v - t))
            found.append("".join(str(v + t) for v in x))
        return found

    agrees(program, SOME, ONE)


def test_attributes_of_an_outside_function_are_state(agrees_over_time):
    def scenario(decorate):
        def square(v):
            square.calls += 1
            square.last = v
            return v * v

        @decorate
        def program(x):
            total = sum(square(v) for v in x if v > 0)
            np.apply_along_axis(square, 0, x[0] * np.ones(1)[None])
            return total, square.calls

        square.calls = 0
        return [program(x) for x in (SOME, ONE, NONE)], vars(square)

    agrees_over_time(scenario)


def test_a_choice_of_methods_of_which_one_calls_super(agrees):
    class Base:
        def plus(self, x):
            return x + 1

    class Derived(Base):
        def plus(self, x):
            return super().plus(x) * 2

    base, derived = Base(), Derived()
    agrees(lambda x: (base if x > 0 else derived).plus(x), np.float64(1), np.float64(-1))
