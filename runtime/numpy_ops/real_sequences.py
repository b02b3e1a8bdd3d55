"""Which arrays a list could become, when it is a real object whose length is known only at run time."""

import numpy as np

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import FLOAT, INT, ArrayType, DType
from autograph.runtime.tracing import dynamic, kinds
from autograph.runtime.tracing.context import NotNative
from autograph.runtime.tracing.values import Boxed


def element_types(kind: kinds.Kind | None) -> set[tuple[DType, int]]:
    """Each (dtype, rank) that `np.array` could find in a value of this kind."""
    if kind is None:
        return set()
    if isinstance(kind, kinds.NumberKind):
        return {(kind.dtype, 0)}
    if isinstance(kind, kinds.ArrayKind):
        return {(kind.type.dtype, len(kind.type.shape))}
    if isinstance(kind, kinds.UnionKind):
        return set().union(*map(element_types, kind.options))
    if isinstance(kind, kinds.TupleKind) and kind.members:
        return {(dtype, rank + 1) for member in kind.members for dtype, rank in element_types(member)}
    if isinstance(kind, kinds.BoxedKind) and kind.sites and kind.cls in dynamic.SEQUENCES:
        held = dynamic.held_kind(Boxed(Value(INT), kind.cls, kind.sites))
        return {(dtype, rank + 1) for dtype, rank in element_types(held if held != kind else kinds.ANYTHING)}
    raise NotNative("on a Python object")


def array_kind(sequence: Boxed, wanted: DType | None = None) -> kinds.Kind:
    """Of `np.array(sequence, wanted)`. An empty list gives a vector of floats."""
    found = element_types(kinds.stored_kind(sequence))
    dtypes = {dtype for dtype, _ in found}
    dtypes |= {np.result_type(first, second) for first in dtypes for second in dtypes}
    ranks = range(1, max((rank for _, rank in found), default=1) + 1)
    types = [ArrayType(wanted or dtype, (None,) * rank) for dtype in sorted(dtypes) for rank in ranks[-1:]]
    types += [ArrayType(wanted or FLOAT.dtype, (None,) * rank) for rank in ranks[: max(len(ranks) - 1, 1)]]
    return kinds.join_all(map(kinds.ArrayKind, types))
