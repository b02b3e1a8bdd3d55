"""Repeats, rolls, pads and splits arrays."""

import itertools
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Const
from autograph.runtime.numpy_ops import layout, shapes
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import along, array_of, at_axis, check, flat, fresh
from autograph.runtime.tracing import calls, constants, containers, items, unpacking
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, as_number, class_of, python_int

_MOST_SECTIONS = 64


@composite(np.repeat, np.ndarray.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = along(np.atleast_1d(array_of(a)), axis)
    counts, before, after = array_of(repeats), a.shape[:axis], a.shape[axis + 1 :]
    if counts.dtype.kind != "i" or counts.ndim > 1:
        ops.decline("with these counts")
    if counts.ndim == 0:
        copies = fresh(np.broadcast_to(np.expand_dims(a, axis + 1), (*before, a.shape[axis], repeats, *after)))
        return copies.reshape((*before, a.shape[axis] * copies.shape[axis + 1], *after))
    counts = np.broadcast_to(counts, a.shape[axis])
    check(np.all(counts >= 0), ValueError, "repeats may not contain negative values.")
    sources, filled = np.empty(np.sum(counts), np.intp), 0
    for index in range(len(counts)):
        for _ in range(counts[index]):
            sources[filled] = index
            filled += 1
    return np.take(a, sources, axis)


@primitive(np.tile)
def tile(A: Any, reps: Any) -> Any:
    b, array, counts = builder(), ops.as_array(A), ops.new_sizes(reps)
    own: list[ops.Axis] = [((), 1, 0)] * (len(counts) - len(array.shape))
    own += ops.axes_of(array)
    pairs = list(zip([as_value(1)] * (len(own) - len(counts)) + counts, own, strict=True))
    ops.check_product([as_value(each) for count, axis in pairs for each in (count, axis[1])])
    copies = b.copy(ops.rearranged(array, [each for count, axis in pairs for each in (((), count, 0), axis)]))
    if all(not isinstance(count, Const) or count.value == 1 for count in counts):  # then NumPy may just copy it
        layout.pin(copies, [array], range(len(array.shape)))
    return Array(shapes.reshaped(copies, [b.product(count, axis[1]) for count, axis in pairs]))


def _rolled(a: Any, shift: int, axis: int) -> Any:
    length = a.shape[axis]
    cut = length - int(shift) % max(length, 1)
    rolled = np.empty_like(a)
    rolled[at_axis(axis, slice(length - cut))] = a[at_axis(axis, slice(cut, None))]
    rolled[at_axis(axis, slice(length - cut, None))] = a[at_axis(axis, slice(cut))]
    return rolled


@primitive(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    array, shifts, axes = array_of(a), ops.sizes_of(shift), np.ravel(constants.static(axis, "the axis")).tolist()
    if not (axes and shifts) or (len(shifts) != len(axes) and 1 not in (len(shifts), len(axes))):
        raise NotNative("with these axes")
    rolled = flat(array) if axis is None else array
    for index in range(max(len(shifts), len(axes))):
        position = ops.axis_index(axes[index % len(axes)] or 0, len(rolled.value.shape))
        rolled = calls.call(_rolled, [rolled, python_int(shifts[index % len(shifts)]), position])
    return Array(shapes.reshaped(rolled.value, list(shapes.dims_of(array)))) if axis is None else rolled


def _fill_margins(padded: Any, axis: int, before: int, length: int, mode: str) -> None:
    """Slice by slice, from the middle part of the axis."""
    lines, message = (
        np.swapaxes(padded, 0, axis),
        "can't extend empty axis {} using modes other than 'constant' or 'empty'",
    )
    check((length > 0) | (len(lines) == 0), ValueError, message, axis)
    for count in range(len(lines) - length):
        offset = count - before if count < before else count - before + length
        if mode == "edge":
            source = min(max(offset, 0), length - 1)
        elif mode == "wrap":
            source = offset % length
        else:
            period = max(2 * length - 2, 1) if mode == "reflect" else 2 * length
            source = min(offset % period, period - offset % period - (mode == "symmetric"))
        lines[before + offset] = lines[before + source]


def _width_pairs(widths: Any, rank: int) -> list[list[Any]]:
    members = [widths] if as_number(widths) is not None else unpacking.known_members(widths) or []
    pairs = [members] if all(as_number(each) is not None for each in members) else members
    sizes = [ops.sizes_of(tuple(each) if isinstance(each, list) else each) for each in pairs]
    if len(sizes) not in (1, rank) or any(len(each) not in (1, 2) for each in sizes):
        raise NotNative("with these widths")
    return [[each[0], each[-1]] for each in sizes] * (rank if len(sizes) == 1 else 1)


@primitive(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    b, source = builder(), array_of(array)
    modes = ("constant", "edge", "wrap", "reflect", "symmetric") if constant_values is None else ("constant",)
    filler = 0 if constant_values is None else constant_values
    is_dict = class_of(pad_width) is dict
    if constants.static(mode, "`mode`") not in modes or as_number(filler) is None or is_dict or not source.value.shape:
        raise NotNative("with these arguments")
    lengths = b.dims(source.value)
    widths = _width_pairs(pad_width, len(lengths))
    for width in itertools.chain(*widths):
        b.check(b.at_most(0, width), ValueError, "index can't contain negative values")
        ops.check_product([width, as_value(1)])
    sizes = [b.add(b.add(before, length), after) for (before, after), length in zip(widths, lengths, strict=True)]
    padded = Array(b.emit("empty", *ops.new_sizes(tuple(map(python_int, sizes))), dtype=source.value.dtype))
    items.set_item(padded, Ellipsis, calls.call(np.asarray, [filler]))
    b.emit("assign", b.view(padded.value, [each[0] for each in widths], ops.axes_of(source.value)), source.value)
    for axis, length in enumerate(lengths if mode != "constant" else ()):
        calls.call(_fill_margins, [padded, axis, python_int(widths[axis][0]), python_int(length), mode])
    return layout.ordered_like(padded, source, only_fortran=True)


def _split(is_exact: bool, ary: Any, indices_or_sections: Any, axis: Any) -> Any:
    if not isinstance(ary, Array) or not ary.value.shape:
        raise NotNative("on this value")
    b, position = builder(), ops.axis_index(axis, len(ary.value.shape))
    length = b.dims(ary.value)[position]
    if as_number(indices_or_sections) is None:
        cuts = ops.sizes_of(indices_or_sections)
    else:
        count = constants.static(indices_or_sections, "the number of sections")
        if not isinstance(count, int) or not 0 < count <= _MOST_SECTIONS:
            raise NotNative("for this number of sections")
        least, spare = b.map("floor_divide", length, count), b.map("remainder", length, count)
        b.check(not is_exact or b.equal(spare, 0), ValueError, "array split does not result in an equal division")
        cuts = [b.add(b.product(least, index), b.map("minimum", spare, index)) for index in range(1, count)]
    bounds = itertools.pairwise([None, *map(python_int, cuts), None])
    return containers.new_list(*(items.get_item(ary, at_axis(position, slice(*pair))) for pair in bounds))


@primitive(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(True, ary, indices_or_sections, axis)


@primitive(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    return _split(False, ary, indices_or_sections, axis)


@composite(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((array_of(arr), array_of(values)), axis)


@composite(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis)
    if isinstance(obj, bool) or not isinstance(obj, int | np.signedinteger) or np.ndim(values) >= max(arr.ndim, 2):
        ops.decline("except for one position")
    length, position = arr.shape[axis], int(obj)
    message = "index {} is out of bounds for axis {} with size {}"
    check((position >= -length) & (position <= length), IndexError, message, position, axis, length)
    new = np.asarray(values, arr.dtype)
    new = np.moveaxis(new[(None,) * (arr.ndim - new.ndim)] if arr.ndim > new.ndim else new, 0, axis)
    new = np.broadcast_to(new, (*arr.shape[:axis], new.shape[axis], *arr.shape[axis + 1 :]))
    pieces = arr[at_axis(axis, slice(position))], new, arr[at_axis(axis, slice(position, None))]
    return layout.ordered_like(np.ascontiguousarray(np.concatenate(pieces, axis)), arr, only_fortran=True)


@composite(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    arr, axis = along(arr, axis)
    if not isinstance(obj, slice) and array_of(obj).dtype.kind not in "iu":
        ops.decline("unless the positions are integers")
    keep = np.ones(arr.shape[axis], bool)
    keep[obj if isinstance(obj, slice) else array_of(obj)] = False
    kept = np.nonzero(keep)[0]
    if isinstance(obj, slice) or np.ndim(obj) == 0:
        return layout.ordered_like(np.take(arr, kept, axis), arr, only_fortran=True)
    return arr[at_axis(axis, kept)]


@composite(np.flipud)
def flipud(m: Any) -> Any:
    check(np.ndim(m) > 0, ValueError, "Input must be >= 1-d.")
    return array_of(m)[::-1]


@composite(np.fliplr)
def fliplr(m: Any) -> Any:
    check(np.ndim(m) > 1, ValueError, "Input must be >= 2-d.")
    return array_of(m)[:, ::-1]


@primitive(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    b, array, widths = builder(), ops.as_array(x), ops.sizes_of(window_shape)
    axes = ops.axes_of(array)
    chosen = range(len(axes)) if axis is None else np.ravel(constants.static(axis, "the axis")).tolist()
    if len(chosen) != len(widths):
        raise NotNative("with these axes")
    for each, width in zip(chosen, widths, strict=True):
        position = ops.axis_index(each, len(array.shape))
        b.check(b.at_most(0, width), ValueError, "`window_shape` cannot contain negative values")
        b.check(b.at_most(width, axes[position][1]), ValueError, "window shape cannot be larger than input array shape")
        axes[position] = (position,), b.add(b.subtract(axes[position][1], width), 1), 1
        axes.append(((position,), width, 1))
    return Array(ops.rearranged(array, axes, readonly=True))


@composite(np.rot90)
def rot90(m: Any, k: int = 1) -> Any:
    m = array_of(m)
    if m.ndim < 2:
        ops.decline("on this array")
    if k % 2 == 0:
        return m[:] if k % 4 == 0 else m[::-1, ::-1]
    return np.swapaxes(m[:, ::-1] if k % 4 == 1 else m[::-1], 0, 1)
