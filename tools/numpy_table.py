"""Rewrites the table of native functions in docs/numpy.md from the registry: `python tools/numpy_table.py`."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from autograph.runtime import numpy_ops
from autograph.runtime.graph import ufunc_loops
from autograph.runtime.tracing import registry

PAGE = Path(__file__).parents[1] / "docs" / "numpy.md"

_NAMESPACES: dict[str, Any] = {
    "": np,
    "fft.": np.fft,
    "linalg.": np.linalg,
    "lib.stride_tricks.": np.lib.stride_tricks,
    "ndarray.": np.ndarray,
    "ufunc.": np.ufunc,
    "Generator.": np.random.Generator,
    "RandomState.": np.random.RandomState,
}
_ROWS = {
    "Elementwise": "ufuncs pointwise",
    "Creation": "creation grids triangles",
    "Shapes and views": "shapes operands",
    "Indexing": "indexing selection",
    "Joining and rearranging": "joining rearranging",
    "Reductions and scans": "reductions nan_reductions scans",
    "Sorting and statistics": "sorting statistics histograms",
    "Products": "products contractions convolution",
    "Linear algebra": "linear_systems norms",
    "Frequencies": "frequencies",
    "Random draws": "draws distributions choices",
    "Error state": "error_state",
}
_KINDS = {"b": "bool", "i": "integers", "f": "floats", "c": "complex"}


def _public(namespace: Any) -> dict[str, Any]:
    return {name: getattr(namespace, name) for name in sorted(vars(namespace)) if not name.startswith("_")}


def native_functions() -> dict[str, list[str]]:
    """By row of the table."""
    row_of = {module: row for row, modules in _ROWS.items() for module in modules.split()}
    rows: dict[str, list[str]] = {row: [] for row in _ROWS}
    for prefix, namespace in _NAMESPACES.items():
        for name, target in _public(namespace).items():
            is_indexed = name in ("mgrid", "ogrid", "r_", "c_")
            found = registry.implementation_of(type(target).__getitem__ if is_indexed else target)
            # Aliases of the scalar types vary with the platform, and `seterr` is registered only to be checked.
            if found and target is not np.seterr and (not isinstance(target, type) or target.__name__ == name):
                package, _, module = getattr(found.function, "func", found.function).__module__.rpartition(".")
                if package == numpy_ops.__name__:
                    rows[row_of[module]].append(prefix + name)
    return rows


def native_ufuncs() -> dict[str, list[str]]:
    """By the kinds of dtype whose loops are native."""
    rows = defaultdict(list)
    for name, target in _public(np).items():
        if isinstance(target, np.ufunc) and target.__name__ == name:
            dtypes = {label: np.dtype(kind + "8" if kind != "b" else "?") for kind, label in _KINDS.items()}
            if kinds := [label for label, dtype in dtypes.items() if ufunc_loops.is_native(name, dtype)]:
                rows[", ".join(kinds)].append(name)
    return dict(sorted(rows.items()))


def _table(headings: str, rows: dict[str, list[str]]) -> str:
    lines = [f"| {row} | {', '.join(f'`{name}`' for name in names)} |" for row, names in rows.items()]
    return "\n".join([f"| {headings} |", "|---|---|", *lines])


def updated(page: str) -> str:
    tables = f"{_table('Topic | Functions', native_functions())}\n\n{_table('Loops | Ufuncs', native_ufuncs())}"
    return re.sub(r"(?s)(<!-- generated -->\n).*(<!-- end -->)", lambda match: f"{match[1]}{tables}\n{match[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
