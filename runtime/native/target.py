"""The CPU that code is compiled for: the one that this process runs on."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from autograph.runtime.locks import NO_FORK


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    """In LLVM's notation: `"+avx2,-avx512f"`."""

    @cached_property
    def _enabled(self) -> frozenset[str]:
        return frozenset(feature[1:] for feature in self.features.split(",") if feature.startswith("+"))

    def has(self, feature: str) -> bool:
        return feature in self._enabled

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def has_avx512(self) -> bool:
        """Whether there are mask registers, for vectors of every size and element."""
        return self._enabled >= {"avx512f", "avx512vl", "avx512dq", "avx512bw"}

    def can_compress(self, dtype: np.dtype[Any]) -> bool:
        """Whether an instruction moves the chosen lanes of a vector to its front."""
        return self.has_avx512 and (dtype.itemsize >= 4 or self.has("avx512vbmi2"))

    @property
    def has_fma(self) -> bool:
        """Whether `llvm.fma` is an instruction. Every 64-bit architecture but x86 had it from the start."""
        return self.has("fma") or not self.is_x86

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has_avx512 else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has_avx512 else 32

    def lanes(self, dtype: np.dtype[Any]) -> int:
        """How many elements fill a vector register. The parts of a complex number have a register each."""
        return self.vector_bytes // (dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize)


@cache
def host() -> Target:
    with NO_FORK:
        return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
