"""`einsum`, and the products that are special cases of it."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.graph.ir import Value
from autograph.runtime.numpy_ops import layout, products, shapes
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import calls, constants
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Array

Labels = Sequence[Hashable]

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"


class Term(NamedTuple):
    array: Value
    labels: Labels

    def arranged(self, labels: Labels, sizes: dict[Hashable, Value]) -> Value:
        """A view with these axes. One that the term has twice is a diagonal, and one that it lacks is broadcast."""
        moved = [tuple(axis for axis, own in enumerate(self.labels) if own == label) for label in labels]
        axes = [(each, sizes[label], int(bool(each))) for each, label in zip(moved, labels, strict=True)]
        return ops.rearranged(self.array, axes) if self.array.is_array else self.array


def _summed(term: Term, needed: Labels, sizes: dict[Hashable, Value]) -> Term:
    """Over every label that is not needed."""
    labels = list(dict.fromkeys(term.labels))
    array = term.arranged(labels, sizes)
    if axes := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        array = builder().emit("reduce", array, name="logical_or" if array.dtype.kind == "b" else "add", axes=axes)
    return Term(array, [label for label in labels if label in needed])


def _product(left: Term, right: Term, needed: Labels, sizes: dict[Hashable, Value]) -> Term:
    b = builder()
    left, right = _summed(left, [*needed, *right.labels], sizes), _summed(right, [*needed, *left.labels], sizes)
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    batch = [label for label in left.labels if label in right.labels and label in needed]
    inner = [label for label in left.labels if label not in needed]
    if not (inner and (rows or columns)) or (batch and not (rows and columns)):
        labels = list(dict.fromkeys([*(label for label in needed if label in (*batch, *rows, *columns)), *inner]))
        factors = [ops.element_or_array(term.arranged(labels, sizes)) for term in (left, right)]
        return _summed(Term(b.map("multiply", *factors), labels), needed, sizes)

    def matrices(term: Term, *groups: Labels) -> Value:
        merged = [*(sizes[label] for label in batch), *(b.product(*map(sizes.__getitem__, each)) for each in groups)]
        return shapes.reshaped(term.arranged([*batch, *groups[0], *groups[1]], sizes), merged)

    labels = [*batch, *rows, *columns]
    product = b.emit("matmul", matrices(left, rows, inner), matrices(right, inner, columns))
    return Term(shapes.reshaped(product, [sizes[label] for label in labels]), labels)


def _contracted(terms: list[Term], output: Labels, sizes: dict[Hashable, Value]) -> Term:
    dtype = ops.native_dtype(np.result_type(*(term.array.dtype for term in terms)))
    total, *rest = (Term(builder().cast(term.array, dtype), term.labels) for term in terms)
    while rest:  # a term that shares labels keeps the intermediate result small
        other = rest.pop(max(range(len(rest)), key=lambda index: len({*rest[index].labels} & {*total.labels})))
        total = _product(total, other, [*output, *(label for term in rest for label in term.labels)], sizes)
    return _summed(total, output, sizes)


def _labels(text: str, unnamed: int) -> list[Hashable]:
    """The axes under an ellipsis are labelled by negative numbers, which line them up from the right."""
    before, ellipsis, after = text.partition("...")
    return [*before, *(range(-unnamed, 0) if ellipsis else ()), *after]


@primitive(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    b, text = builder(), constants.static(subscripts, "the subscripts")
    if not isinstance(text, str) or not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", text := text.replace(" ", "")):
        raise NotNative("with these subscripts")
    inputs, arrow, wanted = text.partition("->")
    pairs = list(zip(map(ops.as_array, operands), inputs.split(","), strict=False))
    terms = [Term(array, _labels(each, len(array.shape) - len(each.replace("...", "")))) for array, each in pairs]
    used = [label for term in terms for label in term.labels]
    unnamed = len({label for label in used if isinstance(label, int)})
    once = sorted(label for label in used if isinstance(label, str) and used.count(label) == 1)
    output = _labels(wanted if arrow else "..." + "".join(once), unnamed)
    if (
        inputs.count(",") + 1 != len(operands)
        or any(len(term.labels) != len(term.array.shape) for term in terms)
        or len({*output} & {*used}) != len(output)
        or (unnamed and -1 not in output)
    ):
        raise NotNative("with these subscripts")
    sizes: dict[Hashable, Value] = {}
    for term in terms:
        own: dict[Hashable, Value] = {}
        for label, size in zip(term.labels, b.dims(term.array), strict=True):
            message = f"dimensions in single operand for collapsing index '{label}' don't match ({{}} != {{}})"
            b.check(b.equal(own.setdefault(label, size), size), ValueError, message, own[label], size)
            (sizes[label],) = ops.broadcast_sizes([[sizes.get(label, size)], [size]])
    terms = [Term(ops.stretched(array, [sizes[label] for label in labels]), labels) for array, labels in terms]
    total = _contracted(terms, output, sizes)
    every = [*output, *sorted(sizes.keys() - output, key=str)]  # NumPy's iterator runs over these
    if len(output) > 1 and (len(terms) > 1 or len(every) > len(output)):  # else it is a view
        is_one_pass = optimize is False or len(terms) == 1
        models = [term.arranged(every, sizes) for term in terms if term.labels] if is_one_pass else []
        layout.pin(total.array, models, list(map(every.index, total.labels)))
    return ops.result(total.arranged(output, sizes))


def _paired(left: Value, right: Value, left_axes: Sequence[int], right_axes: Sequence[int]) -> Any:
    b, rank = builder(), len(left.shape)
    sizes: dict[Hashable, Value] = dict(enumerate((*b.dims(left), *b.dims(right))))
    partner = {rank + own: other for own, other in zip(right_axes, left_axes, strict=True)}
    b.check(b.all(*(b.equal(sizes[i], sizes[j]) for i, j in partner.items())), ValueError, "shape-mismatch for sum")
    terms = [Term(left, range(rank)), Term(right, [partner.get(label, label) for label in range(rank, len(sizes))])]
    output = [label for label in sizes if label not in partner and label not in left_axes]
    return ops.result(_contracted(terms, output, sizes).arranged(output, sizes))


@primitive(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    left, right, axes = ops.as_array(a), ops.as_array(b), constants.static(axes, "the axes")
    try:
        pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
        ranks = len(left.shape), len(right.shape)
        first, second = (np.lib.array_utils.normalize_axis_tuple(*each) for each in zip(pair, ranks, strict=True))
    except (ValueError, TypeError):
        raise NotNative("with these axes") from None
    if len(first) != len(second):
        raise NotNative("with these axes")
    return Array(ops.as_array(_paired(left, right, first, second)))


def _along_last_and(position: int, a: Any, b: Any) -> Any:
    left, right = ops.as_array(a), ops.as_array(b)
    if not (left.shape and right.shape):
        return calls.call(np.multiply, [Array(left), Array(right)])
    return _paired(left, right, [len(left.shape) - 1], [max(len(right.shape) + position, 0)])


@primitive(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return _along_last_and(-1, a, b)


@primitive(np.dot, np.ndarray.dot)
def dot(a: Any, b: Any) -> Any:
    left, right = ops.as_array(a), ops.as_array(b)
    if not (left.shape and 0 < len(right.shape) <= 2):
        return _along_last_and(-2, Array(left), Array(right))
    sizes, other = builder().dims(left), builder().dims(right)
    message = (
        f"shapes {ops.shape_text(len(sizes))} and {ops.shape_text(len(other))} not aligned: "
        f"{{}} (dim {len(sizes) - 1}) != {{}} (dim 0)"
    )
    builder().check(builder().equal(sizes[-1], other[0]), ValueError, message, *sizes, *other, sizes[-1], other[0])
    return products.matmul(Array(left), Array(right))
