"""Lowers generators, comprehensions, `match`, `with a, b` and bare `super()` to simpler Python, before analysis."""

from collections.abc import Iterable

import gast

from autograph.converters import nodes
from autograph.converters.names import Namer
from autograph.converters.nodes import InlineFunction, Node, RuntimeCall
from autograph.converters.staging.patterns import lower_match
from autograph.converters.staging.unsupported import UNSUPPORTED, unsupported

_COMPREHENSION_KINDS = {gast.ListComp: "list", gast.SetComp: "set", gast.DictComp: "dict"}


class Lowering:
    """Copies the tree as it goes, so that a lowered pattern may use one expression in several places."""

    def __init__(self, namer: Namer, has_class: bool) -> None:
        self._namer = namer
        self._has_class = has_class
        self._first_parameter: str | None = None
        self._yields = False
        self._walrus_targets: set[str] = set()

    def function(self, node: Node) -> Node:
        node = nodes.shallow_copy(node)
        node.args = self._children(node.args)
        if type(node) is not gast.Lambda:
            node.decorator_list = self._all(node.decorator_list)
        outer = self._first_parameter, self._yields, self._walrus_targets
        positional = [*node.args.posonlyargs, *node.args.args]
        self._first_parameter = positional[0].id if positional else None
        self._yields, self._walrus_targets = False, set()
        if type(node) is gast.Lambda:
            node.body = self._lower(node.body)
        else:
            node.body = self._all(node.body)
            if self._yields:
                docstring, body = nodes.split_docstring(node.body)
                # As defaults, the arguments are the producer's own, and each run of it starts from them again.
                arguments = {name.id: nodes.load(name.id) for name in nodes.parameters(node)}
                generator = RuntimeCall("generator", self._producer(node, arguments, body))
                node.body = [*docstring, nodes.at_start(gast.Return(generator), node)]
        self._first_parameter, self._yields, self._walrus_targets = outer
        return node

    def _all(self, items: list[Node]) -> list[Node]:
        lowered: list[Node] = []
        for item in items:
            if type(item) is gast.Match:
                lowered += self._all(lower_match(item, self._namer))
            else:
                lowered.append(self._lower(item))
        return lowered

    def _children(self, node: Node) -> Node:
        clone = nodes.shallow_copy(node)
        for field in node._fields:
            value = getattr(node, field, None)
            setattr(clone, field, self._all(value) if type(value) is list else self._lower(value))
        return clone

    def _lower(self, node: Node) -> Node:
        kind = type(node)
        if not nodes.is_node(node) or not node._fields:
            return node
        if kind in (gast.Yield, gast.YieldFrom):
            self._yields = True
        if kind in (gast.FunctionDef, gast.Lambda):
            return self.function(node)
        if kind in UNSUPPORTED:
            return node
        if kind in nodes.COMPREHENSIONS:
            return nodes.at(self._comprehension(node), node)
        if kind is gast.NamedExpr:
            self._walrus_targets.add(node.target.id)
        elif kind is gast.With and len(node.items) > 1:
            inner = nodes.at(gast.With(node.items[1:], node.body, None), node)
            node = nodes.at(gast.With(node.items[:1], [inner], None), node)
        elif kind is gast.Expr and type(node.value) is gast.YieldFrom:
            item = self._namer.fresh("delegated")
            body = [nodes.at(gast.Expr(gast.Yield(nodes.load(item))), node)]
            node = nodes.at(gast.For(nodes.store(item), node.value.value, body, [], None), node)
        elif kind is gast.Call and nodes.is_bare_super(node) and self._has_class and self._first_parameter:
            node = nodes.at(nodes.call(node.func, nodes.load("__class__"), nodes.load(self._first_parameter)), node)
        return self._children(node)

    def _comprehension(self, node: Node) -> Node:
        if any(generator.is_async for generator in node.generators):
            return unsupported("an asynchronous comprehension")
        first = node.generators[0]
        items, first_iterable = self._namer.fresh("items"), self._lower(first.iter)
        element = nodes.tuple_of([node.key, node.value]) if type(node) is gast.DictComp else node.elt
        statement = nodes.at(gast.Expr(gast.Yield(element)), getattr(node, "elt", node))
        for generator in reversed(node.generators):
            for test in reversed(generator.ifs):
                statement = nodes.at(gast.If(test, [statement], []), test)
            iterable = nodes.at(nodes.load(items), first.iter) if generator is first else generator.iter
            statement = nodes.at(gast.For(generator.target, iterable, [statement], [], None), generator.iter)
        yields, outer_targets, self._walrus_targets = self._yields, self._walrus_targets, set()
        body = [self._lower(statement)]
        producer = self._producer(node, {items: first_iterable}, body, self._walrus_targets)
        self._yields, self._walrus_targets = yields, outer_targets | self._walrus_targets
        if type(node) is gast.GeneratorExp:
            return RuntimeCall("generator", producer)
        return RuntimeCall("comprehension", nodes.constant(_COMPREHENSION_KINDS[type(node)]), producer)

    def _producer(self, origin: Node, defaults: dict[str, Node], body: list[Node], assigns: Iterable[str] = ()) -> Node:
        arguments = nodes.arguments([self._namer.nth("emit", 0), *defaults], defaults.values())
        function = nodes.define(self._namer.fresh("producer"), arguments, body)
        return InlineFunction(nodes.at_start(function, origin), assigns)
