"""Rewrites the operations of the planned containers, and folds what is then asked of the members that they give."""

import operator
from collections import defaultdict
from collections.abc import Sequence

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.ops import Missing
from autograph.runtime.graph.types import INT, DType, ScalarType
from autograph.runtime.passes.containers import layouts
from autograph.runtime.passes.containers.layouts import Layout, Member, Number, NumberClass, Unboxed
from autograph.runtime.passes.containers.plans import Plan, Planner
from autograph.runtime.passes.containers.sequences import Row
from autograph.runtime.passes.containers.tables import Table
from autograph.runtime.passes.editor import Editor

_NONE = boxed(None)


def unbox_containers(graph: Graph) -> None:
    """It leaves dead code."""
    repeats = any(node.op in ("for", "while") for node in graph.body.walk())
    if not repeats or not any(node.op == "host" and len(node.inputs) > 2 for node in graph.body.walk()):
        return
    planner = Planner(graph)
    if plans := dict(planner.plans()):
        _Unboxing(graph, plans, planner).run()


class _Unboxing(Editor):
    """A member that is taken out is boxed at once, and that is dead code unless something needs the object itself."""

    def __init__(self, graph: Graph, plans: dict[Node, Plan], planner: Planner) -> None:
        super().__init__(graph)
        self._plans, self._uses = plans, planner.uses
        self._maker = {node: maker for maker, plan in plans.items() for node in plan.operations}
        self._cuts: defaultdict[Node, list[Node]] = defaultdict(list)
        for maker, plan in plans.items():
            for cut in plan.cuts:
                self._cuts[cut].append(maker)
        self._stores: dict[Node, Row | Table] = {}
        self._members: dict[Value, Member] = {}
        self._tests: dict[tuple[Value, int], Value] = {}  # whether an object is the constant of that `id`

    def edit(self, block: Block) -> None:
        cut_here = [maker for node in block.nodes for maker in self._cuts.get(node, ())]
        super().edit(block)
        for maker in cut_here:
            del self.replaced[maker.outputs[0]]

    def visit(self, node: Node) -> None:
        for maker in self._cuts.get(node, ()):
            real = self.replaced[maker.outputs[0]] = self._as_object(maker)
            node.inputs = [real if value is maker.outputs[0] else value for value in node.inputs]
        if node in self._plans:
            self._stores[node] = self._create(self._plans[node])
        elif node in self._maker:
            self.replaced[node.outputs[0]] = self._operate(node, self._maker[node])
        elif node.inputs and (answer := self._folded(node)):
            self.replaced[node.outputs[0]] = answer
        else:
            self.keep(node)

    def _fields(self, value: Value, layout: Layout | None) -> list[Value]:
        assert layout
        return layouts.fields_of(self.builder, value, layout)

    def _index(self, value: Value) -> Value:
        return self.builder.cast(self._fields(value, layouts.layout_of(value, self._uses))[0], INT.dtype)

    def _boxed(self, layout: Layout | None, fields: Sequence[Value]) -> Value:
        assert layout
        return self._noted(layouts.member_of(layout, iter(fields)))

    def _noted(self, member: Member) -> Value:
        result = layouts.box(self.builder, member)
        self._members[result] = member
        return result

    def _create(self, plan: Plan) -> Row | Table:
        if plan.key:
            return Table(self.builder, plan.key, plan.item)
        assert plan.item
        row = Row(self.builder, plan.cls, plan.item, any(name == "pop_front" for name, _ in plan.operations.values()))
        for item in plan.first_items:
            if plan.copies:
                row.repeat(self._fields(item, plan.item), self._index(plan.copies))
            else:
                row.append(self._fields(item, plan.item))
        return row

    def _as_object(self, maker: Node) -> Value:
        store = self._stores[maker]
        if isinstance(store, Row):
            return store.as_object()
        real = self.builder.emit("host", *maker.inputs)
        store.copy_into(real, operator.setitem if store.item else set.add)
        return real

    def _operate(self, node: Node, maker: Node) -> Value:
        store, plan = self._stores[maker], self._plans[maker]
        name, operands = plan.operations[node]
        if name == "length":
            return store.length()
        item = self._fields(operands["i"], plan.item) if "i" in operands else []
        if isinstance(store, Table):
            return self._on_table(store, plan, name, operands["k"], item)
        if name == "array":
            return self._array(store, node)
        if name == "item":
            return self._boxed(plan.item, store.item(node.inputs[1]))
        if name in ("pop", "pop_front", "heap_pop"):
            return self._boxed(plan.item, store.heap_pop() if name == "heap_pop" else store.pop(name == "pop_front"))
        if name == "set_item":
            store.set_item(self._index(operands["n"]), item)
        else:
            (store.append if name == "append" else store.heap_push)(item)
        return _NONE

    def _array(self, row: Row, node: Node) -> Value:
        """NumPy itself decides wherever the classes of the members could matter, or if there are none."""
        b, (function, _, wanted) = self.builder, node.inputs
        dtypes = {cls.dtype for number in layouts.numbers_in(row.layout) for cls in number.classes}
        is_flat = isinstance(row.layout, Number) or all(isinstance(member, Number) for member in row.layout)
        dtype: DType = dtypes.pop()
        is_plain = isinstance(wanted, Const) and (wanted.value is None or wanted.value is dtype)
        test = b.all(is_plain and is_flat and not dtypes, b.less(0, row.length()))
        sides = (lambda: [b.emit("box", row.as_array(dtype))], lambda: [b.host(function, row.as_object(), wanted)])
        return b.branch(test, *sides)[0]

    def _on_table(self, table: Table, plan: Plan, name: str, key: Value, item: list[Value]) -> Value:
        b, fields = self.builder, self._fields(key, plan.key)
        if name == "put":
            table.put(fields, item)
            return _NONE
        is_there, found = table.find(fields)
        if name == "contains":
            result = b.emit("box", is_there, python=True)
            self._tests[result, id(True)] = is_there
            return result
        if name == "lookup":
            assert plan.item
            member = layouts.member_of(plan.item, iter(found))
            (result,) = b.branch(is_there, lambda: [layouts.box(b, member)], lambda: [boxed(Missing)])
            self._members[result], self._tests[result, id(Missing)] = member, b.negate(is_there)
            return result

        def missing() -> list[Value]:
            if not plan.default:
                b.terminate("raise", b.host(KeyError, key))
                return []
            table.put(fields, default := self._fields(plan.default, plan.item))
            return default

        return self._boxed(plan.item, b.branch(is_there, lambda: found, missing))

    def _folded(self, node: Node) -> Value | None:
        b, member, last = self.builder, self._members.get(node.inputs[0]), node.inputs[-1]
        if node.op == "is" and isinstance(last, Const):
            return self._tests.get((node.inputs[0], id(last.value)))
        if isinstance(member, list) and node.op == "item" and isinstance(last, Const):
            return self._noted(member[last.value])
        if isinstance(member, Unboxed) and node.op in ("matches", "unbox") and isinstance(node.attrs["to"], ScalarType):
            cls = NumberClass(node.attrs["to"].dtype, node.attrs.get("python", False))
            return member.is_a(b, cls) if node.op == "matches" else b.cast(member.value, cls.dtype)
        return None
