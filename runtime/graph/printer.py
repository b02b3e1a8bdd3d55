"""Prints a graph so that it reads like code."""

import os
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import split_view

_SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!="},
    **{"power": "**", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}


class Names:
    """Unique names: the user's own where there is one, else a number."""

    def __init__(self) -> None:
        self._names: dict[Value | Node, str] = {}
        self._uses: Counter[str] = Counter()

    def __call__(self, item: Value | Node) -> str:
        if isinstance(item, Undefined):
            return "undefined"
        if isinstance(item, Const):
            return f"constant({item.type})" if item.is_array else describe(item.value)
        if item not in self._names:
            stem = item.op if isinstance(item, Node) else item.name or "%"
            self._uses[stem] += 1
            count = self._uses[stem]
            is_named = isinstance(item, Value) and item.name
            self._names[item] = (stem if count == 1 else f"{stem}.{count}") if is_named else f"{stem}{count}"
        return self._names[item]

    def join(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self, values))

    def declare(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self(value)}: {value.type}" for value in values)


def describe(constant: Any) -> str:
    name = getattr(constant, "__qualname__", None) if callable(constant) else None
    return name if isinstance(name, str) else reprlib.repr(constant)


def expression(node: Node, names: Names) -> str:
    """One node, without its results or blocks."""
    inputs, attrs = node.inputs, node.attrs
    if node.op == "map":
        if attrs["name"] in _SYMBOLS:
            return f"{names(inputs[0])} {_SYMBOLS[attrs['name']]} {names(inputs[1])}"
        return f"{attrs['name']}({names.join(inputs)})"
    if node.op == "view":
        return _view(node, names)
    if node.op == "load":
        return f"{names(inputs[0])}[{names.join(inputs[1:])}]"
    if node.op == "store":
        return f"{names(inputs[0])}[{names.join(inputs[2:])}] = {names(inputs[1])}"
    if node.op == "assign":
        return f"{names(inputs[0])}[...] = {names(inputs[1])}"
    if node.op == "check":
        return f"check {names(inputs[0])} else {attrs['error'].__name__}"
    if node.op == "host":
        return f"host {names(inputs[0])}({names.join(inputs[1:])})"
    if node.op == "call":
        return f"call {attrs['graph'].name}({names.join(inputs)})"
    if node.op in ("exit", "repeat"):
        return f"{node.op} {names(attrs['target'])}({names.join(inputs)})"
    if node.op in ("return", "raise", "unreachable", "poll"):
        return f"{node.op} {names.join(inputs)}".rstrip()
    if node.op in ("if", "scope", "try"):
        return f"{names(node)} {names.join(inputs)}".rstrip()
    if node.op in ("while", "for"):
        pairs = zip(carried(node), initial(node), strict=True)
        state = ", ".join(f"{names.declare([param])} = {names(value)}" for param, value in pairs)
        head = names(node)
        if node.op == "for":
            step = "" if attrs["step"] == 1 else f", {attrs['step']}"
            head += f" {names(node.blocks[0].params[0])} in range({names.join(inputs[:2])}{step})"
        return f"{head} with {state}" if state else head
    settings = [f"{key}={value}" for key, value in attrs.items() if key != "dtype" and value]
    return f"{node.op}({', '.join([*map(names, inputs), *settings])})"


def _view(node: Node, names: Names) -> str:
    """As `array[2 + i, j] for i < 5, j < n`."""
    offsets, sizes, steps = split_view(node.inputs[1:], node.attrs["axes"])
    index = [[] if names(offset) == "0" else [names(offset)] for offset in offsets]
    for axis, (moved, step) in enumerate(zip(node.attrs["axes"], steps, strict=True)):
        for source_axis in moved:
            index[source_axis].append(f"_{axis}" if names(step) == "1" else f"{names(step)} * _{axis}")
    element = f"view {names(node.inputs[0])}[{', '.join(' + '.join(terms) or '0' for terms in index)}]"
    ranges = ", ".join(f"_{axis} < {names(size)}" for axis, size in enumerate(sizes))
    return f"{element} for {ranges}" if ranges else element


def _falls_through(node: Node, owner: Node | None) -> bool:
    return (
        node.attrs.get("target") is owner
        and node.op in ("exit", "repeat")
        and not node.inputs
        and (node.op == "repeat" or node.attrs["target"].op != "while")
    )


def _lines(block: Block, owner: Node | None, names: Names, indent: str) -> Iterator[str]:
    location = owner and owner.location
    for node in block.nodes:
        if _falls_through(node, owner) and len(block.nodes) > 1:
            return
        results = f"{names.declare(node.outputs)} = " if node.outputs else ""
        text, sides = expression(node, names), node.blocks
        if node.op == "if":
            sides = [side for side in sides if not _falls_through(side.nodes[0], node)] or sides
            if sides[0] is not node.blocks[0]:
                text = f"{names(node)} not {names(node.inputs[0])}"
        line = f"{indent}{results}{text}{':' if sides else ''}"
        if node.location and node.location != location and node.op not in ("exit", "repeat"):
            location = node.location
            line += f"  # {os.path.basename(location.file)}:{location.line}"
        yield line
        for position, inner in enumerate(sides):
            if position:
                yield f"{indent}except {names.join(inner.params)}:" if node.op == "try" else f"{indent}else:"
            yield from _lines(inner, node, names, indent + "    ")


def format_graph(graph: Graph) -> str:
    functions = []
    for function in graph.with_callees():
        names = Names()
        head = f"graph {function.name}({names.declare(function.inputs)})"
        if function.captures:
            head += f" capturing ({names.declare(function.captures)})"
        functions.append("\n".join([head + ":", *_lines(function.body, None, names, "    ")]))
    return "\n\n".join(functions)
