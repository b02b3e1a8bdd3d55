"""Copies a graph through the builder, which folds whatever the new inputs or a subclass make known."""

from collections.abc import Sequence

from autograph.runtime.graph.builder import Builder, identity_of, joined_types
from autograph.runtime.graph.identities import exposed_arrays
from autograph.runtime.graph.ir import Block, Const, Following, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import Type


class Rewriter:
    """Subclasses change single operations by overriding `operation`."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.values: dict[Value, Value] = {}
        self._copies: dict[Node | Graph, Node] = {}
        self._exits: dict[Node | Graph, list[tuple[Block, list[Value]]]] = {}
        self._repeats: dict[Node, list[list[Value]]] = {}
        self._carried_types: dict[Node, list[Type]] = {}  # kept between trials, or nesting would cost 2^depth
        self._returning_from: list[Graph] = []
        self._exposed: set[Value] = set()

    def __getitem__(self, value: Value) -> Value:
        return value if isinstance(value, Const | Undefined) else self.builder.refined(self.values[value])

    def before(self, node: Node) -> None:
        """A subclass may put checks here."""

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        """Emits the copy of a node that is in `OPS`."""
        b = self.builder
        if node.op != "check":
            result = b.emit(node.op, *inputs, **node.attrs)
            if node.following and result.node:
                result.node.following = self._following(node.following, {})
            return result
        b.check(inputs[0], node.attrs["error"], node.attrs["message"], *inputs[1:])
        if isinstance(inputs[0], Const) and not inputs[0].value:
            b.terminate("unreachable")  # what follows may not even have consistent shapes
        return None

    def _following(self, old: Following, dead: dict[Value, Value]) -> Following:
        return old._replace(models=[self._model(each, dead) for each in old.models])

    def _model(self, array: Value, dead: dict[Value, Value]) -> Value:
        """An array that the graph no longer computes still decides an order, so it gets a node outside any block."""
        if array in self.values or not (node := array.node):
            return self.values.get(array, array)
        if array not in dead:
            copy = Node(node.op, [self._model(each, dead) for each in node.order_sources], node.attrs)
            copy.following = node.following and self._following(node.following, dead)
            dead[array] = copy.add_output(array.type)
        return dead[array]

    def inline(self, graph: Graph, arguments: Sequence[Value]) -> list[Value] | None:
        """The graph's results; or `None`, with the current block closed, if it never returns."""
        self._returning_from.append(graph)
        self._exposed |= exposed_arrays(graph)
        scope = self._begin(graph, self.builder.new_node("scope"))
        self._fill(self.builder.new_block(scope), graph.body, arguments)
        self._returning_from.pop()
        return self._finish(graph)

    def nodes(self, nodes: Sequence[Node]) -> None:
        b = self.builder
        for node in nodes:
            b.location = node.location
            self.before(node)
            inputs = [self[value] for value in node.inputs]
            results: Sequence[Value | None] | None = []
            if node.op in ("exit", "return"):
                target = node.attrs["target"] if node.op == "exit" else self._returning_from[-1]
                self._exits[target].append((b.block, inputs))
                return
            if node.op == "repeat":
                self._repeats[node.attrs["target"]].append(inputs)
                b.terminate("repeat", *inputs, target=self._copies[node.attrs["target"]])
            elif node.op in ("raise", "unreachable"):
                b.terminate(node.op, *inputs)
            elif node.op == "call":
                call = b.new_node("call", *inputs, **node.attrs)
                b.place(call)
                results = [call.add_output(value.type) for value in node.outputs]
            elif node.op in ("while", "for"):
                results = self._loop(node, inputs)
            elif node.blocks:
                results = self._branches(node, inputs)
            else:
                shared, b.shares_views = b.shares_views, b.shares_views and self._exposed.isdisjoint(node.outputs)
                try:
                    results = [self.operation(node, inputs)]
                finally:
                    b.shares_views = shared
            if results is None or b.is_closed:
                return
            for old, new in zip(node.outputs, results, strict=False):
                assert new is not None
                self._bind(old, new)

    def _bind(self, old: Value, new: Value) -> None:
        self.values[old] = new
        if not isinstance(new, Const):
            new.name = new.name or old.name

    def _begin(self, old: Node | Graph, new: Node) -> Node:
        self._copies[old], self._exits[old] = new, []
        return new

    def _fill(self, block: Block, source: Block, params: Sequence[Value]) -> None:
        for old, new in zip(source.params, params, strict=True):
            self._bind(old, new)
        with self.builder.inside(block):
            self.nodes(source.nodes)

    def _branches(self, node: Node, inputs: list[Value]) -> list[Value] | None:
        b, sources = self.builder, node.blocks
        if node.op == "if" and isinstance(inputs[0], Const):
            copy, sources = b.new_node("scope"), [sources[not inputs[0].value]]
        else:
            copy = b.new_node(node.op, *inputs)
        self._begin(node, copy)
        for source in sources:
            block = b.new_block(copy, [param.type for param in source.params])
            self._fill(block, source, block.params)
        return self._finish(node)

    def _loop(self, node: Node, inputs: list[Value]) -> list[Value] | None:
        b, (source,) = self.builder, node.blocks
        index = source.params[:1] if node.op == "for" else []
        initial = inputs[2 * len(index) :]
        pending_exits = {target: len(exits) for target, exits in self._exits.items()}
        pending_repeats = {target: len(repeats) for target, repeats in self._repeats.items()}
        seen = [[Value(type) for type in self._carried_types[node]]] if node in self._carried_types else []
        types = joined_types([initial, *seen])
        while True:
            copy = self._begin(node, b.new_node(node.op, *inputs, **node.attrs))
            copy.location, self._repeats[node] = node.location, []
            block = b.new_block(copy, [value.type for value in index] + types)
            self._fill(block, source, block.params)
            wider = joined_types([block.params[len(index) :], *self._repeats[node]])
            if wider == types:
                break
            types = wider
            for target, count in pending_exits.items():
                del self._exits[target][count:]
            for loop, count in pending_repeats.items():
                del self._repeats[loop][count:]
        self._carried_types[node] = types
        del self._repeats[node]
        if node.op == "while":
            return self._finish(node)
        del self._exits[node]
        b.block.nodes.append(copy)
        return [copy.add_output(type) for type in types]

    def _finish(self, old: Node | Graph) -> list[Value] | None:
        """Places the copy, once its exits are all known."""
        b, copy, exits = self.builder, self._copies[old], self._exits.pop(old)
        if len(exits) == 1 and copy.op in ("if", "scope") and exits[0][0] in copy.blocks:
            block, results = exits[0]
            if copy.op == "if":
                b.block.nodes.append(copy)
            b.adopt(block)
            with b.inside(block):
                b.terminate("exit", target=copy)
            return results
        b.block.nodes.append(copy)
        if not exits:
            b.terminate("unreachable")
            return None
        columns = list(zip(*(values for _, values in exits), strict=True))
        is_fixed = [isinstance(c[0], Const) and len(set(map(identity_of, c))) == 1 for c in columns]
        passed = [[v for v, fixed in zip(values, is_fixed, strict=True) if not fixed] for _, values in exits]
        for (block, _), values in zip(exits, passed, strict=True):
            with b.inside(block):
                b.terminate("exit", *values, target=copy)
        outputs = iter([copy.add_output(type) for type in joined_types(passed)])
        return [column[0] if fixed else next(outputs) for column, fixed in zip(columns, is_fixed, strict=True)]


def specialised(graph: Graph, input_types: Sequence[Type] | None = None) -> Graph:
    """A simplified copy of a graph, perhaps for inputs of better known sizes."""
    copy = Graph(graph.name)
    types = input_types or [param.type for param in graph.body.params]
    copy.body.params = [Value(type) for type in types]
    copy.capture_count = graph.capture_count
    rewriter = Rewriter(Builder(copy.body))
    finish(copy, rewriter.builder, rewriter.inline(graph, copy.body.params))
    copy.variables = {name: rewriter.values[old] for name, old in graph.variables.items() if old in rewriter.values}
    return copy


def finish(graph: Graph, builder: Builder, results: Sequence[Value] | None) -> None:
    if results is not None:
        builder.terminate("return", *results)
        graph.result_types = [value.type for value in results]
