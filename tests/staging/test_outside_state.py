import builtins
import collections
import contextlib
import gc
import logging
import math
import random
import sys
import time
import types
from unittest import mock

import numpy as np
import pytest
import scipy.optimize

import autograph as ag

X = np.array([1.0, -2.0, 3.0])
SETTINGS = {"rate": 0.5}
CALLS = 0


def helper(x):
    return x + 1


def rebinding_is_seen(stage):
    original = helper
    apply = stage(lambda x: helper(x) * SETTINGS["rate"] + SETTINGS.get("shift", 0))
    seen = [apply(X)]
    try:
        globals()["helper"] = np.abs
        seen.append(apply(X))
        SETTINGS.update(rate=2, shift=X)
        return [*seen, apply(X)]
    finally:
        globals()["helper"] = original
        SETTINGS.clear()
        SETTINGS["rate"] = 0.5


def state_is_made_once(stage):
    class Layer:
        made = 0

        def __init__(self):
            self.weights = None

        @stage
        def __call__(self, x):
            if self.weights is None:
                self.weights = np.ones(len(x))
                self.history = []
                Layer.made += 1
            self.weights += x
            self.history.append(self.weights.sum())
            return self.weights @ x

    first, second = Layer(), Layer()
    return [layer(X) for layer in (first, first, second, first)], vars(first), vars(second), Layer.made


def objects_become_shared(stage):
    @stage
    def transfer(source, target):
        source.level -= 1
        target.level += 10
        return source.level

    a, b = types.SimpleNamespace(level=0), types.SimpleNamespace(level=0)
    return transfer(a, b), transfer(a, b), transfer(a, b), transfer(a, a), transfer(b, a), a, b


def writes_before_an_error_stay(stage):
    tally = types.SimpleNamespace(count=0)

    @stage
    def count(x):
        for value in x:
            tally.count += 1
            assert value > 0

    with pytest.raises(AssertionError):
        count(X)
    count(abs(X))
    return tally


def a_host_call_changes_state(stage):
    state = types.SimpleNamespace(total=0.0)

    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=np.float64)
    def record(value, *, weight):
        state.total += float(value) * weight
        return value * 2

    @stage
    def run(x):
        seen = []
        for value in x:
            seen.append((state.total, record(value, weight=2), state.total))
        return seen

    return run(X), run(-X), state


def a_callback_is_rebuilt(stage):
    @stage
    def root(target):
        power = 3 if target > 0 else 1
        return round(float(scipy.optimize.brentq(lambda t: t**power - target, -10, 10)), 6)

    return root(np.float64(8)), root(np.float64(-2))


def random_streams_continue(stage):
    @stage
    def draw(rng, n):
        return [(random.randint(0, 9), random.choice("abc"), rng.integers(5), np.random.rand()) for _ in range(n)]

    random.seed(1)
    np.random.seed(2)
    rng = np.random.default_rng(3)
    return draw(rng, np.int64(2)), draw(rng, np.int64(3)), random.random(), rng.random()


def defaults_are_live(stage):
    def collect(x, into=[], *, scale=2):  # noqa: B006
        into.append(x.sum() * scale)
        return len(into)

    staged = stage(collect)
    seen = [staged(X), staged(X)]
    collect.__kwdefaults__["scale"] = 5
    return seen, staged(X), collect.__defaults__


def a_published_list_stays_one_list(stage):
    owner = types.SimpleNamespace()

    @stage
    def fill(x):
        values = [x[0]]
        owner.values = values
        values.append(x[1])
        return values

    return fill(X) is owner.values, owner


def unconverted_code_gets_staged_values(stage):
    @ag.do_not_convert
    def affine(x, terms):
        return np.tanh(x * terms["scale"] + terms["shift"][0]).sum(), x.shape

    return stage(lambda x: affine(x, {"scale": 2, "shift": [x[0]]}))(X)


def objects_in_a_list_that_varies(stage):
    class Cell:
        divisions = 0

        def __init__(self, size):
            self.size = size

        def grow(self, food):
            self.size += food
            if self.size > 3:
                Cell.divisions += 1
                self.size /= 2

    favourite = Cell(1.0)

    @stage
    def feed(cells, food):
        for cell in cells:
            cell.grow(food)
        return favourite.size, Cell.divisions

    return [feed([favourite, *map(Cell, range(count))], np.float64(1.5)) for count in range(5)]


def generators_and_managers_change_state(stage):
    state = types.SimpleNamespace(loaded=0, depth=0)

    def batches():
        for row in (X, -X):
            state.loaded += 1
            yield row

    @contextlib.contextmanager
    def deeper():
        state.depth += 1
        yield
        state.depth -= 1

    @stage
    def consume(source):
        with deeper():
            seen = [(state.loaded, state.depth, batch.sum()) for batch in source]
        return seen, state.depth

    return consume(batches()), consume(batches())


def imports_inside_are_live(stage):
    @stage
    def limit(x):
        from os import environ
        from sys import maxsize

        return x * (maxsize > 0), environ.get("PATH")

    return limit(X)


@pytest.mark.parametrize(
    "scenario",
    [
        *(rebinding_is_seen, state_is_made_once, objects_become_shared, writes_before_an_error_stay),
        *(a_host_call_changes_state, a_callback_is_rebuilt, random_streams_continue, defaults_are_live),
        *(objects_in_a_list_that_varies, imports_inside_are_live, generators_and_managers_change_state),
        *(a_published_list_stays_one_list, unconverted_code_gets_staged_values),
    ],
)
def test_outside_state_is_live(agrees_over_time, scenario):
    agrees_over_time(scenario)


def test_tracing_changes_nothing():
    log, weights = [], np.zeros(3)

    def step(x):
        global CALLS
        CALLS += 1
        log.append(x)
        weights[:] = x
        print("stepped")

    ag.function(step).get_concrete_function(X)
    assert (CALLS, log, weights.sum()) == (0, [], 0)


def test_logging_and_clocks_run_on_every_call(stage, caplog):
    logger = logging.getLogger("solver")

    @stage
    def tick(x):
        logger.warning("sum is %.1f", x.sum())
        return time.perf_counter()

    assert tick(X) < tick(-X)
    assert caplog.messages == ["sum is 2.0", "sum is -2.0"]
    assert (caplog.records[0].pathname, caplog.records[0].lineno) == (
        __file__,
        tick.__wrapped__.__code__.co_firstlineno + 2,
    )
    assert tick.trace_count == 1


def test_a_wrong_py_func_result_is_a_clear_error(stage):
    first = ag.do_not_convert(ag.RunMode.PY_FUNC, ag.ArraySpec((3,), float))(lambda x: x[:1])
    with pytest.raises(ag.StagingError, match=r"returned float64 of shape \(1,\), not float64 of shape \(3,\)"):
        stage(lambda x: first(x))(X)


class Holder:
    def __init__(self):
        self.count, self.items = 0, [1]

    @property
    def missing(self):
        if self.count < 1:
            raise AttributeError
        return self.count


def test_a_trace_that_fails_leaves_nothing_changed(stage, capsys):
    holder, table, array, rng, total, is_refused = Holder(), {"a": 1}, np.zeros(2), np.random.default_rng(0), 0, True

    @stage
    def change_all(x):
        nonlocal total
        total += 1
        holder.count, holder.new, Holder.shared, table["b"], array[0] = 1, 2, 3, 4, rng.random()
        holder.items.append(x)
        print("ran")
        return locals() if is_refused else x

    def state():
        process = sys.getrecursionlimit(), gc.isenabled(), np.geterr(), capsys.readouterr().out
        return repr((vars(holder), hasattr(Holder, "shared"), table, array, rng.bit_generator.state, total, process))

    before = state()
    with pytest.raises(ag.StagingError, match="locals"):
        change_all(1.5)
    assert (state(), change_all.trace_count) == (before, 0)
    is_refused = False
    assert (change_all(1.5), total, holder.items, capsys.readouterr().out) == (1.5, 1, [1, 1.5], "ran\n")
    del Holder.shared


def test_an_attribute_may_turn_out_to_be_missing(agrees):
    def look(holders, n):
        holders[0].count = n
        return [(hasattr(each, "extra"), getattr(each, "missing", None)) for each in holders]

    agrees(look, *(([Holder() for _ in range(count)], np.int64(count % 2)) for count in (1, 2, 3, 4)), traces=2)


def test_a_host_call_adds_and_deletes_attributes(agrees):
    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
    def toggle(holder):
        vars(holder).pop("cache", None) or setattr(holder, "cache", "full")

    def use(holder):
        toggle(holder)
        first = getattr(holder, "cache", None)
        toggle(holder)
        return first, hasattr(holder, "cache")

    agrees(use, Holder())


def test_a_host_call_may_not_rebind_a_function_unseen(stage):
    activation = np.sin

    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
    def switch():
        nonlocal activation
        activation = np.cos

    with pytest.raises(ag.StagingError, match="a host call replaced 'activation'"):
        stage(lambda x: (switch(), activation(x)))(1.0)


def test_a_recursion_keeps_its_changes_when_it_raises(agrees):
    def descend(holder, visits, depth):
        holder.count += 1
        visits[0] += 2
        if depth == 0:
            raise KeyError
        descend(holder, visits, depth - 1)

    def search(holder, depth):
        visits = [0]
        try:
            descend(holder, visits, depth)
        except KeyError:
            return holder.count, visits

    agrees(search, (Holder(), np.int64(0)), (Holder(), np.int64(4)))


def test_a_loop_closes_the_generator_that_only_it_holds(agrees):
    def guarded(holder):
        try:
            yield from (1, 2)
        finally:
            holder.count += 1

    def leave(holder, n):
        for _ in guarded(holder):
            break
        first, kept = holder.count, guarded(holder)
        for _ in kept:
            break
        try:
            for item in guarded(holder):
                holder.items[n] = item
        except IndexError:
            first += 10 * holder.count
        return first, list(kept)

    agrees(leave, (Holder(), np.int64(0)), (Holder(), np.int64(3)))


def test_a_failed_import_is_the_programs_error(agrees):
    def optional(x):
        try:
            import no_such_module as found
        except ImportError as error:
            found = error.name
        if x > 0:
            from math import no_such_function as found
        return found

    agrees(optional, np.float64(0), np.float64(1))


def test_a_class_attribute_is_set_on_some_paths(agrees_over_time):
    def scenario(stage):
        class Base:
            size = 1

            def method(self):
                return 2

        class Derived(Base):
            pass

        @stage
        def patch(instance, n):
            if n > 1:
                Derived.size, Derived.method = 3, lambda self: self.size + 1
            return instance.size, instance.method()

        return [patch(Derived(), np.int64(n)) for n in (0, 2, 0)]

    agrees_over_time(scenario)


def test_an_object_is_also_reached_through_a_deque(agrees):
    def bump(holder, queue):
        before = holder.count
        queue[0].count += 1
        return before, holder.count

    holder = Holder()
    agrees(bump, (holder, collections.deque([holder])))


def test_a_dict_holds_python_and_numpy_integers(agrees):
    def add(table, n):
        table["new"] = n
        return list(table.values())

    agrees(add, ({"a": 1}, np.int64(2)), ({"a": np.int64(1), "b": 2}, np.int64(2)))


def test_a_tuple_is_made_from_either_of_two_lists(agrees):
    def copy_one(first, second, n):
        for _ in range(n):
            first = second
        second.append(1)
        return [item + 1 for item in tuple(first)]

    agrees(copy_one, ([1, 2], [3], np.int64(0)), ([1, 2], [3], np.int64(2)))


def test_equal_views_are_distinct_objects(agrees):
    agrees(lambda a: (a[1:] is a[1:], (view := a[::-1]) is np.asarray(view)), np.arange(3))


def test_a_replaced_print_is_seen(stage, monkeypatch, capsys):
    staged, lines = stage(lambda x: print(x)), []
    staged(np.float64(1))
    with monkeypatch.context() as patch:
        patch.setattr("builtins.print", lines.append)
        staged(np.float64(2))
    assert (capsys.readouterr().out, lines) == ("1.0\n", [2])


@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("abs", lambda value, real=abs: real(value) + 10 if type(value) is np.float64 else real(value)),
        ("max", lambda *args, real=max, **kwargs: real(*args, **kwargs)),
        ("round", math.floor),
        ("divmod", max),
    ],
)
def test_a_replaced_builtin_is_seen(agrees_over_time, monkeypatch, name, replacement):
    def scenario(decorator):
        @decorator
        def program(x):
            return abs(x), builtins.abs(x), max(x, 1.0), round(x), divmod(x, 2), np.isclose(x, x + 1e-4)

        results = [program(np.float64(2.75))]
        with monkeypatch.context() as patch:
            patch.setattr(builtins, name, replacement)
            results.append(program(np.float64(2.75)))
        return [*results, program(np.float64(2.75))]

    agrees_over_time(scenario)


def test_a_mocked_len_is_seen(stage):
    staged, real = stage(lambda x: len(x)), len
    assert staged(np.zeros(7)) == 7
    with mock.patch("builtins.len", lambda sized: -1 if type(sized) is np.ndarray else real(sized)):
        assert staged(np.zeros(7)) == -1
    assert staged(np.zeros(7)) == 7


@pytest.mark.parametrize(("default", "step"), [(1, 1), (np.ones(2), 0.5), ("a", "b"), ((), (1,))])
def test_a_write_through_a_list_may_hide_a_class_attribute(agrees_over_time, default, step):
    def scenario(decorator):
        class Crate:
            shared = default

        def ticks():
            yield 1

        crates = [Crate(), Crate()]
        second = crates[1]

        @decorator
        def program(position):
            source, before = ticks(), second.shared
            next(source), next(source, None)
            crates[position].shared = crates[position].shared + step
            return before, second.shared, Crate.shared

        return [program(np.int64(position)) for position in (0, 1, 1)]

    agrees_over_time(scenario)
