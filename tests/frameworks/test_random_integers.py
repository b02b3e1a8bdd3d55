"""Random programs on Python ints near the ends of 32 bits, to test the bounds that spare checks."""

import random
import runpy

import numpy as np
import pytest

import autograph as ag

jax = pytest.importorskip("jax")

CONSTANTS = [0, 1, 1, 2, 3, -1, -5, 7, 1000, 2**15, 2**28, -(2**29), 2**30]
STARTS = [0, 0, 1, -3, 2**30, 2**31 - 4, 3 - 2**31]
OPERATORS = ["+", "+", "+", "-", "-", "*", "//", "%", "&", "|", "^"]


def statements(rng, names, depth):
    for _ in range(rng.randint(1, 2)):
        target, form = rng.choice("abc"), rng.random() if depth < 3 else 1
        operand = rng.choice([rng.choice(names), f"({rng.choice(CONSTANTS)})"])
        counter, inner = f"i{depth}", None
        if form < 0.25:
            bounds = rng.choice(["n", "4", "1, n", "n, -2, -2", "2**31 - 4, 2**31 - 1"])
            header, inner = [f"for {counter} in range({bounds}):"], [*names, counter]
        elif form < 0.35:
            header, inner = [f"{counter} = 0", f"while {counter} < n:", f"    {counter} += 1"], [*names, counter]
        elif form < 0.55:
            header, inner = [f"if {rng.choice(names)} % 3 < n % 4:"], names
        else:
            left = rng.choice([target, rng.choice(names)])
            header = [f"{target} = fits({left} {rng.choice(OPERATORS)} {operand})"]
        yield from header
        yield from (f"    {line}" for line in statements(rng, inner, depth + 1)) if inner else ()


def fits(number):
    if not -(2**31) <= number < 2**31:
        raise OverflowError
    return number


@pytest.mark.parametrize("seed", range(8))
def test_gives_pythons_ints_or_fails_where_they_outgrow_32_bits(seed, tmp_path):
    rng = random.Random(seed)
    # Starting on a staged test makes all three staged, so that Python never computes a wider int while JAX traces.
    lines = [f"{name} = {rng.choice(STARTS)} if n != 2 else 1 + {index + 1}" for index, name in enumerate("abc")]
    lines += ["for _ in range(n):", *(f"    {line}" for line in statements(rng, [*"abc"], 0)), "return a, b, c"]
    path = tmp_path / "program.py"
    path.write_text("def program(n, fits):\n" + "".join(f"    {line}\n" for line in lines))
    program = runpy.run_path(str(path))["program"]
    staged = jax.jit(lambda n: ag.convert(program)(n, lambda number: number))
    for n in (0, 1, 2, 3, 6):
        try:
            expected = program(n, fits)
        except ArithmeticError as error:
            with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=rf"py:\d+: {type(error).__name__}"):
                jax.block_until_ready(staged(np.int32(n)))
        else:
            assert tuple(map(int, staged(np.int32(n)))) == expected
