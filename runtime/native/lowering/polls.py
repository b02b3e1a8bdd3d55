"""Decides what each `poll` takes from the countdown of cycles, at the end of which signals are checked."""

from dataclasses import dataclass, field

from autograph.runtime.graph.ir import Block, Node
from autograph.runtime.passes.costs import Costs, most_trips

FIRST_FUEL = 1 << 18  # the GIL is kept this long, so that a short call never pays for it
FUEL = 1 << 26  # tens of milliseconds: taking the GIL back may wait for 5
_SHORT_LOOP_CYCLES = 1 << 24


@dataclass
class Polls:
    costs: Costs
    charges: dict[Node, int] = field(default_factory=dict)
    """A poll that is not here is skipped: its loop ends soon, and is charged to the one around it."""
    follows_host: set[Node] = field(default_factory=set)
    """Those in a loop with a host call, which may take any time."""

    def scan(self, block: Block, found: list[Node]) -> int:
        """The cycles of the block that no loop inside it counts. Its own polls are added to `found`."""
        cycles = 0
        for node in block.nodes:
            if node.op in ("for", "while"):
                cycles += self._loop(node)
            elif node.blocks:
                cycles += max(self.scan(inner, found) for inner in node.blocks)
            else:
                cycles += self.costs.of_node(node)
                if node.op in ("poll", "host"):
                    found.append(node)
        return cycles

    def _loop(self, loop: Node) -> int:
        found: list[Node] = []
        cycles = self.scan(loop.blocks[0], found)
        polls = [node for node in found if node.op == "poll"]
        if len(polls) < len(found):
            self.follows_host.update(polls)
        elif (total := most_trips(loop) * cycles) <= _SHORT_LOOP_CYCLES:
            return total
        self.charges.update(dict.fromkeys(polls, min(cycles, FUEL)))
        return cycles
