"""Derives the polynomials of the vector math functions, and rewrites `runtime/native/elementwise/coefficients.py`.

Each is a weighted minimax fit, by Lawson's reweighted least squares in 80-digit arithmetic, with the fewest terms that
keep the relative error of the finished function under `TOLERANCE`. Coefficients are rounded one at a time, lowest
first, and the rest refitted to make up for it.
"""

import itertools
import math
from collections.abc import Callable
from decimal import Decimal, getcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

getcontext().prec = 80

TOLERANCE = 0.3  # in units of the largest relative error of one rounding
SAMPLES = 120
OUTPUT = Path(__file__).parent.parent / "runtime/native/elementwise/coefficients.py"

Curve = Callable[[Decimal], Decimal]


def series(term: Callable[[int], Decimal]) -> Decimal:
    total = Decimal(0)
    for k in itertools.count():
        if total + term(k) == total:
            break
        total += term(k)
    return total


def arctan_ratio(z: Decimal) -> Decimal:
    """arctan(t) / t for z = t², and arctanh(t) / t for z = -t²."""
    return series(lambda k: (-z) ** k / (2 * k + 1))


def sin_ratio(z: Decimal) -> Decimal:
    """sin(t) / t for z = t², and sinh(t) / t for z = -t²."""
    return series(lambda k: (-z) ** k / math.factorial(2 * k + 1))


def cos(z: Decimal) -> Decimal:
    """cos(t) for z = t², and cosh(t) for z = -t²."""
    return series(lambda k: (-z) ** k / math.factorial(2 * k))


PI = 2 * Decimal(3).sqrt() * arctan_ratio(Decimal(1) / 3)


def erf_ratio(z: Decimal) -> Decimal:
    """erf(t) / t for z = t²."""
    return 2 / PI.sqrt() * series(lambda k: (-z) ** k / (math.factorial(k) * (2 * k + 1)))


def erfc(t: Decimal) -> Decimal:
    return 1 - t * erf_ratio(t * t)


class Fit(NamedTuple):
    """`curve` on [low, high], where an error of 1 is a relative error of `weight` in the finished function."""

    low: float
    high: float
    curve: Curve
    weight: Curve


def fits(bits: int) -> dict[str, tuple[str, Fit]]:
    """Each polynomial's role and fit. Reduced arguments get a margin, as the reduction itself rounds."""
    half_ln2 = 1.01 * math.log(2) / 2
    eighth_turn = (1.02 * math.pi / 4) ** 2
    # The largest |y log x| that has a finite, nonzero power magnifies the logarithm's error.
    magnified, erf_is_one, negligible = (104, 4, Decimal("1e-6")) if bits == 32 else (745, 6, Decimal("1e-15"))

    def exp_tail(r: Decimal) -> Decimal:
        return (r.exp() - 1 - r) / r**2

    def log_tail(z: Decimal) -> Decimal:
        return 2 * (arctan_ratio(-z) - 1) / z

    return {
        "EXP": ("exp(r) = 1 + r + r² P(r)", Fit(-half_ln2, half_ln2, exp_tail, lambda r: r * r / r.exp())),
        "EXPM1": ("expm1(r) = r + r² P(r)", Fit(-half_ln2, half_ln2, exp_tail, lambda r: r * r / abs(r.exp() - 1))),
        "TANH": (
            "tanh(r) = r + r³ P(r²)",
            Fit(0, (half_ln2 / 2) ** 2, lambda z: (sin_ratio(-z) / cos(-z) - 1) / z, lambda z: z),
        ),
        "LOG": (
            "log(1 + f) = f + f² P(f) in float32, and 2s + s³ P(s²) with s = f / (2 + f) in float64",
            Fit(-0.25, 0.5, lambda f: ((1 + f).ln() - f) / f**2, lambda f: f * f / abs((1 + f).ln()))
            if bits == 32
            else Fit(0, 0.04, log_tail, lambda z: z / 2),
        ),
        "PRECISE_LOG": (
            "log(1 + f) = 2s + 2s³/3 + s⁵ P(s²)",
            Fit(0, 0.04, lambda z: (log_tail(z) - Decimal(2) / 3) / z, lambda z: magnified * z * z / 2),
        ),
        "SIN": ("sin(r) = r + r³ P(r²)", Fit(0, eighth_turn, lambda z: (sin_ratio(z) - 1) / z, lambda z: z)),
        "COS": ("cos(r) = 1 + r² P(r²)", Fit(0, eighth_turn, lambda z: (cos(z) - 1) / z, lambda z: z / cos(z))),
        "ARCTAN": ("arctan(t) = t + t³ P(t²)", Fit(0, 0.25, lambda z: (arctan_ratio(z) - 1) / z, lambda z: z)),
        "ERF": ("erf(x) = x + x P(x²)", Fit(0, 1, lambda z: erf_ratio(z) - 1, lambda z: 1 / erf_ratio(z))),
        "ERFC": (
            "erfc(1 + v) = exp(P(v)), to a small absolute error",
            Fit(0, erf_is_one - 1, lambda v: erfc(1 + v).ln(), lambda v: max(erfc(1 + v), negligible)),
        ),
    }


def solve(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination of a positive definite system."""
    system = np.column_stack([rows, targets])
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1]


def polynomial(fit: Fit, bits: int) -> list[float]:
    angles = (np.arange(SAMPLES) + 0.5) * np.pi / SAMPLES
    points = np.array([Decimal(fit.low + (fit.high - fit.low) * (1 - math.cos(angle)) / 2) for angle in angles])
    weights = np.array([fit.weight(point) for point in points])
    wanted = weights * np.array([fit.curve(point) for point in points])
    real = np.dtype(f"f{bits // 8}").type
    for terms in range(2, 30):
        basis = np.column_stack([weights * points**power for power in range(terms)])
        emphasis, residual, coefficients = np.full(SAMPLES, Decimal(1)), wanted, []
        for first in range(terms):
            free = basis[:, first:]
            for _ in range(1 if first else 12):
                solution = solve((free.T * emphasis) @ free, (free.T * emphasis) @ residual)
                emphasis = emphasis * abs(free @ solution - residual)
                emphasis /= emphasis.sum()
            coefficients.append(float(real(solution[0])))
            residual = residual - basis[:, first] * Decimal(coefficients[-1])
        if max(abs(residual)) < TOLERANCE * np.finfo(real).eps / 2:
            return coefficients
    raise ArithmeticError("no polynomial is close enough")


def main() -> None:
    lines = ['"""Polynomial coefficients by bit width, lowest power first. Written by tools/fit_polynomials.py."""']
    for name, (role, _) in fits(64).items():
        lines += ["", f"# {role}", f"{name} = {{"]
        for bits in (32, 64):
            coefficients = polynomial(fits(bits)[name][1], bits)
            lines += [f"    {bits}: (", *(f"        {number!r}," for number in coefficients), "    ),"]
        lines.append("}")
    OUTPUT.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
