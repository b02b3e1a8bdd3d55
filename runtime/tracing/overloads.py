"""Lets unconverted code (`RunMode.GRAPH`) compute with staged values, as far as Python's protocols allow.

To the tracer's own code, a staged value stays a plain object.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from autograph.runtime.tracing.context import current, refuse


def routed(entry: str, *leading: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        from autograph.runtime.tracing import unconverted

        if not current().runs_unconverted:
            return NotImplemented
        return unconverted.route(entry, *leading, *(operands[::-1] if reflected else operands))

    return method


def _needs_value(*args: Any, **kwargs: Any) -> NoReturn:
    refuse(
        "a function that is not converted needs the value of something that is known only when the graph runs",
        "let it be converted, or mark it with `do_not_convert(run_as=RunMode.PY_FUNC)`",
    )


class Overloads:
    __slots__ = ()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or not current().runs_unconverted:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            return routed("get_attr")(self, name)

        def __bool__(self) -> bool:
            return not current().runs_unconverted or _needs_value()

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return routed("call")(self, args, kwargs)

        def __iter__(self) -> Iterator[Any]:
            return iter(routed("known_items")(self))

        def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
            return routed("call")(ufunc if method == "__call__" else getattr(ufunc, method), args, kwargs)

        def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
            return routed("call")(function, args, kwargs)

        __int__ = __float__ = __complex__ = __index__ = __array__ = _needs_value
        __getitem__ = routed("get_item")
        __setitem__ = routed("set_item")
        __len__ = routed("length")
        __abs__ = routed("unary", "abs")


for _name in "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split():
    setattr(Overloads, f"__{_name}__", routed("binary", _name))
    setattr(Overloads, f"__r{_name}__", routed("binary", _name, reflected=True))
    setattr(Overloads, f"__i{_name}__", routed("inplace", _name))
for _name in "neg pos invert".split():
    setattr(Overloads, f"__{_name}__", routed("unary", _name))
for _name in "lt le gt ge eq ne".split():
    setattr(Overloads, f"__{_name}__", routed("compare", _name))  # set late, so that the hash stays the identity
