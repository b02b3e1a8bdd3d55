"""Where Python could tell one view from an equal one. Everywhere else, equal views share a value."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Graph, Value

Bodies = Mapping[Graph, Graph]
"""For a graph and each that it calls: itself, or the copy that stands for it."""


def passed_values(graphs: Bodies) -> dict[Value, list[Value]]:
    """For each parameter and output, the values that are passed to it."""
    sources: defaultdict[Value, list[Value]] = defaultdict(list)
    returns = {key: [node for node in each.body.walk() if node.op == "return"] for key, each in graphs.items()}
    for node in (node for graph in graphs.values() for node in graph.body.walk()):
        pairs = list(transfers(node))
        if node.op == "call":
            callee = node.attrs["graph"]
            pairs += zip(node.inputs, graphs[callee].body.params, strict=False)
            pairs += [pair for each in returns[callee] for pair in zip(each.inputs, node.outputs, strict=False)]
        for value, receiver in pairs:
            sources[receiver].append(value)
    return sources


def sightings(graphs: Bodies, seen: Iterable[tuple[Value, Hashable]]) -> dict[Value, set[Hashable]]:
    """Spreads pairs (array, occasion) to whatever may be passed as that array. Two occasions an array are kept."""
    pending, found = list(seen), dict[Value, set[Hashable]]()
    sources = passed_values(graphs) if pending else {}
    while pending:
        array, occasion = pending.pop()
        occasions = found.setdefault(array, set())
        if len(occasions) < 2 and occasion not in occasions:
            occasions.add(occasion)
            pending += [(source, occasion) for source in sources.get(array, ())]
    return found


def exposed_arrays(graph: Graph) -> set[Value]:
    """Those that may be boxed or returned."""
    graphs = {each: each for each in graph.with_callees()}
    nodes = [node for each in graphs for node in each.body.walk() if node.op in ("box", "return")]
    return set(sightings(graphs, [(value, None) for node in nodes for value in node.inputs if value.is_array]))
