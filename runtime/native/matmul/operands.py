"""How operands and products are described to the kernels."""

from dataclasses import dataclass
from typing import NamedTuple

from autograph.runtime.native.ir import Value

Index = int | Value

_TYPICAL_SIZE = 256


@dataclass(frozen=True)
class Matrix:
    """An operand, with strides in bytes. Only `Packing.emit` sets `panel`."""

    data: Value
    shape: tuple[Index, ...]
    strides: tuple[Index, ...]
    panel: int = 0


class Product(NamedTuple):
    """`out[rows, columns] = left[rows, depth] @ right[depth, columns]`. A step is a stride along the depth."""

    out: Value
    left: Value
    right: Value
    rows: Index
    columns: Index
    depth: Index
    out_row: Index
    out_column: Index
    left_row: Index
    left_step: Index
    right_column: Index
    right_step: Index
    panel: int = 0
    """If not 0, `right` is packed: each run of this many columns is contiguous, and the strides find its start."""

    def transposed(self) -> "Product":
        """The same sums, as `out.T = right.T @ left.T`."""
        return self._replace(
            left=self.right,
            right=self.left,
            rows=self.columns,
            columns=self.rows,
            out_row=self.out_column,
            out_column=self.out_row,
            left_row=self.right_column,
            left_step=self.right_step,
            right_column=self.left_row,
            right_step=self.left_step,
        )

    def estimated_sizes(self) -> tuple[int, int, int]:
        """Rows, columns and depth to plan for: a run-time size is taken to be neither thin nor huge."""
        rows, columns, depth = (
            size if isinstance(size, int) else _TYPICAL_SIZE for size in (self.rows, self.columns, self.depth)
        )
        return rows, columns, depth


def is_at_most(size: Index, limit: int) -> bool:
    """Whether that is known at compile time."""
    return isinstance(size, int) and size <= limit


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def next_power_of_two(number: int) -> int:
    return 1 << max(0, number - 1).bit_length()
