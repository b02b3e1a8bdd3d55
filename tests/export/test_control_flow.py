import collections

import numpy as np

i64 = np.int64


def test_jumps_out_of_nested_loops(target):
    def search(table, wanted):
        seen = i64(0)
        for i in range(len(table)):
            if table[i, 0] < 0:
                continue
            for j in range(table.shape[1]):
                if table[i, j] > 9:
                    break
                if table[i, j] == wanted:
                    return i, j, seen
                seen += 1
            else:
                seen += 100
        return -1, -1, seen

    table = np.array([[1, 2, 3], [-1, 4, 5], [6, 10, 7], [8, 9, 4]])
    target.check(search, *[(table, i64(wanted)) for wanted in (1, 4, 7, 9)])


def test_ranges_of_any_step_and_length(target):
    def sums(start, stop):
        up = down = i64(0)
        for i in range(start, stop, 3):
            up = 2 * up + i
        for i in range(stop, start, -2):
            down = 2 * down + i
        return up, down

    target.check(sums, *[(i64(a), i64(b)) for a, b in [(0, 9), (0, 10), (4, 4), (5, -3), (-7, 1)]])


def test_a_loop_that_only_a_return_ends(target):
    def root(x):
        guess = x
        while True:
            better = 0.5 * (guess + x / guess)
            if abs(better - guess) < 1e-12:
                return better
            guess = better

    target.check(root, (np.float64(2),), (np.float64(1),))


def test_containers_in_arguments_and_results(target):
    Pair = collections.namedtuple("Pair", "low high")

    def summary(batch):
        x = batch["x"] * batch["scale"]
        return {"range": Pair(x.min(), x.max()), "rest": [x, None, (3, 2.5)]}

    target.check(summary, ({"x": np.arange(4.0), "scale": np.float64(2)},))


def test_reducers_of_generators(target):
    def survey(x):
        return sum(v * v for v in x), any(v > 3 for v in x), max(x)

    target.check(survey, (np.array([1.0, 4, 2]),), (np.ones(3),))


def test_an_index_out_of_range_fails_the_run(target):
    def follow(links, start, visits):
        while start != 0:
            visits[0] += 1
            start = links[start]
            visits[1] += 1
        return start

    links = np.array([0, 2, 0, 7, -3])
    target.check(follow, *[(links, i64(start), np.zeros(2)) for start in (1, 3, 4, -6)])


def test_a_failure_stops_a_loop_that_would_not_end(target):
    def count_down(n):
        if n < 0:
            raise ValueError("n is negative")
        steps = i64(0)
        while n != 0:
            n -= 1
            steps += 1
        return steps

    target.check(count_down, (i64(3),), (i64(-1),))


def test_the_first_exception_is_the_one_raised(target):
    def checked(x, limit):
        for i in range(len(x)):
            if x[i] > limit:
                raise ValueError(f"x[{i}] is {x[i]:.2f}")
            if x[i] < 0:
                raise KeyError("negative {0} 'quoted'")
            x[i] = 0
        return limit

    x = np.array([1.0, 5.0, 9.0])
    target.check(checked, (x, np.float64(10)), (x, np.float64(2)), (x * [1, -1, 1], np.float64(2)))


def test_a_caught_exception_is_a_jump(target):
    def element_or_default(x, i):
        try:
            return x[i]
        except IndexError:
            return np.float64(-1)

    target.check(element_or_default, (np.arange(3.0), i64(1)), (np.arange(3.0), i64(3)))


def test_python_division_by_zero_raises(target):
    def share(total, parts):
        return int(total) // int(parts)

    target.check(share, (i64(-7), i64(2)), (i64(1), i64(0)))
