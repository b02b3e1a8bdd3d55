"""Variables that only some paths through the graph have assigned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from autograph.runtime.dispatch import MaybeBound, leaves
from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.messages import Message, MissingAttribute
from autograph.runtime.frameworks.reachable import location_behind_framework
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

    def refusal(self) -> str:
        """A closure or a comprehension takes the variable without calling `read`."""
        return (
            f"{location_behind_framework()}: a closure or comprehension reads '{self.name}', which the statement at "
            f"{self.assigned_at} assigns on only some paths; give it a value before that statement"
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise MissingAttribute(self.refusal())

    @property
    def __jax_array__(self) -> NoReturn:
        """JAX only asks whether this is there."""
        _refuse(self)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> NoReturn:
        _refuse(next(leaf for leaf in leaves([args, kwargs]) if isinstance(leaf, cls)))


def _refuse(variable: PartlyBound, *_: Any, **__: Any) -> NoReturn:
    raise StagingError(variable.refusal())


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()
_OTHERS = "lt le gt ge eq ne neg pos abs invert bool int float index round len iter getitem setitem call str format"
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS.split(), "array", "tf_tensor"):
    setattr(PartlyBound, f"__{_name}__", _refuse)
