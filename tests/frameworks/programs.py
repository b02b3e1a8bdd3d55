"""Control-flow programs that every framework runs.

Each takes `lib`, the few functions that the frameworks spell differently; `x` and `w`, vectors of four floats, of
which `w` is a parameter; and `n`, an integer from 0 to 4.
"""

import dataclasses
from collections import namedtuple

INPUTS = [
    ([0.5, -1.25, 2.0, 0.75], 3),
    ([-0.5, -1.5, -0.25, 0.125], 0),
    ([1.5, 0.25, 0.5, 3.0], 4),
    ([-2.5, 1.0, 0.25, -1.0], 1),
]
WEIGHT = [0.5, 1.25, -0.75, 0.875]

PROGRAMS = []
UNBOUNDED = set()


def program(function):
    PROGRAMS.append(function)
    return function


def unbounded(function):
    """Marks a program with a loop whose trips have no known bound, for which JAX has only forward mode."""
    UNBOUNDED.add(function)
    return program(function)


# Branches


@program
def if_else(lib, x, w, n):
    if lib.sum(x) > 0:
        y = x * w
    else:
        y = x - w
    return y


@program
def if_without_else(lib, x, w, n):
    if x[0] > 0:
        x = lib.tanh(x * w)
    return x


@program
def elif_chain(lib, x, w, n):
    if n == 0:
        y = x
    elif n == 1:
        y = w
    elif n == 3:
        y = x * w
    else:
        y = -x
    return y


@program
def long_elif_chain(lib, x, w, n):
    if n == 9:
        scale = 9
    elif n == 8:
        scale = 8
    elif n == 7:
        scale = 7
    elif n == 6:
        scale = 6
    elif n == 5:
        scale = 5
    elif n == 4:
        scale = 4.5
    elif n == 3:
        scale = 3
    elif n == 2:
        scale = 2
    elif n == 1:
        scale = 1
    else:
        scale = -1
    return x * scale


@program
def nested_ifs(lib, x, w, n):
    a, b = x, w
    if x[0] > 0:
        if x[1] > 0:
            a = a * b
        else:
            b = b + a
    elif n > 0:
        a, b = b, a
    return a - 2 * b


@program
def early_returns(lib, x, w, n):
    if n == 0:
        return w
    y = x * w
    if lib.sum(y) > 1:
        return y * y
    return y + 1


@program
def return_from_nested_if(lib, x, w, n):
    if x[0] > 0:
        if n > 3:
            return x
        y = x * w
    else:
        y = w
    return y * 3


@program
def numeric_test(lib, x, w, n):
    if n:
        x = x * w
    if x[1] - 1:
        x = x + 2
    return x


@program
def conditional_expression(lib, x, w, n):
    return x * w if x[0] > 0 else (w if n else x)


@program
def and_or_return_an_operand(lib, x, w, n):
    first = x[1] - 1
    return first and w[0], first or w[1], n or 7, n and 7


@program
def logical_tests(lib, x, w, n):
    if (x[0] > 0 and n > 3) or not n:
        return x * w
    return x + w


@program
def chained_comparison(lib, x, w, n):
    return x * w if -1 < x[0] < 1 else x


@program
def number_against_array(lib, x, w, n):
    loss = 0
    if n > 1:
        loss = lib.sum(x * w)
    return loss


@program
def integer_beside_float(lib, x, w, n):
    if x[0] > 0:
        y, k, flag = x * w, n + 1, n > 3
    else:
        y, k, flag = x + w, n - 2, n > 0
    return y, k, flag


@program
def set_and_read_under_one_condition(lib, x, w, n):
    if n > 1:
        saved = x * w
    x = x + 1
    if n > 1:
        x = x + saved
    return x


@program
def set_under_opposite_conditions(lib, x, w, n):
    if n > 1:
        y = x * w
    if n <= 1:
        y = w
    return y


@program
def same_python_value_on_both_paths(lib, x, w, n):
    if n > 1:
        size, mode, nothing, y = 2, "head", None, x * w
    else:
        size, mode, nothing, y = 2, "head", None, x
    return y[:size] if mode == "head" and nothing is None else y


@program
def match_with_guards_on_python_values(lib, x, w, n):
    if n > 1:
        match "scale":
            case "scale":
                x = x * w
            case _:
                x = -x
    return x


def leaky(value, slope):
    if value > 0:
        return value
    return value * slope


@program
def branches_in_a_callee(lib, x, w, n):
    return leaky(x[0], w[0]) + leaky(x[1], w[1])


@program
def closure_writes_a_local(lib, x, w, n):
    total = x

    def add(term):
        nonlocal total
        total = total + term

    if n > 1:
        add(w)
        add(x * w)
    return total


# While loops


@unbounded
def while_counter(lib, x, w, n):
    i = 0
    while i < n:
        x = lib.tanh(x * w) + 0.5
        i += 1
    return x, i


@unbounded
def while_until_small(lib, x, w, n):
    halvings = 0
    while lib.sum(x * x) > 4:
        x = x * w / 2
        halvings += 1
    return x, halvings


@unbounded
def while_with_numeric_test(lib, x, w, n):
    while n:
        x = x + w
        n = n - 1
    return x


@unbounded
def while_true_with_break(lib, x, w, n):
    while True:
        x = x + w * w
        if lib.sum(x) > 5:
            break
    return x


@unbounded
def while_with_continue(lib, x, w, n):
    i, total = 0, 0.0
    while i < n:
        i += 1
        if x[i - 1] < 0:
            continue
        total += x[i - 1] * w[i - 1]
    return total


@unbounded
def while_else(lib, x, w, n):
    i = 0
    while i < n:
        if x[i] < 0:
            break
        i += 1
    else:
        x = x * w
    return x, i


@unbounded
def walrus_in_the_test(lib, x, w, n):
    while (size := lib.sum(x * x)) > 3:
        x = x * w / size
    return x, size


@program
def while_with_a_constant_limit(lib, x, w, n):
    steps = 0
    while steps < 3 and lib.sum(x * x) > 1:
        x = x * w * 0.75
        steps += 1
    return x, steps


@unbounded
def collatz(lib, x, w, n):
    value, steps = n + 3, 0
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    return steps


@unbounded
def counter_mixes_with_floats(lib, x, w, n):
    total, count = 0, 1
    while count <= n:
        total += x[count - 1] * w[0]
        count += 1
    count += 0.5
    return total / count, x * 0.5**count, 1 / count


@unbounded
def promotion_through_two_variables(lib, x, w, n):
    a, b, c, seen = 0, 0, 0, False
    for _ in range(n):
        a, b, c = b, c, c + x[0] * w[0]
        seen = seen + 1
    return a, b, c, seen


@unbounded
def state_that_starts_without_a_gradient(lib, x, w, n):
    h = lib.zeros(4)
    for _ in range(n):
        h = lib.tanh(h * w + x)
    return h


@unbounded
def untaken_loop_with_an_infinite_slope(lib, x, w, n):
    y = x * x * (x[3] - 0.125)
    for _ in range(n):
        y = (y * y) ** 0.5 * w
    return y


@unbounded
def assigned_only_before_the_break(lib, x, w, n):
    while True:
        x = x + w * w
        if lib.sum(x) > 5:
            result = x * w
            break
    return result


# For loops


@program
def for_over_rows(lib, x, w, n):
    total = 0
    for value in x:
        total = total * w[0] + value
    return total


@program
def number_becomes_a_vector(lib, x, w, n):
    total = 0
    for row in lib.stack([x, w, x * w]):
        total = total + row
    return total


@program
def none_until_the_first_trip(lib, x, w, n):
    best = None
    for value in x * w:
        if best is None or value > best:
            best = value
    return best


@unbounded
def range_with_start_and_step(lib, x, w, n):
    total = 0.0
    for i in range(n - 1, -1, -2):
        total += x[i] * w[i] * i
    return total


@program
def for_with_break(lib, x, w, n):
    total = 0.0
    for value in x:
        if value < 0:
            break
        total += value * w[0]
    return total


@program
def python_range_with_break(lib, x, w, n):
    for step in range(6):  # noqa: B007
        x = x + w * w
        if lib.sum(x) > 7:
            break
    return x, step


@program
def for_with_continue(lib, x, w, n):
    total, count = 0.0, 0
    for value in x:
        if value < 0:
            continue
        total += value * w[1]
        count += 1
    return total / max(count, 1)


@program
def divmod_and_dict_values(lib, x, w, n):
    total = 0
    for i in range(n):
        quotient, remainder = divmod(i - 3, 2)
        total += quotient * remainder + 2**i
    return total, max({"x": x[0], "w": w[0]}.values())


@program
def reducers_over_generators(lib, x, w, n):
    if any(i > 0 and x[i] > 1 for i in range(4)) and not all(x[i] > 0 for i in range(4)):
        x = x * sum(w[i] for i in range(4))
    return max(x[i] * w[i] if i else 0.25 for i in range(4)), min((x[i] for i in range(4)), key=abs)


@program
def for_else(lib, x, w, n):
    for value in x:
        if value > 1:
            found = value * w[0]
            break
    else:
        found = -1
    return found


@program
def return_from_a_loop(lib, x, w, n):
    for i, value in enumerate(x):
        if value > 0.75:
            return value * w[0], i
    return w[1], -1


@program
def return_from_nested_loops(lib, x, w, n):
    for a in x:
        for b in w:
            if a * b > 1:
                return a + b
    return 0


@unbounded
def triangular_loops(lib, x, w, n):
    total = 0
    for i in range(n):
        for j in range(i + 1):
            total += x[i] * w[j]
    return total


@program
def zip_enumerate_reversed(lib, x, w, n):
    total = 0.0
    for k, (a, b) in enumerate(zip(reversed(x), w[:3], strict=False), 1):
        total = total / 2 + k * a * b
    return total


@program
def loop_target_read_afterwards(lib, x, w, n):
    for value in x:
        last = value * w[0]
    return last + value


@program
def python_list_with_staged_break(lib, x, w, n):
    for layer in [lib.tanh, lambda h: h * w, lambda h: h + 1]:
        x = layer(x)
        if lib.sum(x) > 1:
            break
    return x


@program
def python_list_indexed_after_a_staged_break(lib, x, w, n):
    scales = [2.0, w, 0.5, 3.0]
    for i in range(4):
        if lib.sum(x) > 4:
            break
        x = x * scales[i]
    return x


@program
def list_appended_once_a_trip(lib, x, w, n):
    outputs, h = [w], w
    for value in x:
        h = lib.tanh(h + value)
        outputs.append(h)
    return lib.stack(outputs), len(outputs)


@program
def list_read_while_it_grows(lib, x, w, n):
    sums = [w[0]]
    for value in x:
        sums.append(sums[-1] + value)
    return lib.stack(sums)


# Structured state

Pair = namedtuple("Pair", ["position", "speed"])


@dataclasses.dataclass(frozen=True)
class Running:
    total: object
    count: object
    label: str = "mean"


@unbounded
def namedtuple_state(lib, x, w, n):
    state = Pair(x, w)
    for _ in range(n):
        state = Pair(state.position + state.speed, state.speed * 0.5)
    return state.position


@program
def dataclass_state(lib, x, w, n):
    running = Running(0.0, 1)
    for value in x:
        if value > 0:
            running = Running(running.total + value * w[0], running.count + 1)
    return running.total / running.count


def record(statistics, value):
    statistics["total"] = statistics["total"] + value
    statistics["counts"][0] += 1


@unbounded
def dict_changed_in_place_by_a_callee(lib, x, w, n):
    statistics = {"total": w, "counts": [0], "size": 2}
    alias = statistics
    for _ in range(n):
        record(statistics, x * w)
    return alias["total"][: alias["size"]], alias["counts"][0]


# Builtins and checks


@program
def max_and_min(lib, x, w, n):
    return max(x[0], w[0], 0), min(x * w), max([x[1], x[2]], key=abs), min(n, 2)


@program
def sum_any_all(lib, x, w, n):
    return sum(x * w), any(x > 2), all([x[0] > 0, n])


@program
def conversions(lib, x, w, n):
    return int(n / -2) + 1, float(n) / 2, bool(n), round(float(n) / 2), abs(x[1]), len(x)


@program
def sorted_scalars(lib, x, w, n):
    return lib.stack(sorted(x * w, reverse=True))


@program
def passing_asserts(lib, x, w, n):
    assert n >= 0, "negative"
    if n > 0:
        assert n, f"{n} is zero"
        if n > 9:
            raise ValueError("too many")
        x = x * w
    return x
