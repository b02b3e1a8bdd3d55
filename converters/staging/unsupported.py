"""The constructs that the tracer cannot be given. Each is refused only if a trace gets to it."""

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter

UNSUPPORTED = {
    gast.AsyncFunctionDef: "an `async def`",
    gast.AsyncFor: "an `async for`",
    gast.AsyncWith: "an `async with`",
    gast.Await: "an `await`",
    gast.ClassDef: "a `class` statement",
    gast.TemplateStr: "a template string",
    gast.TryStar: "an `except*` clause",
    gast.TypeAlias: "a `type` statement",
    gast.YieldFrom: "the value of a `yield from`",
}


def unsupported(what: str) -> Node:
    return RuntimeCall("unsupported", nodes.constant(what))


def convert_unsupported(rewriter: Rewriter, node: Node) -> Node:
    rewriter.function.shared |= rewriter.scope.effects(node).assigned
    return nodes.at_start(unsupported(UNSUPPORTED[type(node)]), node)
