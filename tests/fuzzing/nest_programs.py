"""Seeded random nests of scalar loops, of the kinds that run in lanes, in registers, on threads or by several rows."""

import programs
from programs import Statement, calls, line, render

__all__ = ["PRELUDE", "Generator", "calls", "source_of"]

PRELUDE = ""
_PROLOGUE = [
    *("size = len(a)", "p, q, c, x, z = 0, s, 1, s, a[0] + 0j", "h = i = j = 1", "xs = []"),
    *("out, counts = np.zeros(size), np.zeros(size, np.int64)", "table = np.ones((size, size))"),
    "scores = np.zeros((size, size), np.int64)",
    "fixed, short = n & 7, np.ones(2)",
]
_RESULT = "return p, q, out, counts, table, scores, xs"


def source_of(statements):
    body = render([*map(line, _PROLOGUE), *statements, line(_RESULT)])
    return "\n".join(["import numpy as np", f"def program({programs.PARAMETERS}):", *body, ""])


class Generator(programs.Generator):
    """`i` counts the outer loop, and `j` and `h` inner ones. `c`, `x` and `z` belong to a trip; `p` and `q` go on."""

    def __init__(self, seed):
        super().__init__(seed)
        self.size = self.random.choice([9, 18, 21, 35, 70])
        self.daring = self.random.choice([0, 0, 0.03, 0.1])  # how often a choice may defeat an optimisation, or raise
        self.counters = "i"
        self.narrow = self.random.choice(["int8", "uint8", "int32", "uint64", "float32", "bool_"])

    def one_of(self, usual, rare, depth=0):
        return self.pick(*(rare if self.random.random() < self.daring else usual), depth=depth)

    def program(self):
        forms = [self.nest, self.nest, self.nest, self.recurrence, self.distance, self.short_rows]
        return [self.random.choice(forms)() for _ in range(self.random.randint(1, 2))]

    def index(self, depth):
        usual = (*self.counters, *self.counters, "0", f"size - 1 - {self.random.choice(self.counters)}")
        return self.one_of(
            usual, ("i + 1", "j - 1", "k[i]", "c", "n", "i + j", "2 * i", "p % size", "fixed", "2"), depth
        )

    def integer(self, depth):
        compounds = ("({integer} + {integer})", "({integer} - {integer})", "({integer} // 2)", "({integer} & 7)")
        compounds += ("(3 * {integer} + 1)", "max({integer}, {integer})", "({integer} if {test} else {integer})")
        if depth > 2 or self.random.random() < 0.4:
            return self.one_of(
                ("c", "c", "n", "2", *self.counters), ("p", "counts[{index}]", "(9 // c)", "k[i]"), depth
            )
        return self.pick(*compounds, depth=depth)

    def real(self, depth):
        compounds = ("({real} + {real})", "({real} * {real})", "({real} - {real})", "({real} / {real})", "abs({real})")
        compounds += ("min({real}, {real})", "({real} if {test} else {real})", "({real} + {integer})")
        if depth > 2 or self.random.random() < 0.4:
            usual = ("x", "x", "s", "z.real", "a[{index}]", "m[{index}, {index}]", "m[{index}][{index}]")
            return self.one_of(
                usual, ("q", "out[{index}]", "table[{index}, {index}]", "b[{index}]", "short[fixed]"), depth
            )
        return self.pick(*compounds, depth=depth)

    def test(self, depth):
        tests = ("{real} < {real}", "{integer} > {integer}", "c % 2 == 0", "i != {index}", "s > 0", "x > 1")
        return self.pick(*tests, *(("({test} and {test})", "({test} or {test})") if depth < 2 else ()), depth=depth + 1)

    def store(self, depth):
        usual = ("out[i] = {real}", "out[i] += {real}", "counts[i] = c", "counts[i] += 1", "table[i, 0] += x")
        usual += ("table[i, 1] -= {real}", "a[i] = x")
        return self.one_of(usual, ("a[{index}] = x", "out[{index}] += x", "m[{index}, {index}] += x"), depth)

    def step(self, depth):
        usual = ("x = {real}", "x += {real}", "c = {integer} & 63", "c += 1", "z = z * z + {real}")
        usual += (f"c = int(np.{self.narrow}(c & 63) * np.{self.narrow}(i & 63) + np.{self.narrow}(1)) & 63",)
        return self.one_of(usual, ("{store}", "q += x", "print(c)"), depth)

    def steps(self, depth, in_loop):
        return [self.inner_statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]

    def inner_statement(self, depth, in_loop):
        form = self.random.random()
        if form < 0.55 or depth > 2:
            return line(self.step(0))
        if form < 0.7:
            otherwise = [("else:", self.steps(depth + 1, in_loop))] * (self.random.random() < 0.5)
            return Statement([(f"if {self.test(0)}:", self.steps(depth + 1, in_loop)), *otherwise])
        if form < 0.8 and "h" not in self.counters:
            return self.inner_loop(depth + 1)
        if form < 0.85:
            return line(self.store(0))
        if form < 0.85 + self.daring / 2:
            return Statement([("try:", self.steps(depth + 1, in_loop)), ("except LookupError:", [line(self.step(0))])])
        jump = self.one_of(("break", "break", "continue") if in_loop else ("continue",), ("raise KeyError(c)", _RESULT))
        return Statement([(f"if {self.test(0)}:", [*[line(self.store(0))] * (self.random.random() < 0.3), line(jump)])])

    def inner_loop(self, depth):
        outer = self.counters
        name = "h" if "j" in outer else "j"
        self.counters += name
        spans = ("size", "size", "size", "i", "i + 1, size", "3", "size - 1, -1, -2", "n", "c % 7", "c % 3, 6")
        if self.random.random() < 0.7:
            loop = [(f"for {name} in range({self.random.choice(spans)}):", self.steps(depth, in_loop=True))]
        else:
            test = f"({name} := {name} + 1) < size and {self.test(1)}"  # in the test, where shrinking cannot drop it
            loop = [(f"{name} = 0", []), (f"while {test}:", self.steps(depth, in_loop=True))]
        self.counters = outer
        return Statement(loop + [("else:", [line(self.step(0))])] * (self.random.random() < 0.15))

    def nest(self):
        span = self.random.choice(["size", "size", "1, size", "size - 1, 0, -1", "0, size, 2", "n, size"])
        body = [line("c, x, z = i + 1, a[i], a[i] + 0.25j")]
        body += [self.inner_statement(1, in_loop=False) for _ in range(self.random.randint(0, 1))]
        body += [self.inner_loop(1) for _ in range(self.random.choice([1, 1, 2]))]
        if self.random.random() < 0.2:
            body[1:] = [Statement([(f"if {self.test(0)}:", body[1:])])]
        ends = ("{store}", "{store}", "q += x", "p += c", "p = max(p, c)", "xs.append(c)", "q = q * 0.5 + z.imag")
        body += [line(self.pick(*ends, depth=0)) for _ in range(self.random.randint(1, 3))]
        return Statement([(f"for i in range({span}):", body)])

    def cell(self, depth):
        usual = ("i - 1, j", "i, j - 1", "i, j - 1", "i - 1, j - 1", "i + 1, j", "i, j + 1", "i, j")
        return f"{self.grid}[{self.one_of(usual, ('i - 1, j + 1', 'i + 1, j - 1', 'j, i', '1, j', 'i, 1'))}]"

    def recurrence(self):
        self.grid = self.random.choice(["table", "scores", "m"])
        values = ("min({cell}, {cell}) + k[j]", "{cell} - {cell} + k[i]", "max({cell}, {cell} + 1, {cell} - k[j])")

        def update():
            target = self.one_of((f"{self.grid}[i, j]",), ("{cell}", "out[j]", "out[i]"))
            return line(f"{target} = {self.pick(*values, depth=0)}")

        body = [update() for _ in range(self.random.choice([1, 1, 2]))]
        if self.random.random() < 0.4:
            test = self.random.choice(["k[i] == k[j]", "a[i] < a[j]", "i < j", f"{self.cell(0)} > 0"])
            body = [Statement([(f"if {test}:", body), ("else:", [update()])])]
        start = self.random.choice("112")
        return Statement(
            [(f"for i in range({start}, size - 1):", [Statement([("for j in range(1, size - 1):", body)])])]
        )

    def distance(self):
        """A recurrence on a table of which only the end is wanted."""
        self.grid, dtype = "cells", self.random.choice(["float64", "int64", "float32"])
        inputs = ("k[i]", "k[j]", "(k[i - 1] == k[j - 1])", "k[size - 1 - j]", "(i < j)", "k[0]")
        own, diagonal = self.one_of(inputs, ("k[i + j]", "{cell}")), self.one_of(("cells[i - 1, j - 1]",), ("{cell}",))
        values = (
            "min(cells[i - 1, j], cells[i, j - 1], {0}) + {1}",
            "max(cells[i, j - 1] - {1}, cells[i - 1, j]) - {0}",
        )
        values += ("{0} + 1 if k[i] > k[j] else cells[i - 1, j] - cells[i, j - 1] + {1}",)
        update = line("cells[i, j] = " + self.random.choice(values).format(diagonal, own))
        inner = Statement(
            [(f"for j in range({self.one_of('112', '0')}, size - {self.random.choice('01')}):", [update])]
        )
        return Statement(
            [
                (f"cells = np.subtract.outer(k, 2 * k).astype(np.{dtype})", []),
                (f"for i in range({self.one_of('112', '0')}, size):", [inner]),
                (f"out += {self.one_of(('cells[-1]', 'cells[-1, -2]'), ('cells[-2]', 'cells[:, -1]'))}", []),
            ]
        )

    def short_rows(self):
        """Array expressions on a few columns, perhaps rolled."""
        columns, dtype = self.random.randint(2, 8), self.random.choice(["float64", "int16", "float32", "complex128"])
        operands = (
            "rows",
            "rows",
            "rows[0]",
            "rows[:, :1]",
            "rows[::-1]",
            "rows[:, ::-1]",
            "k[:, None]",
            "np.arange(w)",
        )
        operands += ("np.roll(rows, n, 0)", "np.roll(rows - 1, (1, -1), (0, 1))[::-1]", "np.roll(k, 2)[:, None]")
        left, right = self.random.choices(operands, k=2)
        value = f"np.where(rows.real > 1, {left}, rows {self.random.choice('+-')} {right})"
        reduction = self.random.choice(["sum", "max", "argmin", "any"])
        return Statement(
            [
                (f"w, rows = {columns}, np.add.outer(k % 5, np.arange({columns}) % 3).astype(np.{dtype})", []),
                *[(f"rows[:] = {value}", [])] * self.random.randint(0, 1),
                (f"xs.append(({value}).{reduction}(axis={self.random.choice([0, 1, None])}))", []),
                ("xs.append(rows)", []),
            ]
        )
