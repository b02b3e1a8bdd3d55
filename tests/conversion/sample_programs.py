"""Functions of one small integer that every pipeline must leave with the same result and the same `LOG`."""

# ruff: noqa: B012, B023, E711, F821, F841, F842

import contextlib
import dataclasses

PROGRAMS = []
LOG = []
counter = 0


def program(function):
    PROGRAMS.append(function)
    return function


def outcome(run, *args):
    """What a call returns or raises, and what it logs."""
    LOG.clear()
    try:
        result = repr(run(*args))
    except Exception as error:
        result = type(error), type(error.__cause__)
    return result, list(LOG)


def note(value):
    LOG.append(repr(value))
    return value


@dataclasses.dataclass
class Point:
    x: object
    y: object


@dataclasses.dataclass
class Noisy:
    value: int

    def __bool__(self):
        return note(self.value > 0)


@contextlib.contextmanager
def failing_exit():
    yield
    raise KeyError


@program
def branches(n):
    if n == 0:
        label = "zero"
    elif n < 3:
        label = "small"
    else:
        return "large"
    return label.upper()


@program
def long_chain(n):
    if n == 10:
        a = 1
    elif n == 9:
        a = 2
    elif n == 8:
        a = 3
    elif n == 7:
        a = 4
    elif n == 6:
        a = 5
    elif n == 5:
        a = 6
    elif n == 4:
        return 7
    elif (m := n + 1) == 4:
        a = m
    elif n == 2:
        a = 9
    elif n == 1:
        pass
    else:
        a = -m
    return a


@program
def loop_exits(n):
    total = 0
    for i in range(6):
        if i == n:
            continue
        j = 0
        while j < i:
            j += 1
            if j * n == 6:
                break
            if i + j + n == 12:
                return "inner", total
            total += j
        else:
            if i == 3 * n:
                break
            total += 100
    else:
        total = -total
    return total, i


@program
def endless_loop(n):
    while True:
        n += 1
        if n % 3 == 0:
            return n


@program
def carried_between_trips(n):
    for i in range(n):
        if i:
            note(previous)
        previous = i * i
        for j in range(2):
            if j:
                note(inner)
            inner = previous + j


@program
def iterator_is_not_overrun(n):
    items = iter(range(5))
    for item in items:
        if item == n:
            break
    return list(items)


@program
def finally_overrides(n):
    for i in range(3):
        try:
            if i >= n:
                return "try", i
        finally:
            note(i)
            if i == 0:
                continue
            if n == 2:
                break
            if n == 3:
                return "finally"


@program
def finally_drops_an_exception(n):
    for i in range(3):
        try:
            note(1 // (n - i))
        finally:
            if i == 0:
                continue
            if i == 1:
                return "dropped"[n:]


@program
def cancelled_return(n):
    try:
        try:
            if n:
                return "first"
        finally:
            if n == 1:
                raise KeyError
    except KeyError:
        note("caught")
    for _ in range(2):
        with contextlib.suppress(KeyError), failing_exit():
            if n:
                return "second"
        note("went on")
    return "last"


@program
def return_survives_a_cancelled_one(n):
    try:
        if n:
            return "kept"
    finally:
        for _ in range(2):
            try:
                return "dropped"
            finally:
                continue


@program
def try_clauses(n):
    stage = "start"
    for i in range(3):
        try:
            if i:
                stage = "dividing"
            value = 6 // (n - i)
            stage = "done"
            if value == 3:
                continue
        except ZeroDivisionError as error:
            note((stage, type(error)))
            if n == 2:
                raise ValueError from error
            if n == 1:
                raise
        else:
            note(value)
        finally:
            note(stage)


@program
def exception_name_is_unbound(n):
    error = None
    try:
        1 // n
    except ZeroDivisionError as error:
        note(str(error))
    return error


@program
def unbound_variables(n):
    if n > 0:
        x = 1
    if n == 2:
        del x
    for _ in range(2):
        if n != 4:
            x += 1
    if n:
        return x


@program
def swallowed_exception(n):
    with contextlib.suppress(ZeroDivisionError):
        if n < 3:
            x = "before"
        1 // n
        x = "after"
    return x


@program
def short_circuits(n):
    a = note(n) and note(n - 1) and note("c")
    b = note(n % 2) or note([]) or note(None)
    c = note("yes") if note(n > 1) else note("no")
    if (Noisy(n) and Noisy(n - 1)) or not (Noisy(n - 3) or Noisy(0)):
        note("taken")
    return a, b, c, not n


@program
def chained_comparisons(n):
    return note(0) < note(n) <= note(3) != note(n + 1), 1 <= n < 3, n in [1, 2] != None


@program
def walruses(n):
    if n and (half := n // 2) > 0 and (rest := n - half):
        note((half, rest))
    while (n := n - 1) > 0:
        note(n)
    squares = [last := i * i for i in range(3) if (seen := i) != 1]
    return squares, last, seen, (lambda v: v and (w := v + 1) and w)(n), 0 < (k := n + 2) < (top := 9), k


@program
def assertion(n):
    assert n != 1
    assert n < 3, note("too large")


@program
def assignment_order(n):
    table, point = {}, Point(1, [2, 3])
    note(table)[note("key")] = note(n)
    note(point).x += note(n)
    note(point.y)[note(0)] *= note(5)
    first = second = table["other"] = note([n])
    a, (b, *c), point.y[1:] = 1, range(n), "xy"
    del table["key"], point.y[0]
    annotated: int = 3
    only_declared: int
    return table, point, first is second, a, b, c, annotated


@program
def displays_and_calls(n):
    items = [n, *range(n), -1]
    options = {"sep": "-", **{"end": ""}}
    text = f"{n!r:>{n}} {items[::2]} {n / 3:.2f}{{}}"
    return (*items, ~n), {*items, 9}, dict(**options, n=n), max(*items, 2), text, -(n**2) % 5


@program
def comprehensions(n):
    x = range(n)
    pairs = {x: [y + n for y in range(x)] for x in x if x != 1 for _ in "ab"}
    lazy = [(i + j for j in range(i)) for i in range(n)]
    return pairs, {i % 2 for i in x}, [list(item) for item in lazy], sum(i for i in x if i and i < 3)


@program
def closures(n):
    count = 0

    def add(step=n + 1, *, times=1):
        """Adds."""
        nonlocal count
        for _ in range(times):
            count += step
        return count

    makers = []
    for i in range(n):
        if i % 2:
            add()
        makers.append(lambda k=i: [k * i for _ in range(k)])
    return count, add(times=2), [make() for make in makers], add.__qualname__, add.__doc__


@program
def decorated_definitions(n):
    def twice(function):
        note("applied")
        return lambda value: function(function(value))

    if n:

        @note(None) or twice
        def step(value, by=note(3)):  # noqa: B008
            return value + by

    def factorial(k):
        return 1 if k < 2 else k * factorial(k - 1)

    nameless = n and (lambda: 0)
    return step(factorial(n)), nameless.__name__, nameless.__qualname__


@program
def generators(n):
    def countdown(k, *extra):
        while k:
            if k == 3:
                return
            yield k
            k -= 1
        else:
            yield from extra
        for item in extra:
            if item == "b":
                break
            yield item

    return list(countdown(n, "a", "b", "c"))


@program
def global_variable(n):
    global counter
    counter = 0
    for i in range(n):
        counter += i
    n and (counter := counter * 2)
    return counter


@program
def imports(n):
    if n:
        import os.path
        from math import sqrt as root
    return root(n), os.path.basename("a/b")


@program
def patterns(n):
    subjects = [0, None, [1, 2, 3, 4], (5,), {"k": 1, "z": 2}, Point(0, n), Point(n, [7]), "text", 2.5, ()]
    for subject in subjects:
        match subject:
            case 0 | None:
                continue
            case [first, *middle, last] if first < n:
                note((first, middle, last))
            case [only] | Point(_, [only]):
                note(only)
            case {"k": value, **others}:
                note((value, others))
            case Point(x=0, y=y) as point if y:
                note(point)
            case str(text) if n == 4:
                return text
            case float() if n == 3:
                break
            case other:
                note(other)


@program
def generated_names_are_taken(n):
    ag__ = scope__ = if_body = for_body = item = return_value = did_return = did_break = emit = value = n
    for _ in range(3):
        if ag__ > 2:
            return [scope__ + emit for _ in "a"], if_body, for_body
        if item:
            break
    return return_value, did_return, did_break, value


class Base:
    def describe(self, n):
        return f"base {n}"


class Derived(Base):
    __limit = 2

    def describe(self, n):
        def __helper(__value):
            return __value + self.__limit

        if n > self.__limit:
            __text = super().describe(__helper(n))
        else:
            __text = n and super().describe(n)
        return __text, __helper.__name__
