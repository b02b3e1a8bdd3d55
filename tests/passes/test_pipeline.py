"""What each pass removes or moves. `tests/native` checks that the results stay right."""

import operator
from collections import Counter

import numpy as np
import pytest

from autograph.runtime.graph.builder import boxed, scalar
from autograph.runtime.graph.types import FLOAT, INT
from autograph.runtime.passes.aliases import Aliases
from tests.native.entries import assert_agree, counted, entry_graph, optimised, sliced

VECTOR, MATRIX = np.ones(1000), np.ones((40, 40))
ONE = scalar(1, FLOAT.dtype)


def census(block):
    return Counter(node.op for node in block.walk())


def loop_body(graph):
    return next(node for node in graph.body.walk() if node.op == "for").blocks[0]


def total(b, array):
    return b.emit("reduce", array, name="add", axes=tuple(range(len(array.shape))))


def test_a_reduction_fuses_with_its_operands_through_views():
    def body(b, x):
        squares = b.map("square", x)
        return [total(b, b.map("subtract", sliced(b, squares, (1, 999)), sliced(b, squares, (0, 999))))]

    counts = census(optimised(body, VECTOR).body)
    assert (counts["kernel"], counts["empty"]) == (1, 0)


def test_statements_of_one_shape_share_a_kernel_and_a_costly_operand():
    def body(b, x, y):
        shared = b.map("exp", x)
        b.emit("assign", y, b.map("add", y, shared))
        return [total(b, shared), total(b, y)]

    counts = census(optimised(body, VECTOR, VECTOR).body)
    assert (counts["kernel"], counts["empty"]) == (1, 0)


def test_only_an_overlapping_assignment_needs_a_temporary():
    def shift(distance):
        def body(b, x):
            b.emit("assign", sliced(b, x, (distance, 400)), b.map("negative", sliced(b, x, (0, 400))))
            return []

        return census(optimised(body, VECTOR).body)["empty"]

    assert [shift(distance) for distance in (0, 1, 399, 400)] == [0, 1, 1, 0]


def test_a_masked_update_never_packs_the_selected_elements():
    def body(b, x):
        masks = [b.map("less", x, ONE) for _ in range(2)]
        chosen = b.emit("compress", x, masks[0], total(b, b.cast(masks[0], INT.dtype)))
        b.emit("place", x, b.map("sqrt", chosen), masks[1])
        return []

    counts = census(optimised(body, VECTOR).body)
    assert (counts["kernel"], counts["empty"]) == (1, 0)


def test_work_leaves_a_loop_unless_the_loop_changes_its_operand():
    def products_in_loop(writes):
        def body(b, x, y):
            def trip(index):
                b.emit("assign", x if writes else y, b.map("add", y, b.emit("matmul", x, x)))

            return counted(b, 0, 9, [], trip)

        return census(loop_body(optimised(body, MATRIX, MATRIX)))["matmul"]

    assert (products_in_loop(writes=False), products_in_loop(writes=True)) == (0, 1)


def test_a_steady_factor_is_packed_before_the_loop():
    graph = optimised(lambda b, x, w: counted(b, 0, 9, [x], lambda i, x: [b.emit("matmul", x, w)]), MATRIX, MATRIX)
    assert (census(graph.body)["pack"], census(loop_body(graph))["pack"]) == (1, 0)


def test_columns_that_are_read_often_are_read_from_a_transposed_copy():
    def body(b, x, y):
        def trip(i):
            column = sliced(b, x, (1, 30), b.map("remainder", i, 40))
            b.emit("assign", y, b.map("subtract", column, y))

        return counted(b, 0, 500, [], trip)

    arguments = np.arange(1600.0).reshape(40, 40).copy(), np.zeros(30)
    views = [node for node in loop_body(optimised(body, *arguments)).walk() if node.op == "view"]
    assert [view.attrs["axes"] for view in views] == [((1,),)]
    assert_agree(body, *arguments)


def test_a_host_call_can_change_only_what_it_may_have_been_shown():
    def body(b, x):
        array = b.copy(x)

        def trip(index, running):
            before = b.map("add", array, array)
            b.host(operator.iadd, b.emit("box", array), boxed(1))
            return [b.map("add", running, b.map("add", total(b, before), total(b, array)))]

        return counted(b, 0, 3, [ONE], trip)

    assert_agree(body, VECTOR)


@pytest.mark.parametrize(("start", "stop", "step"), [(1, 39, 1), (38, 0, -1), (20, 3, 1)])
@pytest.mark.parametrize("lag", [0, 1])
def test_a_loop_over_elements_becomes_a_kernel_if_its_trips_are_independent(start, stop, step, lag):
    def body(b, x, y, start):
        def trip(i, count):
            old, diagonal = b.emit("load", x, 3, b.subtract(i, lag)), b.emit("load", y, i, i)
            is_less = b.less(old, diagonal)
            (new,) = b.branch(is_less, lambda: [b.map("add", old, b.cast(i, old.dtype))], lambda: [diagonal])
            b.emit("store", x, new, 3, i)
            b.emit("store", x, b.map("add", old, b.emit("load", y, 0, 1)), 4, b.subtract(39, i))
            b.branch(b.less(new, ONE), lambda: b.emit("store", x, b.emit("load", y, 2, i), 5, i) and None)
            return [b.map("add", count, b.cast(is_less, INT.dtype))]

        return counted(b, start, stop, [7], trip, step)

    arguments = *(np.random.default_rng(seed).random((40, 40)) for seed in (0, 1)), np.int64(start)
    assert census(optimised(body, *arguments).body)["for"] == lag
    assert_agree(body, *arguments)


@pytest.mark.parametrize("is_swapped", [True, False])
def test_two_buffers_that_a_loop_swaps_need_no_temporary(is_swapped):
    def body(b, x, y):
        def trip(index, old, new):
            b.emit("assign", sliced(b, new, (1, 999)), b.map("negative", sliced(b, old, (0, 999))))
            return [new, old if is_swapped else new]

        return counted(b, 0, 4, [x, y], trip)

    arguments = np.arange(1000.0), VECTOR
    assert census(optimised(body, *arguments).body)["empty"] == (not is_swapped)
    assert_agree(body, *arguments)


@pytest.mark.parametrize("stores_first", [True, False])
def test_a_steady_check_leaves_the_loop_unless_a_write_precedes_it(stores_first):
    def body(b, x, allowed):
        def trip(i):
            steps = [lambda: b.check(allowed, ValueError, "no"), lambda: b.emit("store", x, b.cast(i, x.dtype), i)]
            for step in steps[:: -1 if stores_first else 1]:
                step()

        return counted(b, 0, 5, [], trip)

    assert census(loop_body(optimised(body, VECTOR, np.False_)))["check"] == stores_first
    assert_agree(body, VECTOR, np.False_)


def test_a_large_carried_array_is_updated_where_it_lies():
    graph = optimised(lambda b, x: counted(b, 0, 9, [x], lambda i, x: [b.map("sqrt", x)]), np.ones(10000))
    assert (census(graph.body)["reclaim"], census(graph.body)["empty"]) == (1, 0)


def test_a_short_branch_on_integers_becomes_a_select():
    def body(b, n):
        def trip(index, n):
            return b.branch(b.less(n, index), lambda: [b.map("add", n, 7)], lambda: [b.map("negative", n)])

        return counted(b, 0, 9, [n], trip)

    assert census(optimised(body, np.int64(0)).body)["if"] == 0


def test_an_element_just_stored_is_carried_to_the_next_trip():
    def body(b, x):
        def trip(j):
            b.emit("store", x, b.map("sqrt", b.emit("load", x, b.subtract(j, 1))), j)

        return counted(b, 1, 1000, [], trip)

    assert [param.type for param in loop_body(optimised(body, VECTOR)).params] == [INT, FLOAT]


def test_aliases_follow_views_branches_and_boxes():
    named = {}

    def body(b, x, y, test, anything):
        fresh, shown = b.copy(x), b.copy(x)
        (either,) = b.branch(test, lambda: [sliced(b, x, (0, 1000))], lambda: [fresh])
        b.host(print, b.emit("box", shown))
        named.update(x=x, y=y, fresh=fresh, shown=shown, either=either, unknown=b.emit("unbox", anything, to=x.type))
        return []

    aliases = Aliases(entry_graph(body, [VECTOR, VECTOR, np.True_, None]))
    pairs = {f"{a} {b}" for a in named for b in named if a < b and aliases.may_alias(named[a], named[b])}
    assert pairs == {"either x", "either fresh", "either unknown", "unknown x", "unknown y", "shown unknown"}
