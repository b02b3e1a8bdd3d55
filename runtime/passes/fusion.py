"""Turns every elementwise operation, reduction and array write into a kernel.

An array that nobody changes is kept as a `Term`, and computed inside the kernels that use it. A view of it is the same
term over views of its operands. It goes to memory only if recomputing costs more, or if an operand is about to change.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

from autograph.runtime.graph import affine
from autograph.runtime.graph.builder import as_value, scalar
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.types import FLOAT, INT, MAX_SIZE
from autograph.runtime.passes.aliases import VIEWS, Aliases, base_of
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import Editor
from autograph.runtime.passes.kernels import Kernel, Reduction, Term, Terms, Write, reads, walk
from autograph.runtime.passes.scheduling import Scheduler
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.views import Move, is_broadcast, is_constant, offsets_and_moves, plain, view_node

_MOST_TERMS = 150
_RECOMPUTED_CYCLES = 8  # about what it costs to write a vector to memory and read it back
_BROADCAST_CYCLES = 1
_MOST_BYTES = float(2**38)  # of an array that is never made; past this, NumPy would have found no memory
_ZERO, _ONE = as_value(0), as_value(1)

# The first operand of each operation that a term can stand for
_FIRST_ELEMENTWISE = {
    "map": 0,
    "reduce": 0,
    "compress": 0,
    "roll": 0,
    "gather": 1,
    "assign": 1,
    "scatter": 1,
    "place": 2,
}


class Fusion(Editor):
    def __init__(self, graph: Graph, costs: Costs, terms: Terms) -> None:
        super().__init__(graph)
        self._costs = costs
        self._terms = terms
        self._aliases = Aliases(graph)
        self._density = Density(graph)
        self._uses = Uses(graph)
        self._scheduler = Scheduler(self.builder, terms, self._aliases, self._density)
        self._lazy: dict[Value, Term] = {}
        self._needed_until: dict[Value, int] = {}  # for the lazy arrays of the current block

    def edit(self, block: Block) -> None:
        outer, self._needed_until = self._needed_until, {}
        super().edit(block)
        self._needed_until = outer

    def visit(self, node: Node) -> None:
        self._scheduler.await_scalars(node)
        self._save_what_changes(node)
        makes_array = bool(node.outputs) and node.outputs[0].is_array
        if node.op in VIEWS and node.inputs[0] in self._lazy:
            self._view(node)
        elif node.op in ("map", "fill", "iota", "gather") and makes_array:
            self.measure(node)
            self._define(node, self._produce(node))
        elif node.op == "roll":
            self._define(node, self._rolled(node.attrs["axis"], *node.inputs))
        elif node.op in ("reduce", "compress", "assign", "scatter", "place"):
            getattr(self, f"_{node.op}")(node, *node.inputs)
        elif node.op == "matmul" and self._is_fusible_product(node):
            self._product(node, *node.inputs)
        else:
            if node.op != "dim":
                node.inputs = [self._in_memory(value) for value in node.inputs]
            self._scheduler.make_way(node)
            self.keep(node)

    # Terms

    def _term(self, value: Value) -> Term:
        if not value.is_array:
            return self._terms.scalar(value)
        if value in self._lazy:
            return self._lazy[value]
        view = view_node(value)
        whole = (view.inputs[0] if view else value).node
        if whole and whole.op == "part":  # one load then serves both parts
            name = "imag" if whole.attrs["imag"] else "real"
            term = self._terms.map(name, value.dtype, self._term(whole.inputs[0]))
            return self._moved(term, *offsets_and_moves(view)) if view else term
        return self._terms.read(plain(self.builder, value))

    def _moved(self, term: Term, offsets: Sequence[Value], moves: Sequence[Move]) -> Term:
        b, terms = self.builder, self._terms

        def index(axis: int) -> Term:
            addends = [] if is_constant(offsets[axis], 0) else [terms.scalar(offsets[axis])]
            for new_axis, move in enumerate(moves):
                if axis in move.along:
                    travelled = terms.map("multiply", INT.dtype, terms.index(new_axis), terms.scalar(move.step))
                    addends.append(terms.index(new_axis) if is_constant(move.step, 1) else travelled)
            return reduce(partial(terms.map, "add", INT.dtype), addends or [terms.scalar(_ZERO)])

        return terms.with_arrays(term, lambda array: plain(b, b.view(array, offsets, moves)), index)

    def _viewed(self, array: Value, offsets: Sequence[Value], moves: Sequence[Move]) -> Term:
        if any(move.repeats for move in moves) and self._cost(self._term(array)) > _BROADCAST_CYCLES:
            return self._moved(self._terms.read(self._in_memory(array)), offsets, moves)
        return self._moved(self._term(array), offsets, moves)

    def _cost(self, term: Term) -> int:
        return self._costs.arithmetic(each for each in walk([term]) if each.name not in ("real", "imag"))

    def _produce(self, node: Node) -> Term:
        if node.op == "map":
            return self._terms.map(node.attrs["name"], node.attrs["dtype"], *map(self._term, node.inputs))
        if node.op == "gather":
            return self._terms.read(*self._indexed(self._in_memory(node.inputs[0]), node.inputs[1:]))
        return self._terms.index(0) if node.op == "iota" else self._terms.scalar(node.inputs[0])

    def _rolled(self, axis: int, array: Value, shift: Value) -> Term:
        b, terms, term = self.builder, self._terms, self._term(array)
        if any(each.is_gathered or (each.is_placed and each.axis == axis) for each in walk([term])):
            term = terms.read(self._in_memory(array))
        places = b.map("subtract", b.dims(array)[axis], shift), b.map("negative", shift)

        def moved(read: Term) -> Term:
            distances = (b.map("multiply", b.emit("stride", read.source, axis=axis), each) for each in places)
            step = terms.step(terms.index(axis), *map(terms.scalar, (shift, *distances)))
            return terms.read(read.source, reduce(partial(terms.map, "add", INT.dtype), (*read.operands, step)))

        return terms.replaced(term, {read: moved(read) for read in reads([term])})

    def _indexed(self, array: Value, indices: Sequence[Value]) -> tuple[Value, Term]:
        """A view with the shape of `array[indices]`, and how many bytes past each of its elements the real one lies."""
        b, terms = self.builder, self._terms
        leading, trailing = b.dims(indices[0]), list(enumerate(b.dims(array)))[len(indices) :]
        spread = [Move((axis,), size, _ONE) for axis, size in enumerate(leading)]
        spread += [Move((), size, _ZERO) for _, size in trailing]
        offset = terms.scalar(_ZERO)
        for axis, index in enumerate(indices):
            position = self._moved(self._term(index), [_ZERO] * len(leading), spread)
            offset = terms.map("add", INT.dtype, offset, self._bytes(position, array, axis))
        moves = [Move((), size, _ZERO) for size in leading] + [Move((axis,), size, _ONE) for axis, size in trailing]
        return b.view(array, [_ZERO] * len(array.shape), moves), offset

    def _bytes(self, position: Term, array: Value, axis: int) -> Term:
        stride = self.builder.emit("stride", array, axis=axis)
        return self._terms.map("multiply", INT.dtype, position, self._terms.scalar(stride))

    def _packed(self, array: Value, mask: Value) -> tuple[Value, Term]:
        """As `_indexed`, for a vector that has one element for each true point of `mask`."""
        view = self.builder.view(array, [_ZERO], [Move((), size, _ZERO) for size in self.builder.dims(mask)])
        return view, self._bytes(self._terms.rank(self._term(mask)), array, 0)

    # Which arrays stay lazy

    def _define(self, node: Node, term: Term) -> None:
        (array,) = node.outputs
        if self._stays_lazy(array, term):
            if all(is_broadcast(value) for value in node.inputs if value.is_array):  # no operand vouches for its size
                self._check_size(array)
            self._keep_lazy(array, term)
        else:
            self._allocate(array)
            self._run(self.builder.dims(array), Write(array, term))

    def _stays_lazy(self, array: Value, term: Term) -> bool:
        if not self._aliases.is_frozen(array) or self._aliases.is_passed(array) or len(walk([term])) > _MOST_TERMS:
            return False
        uses = self._uses.through_views(array)
        if not all(self._takes_term(use.node, use.array) for use in uses):
            return False
        cost, bases = self._cost(term), {base_of(read.source) for read in reads([term])}
        if any(self._uses.outermost_loop(use.node, array) for use in uses):
            return not bases and cost <= _RECOMPUTED_CYCLES
        if len(uses) == 1 or (not bases and not cost):
            return True
        return cost * (len(uses) - 1) <= _RECOMPUTED_CYCLES and len(bases) <= 2 and not self._costs.is_small(array)

    def _takes_term(self, node: Node, array: Value) -> bool:
        if node.op == "matmul":
            return self._matrix_times_vector(node) is array
        return node.op in _FIRST_ELEMENTWISE and array not in node.inputs[: _FIRST_ELEMENTWISE[node.op]]

    def _keep_lazy(self, array: Value, term: Term) -> None:
        self._lazy[array] = term
        self._needed_until[array] = max((self._uses.start[node] for node in self._uses.users[array]), default=-1)

    def _check_size(self, array: Value) -> None:
        b = self.builder
        if self._most_points(b.dims(array)) * array.dtype.itemsize > _MOST_BYTES:
            total: Value = scalar(array.dtype.itemsize, FLOAT.dtype)
            for size in b.dims(array):
                total = b.map("multiply", total, b.cast(size, FLOAT.dtype))
            self._scheduler.make_way(b.new_node("check"))
            fits = b.at_most(total, scalar(_MOST_BYTES, FLOAT.dtype))
            b.check(fits, MemoryError, "Unable to allocate {:.0f} bytes for an array", total)

    def _view(self, node: Node) -> None:
        self.measure(node)
        (result,), source = node.outputs, node.inputs[0]
        if node.op == "view":
            term = self._viewed(source, *offsets_and_moves(node))
        elif node.op == "part":
            term = self._terms.map("imag" if node.attrs["imag"] else "real", result.dtype, self._term(source))
        else:
            term = self._term(source)
            if any(
                each.is_placed or (each.op == "read" and not self._density.is_whole(each.source))
                for each in walk([term])
            ):
                term = self._terms.read(self._in_memory(source))
                if not self._density.is_whole(term.source):  # the reshape may copy it, so it must be written by then
                    self._scheduler.make_way(self.builder.new_node("reshape", term.source, *node.inputs[1:]))
            term = self._terms.with_arrays(
                term, lambda array: self.builder.emit("reshape", array, *node.inputs[1:]), self._terms.index
            )
        self._keep_lazy(result, term)

    def _save_what_changes(self, node: Node) -> None:
        """Computes the lazy arrays that `node` may spoil before their last use."""
        changes = self._aliases.changes(node)
        if not any(changes):
            return
        now = self._uses.start[node]
        self._needed_until = {array: last for array, last in self._needed_until.items() if last >= now}
        for array, last in self._needed_until.items():
            sources = (read.source for read in reads([self._lazy[array]]))
            if last > now and any(self._aliases.may_change(changes, source) for source in sources):
                self._lazy[array] = self._terms.read(self._computed(self._lazy[array], self.builder.dims(array)))

    def _in_memory(self, value: Value) -> Value:
        if value not in self._lazy:
            return value
        term = self._lazy[value]
        if term.op == "read" and not term.operands and self._aliases.is_frozen(term.source):
            return term.source
        array = self._computed(term, self.builder.dims(value))
        if value in self._needed_until:
            self._lazy[value] = self._terms.read(array)
        return array

    # Kernels

    def _allocate(self, array: Value) -> None:
        array.node = self.builder.new_node("empty", *self.builder.dims(array), dtype=array.dtype)
        array.node.outputs = [array]
        self.builder.place(array.node)

    def _computed(self, term: Term, dims: Sequence[Value]) -> Value:
        array = self.builder.emit("empty", *dims, dtype=term.dtype)
        self._run(dims, Write(array, term))
        return array

    def _most_points(self, dims: Sequence[Value]) -> int:
        block = self.builder.block
        bounds = (-affine.lowest(block, affine.as_sum(block, size).times(-1)) for size in dims)
        return min(math.prod(max(bound, 0) for bound in bounds), MAX_SIZE)

    def _run(self, dims: Sequence[Value], write: Write) -> None:
        self._scheduler.add(Kernel(tuple(dims), self._most_points(dims), [write]))

    def _run_reduction(self, node: Node, dims: Sequence[Value], term: Term, name: str, axes: tuple[int, ...]) -> None:
        (result,) = node.outputs
        self.measure(node)
        if result.is_array:
            self._allocate(result)
        elif name.startswith("arg"):
            affine.assume_between(self.builder.block, result, 0, self._most_points(dims))
        self._scheduler.add(Kernel(tuple(dims), self._most_points(dims), [], [Reduction(result, term, name)], axes))

    def _reduce(self, node: Node, array: Value) -> None:
        axes = tuple(sorted(node.attrs["axes"]))
        self._run_reduction(node, self.builder.dims(array), self._term(array), node.attrs["name"], axes)

    def _matrix_times_vector(self, product: Node) -> Value | None:
        """The matrix, where the other operand is a vector."""
        left, right = product.inputs
        if len(left.shape) != 2 or (self._costs.is_small(left) and self._costs.is_small(right)):
            return None
        return left if right.shape[1] == 1 else right if left.shape[0] == 1 else None

    def _is_fusible_product(self, product: Node) -> bool:
        matrix = self._matrix_times_vector(product)
        return matrix in self._lazy and self._lazy[matrix].op != "read"

    def _product(self, node: Node, left: Value, right: Value) -> None:
        dims = (*self.builder.dims(left), self.builder.dims(right)[1])
        factors = [
            self._viewed(operand, [_ZERO, _ZERO], list(map(Move, along, dims, [_ONE] * 3)))
            for operand, along in ((left, [(0,), (1,), ()]), (right, [(), (0,), (1,)]))
        ]
        self._run_reduction(node, dims, self._terms.map("multiply", left.dtype, *factors), "add", (1,))

    def _compress(self, node: Node, array: Value, mask: Value, count: Value) -> None:
        self.measure(node)
        self._allocate(node.outputs[0])
        target, offset = self._packed(node.outputs[0], mask)
        self._run(self.builder.dims(mask), Write(target, self._term(array), offset, self._term(mask)))

    def _assign(self, node: Node, array: Value, source: Value) -> None:
        target, dims = plain(self.builder, array), self.builder.dims(array)
        term = self._unspoilt_by(target, self._term(source), dims)
        if term is not self._terms.read(target):
            self._run(dims, Write(target, term))

    def _scatter(self, node: Node, array: Value, source: Value, *indices: Value) -> None:
        target, offset = self._indexed(array, indices)
        dims = self.builder.dims(target)
        term, offset = (self._unspoilt_by(target, each, dims, array) for each in (self._term(source), offset))
        self._run(dims, Write(target, term, offset, combine=node.attrs["combine"]))

    def _place(self, node: Node, array: Value, source: Value, mask: Value) -> None:
        b, terms = self.builder, self._terms
        target, dims = plain(b, array), b.dims(array)
        chosen = self._unspoilt_by(target, self._term(mask), dims)
        term = self._term(source)
        if source.is_array:
            source = self._in_memory(source)
            if self._aliases.may_alias(source, array):
                source = self._computed(term, b.dims(source))
            view, offset = self._packed(source, mask)
            term = terms.read(view, terms.replaced(offset, {self._term(mask): chosen}), chosen)
        self._run(dims, Write(target, term, mask=chosen))

    def _unspoilt_by(self, target: Value, term: Term, dims: Sequence[Value], anywhere_in: Value | None = None) -> Term:
        """A term with the same elements, which writing `target` point by point does not disturb."""
        if anywhere_in:
            clashing = [read for read in reads([term]) if self._aliases.may_alias(anywhere_in, read.source)]
        else:
            clashing = [read for read in reads([term]) if self._scheduler.clashes(target, read)]
        if not all(map(_repeats_elements, clashing)):
            return self._terms.read(self._computed(term, dims))
        return self._terms.replaced(term, {read: self._saved_broadcast(read) for read in clashing})

    def _saved_broadcast(self, read: Term) -> Term:
        """Copies only the elements that a broadcast repeats."""
        assert read.source.node
        _, moves = offsets_and_moves(read.source.node)
        once = [Move((axis,), _ONE if move.repeats else move.size, _ONE) for axis, move in enumerate(moves)]
        origin = [_ZERO] * len(moves)
        copy = self._computed(self._moved(read, origin, once), [move.size for move in once])
        again = [Move(() if move.repeats else (axis,), move.size, _ONE) for axis, move in enumerate(moves)]
        return self._moved(self._terms.read(copy), origin, again)


def _repeats_elements(read: Term) -> bool:
    """Whether it surely repeats some elements, and so has at least one."""
    view = view_node(read.source)
    repeated = [move for move in offsets_and_moves(view)[1] if move.repeats] if view and not read.operands else []
    return bool(repeated) and all(isinstance(move.size, Const) and move.size.value for move in repeated)
