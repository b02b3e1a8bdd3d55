"""Reads a large matrix once for two products, as in `x.T @ (f(x @ w) - y)`: a block of its rows serves both in turn."""

from collections import defaultdict
from typing import NamedTuple

from autograph.runtime.graph.builder import Builder, Operand, as_value, identity_of, scalar
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.passes.accesses import may_fail
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.costs import typical
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import counted_loop, is_pure, substitute
from autograph.runtime.passes.independence import Parallel
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.views import Move, is_constant, offsets_and_moves, view_node

_LEAST_BYTES = 1 << 20  # a smaller matrix stays in the cache anyway
_BLOCK_BYTES = 320 << 10
_MOST_COLUMNS = 4  # of the other operands: a wider product waits on arithmetic, not on memory
_LEAST_CHUNKS, _MOST_CHUNKS = 4, 32
_PARTIAL_BYTES = 1 << 20


class _Rows(NamedTuple):
    """An array, and its axis that runs along the matrix's rows."""

    array: Value
    axis: int


class _Use(NamedTuple):
    product: Node
    side: int
    axis: int

    @property
    def keeps_rows(self) -> bool:
        return self.axis == self.side


def pair_products(graph: Graph) -> bool:
    """Says whether it left any product as dead code."""
    products = {node for node in graph.body.walk() if node.op == "matmul" and any(map(_is_large, node.inputs))}
    if len(products) < 2:
        return False
    aliases, density, uses = Aliases(graph), Density(graph), Uses(graph)
    replaced: dict[Value, Value] = {}
    for block in graph.blocks():
        readers: defaultdict[object, list[_Use]] = defaultdict(list)
        for product in (node for node in block.nodes if node in products):
            for side in (0, 1):
                if (found := _matrix_of(product, side, density)) is not None:
                    readers[found[0]].append(_Use(product, side, found[1]))
        for first, second in (pair[:2] for pair in readers.values() if len(pair) >= 2):
            if first.keeps_rows != second.keeps_rows and not {first.product, second.product} - set(block.nodes):
                replaced |= _Pair(block, first, second, aliases, uses).fuse(replaced)
    substitute(graph.body, replaced)
    return bool(replaced)


def _is_large(array: Value) -> bool:
    is_matrix = len(array.shape) == 2 and None not in array.shape and array.dtype.kind in "fc"
    return is_matrix and typical(array.shape) * array.dtype.itemsize >= _LEAST_BYTES


def _matrix_of(product: Node, side: int, density: Density) -> tuple[object, int] | None:
    """What names the operand's memory, however it is transposed; and its axis from one whole row to the next."""
    matrix, width = product.inputs[side], product.outputs[0].shape[-1 - side]
    if not _is_large(matrix) or width is None or width > _MOST_COLUMNS or None in product.inputs[1 - side].shape:
        return None
    axes: list[tuple[int, ...]]
    parent, offsets, axes = matrix, [identity_of(as_value(0))] * 2, [(0,), (1,)]
    if view := view_node(matrix):
        starts, moves = offsets_and_moves(view)
        if not all(len(move.along) == 1 and is_constant(move.step, 1) for move in moves):
            return None
        parent, offsets, axes = view.inputs[0], list(map(identity_of, starts)), [move.along for move in moves]
    name = parent, *offsets, frozenset(zip(axes, matrix.shape, strict=True))
    return (name, int(axes[0] > axes[1])) if density.of(parent) else None


class _NotByRows(Exception):
    pass


class _Pair:
    """The loop takes the place of the earlier product."""

    def __init__(self, block: Block, first: _Use, second: _Use, aliases: Aliases, uses: Uses) -> None:
        self._block, self._aliases, self._uses = block, aliases, uses
        self._keeping, self._summing = (first, second) if first.keeps_rows else (second, first)
        start, end = (block.nodes.index(use.product) for use in (first, second))
        self._start, self._between = start, block.nodes[start : end + 1]
        self._later = {value: node for node in self._between for value in node.outputs}
        matrix = first.product.inputs[first.side]
        self._rows = typical(matrix.shape[first.axis :][:1])
        self._row_bytes = typical(matrix.shape) * matrix.dtype.itemsize // self._rows

    def fuse(self, done: dict[Value, Value]) -> dict[Value, Value]:
        """Gives what replaces each array that it computes, if it can."""
        (total,) = self._summing.product.outputs
        size = self._block_rows()
        blocks, total_bytes = self._rows // size, typical(total.shape) * total.dtype.itemsize
        chunks = min(blocks, _MOST_CHUNKS, _PARTIAL_BYTES // total_bytes)
        if (
            chunks < _LEAST_CHUNKS
            or size < 4 * total_bytes // self._row_bytes
            or not done.keys().isdisjoint(self._later)
        ):
            return {}
        try:
            made = self._part(Builder(Block()), 0, size)[1]
        except _NotByRows:
            return {}
        inside = {rows.array.node for rows in made} | {self._summing.product}
        wanted = [rows for rows in made if rows.array.node and rows.array.node.op != "view"]
        wanted = [
            rows for rows in wanted if any(use.node not in inside for use in self._uses.through_views(rows.array))
        ]
        b = Builder(Block())
        b.location = self._summing.product.location
        wholes = {rows: b.emit("empty", *b.dims(rows.array), dtype=rows.array.dtype) for rows in wanted}
        chunks = 1 << chunks.bit_length() - 1
        partials = b.emit("fill", scalar(0, total.dtype), chunks, *b.dims(total))

        def add_block(chunk: Operand, first: Operand, count: int) -> list[Value]:
            term, parts = self._part(b, first, count)
            for rows, whole in wholes.items():
                b.emit("assign", _cut(b, _Rows(whole, rows.axis), first, count), parts[rows])
            partial = b.view(partials, [chunk, 0, 0], [((1 + axis,), n, 1) for axis, n in enumerate(b.dims(total))])
            b.emit("assign", partial, b.map("add", partial, term))
            return []

        def one_chunk(chunk: Value) -> list[Value]:
            start, stop = (b.map("floor_divide", b.product(b.add(chunk, edge), blocks), chunks) for edge in (0, 1))
            return counted_loop(b, start, stop, [], lambda n: add_block(chunk, b.product(n, size), size)).outputs

        counted_loop(b, 0, chunks, [], one_chunk, parallel=Parallel((), may_restart=False))
        if rest := self._rows % size:
            add_block(0, self._rows - rest, rest)
        results = {total: b.emit("reduce", partials, name="add", axes=(0,))}
        self._block.nodes[self._start : self._start] = b.block.nodes
        return results | {rows.array: whole for rows, whole in wholes.items()}

    def _block_rows(self) -> int:
        """Best a divisor of the rows, which leaves none over to need code of their own."""
        most = max(1, _BLOCK_BYTES // self._row_bytes)
        return next((size for size in range(most, most // 2, -1) if self._rows % size == 0), most)

    def _part(self, b: Builder, first: Operand, count: int) -> tuple[Value, dict[_Rows, Value]]:
        """One block's term of the sum, and its part of each array that is made on the way."""
        made: dict[_Rows, Value] = {}

        def whole(value: Value) -> Value:
            node = self._later.get(value)
            if node and is_pure(node) and not self._awaits_a_check(node):
                return b.emit(node.op, *map(whole, node.inputs), **node.attrs)
            if node or self._changes_between(value) or (value.is_array and self._aliases.may_be_undefined(value)):
                raise _NotByRows
            return value

        def part(array: Value, axis: int) -> Value:
            rows, node = _Rows(array, axis), self._later.get(array)
            if not array.is_array:
                return whole(array)
            if node is None or not self._depends_on_later_work(array):
                return _cut(b, _Rows(whole(array), axis), first, count)
            if rows not in made:
                made[rows] = computed(node, axis)
            return made[rows]

        def computed(node: Node, axis: int) -> Value:
            source, (result,) = node.inputs[0], node.outputs
            if None in result.shape or self._changes_between(result):
                raise _NotByRows
            if node.op == "map":
                return b.emit("map", *(part(value, axis) for value in node.inputs), **node.attrs)
            if node.op == "reduce":
                kept = [own for own in range(len(source.shape)) if own not in node.attrs["axes"]]
                return b.emit("reduce", part(source, kept[axis]), **node.attrs)
            if node.op == "matmul" and len(source.shape) == 2:
                return b.emit("matmul", *(part(v, axis) if n == axis else whole(v) for n, v in enumerate(node.inputs)))
            if node.op == "view":
                offsets, moves = offsets_and_moves(node)
                along, _, step = moves[axis]
                is_alone = len(along) == 1 and sum(along[0] in move.along for move in moves) == 1
                if is_alone and is_constant(step, 1) and source.shape[along[0]] == self._rows:
                    others = [Move(move.along, whole(move.size), whole(move.step)) for move in moves]
                    others[axis] = Move(along, as_value(count), step)
                    return b.view(part(source, along[0]), list(map(whole, offsets)), others)
            raise _NotByRows

        part(self._keeping.product.outputs[0], self._keeping.side)
        left, right = self._summing.product.inputs
        return b.emit("matmul", part(left, 1), part(right, 0)), made

    def _changes_between(self, value: Value) -> bool:
        aliases = self._aliases
        return value.is_array and any(aliases.may_change(aliases.changes(node), value) for node in self._between)

    def _awaits_a_check(self, node: Node) -> bool:
        """Whether it may be a view that is out of range at the earlier product, as the matrix itself is not."""
        if node.outputs[0] in (use.product.inputs[use.side] for use in (self._keeping, self._summing)):
            return False
        if all(None not in value.shape if value.is_array else isinstance(value, Const) for value in node.inputs):
            return False
        return any(may_fail(each) or self._uses.leaves(each) for each in self._between[: self._between.index(node)])

    def _depends_on_later_work(self, array: Value) -> bool:
        node = self._later.get(array)
        return node is not None and (node.op != "view" or self._depends_on_later_work(node.inputs[0]))


def _cut(b: Builder, rows: _Rows, first: Operand, count: int) -> Value:
    axes = range(len(rows.array.shape))
    moves = [((axis,), count if axis == rows.axis else b.dims(rows.array)[axis], 1) for axis in axes]
    return b.view(rows.array, [first if axis == rows.axis else 0 for axis in axes], moves)
