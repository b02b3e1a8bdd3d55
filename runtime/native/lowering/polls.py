"""Decides what each `poll` takes from the countdown of cycles, at the end of which signals are checked."""

from dataclasses import dataclass, field

from autograph.runtime.graph.ir import Block, Const, Node
from autograph.runtime.passes.costs import Costs, most_trips, trip_count
from autograph.runtime.passes.kernels import kernel_of
from autograph.runtime.passes.uses import Uses

FIRST_FUEL = 1 << 18  # the GIL is kept this long, so that a short call never pays for it
FUEL = 1 << 26  # tens of milliseconds: taking the GIL back may wait for 5
_SHORT_LOOP_CYCLES = 1 << 24
_OVERCHARGED_CYCLES = 1 << 14  # the most that is charged for a loop that may well end sooner
_FEW_POINTS = 1 << 12


def has_open_size(node: Node) -> bool:
    """Whether it is work on arrays that may prove large, and is charged when it runs."""
    if node.op == "kernel":
        kernel = kernel_of(node)
        return kernel.most_points > _FEW_POINTS and not all(isinstance(size, Const) for size in kernel.dims)
    return node.op == "matmul" and any(None in operand.shape for operand in node.inputs)


@dataclass
class Polls:
    costs: Costs
    uses: Uses
    charges: dict[Node, int] = field(default_factory=dict)
    """A poll that is not here is skipped: its loop ends soon, and is charged to the one around it."""
    follows_host: set[Node] = field(default_factory=set)
    """Those in a loop with a host call, which may take any time."""

    def scan(self, block: Block, found: list[Node]) -> int:
        """The cycles of the block that no loop inside it counts.

        Its own polls are added to `found`, and so are the nodes that may take far longer than their estimate.
        """
        cycles = 0
        for node in block.nodes:
            if node.op in ("for", "while"):
                cycles += self._loop(node)
            elif node.blocks:
                cycles += max(self.scan(inner, found) for inner in node.blocks)
            else:
                cycles += self.costs.of_node(node)
                if node.op in ("poll", "host") or has_open_size(node):
                    found.append(node)
        return cycles

    def _loop(self, loop: Node) -> int:
        found: list[Node] = []
        cycles = self.scan(loop.blocks[0], found)
        polls = [node for node in found if node.op == "poll"]
        if any(node.op == "host" for node in found):
            self.follows_host.update(polls)
        elif len(polls) == len(found):
            is_exact = trip_count(loop) is not None and not self.uses.leaves(loop)
            if (total := most_trips(loop) * cycles) <= (_SHORT_LOOP_CYCLES if is_exact else _OVERCHARGED_CYCLES):
                return total
        self.charges.update(dict.fromkeys(polls, min(cycles, FUEL)))
        return cycles
