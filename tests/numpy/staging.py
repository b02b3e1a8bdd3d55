"""Runs lines of NumPy both as plain Python and staged, many in one function."""

import runpy
import warnings

import numpy as np


def function_of(lines, parameters, folder):
    """It returns the value of each line, or the exception that the line raised."""
    source = ["import numpy as np", "import scipy.linalg, scipy.special", f"def cases({', '.join(parameters)}):"]
    for number, line in enumerate(lines):
        *statements, expression = line.removeprefix("~").split("; ")
        source += ["  try:", *(f"    {each}" for each in statements), f"    result{number} = {expression}"]
        source += ["  except Exception as error:", f"    result{number} = error"]
    source.append(f"  return {''.join(f'result{number}, ' for number in range(len(lines)))}")
    path = folder / "cases.py"
    path.write_text("\n".join(source) + "\n")
    return runpy.run_path(str(path))["cases"]


def quietly(function, *args):
    with warnings.catch_warnings(action="ignore"):
        return function(*args)


def difference(got, want, inputs=(), rounds=False):
    """How a staged result differs from NumPy's, if it does."""
    if type(got) is not type(want):
        return f"{got!r} in place of {want!r}"
    if isinstance(want, Exception):
        return None
    if isinstance(want, tuple | list):
        if len(got) != len(want):
            return f"{len(got)} items in place of {len(want)}"
        found = [difference(*pair, inputs, rounds) for pair in zip(got, want, strict=True)]
        return "; ".join(f"[{position}] {each}" for position, each in enumerate(found) if each) or None
    if not isinstance(want, np.ndarray | np.generic | float | complex):
        return None if got == want else f"{got!r} in place of {want!r}"
    if isinstance(want, np.ndarray) and want.size:
        views = [[np.shares_memory(each, source) for source in inputs] for each in (got, want)]
        if views[0] != views[1] or got.flags.writeable != want.flags.writeable:
            return "a view in place of a copy, or the reverse, or another `writeable`"
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{got.shape} in place of {want.dtype}{want.shape}"
    if rounds and want.dtype.kind in "fc":
        tolerance = 200 * np.finfo(want.dtype).eps
        scale = np.max(np.abs(want[np.isfinite(want)]), initial=1)
        if want.dtype.kind == "c":  # which part of a complex sum or product overflows first depends on the order
            got, want = (np.where(np.isfinite(each), each, np.nan) for each in (got, want))
        agrees = np.allclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
    else:
        agrees = np.array_equal(got, want, equal_nan=True)
        if agrees and want.dtype.kind == "f":
            agrees = np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
    return None if agrees else f"{got.tolist()} in place of {want.tolist()}"


def assert_same(lines, got, want, inputs=(), context=""):
    found = [difference(g, w, inputs, line[0] == "~") for line, g, w in zip(lines, got, want, strict=True)]
    failures = [f"{context} {line}\n    {each}" for line, each in zip(lines, found, strict=True) if each]
    assert not failures, "\n".join(failures)
