"""Seeded random programs: nested control flow, exits, exceptions, views and writes, lists and mixed dtypes.

They use only arithmetic that is promised bit for bit, so any difference from plain Python is a fault.
"""

import dataclasses
import random

import numpy as np

PRELUDE = ""
PARAMETERS = "a, b, m, k, n, s"
_PROLOGUE = ["i = j = 1", "p, q = 0, 0.5", "u, v, w = a, b[::-1], k", "t = m[0]", "xs = [n]", "d = {}"]
_RESULT = "return p, q, u, v, w, t, xs, d"
_CALLS = 3


@dataclasses.dataclass
class Statement:
    """Clauses, each a line and the statements under it."""

    clauses: list[tuple[str, list["Statement"]]]


def line(text):
    return Statement([(text, [])])


def render(statements, indent=1):
    for statement in statements:
        for head, body in statement.clauses:
            yield "    " * indent + head
            if head.endswith(":"):
                yield from render(body or [line("pass")], indent + 1)


def source_of(statements):
    body = render([*map(line, _PROLOGUE), *statements, line(_RESULT)])
    return "\n".join(["import numpy as np", f"def program({PARAMETERS}):", *body, ""])


def arguments(seed, size):
    """Vectors `a` and `b`, a square matrix `m` and integers `k`, of any layout and perhaps sharing memory."""
    rng = np.random.default_rng(seed)
    layout = random.Random(size)  # the same for each call of one program, mostly, to spare compiles

    def floats(*shape):
        values = rng.integers(-8, 9, shape) / 4
        if rng.random() < 0.1:
            values.flat[rng.integers(values.size)] = rng.choice([np.nan, np.inf, -0.0])
        return values

    memory, m = floats(2 * size), floats(size, size)
    a = memory[::2] if layout.random() < 0.2 else memory[:size]
    b = [floats(size), floats(size), floats(size).astype(np.float32), memory[1 : size + 1], m[-1]][layout.randrange(5)]
    k = rng.integers(-size, size, size).astype(layout.choice([np.int64, np.int64, np.int32, np.int8]))
    return a, b, m.T if layout.random() < 0.2 else m, k, np.int64(rng.integers(0, 5)), np.float64(floats(1)[0])


def calls(namespace, seed, size):
    """Each call's arguments, and a function that gives what else the call could change: nothing."""
    return ((arguments(seed * _CALLS + call, size), tuple) for call in range(_CALLS))


class Generator:
    """`p`, `i` and `j` hold integers, `q` a float, `u`, `v` and `t` float vectors, and `w` an integer vector."""

    loop_heads = (
        *("i in range(n)", "i in range(1, 3)", "j in range(len(a))", "j in range(i, -1, -1)", "q in {vector}"),
        *("i, q in enumerate(b[:3])", "t in m[:2]", "i in range(1, len(a) - 1)"),
    )
    caught = ("IndexError", "ArithmeticError", "(IndexError, ValueError)", "Exception")
    exits = (_RESULT, "return u", "raise ValueError(p)")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = self.random.choice([3, 4, 5, 8, 9, 17, 33, 70])

    def program(self):
        return self.block(self.random.randint(3, 7), depth=0, in_loop=False)

    def pick(self, *templates, depth):
        """Fills each `{kind}` of one template with an expression of that kind."""
        pieces = self.random.choice(templates).split("{")
        filled = [
            getattr(self, kind)(depth + 1) + rest for kind, _, rest in (piece.partition("}") for piece in pieces[1:])
        ]
        return pieces[0] + "".join(filled)

    def expression(self, depth, leaves, compounds):
        return self.pick(*(leaves if depth > 3 or self.random.random() < 0.2 * depth else compounds), depth=depth)

    def index(self, depth):
        return self.pick("0", "1", "-1", "2", "i", "j", "n", "i - 1", "{integer} % len(a)", "-j", depth=depth + 1)

    def bounds(self, depth):
        return self.pick("1:", ":-1", "::2", "::-1", "i:", ":j", "n:-1", "i:i + 2", "-2::-1", "j:n:-1", depth=depth)

    def integer(self, depth):
        compounds = (
            *("({integer} + {integer})", "({integer} - {integer})", "({integer} * {integer} % 97)", "w[{index}]"),
            *("({integer} // {integer})", "({integer} % 3)", "({integer} >> 1)", "({integer} & 5)", "abs({integer})"),
            *("min({integer}, {integer})", "int({integers}.sum())", "{vector}.argmax()", "int({mask}.sum())"),
            *("({integer} if {test} else {integer})", "xs[-1]", "d.get({integer} % 3, 2)", "len(a[{bounds}])"),
        )
        return self.expression(depth, ("p", "i", "j", "n", "1", "2", "-3", "len(xs)", "len(u)"), compounds)

    def real(self, depth):
        compounds = (
            *("({real} + {real})", "({real} * {real})", "({real} - {integer})", "({real} / {real})", "abs({real})"),
            *("{vector}[{index}]", "m[{index}, {index}]", "float({real})", "max({real}, {real})", "({real} % 1.5)"),
            *("({vector}.max() + 0.0)", "({real} if {test} else {real})", "({vector}[{bounds}].min() + 0.0)"),
        )
        return self.expression(depth, ("q", "s", "0.5", "-1.25", "a[0]"), compounds)

    def test(self, depth):
        compounds = (
            *("{real} < {real}", "{integer} >= {integer}", "{integer} == {integer}", "({test} and {test})"),
            *("({test} or {test})", "(not {test})", "{mask}.any()", "{mask}.all()", "0 <= {integer} < 3"),
            "{integer} in xs",
        )
        return self.expression(depth, ("s > 0", "n % 2", "q < a[1]", "p > j"), compounds)

    def vector(self, depth):
        compounds = (
            *("({vector} + {vector})", "({vector} * {real})", "({vector} - {integers})", "(-{vector})"),
            *("({vector} / {vector})", "np.abs({vector})", "np.where({mask}, {vector}, {real})", "{vector}[::-1]"),
            *("{vector}.copy()", "{matrix}[{index}]", "{matrix}[:, {index}]", "{vector}[k]", "np.zeros_like(a)"),
            *("({matrix}.max(axis=0) + 0.0)", "({matrix}.min(axis=1) + 0.0)", "{vector}.astype(np.float32)"),
            *("np.concatenate([{vector}[1:], {vector}[:1]])", "np.full(len(a), {real})", "np.floor({vector})"),
        )
        return self.expression(depth, ("a", "b", "u", "v", "t"), compounds)

    def integers(self, depth):
        compounds = (
            *("({integers} + {integers})", "({integers} * 3)", "({integers} // 2)", "({integers} % {integers})"),
            *("np.arange(len(a))", "({mask} * {integers})", "np.maximum({integers}, 1)", "{matrix}.argmin(axis=1)"),
            "np.cumsum({integers})",
        )
        return self.expression(depth, ("k", "w", "w[::-1]"), compounds)

    def matrix(self, depth):
        compounds = ("({matrix} + {vector})", "({vector}[:, None] * {vector})", "({matrix} - {matrix})", "{matrix}.T")
        return self.expression(depth, ("m", "m.T", "m[::-1]"), compounds)

    def mask(self, depth):
        compounds = ("({vector} > {vector})", "({integers} != {integer})", "({mask} & {mask})", "(~{mask})")
        return self.expression(depth, ("(a > 0)", "(k < 1)", "(u <= s)"), compounds)

    def target(self, depth):
        return self.pick("a", "b", "u", "v", "t", "m[{index}]", "m[:, {index}]", depth=depth)

    def simple(self):
        return self.pick(
            *("p = {integer} % 1000", "p += 1", "q = {real}", "q += {real}", "j = {integer} % 3"),
            *("u = {vector}", "v = {vector}", "t = {vector}", "w = {integers}", "u, v = v, u", "u += {vector}"),
            *("v *= {real}", "{target}[{index}] = {real}", "{target}[{index}] += {real}", "{target}[:] = {vector}"),
            *("{target}[1:] = {vector}[:-1]", "{target}[:-1] += {vector}[1:]", "{target}[{bounds}] = {real}"),
            *("{target}[i:] -= {vector}[i:]", "{target}[{mask}] = {real}", "{target}[a > 0] = {vector}[a > 0] * 2"),
            *("{target}[k] += {real}", "np.add.at(a, k, {vector})", "m[...] = {matrix}", "m += {matrix}"),
            *("m[1:-1, 1:] = m[:-2, :-1] + m[2:, 1:]", "w[{index}] = {integer} % 3", "xs.append({integer} % 50)"),
            *("p = xs.pop()", "d[{integer} % 3] = {integer} % 50", "print(p, {test})", "q = len({vector}[{mask}]) / 2"),
            depth=0,
        )

    def block(self, count, depth, in_loop):
        return [self.statement(depth, in_loop) for _ in range(count)]

    def statement(self, depth, in_loop):
        def body(in_loop=in_loop):
            return self.block(self.random.randint(1, 3), depth + 1, in_loop)

        def maybe_else():
            return [("else:", body())] if self.random.random() < 0.4 else []

        form = self.random.random()
        if depth > 2 or form < 0.55:
            return line(self.simple())
        if form < 0.67:
            return Statement([(f"if {self.test(0)}:", body()), *maybe_else()])
        if form < 0.82:
            head = self.pick(*(self.loop_heads if depth < 2 else self.loop_heads[:2]), depth=1)
            return Statement([(f"for {head}:", body(in_loop=True)), *maybe_else()])
        if form < 0.87:
            test = f"while (fuel{depth} := fuel{depth} - 1) and {self.test(1)}:"
            return Statement([(f"fuel{depth} = 4", []), (test, body(in_loop=True)), *maybe_else()])
        if form < 0.93:
            caught = self.random.choice(self.caught)
            final = [("finally:", [line(self.simple())])] if self.random.random() < 0.4 else []
            return Statement([("try:", body()), (f"except {caught}:", body()), *maybe_else(), *final])
        exits = [*self.exits, *(["break", "continue"] * 3 if in_loop else [])]
        return Statement([(f"if {self.test(1)}:", [line(self.random.choice(exits))])])
