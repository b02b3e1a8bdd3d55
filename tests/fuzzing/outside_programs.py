"""Seeded random programs over state that outlives a call, which is also changed, aliased and rebound between calls."""

import functools
import random

import numpy as np
import programs

PRELUDE = """\
import collections
import contextlib
import numpy as np
import autograph as ag

class Box:
    shared = 1
    def __init__(self, count):
        self.count, self.level, self.items, self.table = count, 0.5, [count, 2], {"a": 1, "b": 2}
        self.data, self.other = np.arange(4.0) + count, self
    def bump(self, by):
        self.count = (self.count + by) % 50
        return self.count
    @property
    def double(self):
        return 2 * self.count
    @double.setter
    def double(self, value):
        self.count = value // 2
    def __enter__(self):
        self.level += 1
        return self
    def __exit__(self, kind, error, traceback):
        self.level -= 0.25
        return kind is KeyError
class Crate(Box):
    def bump(self, by):
        return super().bump(by + self.shared)

G, X, FLAG, MODE = 3, 0.5, True, "a"
LIST, LIST2, DICT, DICT2 = [1, 2, 3], [4, 5], {"a": 1, "b": 2}, {"a": 5, 1: 6}
ARRAY, ARRAY2, BOX, BOX2 = np.arange(4.0), np.ones(4), Box(1), Crate(2)
ROWS, BOXES, SEEN, RNG = [[1, 2], LIST2], [Box(3), BOX2], {1}, np.random.default_rng(0)
QUEUE, GROUPS = collections.deque([BOX, BOX2]), collections.defaultdict(list, a=LIST)

def add_to_global(by):
    global G
    G = (G + by) % 50
    return G
def push(items, value):
    items.append(value % 50)
    return len(items)
def remember(value, memo=[0]):
    memo[0], value = value % 50, memo[0]
    return value
def checked(box, value):
    box.count += 1
    if value % 3 == 0:
        raise KeyError(value)
    return value
def descend(box, depth):
    if depth <= 0:
        return box.count
    box.level += 1
    return descend(box.other, depth - 1) + 1
def ticks(box, count):
    for tick in range(count):
        box.count += 1
        yield tick + G
def guarded_ticks(items):
    try:
        yield items[0]
        yield G
    finally:
        items[0] = 7
@contextlib.contextmanager
def raised(by):
    global G
    G += by
    try:
        yield BOX
    finally:
        G -= 1
@ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
def on_host(box, items):
    global G
    G, box.level = G + 1, box.level + 1
    items.append(1)
HOOK = add_to_global
"""
_START = """\
def make():
    cell, cell_list = 2, [1, 1]
    def swap_cell(value):
        nonlocal cell
        cell, value = value % 50, cell
        return value
    def program(o, ys, e, a, n, s):
        global G, X, FLAG, MODE, LIST, LIST2, DICT, ARRAY, BOX, HOOK
        nonlocal cell, cell_list
"""
_PROLOGUE = ["i, p, q = 1, 0, 0.5", "box, xs, d, u = BOX2, [1, 2], DICT2, a"]
_RESULT = "return p, q, box, xs, d, u"
_END = """\
    return program, swap_cell, lambda: (cell, cell_list)
program, swap_cell, cells = make()
ARGS = [Box(4), [7, 8], {"a": 0, "b": 9}, np.zeros(4)]
"""
_STATE = """(
    G, X, FLAG, MODE, LIST, LIST2, DICT, DICT2, ARRAY, ARRAY2, BOX, BOX2, ROWS, BOXES, SEEN, RNG, HOOK, ARGS, GROUPS,
    list(QUEUE), cells(), Box.shared, Crate.shared, remember.__defaults__,
)"""
_BETWEEN_CALLS = (
    *("G += 1", "G = 3", "X += 0.25", "FLAG = not FLAG", "MODE = 'b'", "swap_cell(5)", "Box.shared += 1"),
    *("LIST = [3, 1, 2]", "LIST = LIST2", "LIST2 = list(LIST2)", "LIST.append(4)", "LIST[:1] = [9]", "ROWS[0] = LIST"),
    *("DICT = DICT2", "DICT = dict(DICT)", "DICT['a'] = 4", "DICT['c'] = 1", "BOX.table = DICT", "SEEN.add(2)"),
    *("ARRAY = ARRAY2", "ARRAY = ARRAY2[::-1]", "ARRAY = ARRAY + 1", "ARRAY[1] = 8", "BOX.data = ARRAY"),
    *("BOX = BOX2", "BOX = Box(5)", "BOX.count += 1", "BOX.other = BOX2", "BOX.items = LIST", "BOX2.shared = 4"),
    *("BOXES.append(BOX)", "BOXES.reverse()", "HOOK = remember", "HOOK = BOX.bump", "HOOK = swap_cell"),
    *("ARGS[0] = BOX", "ARGS[0] = Box(6)", "ARGS[0].other = BOX", "ARGS[1] = LIST", "ARGS[1] = BOX.items"),
    *("ARGS[1] = [7, 8]", "ARGS[1] = cells()[1]", "ARGS[2] = DICT", "ARGS[2] = BOX.table", "ARGS[3] = ARRAY"),
    *("ARGS[3] = BOX.data", "RNG = np.random.default_rng(1)", "RNG.random()"),
)
_CALLS = 5


def source_of(statements):
    body = programs.render([*map(programs.line, _PROLOGUE), *statements, programs.line(_RESULT)], indent=2)
    return _START + "\n".join([*body, _END])


def calls(namespace, seed, size):
    """Each call's arguments, and a function that gives all that the call could change. `size` changes precede it."""
    choose = random.Random(seed)

    state = functools.partial(eval, _STATE, namespace)
    for _ in range(_CALLS):
        for change in choose.sample(_BETWEEN_CALLS, choose.randint(0, size)):
            exec(change, namespace)
        yield (*namespace["ARGS"], np.int64(choose.randrange(4)), np.float64(choose.randrange(-4, 5) / 4)), state


class Generator(programs.Generator):
    """Each program draws on a few of the names, so that its statements meet on the same objects."""

    loop_heads = (
        *("i in range(n)", "i in range(2)", "p in tuple({items})", "p in ticks({box}, n)", "box in BOXES"),
        *("p in guarded_ticks({items})", "xs in ROWS", "i, p in enumerate({items}[:2])", "q in {vector}"),
        "p in list({table}.values())",
    )
    caught = ("KeyError", "LookupError", "(IndexError, ValueError)", "Exception")
    exits = (_RESULT, "return xs", "raise ValueError(p)", "raise KeyError(p)")

    def __init__(self, seed):
        super().__init__(seed)
        self.size = self.random.choice([0, 2, 4, 8])
        self.favourites = {}

    def program(self):
        return self.block(self.random.randint(2, 6), depth=1, in_loop=False)

    def pick(self, *templates, depth):
        if templates not in self.favourites:
            self.favourites[templates] = self.random.sample(templates, len(templates) // 3 + 1)
        chosen = self.favourites[templates] if self.random.random() < 0.8 else templates
        return super().pick(*chosen, depth=depth)

    def box(self, depth):
        compounds = ("{box}.other", "BOXES[{index}]", "({box} if {test} else {box})", "Box({integer} % 9)")
        return self.expression(depth + 2, ("o", "BOX", "BOX2", "box"), compounds)

    def items(self, depth):
        compounds = ("{box}.items", "ROWS[{index}]", "({items} if {test} else {items})", "[p, 1]", "{items}[:]")
        compounds += ("GROUPS[{key}]", "[each + 1 for each in {items}]", "[*{items}, p][-3:]")
        return self.expression(depth + 2, ("ys", "LIST", "LIST2", "xs", "cell_list", "o.items"), compounds)

    def table(self, depth):
        compounds = ("{box}.table", "({table} if {test} else {table})", "dict(a=p, b=1)", "{table}.copy()")
        return self.expression(depth + 2, ("e", "DICT", "DICT2", "d", "BOX.table"), compounds)

    def vector(self, depth):
        compounds = ("{box}.data", "{vector}[::-1]", "({vector} + {real})", "({vector} if {test} else {vector})")
        return self.expression(depth + 1, ("a", "ARRAY", "ARRAY2", "u", "o.data"), (*compounds, "RNG.random(4)"))

    def index(self, depth):
        return self.pick("0", "1", "-1", "i", "n % 2", "G % 2", depth=depth)

    def key(self, depth):
        return self.pick("'a'", "'b'", "'c'", "MODE", "p % 2", depth=depth)

    def integer(self, depth):
        compounds = (
            *("({integer} + {integer})", "({integer} if {test} else {integer})", "{box}.count", "{box}.double"),
            *("{box}.shared", "{items}[{index}]", "len({items})", "sum({items})", "{table}[{key}]", "len({table})"),
            *("{table}.get({key}, 3)", "{box}.bump({integer})", "add_to_global({integer})", "HOOK({integer})"),
            *("push({items}, {integer})", "remember({integer})", "swap_cell({integer})", "checked({box}, {integer})"),
            *("sum(ticks({box}, n))", "int(RNG.integers(5))", "getattr({box}, 'extra', 0)", "descend({box}, n)"),
            *("sum(each.count for each in BOXES)", "(lambda: G + cell)()", "max({items}, key=HOOK)"),
            "QUEUE[0].bump({integer})",
        )
        return self.expression(depth, ("p", "i", "int(n)", "G", "cell", "2", "o.count", "BOX.count"), compounds)

    def real(self, depth):
        compounds = ("({real} + {integer})", "{box}.level", "float({vector}[{index}])", "RNG.random()")
        return self.expression(depth, ("q", "float(s)", "X", "0.25"), compounds)

    def test(self, depth):
        compounds = (
            *("{integer} > {integer}", "{real} < {real}", "({test} and {test})", "({test} or {test})"),
            *("{box} is {box}", "{items} is {items}", "{vector} is {vector}", "{table} is {table}", "{key} in {table}"),
            *("{integer} in {items}", "{integer} in SEEN", "{items} == {items}", "hasattr({box}, 'extra')"),
        )
        return self.expression(depth, ("s > 0", "n % 2", "FLAG", "MODE == 'a'", "G > 4"), compounds)

    def simple(self):
        return self.pick(
            *("p = {integer} % 50", "q = {real}", "box = {box}", "xs = {items}", "d = {table}", "u = {vector}"),
            *("G = {integer} % 50", "G += 1", "X = {real}", "FLAG = bool({test})", "MODE = 'b'", "cell += 1"),
            *("cell = {integer} % 50", "cell_list = {items}", "LIST = {items}", "LIST, LIST2 = LIST2, LIST"),
            *("LIST += [p]", "DICT = {table}", "ARRAY = {vector}", "ARRAY += {real}", "BOX = {box}", "HOOK = remember"),
            *("{box}.count = {integer} % 50", "{box}.level += {real}", "{box}.double += 2", "{box}.extra = p"),
            *("del {box}.extra", "{box}.items = {items}", "{box}.other = {box}", "{box}.data = {vector}"),
            *("{box}.table = {table}", "{box}.shared += 1", "Box.shared = {integer} % 50", "BOXES[{index}] = {box}"),
            *("{items}[{index}] = {integer} % 50", "{items}[{index}] += 1", "{items}.append({integer} % 50)"),
            *("p = {items}.pop()", "{items}.reverse()", "{items}.sort()", "{items}.extend({items}[:2])"),
            *("ROWS[{index}] = {items}", "{table}[{key}] = {integer} % 50", "{table}[{key}] += 1", "SEEN.add(p)"),
            *("p = {table}.pop({key}, 0)", "p = {table}.setdefault({key}, p)", "{table}.update({table})"),
            *("{vector}[{index}] = {real}", "{vector}[:] = {vector}", "RNG.shuffle({vector})", "p = {integer} % 50"),
            *("print({integer}, {items}, {table})", "print({real}, {vector})", "on_host({box}, {items})"),
            *("Crate.shared = p", "QUEUE.rotate()", "xs, LIST = {items}, xs", "del {items}[{index}]"),
            "{table}.clear()",
            depth=0,
        )

    def statement(self, depth, in_loop):
        if depth > 2 or self.random.random() > 0.12:
            return super().statement(depth, in_loop)
        body = self.block(self.random.randint(1, 3), depth + 1, in_loop)
        head = self.pick("with {box}:", "with {box} as box:", "with raised(i) as box:", "try:", depth=0)
        final = [("finally:", [programs.line(self.simple())])] if head == "try:" else []
        return programs.Statement([(head, body), *final])
