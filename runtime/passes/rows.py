"""Runs neighbouring large kernels a row at a time, so that what passes between them never leaves the cache."""

import math
from collections.abc import Callable

from autograph.runtime.graph.builder import Builder, Operand, scalar
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases, arrays_read, arrays_written, base_of
from autograph.runtime.passes.costs import known, typical
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import counted_loop, is_pure
from autograph.runtime.passes.independence import Parallel
from autograph.runtime.passes.kernels import Kernel, Reduction, Terms, Write, identity, kernel_of, reads
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.views import is_constant, offsets_and_moves, view_node

_CHUNK_BYTES = 256 << 10
_LEAST_ROW = 64
_MOST_LAG = 4
_MOST_CHUNKS = 64


class Rows:
    def __init__(self, graph: Graph, terms: Terms) -> None:
        self._graph, self._terms = graph, terms
        self._aliases, self._density, self._uses = Aliases(graph), Density(graph), Uses(graph)

    def run(self) -> bool:
        """Says whether it changed anything. A row may itself be large enough to be run by rows."""
        has_changed = False
        for block in [self._graph.body, *(inner for node in self._uses.start for inner in node.blocks)]:
            impure = [node for node in block.nodes if not is_pure(node) and node.op != "empty"]
            changed: dict[Node, list[Node]] = {}
            position = 0
            while position < len(impure):
                b = Builder(Block())  # without facts, as those of `block` hold only at its end
                b.location, group = impure[position].location, impure[position : position + 2]
                if lag := self._lag(group):
                    self._update_in_place(b, kernel_of(group[0]), kernel_of(group[1]), lag)
                    changed |= {group[0]: b.block.nodes, group[1]: []}
                elif len(group := self._chain(impure, position)) > 1:
                    self._run_by_rows(b, group)
                    changed |= {node: [] for node in group} | {group[-1]: b.block.nodes}
                position += max(len(group), 1)
            block.nodes = [each for node in block.nodes for each in changed.get(node, [node])]
            has_changed |= bool(changed)
        return has_changed

    def _row(self, b: Builder, array: Value, *index: Operand) -> Value:
        rest = list(enumerate(b.dims(array)))[len(index) :]
        return b.view(array, [*index, *[0] * len(rest)], [((axis,), size, 1) for axis, size in rest])

    def _place_row(self, b: Builder, kernel: Kernel, row: Value, array: Callable[[Value], Value]) -> list[Value]:
        """Runs one row of a kernel, and gives the results of its reductions over all axes."""
        terms = self._terms

        def target(old: Value) -> Value:
            return array(old) if old.is_array else Value(old.type)

        one = Kernel(kernel.dims[1:], typical(map(known, kernel.dims[1:])), kernel.writes, kernel.reductions)
        one.reduced_axes = tuple(axis - 1 for axis in kernel.reduced_axes if axis)
        one.rewrite(
            lambda root: terms.with_arrays(
                root, array, lambda axis: terms.index(axis - 1) if axis else terms.scalar(row)
            ),
            target,
        )
        b.place(node := one.as_node(b.location))
        return node.outputs

    # An update from neighbouring rows of the same array

    def _lag(self, pair: list[Node]) -> int:
        """If the second kernel only copies the first's result: the farthest row, either way, that the copy spoils."""
        if len(pair) < 2 or not all(map(is_large, pair)):
            return 0
        first, second = map(kernel_of, pair)
        if len(second.targets) != 1 or not second.writes or not all(map(_is_total, first.reductions)):
            return 0
        target, term = second.writes[0].target, second.writes[0].term
        if term.op != "read" or term.operands or term.source not in [write.target for write in first.writes]:
            return 0
        view, temporary = view_node(target), term.source
        if not view or self._uses.start[view] > self._uses.start[pair[0]] or not self._density.is_whole(view.inputs[0]):
            return 0
        if not (temporary.node and temporary.node.op == "empty") or self._uses.users[temporary] != pair:
            return 0
        if temporary in arrays_read(pair[0]) or any(
            self._aliases.may_alias(target, t) for t in arrays_written(pair[0])
        ):
            return 0
        spoilt = [read for read in reads(first.roots) if self._aliases.may_alias(target, read.source)]
        distances = [math.inf if read.operands else _rows_apart(view, read.source) for read in spoilt]
        lag = max([1, *distances])
        return int(lag) if lag <= _MOST_LAG and typical(target.shape[:1]) >= 16 * lag else 0

    def _update_in_place(self, b: Builder, compute: Kernel, copy: Kernel, lag: int) -> None:
        """Each row waits in a ring until the rows that read the old one are done.

        The rows at the ends of a chunk, which its neighbours read, wait until all the chunks are done.
        """
        target, temporary = copy.writes[0].target, copy.writes[0].term.source
        rows = typical(target.shape[:1])
        size = typical(target.shape) * target.dtype.itemsize
        most = max(1, min(round(size / _CHUNK_BYTES), rows // (16 * lag), _MOST_CHUNKS))
        chunks = 1 << most.bit_length() - 1  # so that the threads get equal shares
        waiting = b.emit("empty", chunks, 2 * lag + 1, *compute.dims[1:], dtype=target.dtype)
        names = tuple(each.name for each in compute.reductions)

        def edge(chunk: Value) -> Value:
            return b.map("floor_divide", b.product(chunk, rows), chunks)

        def place_of(chunk: Value, row: Value) -> Value:
            count = b.subtract(row, edge(chunk))
            return self._row(
                b, waiting, chunk, b.where(b.less(count, lag), count, b.add(b.map("remainder", row, lag + 1), lag))
            )

        def put(chunk: Value, row: Value) -> None:
            write = Write(self._row(b, target, row), self._terms.read(place_of(chunk, row)))
            b.place(Kernel(compute.dims[1:], typical(target.shape[1:]), [write]).as_node(b.location))

        def one_chunk(chunk: Value, *totals: Value) -> list[Value]:
            def one_row(row: Value, *totals: Value) -> list[Value]:
                results = self._place_row(
                    b,
                    compute,
                    row,
                    lambda array: place_of(chunk, row) if array is temporary else self._row(b, array, row),
                )
                b.branch(b.at_most(b.add(edge(chunk), 2 * lag), row), lambda: put(chunk, b.subtract(row, lag)))
                return list(map(b.map, names, totals, results))

            return counted_loop(b, edge(chunk), edge(b.add(chunk, 1)), totals, one_row).outputs

        def ends(chunk: Value) -> list[Value]:
            def one_row(count: Value) -> list[Value]:
                first = b.where(b.less(count, lag), edge(chunk), b.subtract(edge(b.add(chunk, 1)), 2 * lag))
                put(chunk, b.add(first, count))
                return []

            return counted_loop(b, 0, 2 * lag, [], one_row).outputs

        initial = [scalar(identity(each.name, each.term.dtype), each.term.dtype) for each in compute.reductions]
        loop = counted_loop(b, 0, chunks, initial, one_chunk, parallel=Parallel(names, may_restart=False))
        loop.outputs = [each.target for each in compute.reductions]
        for output in loop.outputs:
            output.node = loop
        counted_loop(b, 0, chunks, [], ends)

    # Kernels whose every row needs only the same row of the others

    def _chain(self, nodes: list[Node], first: int) -> list[Node]:
        chain: list[Node] = []
        for node in nodes[first : first + 8]:
            if not is_large(node) or node.outputs or (0 in kernel_of(node).reduced_axes and kernel_of(node).reductions):
                break
            if chain and not self._follows(chain, node):
                break
            chain.append(node)
        return chain

    def _follows(self, chain: list[Node], node: Node) -> bool:
        if known(kernel_of(node).dims[0]) != known(kernel_of(chain[0]).dims[0]):
            return False
        meetings = [
            (one, other)
            for earlier in chain
            for writer, user in ((earlier, node), (node, earlier))
            for one in arrays_written(writer)
            for other in arrays_read(user) + arrays_written(user)
            if self._aliases.may_alias(one, other)
        ]
        is_indirect = any(read.operands for each in (*chain, node) for read in reads(kernel_of(each).roots))
        return bool(meetings) and not is_indirect and all(self._have_same_rows(*pair) for pair in meetings)

    def _have_same_rows(self, first: Value, second: Value) -> bool:
        parent = _by_rows(first)
        return parent is not None and parent is _by_rows(second) and self._density.is_whole(parent)

    def _run_by_rows(self, b: Builder, chain: list[Node]) -> None:
        """An array that is used nowhere else shrinks to one row."""
        inner = [
            array
            for array in dict.fromkeys(base_of(target) for node in chain for target in arrays_written(node))
            if array.node and array.node.op == "empty" and None not in array.shape and array.shape
            if all(use.node in chain and _by_rows(use.array) is array for use in self._uses.through_views(array))
        ]

        def one_row(row: Value) -> list[Value]:
            shrunk = {array: b.emit("empty", *b.dims(array)[1:], dtype=array.dtype) for array in inner}

            def part(array: Value) -> Value:
                view, small = view_node(array), shrunk.get(base_of(array))
                if small and view:
                    offsets, moves = offsets_and_moves(view)
                    return b.view(
                        small, offsets[1:], [m._replace(along=tuple(a - 1 for a in m.along)) for m in moves[1:]]
                    )
                return small or self._row(b, array, row)

            for node in chain:
                parts = {array: part(array) for array in node.inputs if array.is_array}
                self._place_row(b, kernel_of(node), row, parts.__getitem__)
            return []

        counted_loop(b, 0, kernel_of(chain[0]).dims[0], [], one_row, parallel=Parallel((), may_restart=False))


def is_large(node: Node) -> bool:
    if node.op != "kernel" or kernel_of(node).is_ordered:
        return False
    dims, arrays = kernel_of(node).dims, [value for value in node.inputs if value.is_array]
    if len(dims) < 2 or not all(isinstance(size, Const) for size in dims) or any(None in a.shape for a in arrays):
        return False
    rows, row = typical(map(known, dims[:1])), typical(map(known, dims[1:]))
    itemsize = max((array.dtype.itemsize for array in arrays), default=0)
    return rows >= 8 and row >= _LEAST_ROW and rows * row * itemsize >= _CHUNK_BYTES


def _is_total(reduction: Reduction) -> bool:
    return not reduction.target.is_array and reduction.term.dtype.kind != "c" and not reduction.name.startswith("arg")


def _first_row(array: Value) -> tuple[Value, int] | None:
    """The parent, and its row in which the array starts, if each row of the array lies in the next of the parent."""
    if not (view := view_node(array)):
        return array, 0
    offsets, moves = offsets_and_moves(view)
    if not (moves and moves[0].along == (0,) and is_constant(moves[0].step, 1) and isinstance(offsets[0], Const)):
        return None
    return None if any(0 in move.along for move in moves[1:]) else (view.inputs[0], offsets[0].value)


def _by_rows(array: Value) -> Value | None:
    start = _first_row(array)
    return start[0] if start and start[1] == 0 else None


def _rows_apart(target: Node, source: Value) -> float:
    one, other = _first_row(target.outputs[0]), _first_row(source)
    return abs(one[1] - other[1]) if one and other and one[0] is other[0] else math.inf
