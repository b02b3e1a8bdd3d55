import numpy as np
import pytest

import autograph as ag

optimize = pytest.importorskip("scipy.optimize")


def test_a_callback_assigns_a_nonlocal(agrees):
    def solve(target):
        calls = 0

        def residual(x):
            nonlocal calls, last
            calls, last = calls + 1, x
            return x * x - target

        last = None
        roots = []
        for upper in range(int(target), 6):
            roots.append(optimize.brentq(residual, 0, upper + 1))
            calls *= 2
        return roots, calls, last

    agrees(solve, np.float64(2), np.float64(5), np.float64(9))


def test_callbacks_share_a_nonlocal_that_survives_their_failure(agrees):
    def solve(limit):
        calls, seen = 0, []

        def value(x):
            def count():
                nonlocal calls
                calls += 1

            count()
            if calls > limit:
                raise KeyError
            return x * x - 2

        def slope(x):
            seen.append(calls)
            return 2 * x

        try:
            root = optimize.newton(value, 1.0, slope)
        except KeyError:
            root = None
        return root, calls, seen

    agrees(solve, np.int64(2), np.int64(50))


def test_a_function_that_a_library_keeps_assigns_a_nonlocal(agrees):
    def running_sums(a):
        total = 0.0

        def add(x):
            nonlocal total
            total += x
            return total

        each = np.vectorize(add, otypes=[float])
        first = each(a)
        total = -total
        return first, each(a), total

    agrees(running_sums, np.arange(3.0))


def test_an_inner_function_has_attributes(agrees):
    def count_calls(n):
        def step(x):
            step.calls += 1
            return x + step.calls

        step.calls, total = 0, 0
        for _ in range(n):
            total = step(total)
            if total > 4:
                step.late = total
        return total, step.calls, getattr(step, "late", None), step.late

    agrees(count_calls, np.int64(0), np.int64(2), np.int64(5))


def test_a_copy_of_an_inner_function_cannot_have_its_attributes():
    def solve(target):
        def residual(x):
            residual.calls += 1
            return x - target

        residual.calls = 0
        return optimize.brentq(residual, 0, 9), residual.calls

    with pytest.raises(ag.StagingError, match="has attributes"):
        ag.function(solve)(2.0)
