"""Replaces a loop's parameter, or a branch's output, by the one value that it ever receives."""

from collections import defaultdict

from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Graph, Undefined, Value
from autograph.runtime.passes.editor import substitute
from autograph.runtime.passes.uses import Uses


def bypass_receivers(graph: Graph) -> None:
    """An array that is updated in place is then one value, about which everything stays known."""
    incoming: defaultdict[Value, list[Value]] = defaultdict(list)
    owner = {}
    for node in graph.body.walk():
        for value, receiver in transfers(node):
            incoming[receiver].append(value)
            owner[receiver] = node.attrs.get("target", node)
    uses = Uses(graph)
    replaced: dict[Value, Value] = {}

    def current(value: Value) -> Value:
        while value in replaced:
            value = replaced[value]
        return value

    changed = True
    while changed:
        changed = False
        for receiver in reversed(list(incoming)):
            sources = {current(value) for value in incoming[receiver]} - {receiver}
            if len(sources) == 1:
                (source,) = sources
                if not isinstance(source, Undefined) and not uses.is_inside(source, owner[receiver]):
                    replaced[receiver], changed = source, True
                    del incoming[receiver]
    substitute(graph.body, replaced)
