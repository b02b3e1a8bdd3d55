"""Compares every native operation with NumPy, from the table in `operations.txt`.

Each group runs on float64 and on a few other dtypes. Set `AUTOGRAPH_TEST_EVERY_DTYPE=1` for all combinations.
"""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest

import autograph as ag
from tests.numpy.staging import assert_same, function_of, quietly

TABLE = (Path(__file__).parent / "operations.txt").read_text()
GROUPS = {name: body.splitlines() for name, body in re.findall(r"^\[(.*)\]\n((?:.+\n)+)", TABLE, re.MULTILINE)}
DTYPES = "int8 float32 uint64 complex128 bool int32 uint8 complex64 int64 uint16 int16 uint32".split()
SLOW_TO_COMPILE = ("sorting", "linear algebra", "inserting and shifting")
SHAPES = {"v": (7,), "w": (7,), "m": (3, 4), "n": (3, 4), "t": (2, 3, 4), "z": ()}


def edge_values(dtype):
    if dtype.kind in "iu":
        return [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    return [np.nan, np.inf, -np.inf, -0.0, 0.0] if dtype.kind in "fc" else [0, 1]


def inputs_of(dtype, flavour):
    rng = np.random.default_rng(len(flavour))

    def sample(shape):
        values = rng.uniform(0 if dtype.kind in "ub" else -4, 4, shape)
        values = values + 1j * rng.uniform(-1, 1, shape) if dtype.kind == "c" else values
        array = np.array(values > 2 if dtype.kind == "b" else values).astype(dtype)
        if flavour == "edges":
            array = np.where(rng.random(shape) < 0.35, rng.choice(np.array(edge_values(dtype), dtype), shape), array)
        if flavour == "strided" and shape:
            array = np.repeat(array, 2, -1)[..., ::-2]
        if flavour == "fortran":
            array = np.array(array, order="F")
        return array[..., :0] if flavour == "empty" and shape else array

    inputs = {name: sample(shape) for name, shape in SHAPES.items()}
    square = np.eye(3) if dtype.kind == "b" else [[9, 2, 1], [2, 7, 3], [1, 3, 8]]
    fixed = {"i": np.array([3, -1, 0, 3, 2]), "mask": np.arange(len(inputs["v"])) % 3 != 1, "k": np.int64(2)}
    return inputs | fixed | {"s": np.array(square, dtype), "x": sample(())[()]}


def configurations():
    if os.environ.get("AUTOGRAPH_TEST_EVERY_DTYPE"):
        return list(itertools.product(GROUPS, ["numpy", "native"], ["static", "run-time"], ["float64", *DTYPES]))
    other = itertools.cycle(DTYPES)
    return [
        (group, backend, sizes, dtype or next(other))
        for group in GROUPS
        for backend, sizes, dtype in [
            ("numpy", "static", None),
            ("numpy", "run-time", "float64"),
            ("native", "static", "float64"),
            ("native", "run-time", None),
        ]
        if (backend, sizes) != ("native", "run-time") or group not in SLOW_TO_COMPILE
    ]


@pytest.mark.parametrize(("group", "backend", "sizes", "dtype"), configurations())
def test_agrees_with_numpy(group, backend, sizes, dtype, tmp_path):
    lines, examples = GROUPS[group], inputs_of(np.dtype(dtype), "plain")
    plain = function_of(lines, examples, tmp_path)
    flavours = ["plain", "edges"] + ["strided"] * (backend == "numpy" or sizes == "run-time")
    flavours += ["fortran"] * (backend == "numpy")
    if sizes == "run-time":
        examples |= {name: ag.ArraySpec((None,) * examples[name].ndim, examples[name].dtype) for name in "vwmnt"}
        examples["mask"] = ag.ArraySpec((None,), bool)
        flavours += ["empty"] * (group != "memory order")
    staged = ag.function(plain, backend=backend).get_concrete_function(*examples.values())
    for flavour in flavours:
        inputs = list(inputs_of(np.dtype(dtype), flavour).values())
        assert_same(lines, quietly(staged, *inputs), quietly(plain, *inputs), inputs, flavour)
    if dtype == "float64" and sizes == "static":  # bitwise operations on floats go to the host, for NumPy's error
        assert all("on these dtypes" in reason for reason in staged.explain().splitlines()[::2]), staged.explain()


def test_a_tiling_whose_size_overflows_is_an_error():
    with pytest.raises(ValueError, match="too big"):  # NumPy's own crashes
        ag.function(lambda x, k: np.tile(x, (k << 20, k << 50)))(np.ones(5), np.int64(2))
