"""Random graphs of views, writes, loops and branches give what the interpreter gives."""

import math
import os
import random

import numpy as np
import pytest

from autograph.runtime.graph.builder import as_value, scalar
from autograph.runtime.graph.types import BOOL, INT
from tests.native.entries import assert_agree, counted, guarded, sliced

SIZES = [[1, 2, 3, 4], [2, 3, 5, 8], [1, 4, 9, 17, 40], [0, 3, 70], [66, 130, 200], [200, 270]]
DTYPES = [np.int64, np.int32, np.float64, np.float32, np.int8, np.complex128]


class Program:
    """Keeps every element a small whole number, so that no order of summation can change a result."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dtype = np.dtype(self.random.choice(DTYPES))
        self.sizes = self.random.choice(SIZES)
        self.fixed_sizes = self.random.random() < 0.6
        self.shapes = {}
        self.arguments = [self.argument(np.random.default_rng([seed, n])) for n in range(3)]

    def argument(self, rng):
        shape = [
            self.random.choice(self.sizes) for _ in range(self.random.choice([1, 2, 2, 3][: 4 - (200 in self.sizes)]))
        ]
        array = rng.integers(-3, 4, shape).astype(self.dtype)
        layout = self.random.random() if array.size else 1
        return array.T if layout < 0.15 else array[..., ::-1] if layout < 0.3 else array

    def build(self, b, *arrays):
        self.b = b
        self.shapes.update({value: given.shape for value, given in zip(arrays, self.arguments, strict=True)})
        # Zero, but not known to be: added to a size or an index, it hides that from the compiler.
        self.zero = as_value(0) if self.fixed_sizes else b.subtract(b.dims(arrays[0])[0], self.arguments[0].shape[0])
        self.arrays, self.scalars, self.depth = list(arrays), [scalar(2, self.dtype)], 0
        self.steps(self.random.randint(4, 14))
        return self.random.sample(self.arrays, self.random.randint(1, 3)) + self.scalars[-2:]

    def steps(self, count):
        for _ in range(count):
            kinds = "map map map reduce reduce assign assign update element masked indexed product reshape alias"
            getattr(
                self, self.random.choice((kinds + " loop loop rows elements branch attempt" * (self.depth < 2)).split())
            )()

    def hidden(self, number):
        return self.b.add(self.zero, number) if self.random.random() < 0.5 else as_value(number)

    def made(self, value, shape):
        self.shapes[value] = tuple(shape)
        return value

    def add(self, value, shape=()):
        (self.arrays if value.is_array else self.scalars).append(self.made(value, shape))

    def tamed(self, value):
        b, real = self.b, np.zeros((), self.dtype).real.dtype
        if self.dtype.kind == "c":
            halves = [b.map(name, value, dtype=real) for name in ("real", "imag")]
            return b.map("complex", *(b.map("fmod", half, scalar(5, real)) for half in halves), dtype=self.dtype)
        return b.map("fmod", value, scalar(5, real))

    def part_of(self, array, shape, may_repeat):
        """A view of that shape, or None."""
        own = self.shapes[array]
        free, offsets, axes = list(range(len(own))), [0] * len(own), []
        if 0 in own:
            return array if own == tuple(shape) else None
        if self.random.random() < 0.3:
            self.random.shuffle(free)
        for size in shape:
            axis = next((axis for axis in free if own[axis] >= size), None)
            if axis is None or (may_repeat and self.random.random() < 0.1):
                if not may_repeat:
                    return None
                axes.append(((), self.hidden(size), 0))
                continue
            free.remove(axis)
            step = self.random.choice([1, 1, 1, 1, -1, 2 if 2 * size <= own[axis] else 1])
            reach = abs(step) * max(size - 1, 0)
            slack = own[axis] - 1 - reach
            offsets[axis] = self.random.choice([0, min(1, slack), slack]) + reach * (step < 0)
            axes.append(((axis,), self.hidden(size), self.hidden(step) if self.random.random() < 0.2 else step))
        for axis in free:
            offsets[axis] = self.random.randrange(own[axis])
        return self.made(self.b.view(array, list(map(self.hidden, offsets)), axes), shape)

    def pick(self):
        return self.random.choice(self.arrays[-3:] if self.random.random() < 0.6 else self.arrays)

    def operand(self, shape):
        array = self.pick()
        if self.shapes[array] == tuple(shape) and self.random.random() < 0.6:
            return array
        return self.part_of(array, shape, True) or self.made(self.b.emit("fill", self.scalars[-1], *shape), shape)

    def region(self):
        array = self.pick()
        shape = [max(size - self.random.choice([0, 1, 2]), min(size, 1)) for size in self.shapes[array]]
        shape = shape[len(shape) > 1 and self.random.random() < 0.3 :]
        return (self.random.random() < 0.6 and self.part_of(array, shape, False)) or array

    def mask(self, shape):
        return self.b.map("greater", self.operand(shape), self.random.choice(self.scalars))

    def expression(self, shape):
        b, name = self.b, self.random.choice(["add", "subtract", "multiply", "maximum", "where", "copy", "iota"])
        if name == "where":
            return self.made(b.where(self.mask(shape), self.operand(shape), self.operand(shape)), shape)
        if name == "copy":
            return self.made(b.copy(self.operand(shape)), shape)
        if name == "iota":
            ramp = self.made(b.cast(b.emit("iota", self.hidden(max(shape) + 2)), self.dtype), [max(shape) + 2])
            return self.made(self.tamed(self.part_of(ramp, shape, True)), shape)
        other = self.operand(shape) if self.random.random() < 0.7 else self.random.choice(self.scalars)
        result = b.map(name, self.operand(shape), other)
        return self.made(result if self.dtype.kind == "i" or name == "maximum" else self.tamed(result), shape)

    def map(self):
        shape = self.shapes[self.region()]
        self.add(self.expression(shape), shape)

    def alias(self):
        self.arrays.append(self.region())

    def reshape(self):
        array = self.region()
        shape = self.random.choice(
            [[math.prod(self.shapes[array])], self.shapes[array][::-1], [1, *self.shapes[array]]]
        )
        if len(shape) <= 3 and max(shape) <= 2000:
            self.add(self.b.emit("reshape", array, *map(self.hidden, shape)), shape)

    def reduce(self):
        b, array = self.b, self.region()
        shape = self.shapes[array]
        name = self.random.choice(["add", "logical_or", "logical_and"] + ["maximum", "argmin", "argmax"] * all(shape))
        count = 1 if name.startswith("arg") else self.random.randint(1, len(shape))
        axes = tuple(sorted(self.random.sample(range(len(shape)), count)))
        result = b.emit("reduce", self.mask(shape) if name.startswith("logical") else array, name=name, axes=axes)
        self.add(self.tamed(b.cast(result, self.dtype)), [size for axis, size in enumerate(shape) if axis not in axes])

    def assign(self):
        target = self.region()
        source = self.random.choice([self.expression, self.operand, lambda shape: self.scalars[-1]])
        self.b.emit("assign", target, source(self.shapes[target]))

    def update(self):
        target = self.region()
        self.b.emit("assign", target, self.tamed(self.b.map("add", target, self.operand(self.shapes[target]))))

    def element(self):
        array = self.region()
        if all(self.shapes[array]):
            index = [self.hidden(self.random.randrange(size)) for size in self.shapes[array]]
            if self.random.random() < 0.5:
                self.b.emit("store", array, self.random.choice(self.scalars), *index)
            else:
                self.add(self.b.emit("load", array, *index))

    def masked(self):
        b, target = self.b, self.region()
        shape, mask = self.shapes[target], self.mask(self.shapes[target])
        count = b.emit("reduce", b.cast(mask, INT.dtype), name="add", axes=tuple(range(len(shape))))
        chosen = b.map("negative", b.emit("compress", self.operand(shape), mask, count))
        if self.random.random() < 0.3:
            self.assign()
        if self.random.random() < 0.4:
            chosen = b.view(chosen, [b.subtract(count, 1)], [((0,), count, -1)])
        if self.random.random() < 0.6:
            b.emit("place", target, chosen, mask)
        else:
            self.add(self.tamed(b.emit("reduce", chosen, name="add", axes=(0,))))

    def indexed(self):
        b, array = self.b, self.region()
        own = self.shapes[array]
        if not all(own):
            return
        leading, count = [self.random.choice(self.sizes)], self.random.randint(1, len(own))
        indices = [b.map("remainder", b.cast(self.operand(leading), INT.dtype), size) for size in own[:count]]
        shape = leading + list(own[count:])
        if self.random.random() < 0.5:
            self.add(b.emit("gather", array, *indices), shape)
        else:
            b.emit("scatter", array, self.operand(shape), *indices, combine=self.random.choice([None, "maximum"]))

    def product(self):
        rows, depth, columns = (self.random.choice([1, *self.sizes]) for _ in range(3))
        left = self.random.choice([self.operand, self.expression])([rows, depth])
        self.add(self.tamed(self.b.emit("matmul", left, self.operand([depth, columns]))), [rows, columns])

    def inside(self, like, more=()):
        """A nested block, which gives values of the same types as `like`."""
        arrays, scalars = self.arrays, self.scalars
        self.arrays = arrays + [value for value in more if value.is_array]
        self.scalars = scalars + [value for value in more if not value.is_array]
        self.depth += 1
        self.steps(self.random.randint(1, 4))
        results = [self.of_type(value) if value.is_array else self.scalars[-1] for value in like]
        self.arrays, self.scalars, self.depth = arrays, scalars, self.depth - 1
        return results

    def of_type(self, like):
        shape = self.shapes[like]
        same = [array for array in self.arrays if self.shapes[array] == shape and array.type == like.type]
        value = self.random.choice(same) if same and self.random.random() < 0.3 else self.expression(shape)
        sizes = [
            self.b.add(self.zero, size) if known is None else size
            for size, known in zip(shape, like.shape, strict=True)
        ]
        axes = [((axis,), size, 1) for axis, size in enumerate(sizes)]
        return value if value.type == like.type else self.b.view(value, [0] * len(shape), axes)

    def adopt(self, outputs, like):
        for output, value in zip(outputs, like, strict=True):
            self.add(output, self.shapes.get(value, ()))

    def loop(self):
        initial = [self.pick() for _ in range(self.random.randint(0, 2))] + [self.scalars[-1]]

        def trip(index, *carried):
            self.shapes.update({new: self.shapes.get(old, ()) for new, old in zip(carried, initial, strict=True)})
            return self.inside(initial, [self.b.cast(index, self.dtype), *carried])

        self.adopt(counted(self.b, 0, self.hidden(self.random.choice([0, 1, 3, 5])), initial, trip), initial)

    def rows(self):
        """A loop over one axis, whose trips may or may not depend on each other."""
        b, array = self.b, self.pick()
        shape = self.shapes[array]
        if len(shape) < 2 or min(shape) < 3:
            return
        written = self.random.randrange(len(shape))

        def row(index):
            axis = written if self.random.random() < 0.9 or len(set(shape)) > 1 else self.random.randrange(len(shape))
            at = self.random.choice([index] * 4 + [b.add(index, 1), b.subtract(index, 1), 0, 1])
            return sliced(b, array, *(at if each == axis else (0, size) for each, size in enumerate(shape)))

        def trip(index):
            other = self.operand([size for axis, size in enumerate(shape) if axis != written])
            b.emit("assign", row(index), self.tamed(b.map("add", b.map("subtract", row(index), row(index)), other)))

        counted(b, 1, shape[written] - 1, [], trip)

    def elements(self):
        b, size = self.b, self.random.choice(self.sizes) + 2
        lines = [line for _ in range(3) if (line := self.part_of(self.pick(), [size], False))]

        def trip(index):
            def at():
                return self.random.choice([index] * 6 + [b.add(index, 1), b.subtract(size - 1, index), 0])

            def step():
                first, second = (b.emit("load", self.random.choice(lines), at()) for _ in range(2))
                b.emit("store", self.random.choice(lines), self.tamed(b.map("add", first, second)), at())

            step()
            b.branch(b.map("greater", b.emit("load", lines[0], at()), self.scalars[-1]), step)

        if lines:
            counted(b, 0, size - 1, [], trip)

    def test(self):
        return self.b.map("greater", self.scalars[-1], scalar(0, self.dtype), dtype=BOOL.dtype)

    def branch(self):
        like = [self.pick(), self.scalars[-1]]
        self.adopt(self.b.branch(self.test(), lambda: self.inside(like), lambda: like), like)

    def attempt(self):
        like = [self.pick()]

        def may_fail():
            results = self.inside(like)
            self.b.check(self.test(), ValueError, "no {}", self.scalars[-1])
            self.assign()
            return results

        self.adopt(guarded(self.b, may_fail, lambda error: like), like)


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("GRAPH_SEEDS", "0:40").split(":"))))
def test_random_graph(seed):
    program = Program(seed)
    assert_agree(program.build, *program.arguments, fixed_sizes=program.fixed_sizes)
