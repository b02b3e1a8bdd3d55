"""Draws a graph: operations as nodes, and each loop or branch as a box around its own."""

import itertools
import linecache
from typing import Any

import graphviz

from autograph.runtime.graph.dead_code import carried, initial, receivers
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.printer import Names, expression

_BOX_COLOURS = {"while": "#e8f0fe", "for": "#e8f0fe", "if": "#fff4e0", "try": "#fde8e8", "scope": "#f6f6f6"}
_SECOND_BLOCKS = {"if": "else", "try": "except"}


def _text(label: str) -> Any:
    """Nothing in the user's text means anything to Graphviz, or breaks its SVG."""
    printable = "".join(each if each.isprintable() else " " for each in label)
    return graphviz.escape(printable.replace("&", "&amp;"))


def _heading(node: Node) -> str:
    if node.location is None:
        return node.op
    source = linecache.getline(node.location.file, node.location.line).strip()
    return f"{node.location.line}: {source:.70}" if source else f"{node.op}, line {node.location.line}"


class _Drawing:
    def __init__(self, canvas: Any) -> None:
        self.canvas = canvas  # edges go on it, since a box would claim both ends of one of its own
        self.names = Names()
        self._numbers = itertools.count()
        self._drawn: dict[Value, str] = {}
        self._identifiers: list[str] = []
        self._edges: list[tuple[Value, Value | str, bool]] = []

    def add(self, box: Any, label: str, **style: str) -> str:
        identifier = f"n{next(self._numbers)}"
        self._identifiers.append(identifier)
        box.node(identifier, _text(label), **style)
        return identifier

    def declare(self, box: Any, values: list[Value]) -> None:
        for value in values:
            self._drawn[value] = self.add(box, self.names.declare([value]), style="filled,rounded", fillcolor="#d9ead3")

    def box(self, parent: Any, label: str, colour: str, block: Block, test: str | None = None) -> None:
        """`test` is the node that chooses this box."""
        name, first = f"cluster_{next(self._numbers)}", len(self._identifiers)
        with parent.subgraph(name=name) as box:
            box.attr(label=_text(label), labeljust="l", style="filled,rounded", fillcolor=colour, color="#999999")
            self.declare(box, block.params)
            for node in block.nodes:
                self.node(box, node)
        if test and first < len(self._identifiers):
            self.canvas.edge(test, self._identifiers[first], style="dotted", lhead=name, minlen="2")

    def node(self, box: Any, node: Node) -> None:
        if node.op in ("exit", "repeat"):
            pairs = zip(node.inputs, receivers(node), strict=True)
            self._edges += [(value, receiver, node.op == "repeat") for value, receiver in pairs]
            if node.op == "exit" and node.attrs["target"].op in ("while", "scope"):
                self.add(box, "leave")
        elif node.blocks:
            if node.op in ("while", "for"):
                self._edges += [(*pair, False) for pair in zip(initial(node), carried(node), strict=True)]
            if node.op == "for":
                self._edges += [(*pair, False) for pair in zip(carried(node), node.outputs, strict=True)]
            test = None
            if node.op == "if":
                test = self.add(box, f"if {self.names(node.inputs[0])}")
                self._edges.append((node.inputs[0], test, False))
            for position, block in enumerate(node.blocks):
                heading = _SECOND_BLOCKS[node.op] if position else _heading(node)
                self.box(box, heading, _BOX_COLOURS[node.op], block, test)
            self.declare(box, node.outputs)
        elif node.op not in ("poll", "unreachable"):
            results = f"{self.names.join(node.outputs)} = " if node.outputs else ""
            identifier = self.add(box, results + expression(node, self.names))
            self._drawn.update(dict.fromkeys(node.outputs, identifier))
            self._edges += [(value, identifier, False) for value in dict.fromkeys(node.inputs)]

    def connect(self) -> None:
        for source, target, goes_back in self._edges:
            if source in self._drawn:
                style = {"style": "dashed", "constraint": "false"} if goes_back else {}
                self.canvas.edge(
                    self._drawn[source], self._drawn[target] if isinstance(target, Value) else target, **style
                )


def draw(graph: Graph) -> Any:
    """A `graphviz.Digraph`."""
    font = {"fontname": "monospace", "fontsize": "10"}
    canvas = graphviz.Digraph(
        graph_attr={"compound": "true", "ranksep": "0.25", **font},
        node_attr={"shape": "box", "height": "0.25", "style": "filled", "fillcolor": "white", **font},
        edge_attr={"color": "#555555", "arrowsize": "0.6"},
    )
    drawing = _Drawing(canvas)
    for function in graph.with_callees():
        drawing.box(canvas, function.name, "white", function.body)
    drawing.connect()
    return canvas
