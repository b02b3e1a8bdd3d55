"""Seeded random programs on a list, a heap, a deque, a dict and a set, which may or may not stay unboxed."""

import programs
from programs import calls, line, render

__all__ = ["PRELUDE", "Generator", "calls", "source_of"]

PRELUDE = ""
_PROLOGUE = ["i = j = 1", "p, q = 0, 0.5", "log = 0.0", "heap, queue, seen = [], deque(), set()"]
_RESULTS = (
    *("log, p, q, len(xs), len(heap), len(d)", "log, xs, heap, list(queue), d, list(seen)"),
    *("log, np.array(xs), sorted(d)", "log, d"),
)


def source_of(statements):
    imports = [
        "from collections import defaultdict, deque",
        "from heapq import heappop, heappush",
        "import numpy as np",
    ]
    first = ["xs, d = [], {}", *_PROLOGUE]
    return "\n".join([*imports, f"def program({programs.PARAMETERS}):", *render([*map(line, first), *statements]), ""])


class Generator(programs.Generator):
    """All the members of one program have one form, and so have all its keys, but for a rare stranger."""

    loop_heads = ("i in range(len(a))", "j in range(n + 2)", "i in range(len(a))", "j in range(len(xs) % 40)")
    caught = ("IndexError", "KeyError", "LookupError")

    def __init__(self, seed):
        super().__init__(seed)
        choice = self.random.choice
        self.result = f"return {choice(_RESULTS)}"
        self.exits = (self.result, "return xs", "return log", "raise ValueError(p)")
        self.forms = choice(
            [["{integer}"], ["{real}"], ["{real}", "0"], ["({real}, {integer})"], ["({integer}, {test})"]]
        )
        self.keys = choice([["{integer}"], ["({integer}, {integer})"], ["{integer}", "{test}"]])
        self.first = "[0]" if "," in self.forms[0] else ""

    def program(self):
        made = ["xs = []", "xs = [{member}, {member}]", "xs = [{member}] * len(a)", "xs = [{member}] * (n - 1)"]
        mapping = ["d = dict()", *([] if self.first else ["d = defaultdict(int)"])]
        start = [line(self.pick(*choices, depth=0)) for choices in (made, mapping)]
        filling = [line(self.adding()) for _ in range(4)]
        loops = [programs.Statement([("for i in range(len(a)):", filling + self.block(3, 1, in_loop=True))])]
        return [*start, *loops, *self.block(self.random.randint(0, 3), 0, in_loop=False), line(self.result)]

    def integer(self, depth):
        return self.pick(
            "i", "j", "p", "n", "3", "k[i]", "(i * 7 % 23)", "int(k[j])", "len(xs)", "(n - i)", depth=depth
        )

    def real(self, depth):
        return self.pick(
            "a[i]", "a[j]", "q", "s", "1.5", "float(a[i])", "(i / 4)", "(s if i % 2 else 0.25)", depth=depth
        )

    def test(self, depth):
        tests = ("i % 3 == 0", "a[i] > 0", "len(xs) > 3", "i > j", "len(heap) > i // 2", "bool(queue)")
        return self.pick(*tests, *(("{key} in d", "{key} not in seen") if depth < 2 else ()), depth=depth + 1)

    def member(self, depth):
        is_stranger = not self.first and self.random.random() < 0.02
        return self.pick(*(["b[i]", "2**60"] if is_stranger else self.forms), depth=depth + 1)

    def key(self, depth):
        return self.pick(*self.keys, depth=depth + 2)

    def adding(self):
        return self.pick(
            *("xs.append({member})", "heappush(heap, {member})", "queue.append({member})"),
            *("d[{key}] = {member}", "seen.add({key})"),
            depth=0,
        )

    def simple(self):
        form = self.random.random()
        if form < 0.3:
            return self.adding()
        if form < 0.45:
            return self.pick("xs[{integer}] = {member}", "p = {integer} % 5", "print(xs)", "xs.reverse()", depth=0)
        taken = self.pick(
            *(
                "(xs.pop() if xs else {member})",
                "(xs.pop(0) if xs else {member})",
                "xs[-1]",
                "xs[{integer}]",
                "xs.pop()",
            ),
            *("(heappop(heap) if heap else {member})", "heappop(heap)", "(heap[0] if heap else {member})"),
            *("(queue.popleft() if queue else {member})", "queue.pop()", "d.get({key}, {member})", "d[{key}]"),
            depth=0,
        )
        uses = (f"log = log * 0.5 + {taken}{self.first}", f"print({taken})", f"xs.append({taken})")
        return self.random.choice([*uses, uses[0], f"heappush(heap, {taken})"])
