"""Python's `round`, which goes by a number's exact value, and takes halves to the even neighbour."""

import operator
from typing import TYPE_CHECKING, Any

from autograph.runtime.errors import StagingError
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_FRACTION_BITS = {31: 23, 63: 52}  # of a staged float, by the bits of a staged int


def staged_round(handler: "FrameworkHandler", number: Any, ndigits: Any = None) -> Any:
    found = handler.type_of(number)
    if found is None or found.shape != () or (ndigits is not None and not found.is_number):
        return NotImplemented
    if handler.is_traced(ndigits):
        raise StagingError(f"{user_location()}: `round` needs a known number of digits; multiply by a power of 10.0")
    if ndigits is not None and operator.index(ndigits) < 0:
        return _to_multiple(handler, number, 10**-ndigits)
    if found.kind is not float:
        return handler.as_number(number, int)
    if ndigits is None:
        return handler.as_number(handler.round(handler.convert(number, found)), int)
    return _to_decimals(handler, number, 10.0**ndigits)


def _to_multiple(handler: "FrameworkHandler", number: Any, unit: int) -> Any:
    size = abs(number)
    excess = size % unit
    goes_up = (excess > unit // 2) | ((excess == unit // 2) & (size % (2 * unit) > unit))
    nearest = size - excess + goes_up * unit
    return handler.select(excess == excess, handler.select(number < 0, -nearest, nearest), number)  # else not finite


def _to_decimals(handler: "FrameworkHandler", number: Any, scale: float) -> Any:
    size = abs(number)
    scaled = size * scale
    nearest = handler.as_number(handler.round(handler.convert(scaled, handler.number_type(float))), float)
    # The product may have been rounded to a half. A remainder is exact, and tells from which side.
    remainder = scaled % handler.select(size == 0, 1.0, size)
    is_false_half = (abs(scaled - nearest) == 0.5) & (remainder != 0)
    nearest = handler.select(is_false_half, scaled + handler.select(remainder < size / 2, -0.5, 0.5), nearest)
    bits = _FRACTION_BITS[handler.integer_range(handler.dtype_for(int)).most.bit_length()]
    has_fraction = (size > 0) & (scaled < 2.0**bits)
    return handler.select(has_fraction, handler.select(number < 0, -nearest, nearest) / scale, number)
