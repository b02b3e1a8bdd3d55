"""How many of each array's last axes are sure to be laid out as in a C-contiguous array."""

from autograph.runtime.graph.builder import is_size_of
from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value
from autograph.runtime.passes.aliases import is_fresh
from autograph.runtime.passes.views import is_constant, offsets_and_moves


class Density:
    """Parameters and outputs start as wholly dense, and lose what any value passed to them lacks."""

    def __init__(self, graph: Graph) -> None:
        pairs = [pair for node in graph.body.walk() for pair in transfers(node) if pair[1].is_array]
        self._received = {receiver: len(receiver.shape) for _, receiver in pairs}
        changed = True
        while changed:
            changed = False
            for value, receiver in pairs:
                if not isinstance(value, Undefined) and (dense := self.of(value)) < self._received[receiver]:
                    self._received[receiver], changed = dense, True

    def is_whole(self, array: Value) -> bool:
        return self.of(array) == len(array.shape)

    def of(self, array: Value) -> int:
        node = array.node
        if isinstance(array, Const):
            return len(array.shape) if array.value.flags.c_contiguous else 0
        if array in self._received or node is None:
            return self._received.get(array, 0)
        if is_fresh(array) or (node.op == "reshape" and self.is_whole(node.inputs[0])):
            return len(array.shape)
        if node.op == "view":
            return self._of_view(node)
        return min(int(node.attrs.get("dense", 0)), len(array.shape))

    def _of_view(self, view: Node) -> int:
        parent, (_, moves) = view.inputs[0], offsets_and_moves(view)
        first_dense = len(parent.shape) - self.of(parent)
        axis = len(parent.shape) - 1  # of the parent: the one whose stride the next axis must have
        for count, move in enumerate(reversed(moves)):
            if is_constant(move.size, 1):
                continue
            while axis >= 0 and parent.shape[axis] == 1:
                axis -= 1
            if axis < first_dense or move.along != (axis,) or not is_constant(move.step, 1):
                return count
            axis = axis - 1 if is_size_of(move.size, parent, axis) else -1
        return len(moves)
