import itertools

import numpy as np
import pytest

import autograph as ag

UP, DOWN, MIXED, ZEROS = np.array([[1.0, 2, 3, 4], [-1, -2, -3, -4], [3, -1, 0, 7], [0, 0, 0, 0]])
VECTORS = UP, DOWN, MIXED, ZEROS
COUNTS = [np.int64(n) for n in (0, 1, 5, 12)]


def nested_exits(x):
    found = -1
    for i in range(len(x)):
        for j in range(i):
            if x[j] < 0:
                continue
            if x[i] + x[j] > 6:
                found = 10 * i + j
                break
        else:
            continue
        break
    else:
        return "none", found
    return "pair", found


def type_depends_on_path(x):
    total = 0
    for value in x:
        if value > 0:
            total += value
    return total, 1 / total


def weak_until_it_meets_numpy(x):
    scale = 2.0
    if x[0] > 0:
        scale = x[1]
    return np.ones(2, np.float32) * scale, scale * 3, isinstance(scale, np.floating)


def maybe_unbound(x):
    for value in x:
        if value > 2:
            last = value
    return last


def deleted_on_one_path(x):
    y = x * 2
    if x[0] < 0:
        del y
    return y


def operands_come_back(x):
    return x[2] or "zero", x[0] and x[1], x[0] < x[1] < x[2], not x[0], (x[0] > 0 and None) or 5


def walrus_in_tests(x):
    i = 0
    while i < len(x) and (value := x[i]) > -2:
        i += 1
    return value, [last := v for v in x if v > 0] and last


def closure_counts(x):
    count = 0

    def note(value):
        nonlocal count
        if value > 0:
            count += 1
        return value * count

    return sum(note(value) for value in x), count


def function_chosen_by_data(x):
    shift = x[3]
    apply = (lambda v: v + shift) if x[0] > 0 else np.negative
    for _ in range(3):
        x = apply(x)
    return x


def finally_on_every_exit(x):
    log = []
    for value in x:
        try:
            if value == 0:
                continue
            if value < -2:
                break
            if value > 5:
                return log
            log.append(1 // int(value - 2))
        except ZeroDivisionError:
            log.append("division")
        else:
            log.append("fine")
        finally:
            log.append("always")
    return len(log), log


def handler_sees_variables_at_the_error(x):
    step = 0
    try:
        step = 1
        a = x[int(x[3])]
        step = 2
        b = 1.0 / float(a)
        step = 3
    except (IndexError, KeyError) as error:
        return step, type(error).__name__
    except ArithmeticError:
        return -step
    return step, b


def reraises(x):
    try:
        try:
            if x[0] <= 0:
                raise AssertionError(f"got {x[0]}")
        except AssertionError as error:
            x[0] = 99
            if x[1] < 0:
                raise ValueError("second") from error
            raise
    except ValueError as outer:
        return str(outer), str(outer.__cause__)
    return None


class Counter:
    def __init__(self):
        self.depth = self.errors = 0

    def __enter__(self):
        self.depth += 1
        return self

    def __exit__(self, kind, error, traceback):
        self.depth -= 1
        self.errors += kind is not None
        return kind is ValueError


def context_manager(x):
    counter = Counter()
    for value in x:
        with counter as inner:
            if value < -1:
                raise ValueError
            if value > 5:
                return inner.depth
    return counter.depth, counter.errors


def matches(x):
    match int(x[0]), x[1] > 0:
        case 0, _:
            return "zero"
        case n, flag if flag and n > 0:
            return n
        case (-1 | -2) as n, *rest:
            return n, rest
    return None


def running_maxima(values):
    best = -np.inf
    for position, value in enumerate(values):
        if value > best:
            best = value
            yield position, best


def inlines_a_generator(x):
    total = 0.0
    for position, best in running_maxima(x):
        if position > 2:
            break
        total += best
    return total, list(running_maxima(x))


def steps_a_generator_by_hand(x):
    source = running_maxima(x)
    return next(source), next(source, None)


def iterator_tools(x):
    pairs = [a * b for a, b in zip(x, reversed(x), strict=True)]
    first = next((i for i, v in enumerate(x, 1) if v > 2), None)
    grid = sum(x[i] * j for i, j in itertools.product(range(2), range(3)))
    return pairs, first, grid, list(map(abs, filter(lambda v: v < 1, x))), max(x, key=abs), min(v for v in x)


def generator_expressions_stay_lazy(x):
    scale = x[0]
    earlier = (x[i] * scale for i in itertools.count())
    for position, value in zip(range(1, 4), earlier, strict=False):
        x[position] += value
    return x


def one_iterator_two_loops(x):
    values = iter(x)
    for value in values:
        if value > 1:
            break
    return list(values)


def text_grows(x):
    text = ""
    for value in x:
        text += "+" if value > 0 else "-"
    return text, len(text), text.count("+"), "%5.1f|%s" % (x[0], text)  # noqa: UP031


def array_grows(x):
    kept = x[:0]
    for value in x:
        if value:
            kept = np.concatenate([kept, [value]])
    return kept


@pytest.mark.parametrize(
    "program",
    [
        *(nested_exits, type_depends_on_path, weak_until_it_meets_numpy, maybe_unbound, deleted_on_one_path),
        *(operands_come_back, walrus_in_tests, closure_counts, function_chosen_by_data, finally_on_every_exit),
        *(handler_sees_variables_at_the_error, reraises, context_manager, matches, inlines_a_generator),
        generator_expressions_stay_lazy,
        *(steps_a_generator_by_hand, iterator_tools, one_iterator_two_loops, text_grows, array_grows),
    ],
)
def test_one_graph_holds_every_path(agrees, program):
    agrees(program, *VECTORS)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def recursion_with_outer_state(n):
    calls, visited, table = 0, [], np.zeros(13)

    def walk(k):
        nonlocal calls
        calls += 1
        table[k] += n
        if k > 0:
            walk(k // 2)
            visited.append(k)

    walk(n)
    return calls, visited, table


def merge_sort(n):
    def sort(values):
        if len(values) < 2:
            return values
        left, right, merged = sort(values[: len(values) // 2]), sort(values[len(values) // 2 :]), []
        while left and right:
            merged.append((left if left[0] < right[0] else right).pop(0))
        return merged + left + right

    return sort([(7 * i) % 5 for i in range(n)])


def steps_from_data(n):
    return [i for i in range(n, -n, -(n % 3 + 1))], len(range(2, n, 3)), n in range(3, 9)  # noqa: C416


def while_else(n):
    while n > 0:
        n -= 2
        if n == 1:
            break
    else:
        return "even", n
    return "odd", n


@pytest.mark.parametrize(
    "program", [fibonacci, is_even, recursion_with_outer_state, merge_sort, steps_from_data, while_else]
)
def test_trip_counts_and_depths_come_from_data(agrees, program):
    agrees(program, *COUNTS)


def test_graph_size_does_not_depend_on_a_constant_trip_count():
    def loop(n):
        total = 0
        for i in range(n):
            while i % 2:
                i //= 2
            total += i
        return total

    graphs = [ag.function(loop).get_concrete_function(n).graph for n in (10, 10**6)]
    small, large = ([node.op for node in graph.body.walk()] for graph in graphs)
    assert small == large
    assert (small.count("for"), small.count("while")) == (1, 1)


def test_deep_nests_are_not_traced_exponentially_often():
    visits = []
    note = ag.do_not_convert(lambda: visits.append(1))

    def nest(x, depth):
        total = 0.0
        for i in range(len(x)):
            for j in range(len(x)):
                for k in range(len(x)):
                    for m in range(len(x)):
                        for n in range(len(x)):
                            note()
                            total += x[(i + j + k + m + n) % depth]
        return total

    assert ag.function(nest, backend="numpy")(UP[:2], 2) == 48
    assert len(visits) <= 12


def test_an_error_names_the_users_line(stage):
    def pick(x, i):
        return x[i]

    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 0 with size 4") as caught:
        stage(pick)(UP, np.int64(7))
    assert (str(caught.traceback[-1].path), caught.traceback[-1].lineno) == (__file__, pick.__code__.co_firstlineno)


def test_a_refusal_names_the_users_line_and_passes_their_handlers(stage):
    def spread(x):
        try:
            return (lambda *rest: rest)(*x[x > 0])
        except Exception:
            return None

    with pytest.raises(ag.StagingError, match=rf"test_control_flow.py:{spread.__code__.co_firstlineno + 2}: `\*`"):
        stage(spread)(UP)


def kept_in_a_loop(x):
    readers = []
    for value in x:
        readers.append(lambda: value)  # noqa: B023
    return readers[0]()


def changed_after_it_is_kept(x):
    value, readers = x[0], []
    if value > 0:
        readers.append(lambda: value)
    value = x[1]
    return readers[0]()


@pytest.mark.parametrize("program", [kept_in_a_loop, changed_after_it_is_kept])
def test_a_kept_closure_never_reads_an_old_value(stage, program):
    with pytest.raises(ag.StagingError, match="'value'"):
        stage(program)(UP)


def test_an_exception_keeps_its_attributes_and_notes(agrees):
    def program(x):
        try:
            try:
                error = ValueError("diverged")
                error.value = x[0]
                raise error if x[0] > 0 else KeyError("absent")
            except Exception as caught:
                caught.add_note("in the solver")
                raise
        except Exception as caught:
            return vars(caught)

    agrees(program, UP, -UP)
