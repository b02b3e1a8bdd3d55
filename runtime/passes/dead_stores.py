"""Removes writes to arrays that nothing reads, and then whatever only they needed."""

from autograph.runtime.graph.dead_code import has_effect, remove_dead_code, transfers
from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.passes.aliases import arrays_read, base_of, is_fresh
from autograph.runtime.passes.kernels import kernel_of


def remove_dead_stores(graph: Graph) -> None:
    read: set[Value] = set()
    for node in graph.body.walk():
        read.update(map(base_of, arrays_read(node)))
        read.update(base_of(value) for value, _ in transfers(node))
        read.update(value for value in node.inputs if not value.is_array)

    def is_unread(target: Value) -> bool:
        base = base_of(target)
        return base not in read and (is_fresh(base) or not base.is_array)

    def is_root(node: Node) -> bool:
        if node.op == "kernel":
            return any(target.is_array for target in kernel_of(node).targets)
        return has_effect(node) and not (node.op == "store" and is_unread(node.inputs[0]))

    for node in graph.body.walk():
        if node.op == "kernel":
            kernel = kernel_of(node)
            kernel.writes = [write for write in kernel.writes if not is_unread(write.target)]
            kernel.reductions = [each for each in kernel.reductions if not is_unread(each.target)]
            kernel.describe_in(node)
    remove_dead_code(graph, is_root)
