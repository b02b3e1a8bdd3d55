"""Variables that only some paths through the graph have assigned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from autograph.runtime.dispatch import MaybeBound
from autograph.runtime.errors import Location
from autograph.runtime.frameworks.messages import Message
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


@dataclass(eq=False, repr=False)
class PartlyBound(MaybeBound):
    """What such a variable holds. `value` is filled with zeros on the paths where the staged `is_bound` is false."""

    handler: "FrameworkHandler"
    name: str
    assigned_at: Location
    value: Any
    is_bound: Any

    def read(self, is_surely_bound: bool) -> Any:
        if is_surely_bound:
            return self.value
        error = UnboundLocalError(f"'{self.name}' has no value: the statement at {self.assigned_at} did not assign it")
        self.handler.check(self.is_bound, Message.of_error(user_location(), error))
        return self.value
