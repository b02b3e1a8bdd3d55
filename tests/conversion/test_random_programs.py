"""Nests jumps, loops, handlers and deletions at random, and compares both pipelines with Python."""

import random
import textwrap
import warnings

import pytest
from eager_runtime import run_eagerly
from sample_programs import outcome

import autograph as ag

HEADER = "import contextlib\nfrom sample_programs import failing_exit, note\n"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def value(self):
        forms = ["{a}", "{a} + {k}", "n", "{k}", "({a} and {b})", "({a} if n > {k} else ({b} := {k}))", "note({a})"]
        a, b = self.random.choices("abc", k=2)
        return self.random.choice(forms).format(a=a, b=b, k=self.random.randrange(4))

    def test(self):
        return self.random.choice(["{} % 2", "{} > n", "0 < {} < n", "not {} or n == 2"]).format(self.value())

    def block(self, depth, in_loop):
        statements = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        return textwrap.indent("\n".join(statements), "    ")

    def statement(self, depth, in_loop):
        name = self.random.choice("abc")
        if depth == 0 or self.random.random() < 0.45:
            plain = [f"{name} = {self.value()}", f"{name} += 1", f"note({self.value()})"]
            jumps = [f"return {self.value()}", "raise KeyError", *["break", "continue"] * in_loop]
            jump = self.random.choice([*jumps, f"del {name}"])
            return self.random.choice([*plain, *plain, jump, f"if {self.test()}:\n    {jump}"])
        form = self.random.choice(
            [
                "if {test}:\n{0}",
                "if {test}:\n{0}\nelse:\n{1}",
                "for {name} in range(n):\n{loop}",
                "for {name} in range(2):\n{loop}\nelse:\n{0}",
                "while next(fuel, 0) and ({test}):\n{loop}\nelse:\n{0}",
                "try:\n{0}\nexcept KeyError:\n{1}",
                "try:\n{0}\nexcept Exception:\n{1}\nelse:\n{2}",
                "try:\n{0}\nfinally:\n{1}",
                "with contextlib.suppress(KeyError):\n{0}",
                "with contextlib.suppress(KeyError), failing_exit():\n{0}",
            ]
        )
        blocks = [self.block(depth - 1, in_loop) for number in range(3) if f"{{{number}}}" in form]
        loop = self.block(depth - 1, True) if "{loop}" in form else ""
        return form.format(*blocks, loop=loop, name=name, test=self.test())

    def function(self):
        start = "def f(n):\n    fuel, a, b = iter([1] * 9), 0, n\n    if n:\n        c = 1\n"
        return f"{start}{self.block(3, False)}\n{self.block(1, False)}\n"


@pytest.mark.parametrize("seed", range(60))
def test_random_program(module_from, seed):
    source = Writer(seed).function()
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        function = module_from(HEADER + source).f
    converted = ag.to_graph(function)
    for n in range(4):
        expected = outcome(function, n)
        assert outcome(converted, n) == expected, source
        assert outcome(run_eagerly, function, n) == expected, source
