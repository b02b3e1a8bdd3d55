"""Cuts out the part of a trace that lies between some of its values."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autograph.runtime.array_spec import ArraySpec, ScalarSpec
from autograph.runtime.calling import cut_points, writes
from autograph.runtime.calling.rechecking import Rechecker
from autograph.runtime.calling.signatures import Signature
from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import Builder, boxed
from autograph.runtime.graph.dead_code import needed, remove_dead_code
from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import OBJECT, PYTHON_TYPE_OF, ArrayType
from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.tracing.boxing import make_record
from autograph.runtime.tracing.guards import Input, Path
from autograph.runtime.tracing.trace import Trace
from autograph.runtime.tracing.values import assemble

_READ_NO_ELEMENTS = ("dim", "stride", "view", "part", "writeable")


class Cut:
    """Feeds and fetches. They are found again by name in a later trace of the same function."""

    def __init__(self, trace: Trace, feeds: Any, fetches: Any) -> None:
        self._graph = trace.graph
        self._feeds = [self._resolved(each) for each in (feeds if isinstance(feeds, list | tuple) else [feeds])]
        self._layout = fetches
        self._fetches = [self._resolved(each) for each in _leaves(fetches)]
        if len(set(self._feeds)) < len(self._feeds):
            raise ValueError("a value is fed twice")
        python = {value for value, each in zip(trace.graph.body.params, trace.inputs, strict=True) if each.python}
        self._is_python = [value in python for value in self._feeds]
        names = [value.name or f"feeds[{position}]" for position, value in enumerate(self._feeds)]
        self.signature = Signature(tuple(names), tuple(map(_spec_of, self._feeds, self._is_python)))

    def _resolved(self, given: Any) -> Value:
        graph = self._graph
        if isinstance(given, str):
            given = graph.value(given)
        if not isinstance(given, Value):
            raise TypeError(f"a feed or a fetch is a value of the graph or a variable's name, not {given!r}")
        if (
            not isinstance(given, Const)
            and given not in cut_points.outermost_values(graph)
            and cut_points.revived(graph, [given]) is None
        ):
            raise ValueError(
                f"{given} cannot be fed or fetched: it exists only inside a branch or a loop, or after an early "
                f"return, or it is not of the current graph of {graph.name}"
            )
        if isinstance(given, Undefined) or given in cut_points.sometimes_undefined(graph):
            raise ValueError(f"{given} cannot be fed or fetched: on some paths it is unset, or has another type")
        return given

    def _counterpart(self, value: Value, graph: Graph) -> Value:
        if graph is self._graph:
            return value
        old, new = _labelled(self._graph), _labelled(graph)
        found = next((new[label] for label in old if old[label] is value and label in new), None)
        if found is None or found.type != value.type:
            raise StagingError(f"{graph.name} was traced again, and no longer has {value}; prune it again")
        return found

    def of(self, trace: Trace) -> Trace:
        feeds, fetches = ([self._counterpart(v, trace.graph) for v in part] for part in (self._feeds, self._fetches))
        graph, captures = _pruned_graph(trace.graph, feeds, fetches)
        guards = Graph(trace.guards.name)
        guards.body.params = [Value(OBJECT) for _ in feeds]
        b = Builder(guards.body)
        reader = _OutsideGuards(b)
        reader.nodes(trace.guards.body.nodes[:-1])
        fed = zip(self.signature.names, guards.body.params, feeds, self._is_python, strict=True)
        inputs = [Input(Path(name, i), param, feed.type, python) for i, (name, param, feed, python) in enumerate(fed)]
        inputs += [trace.inputs[i]._replace(source=reader[trace.inputs[i].source]) for i in captures]
        finish(guards, b, [each.source for each in inputs])
        result = Graph("result")
        result.body.params = [Value(value.type) for value in fetches]
        b = Builder(result.body)
        leaves = iter(result.body.params)
        finish(result, b, [_boxed_like(self._layout, b, lambda: next(leaves))])
        return Trace(guards, inputs, graph, result)


def _labelled(graph: Graph) -> dict[Any, Value]:
    params = {("parameter", value.name): value for value in graph.body.params}
    return {**params, **dict(enumerate(graph.outputs)), **graph.variables}


def _spec_of(feed: Value, is_python: bool) -> TraceType:
    if isinstance(feed, Const) or feed.type == OBJECT:
        raise TypeError(f"{feed} is a constant or a Python object, and only arrays and numbers can be fed")
    if isinstance(feed.type, ArrayType):
        return ArraySpec(feed.shape, feed.dtype)
    return ScalarSpec(PYTHON_TYPE_OF[feed.dtype] if is_python else feed.dtype.type)


def _leaves(nest: Any) -> list[Any]:
    if not isinstance(nest, dict | list | tuple):
        return [nest]
    return [leaf for member in (nest.values() if isinstance(nest, dict) else nest) for leaf in _leaves(member)]


def _boxed_like(nest: Any, b: Builder, next_leaf: Callable[[], Value]) -> Value:
    if not isinstance(nest, dict | list | tuple):
        leaf = next_leaf()
        return leaf if leaf.type == OBJECT else b.emit("box", leaf)
    members = [_boxed_like(member, b, next_leaf) for member in (nest.values() if isinstance(nest, dict) else nest)]
    if isinstance(nest, dict):
        return b.host(make_record, boxed(dict), boxed(tuple(nest)), *members)
    if type(nest) in (tuple, list):
        return b.emit(type(nest).__name__, *members)
    return b.host(assemble, boxed(type(nest)), b.emit("tuple", *members))


class _OutsideGuards(Rewriter):
    """Copies the guards that depend on no argument."""

    def nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if all(isinstance(value, Const) or value in self.values for value in node.inputs):
                super().nodes([node])


class _Feeder(Rewriter):
    """Copies a graph with parameters in place of some values, and of the sizes that they have."""

    def __init__(self, builder: Builder, fed: dict[Value, Value]) -> None:
        super().__init__(builder)
        self._fed = dict(fed)
        self.copied: set[Node] = set()
        for old, new in fed.items():
            for size, fed_size in zip(old.dims or (), builder.dims(new), strict=False):
                self._fed.setdefault(size, fed_size)

    def nodes(self, nodes: Sequence[Node]) -> None:
        super().nodes([node for node in nodes if node not in self.copied])

    def __getitem__(self, value: Value) -> Value:
        return self._fed[value] if value in self._fed and not isinstance(value, Const) else super().__getitem__(value)


def _pruned_graph(old: Graph, feeds: list[Value], fetches: list[Value]) -> tuple[Graph, list[int]]:
    """Also gives the positions, among the old parameters, of the captures that it keeps."""
    whole = Graph(old.name)
    fed = {feed: Value(feed.type, name=feed.name) for feed in feeds}
    others = {param: Value(param.type, name=param.name) for param in old.body.params if param not in fed}
    whole.body.params = [*fed.values(), *others.values()]
    feeder = _Feeder(Builder(whole.body), fed)
    feeder.values.update(others)
    for node in [*cut_points.statements(old.body.nodes[:-1]), *(cut_points.revived(old, [*feeds, *fetches]) or ())]:
        feeder.nodes([node])
        feeder.copied.add(node)
        if feeder.builder.is_closed:
            raise ValueError(f"{old.name} always raises")
    finish(whole, feeder.builder, [feeder[value] for value in fetches])
    unfed = [others[param] for param in old.inputs if param in others]
    roots = _roots(whole, unfed)
    live = needed(whole, roots.__contains__)
    if missing := [repr(value.name) for value in unfed if value in live]:
        raise ValueError(f"the fetches depend on {' and '.join(missing)}, which must be among the feeds")
    remove_dead_code(whole, roots.__contains__)
    captures = [i for i, param in enumerate(old.body.params) if others.get(param) in live]
    whole.body.params = [*fed.values(), *(others[old.body.params[i]] for i in captures)]

    graph = Graph(old.name)
    graph.body.params, graph.capture_count = [Value(param.type) for param in whole.body.params], len(captures)
    checker = Rechecker(Builder(graph.body))
    finish(graph, checker.builder, checker.inline(whole, graph.body.params))
    renamed = {name: fed.get(value) or feeder.values.get(value) for name, value in old.variables.items()}
    graph.variables = {name: checker.values[value] for name, value in renamed.items() if value in checker.values}
    return graph, captures


def _roots(graph: Graph, unfed: list[Value]) -> set[Node]:
    """The return, and the effects that it depends on: earlier writes to what it reads, and the errors of its lines."""
    sources = writes.memory_sources(graph)
    boxed_arrays = [value for node in graph.body.walk() if node.op == "box" for value in node.inputs]
    unboxed = [node.outputs[0] for node in graph.body.walk() if node.op == "unbox"]
    memory_of_objects: set[Any] = {OBJECT, *writes.with_sources([*boxed_arrays, *unboxed], sources)}
    unavailable = _dependants(graph, unfed)

    def memory(values: Iterable[Value]) -> set[Any]:
        values = list(values)
        has_object = any(value.type == OBJECT and not isinstance(value, Const) for value in values)
        found: set[Any] = writes.with_sources(values, sources)
        return found | memory_of_objects if has_object else found

    def changed_by(node: Node) -> set[Any]:
        if node.op == "host":
            return memory(node.inputs) | {OBJECT}
        return memory(node.inputs if node.op == "call" else node.inputs[: writes.is_write(node)])

    roots, count = {graph.body.nodes[-1]}, 0
    while len(roots) > count:
        live, count = needed(graph, roots.__contains__), len(roots)
        lines = {node.location for node in graph.body.walk() if node in live and node.outputs}
        read_later: set[Any] = set()
        for statement in reversed(graph.body.nodes):
            nodes = cut_points.with_inner(statement)
            for node in filter(live.__contains__, nodes):
                if node.op not in _READ_NO_ELEMENTS:
                    read_later |= memory([*node.inputs, *node.outputs[: node.op == "host"]])
                roots.update(block.nodes[-1] for block in node.blocks if block.nodes[-1].op == "raise")
            for node in nodes:
                is_own_error = node.op in ("check", "poll", "reserve") and node.location in lines
                if (is_own_error and unavailable.isdisjoint(node.inputs)) or changed_by(node) & read_later:
                    roots.add(node)
    return roots


def _dependants(graph: Graph, values: list[Value]) -> set[Value]:
    found = set(values)
    for statement in graph.body.nodes:
        nodes = cut_points.with_inner(statement)
        if any(not found.isdisjoint(node.inputs) for node in nodes):
            found.update(value for node in nodes for value in node.outputs)
            found.update(param for node in nodes for block in node.blocks for param in block.params)
    return found
