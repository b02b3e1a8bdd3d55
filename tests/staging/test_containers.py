import bisect
import collections
import copy
import dataclasses
import enum
import functools
import heapq
import operator
import statistics
import types
import typing

import numpy as np
import pytest

VECTORS = list(np.array([[1, 2, 3, 4, 2], [-1, -2, -3, -4, -1], [3, -1, 0, 7, 3], [0, 0, 0, 0, 0]]))


def aliases_see_each_others_changes(x):
    first, second = [1], [2]
    chosen = first if x[0] > 0 else second
    chosen[0] = x[1]
    chosen.append(5)
    return first, second, chosen is first


def same_list_twice(x):
    row = [x[0]]
    if x[0] > 0:
        row = [x[1]]
    table = [row, row]
    table[0][0] = 9
    return table


def fresh_dict_each_trip(x):
    state = {"sum": 0, "last": None}
    for value in x:
        state = {"sum": state["sum"] + value, "last": value}
        state["sum"] *= 2
    return state


def list_of_lists(x):
    buckets = [[] for _ in range(3)]
    for value in x:
        buckets[value % 3].append(value)
    return buckets, max(buckets, key=len)


def groups(x):
    by_sign, counts = collections.defaultdict(list), collections.defaultdict(int)
    for position, value in enumerate(x):
        by_sign[int(np.sign(value))].append(position)
        counts[value > 0] += 1
    return {key: sum(found) for key, found in sorted(by_sign.items())}, dict(counts)


def counter(x):
    tally = collections.Counter(int(value) for value in x)
    tally[0] += 1
    return tally.most_common(2), len(tally)


def dict_methods(x):
    seen = {}
    for value in x:
        seen.setdefault(int(value), []).append(1)
    return seen.pop(0, None), list(seen), [len(v) for v in seen.values()], 3 in seen, seen[3]


def sets(x):
    seen, repeats = set(), 0
    for value in x.tolist():
        repeats += value in seen
        seen.add(value)
    return sorted(seen), repeats, sorted(seen & {1, 2, 3}), x[0] in {1, 3}


def heap_and_bisect(x):
    heap, ordered = [], []
    for position, value in enumerate(x):
        heapq.heappush(heap, (-value, position))
        bisect.insort(ordered, value)
    return heapq.heappop(heap), heap[0], ordered[bisect.bisect_left(ordered, 0) :]


def window(x):
    recent, means = collections.deque(maxlen=2), []
    for value in x:
        recent.append(value)
        means.append(sum(recent) / len(recent))
    return means, np.array(means), recent[0]


def slices_and_unpacking(x):
    values = [v for v in x if v]
    head, *middle, tail = values
    values[1:2] = [0.5, "a"]
    del values[0]
    return head, middle, tail, values[::-1], tuple(values)


def indexes_layers_by_the_loop(x):
    layers = [np.ones((5, 3)), np.ones((3, 2), np.float32), np.ones(2)]
    outputs = {}
    for i in range(len(layers)):
        x = x @ layers[i]
        outputs[f"layer{i}"] = x
    return outputs


def tuple_indexed_by_data(x):
    return ("a", 2.5, None)[x[0] % 3], (10, 20, 30, 40)[x[1]], (x[0], x[1]) < (x[2], 5)


@dataclasses.dataclass
class Particle:
    position: float
    speed: float = 1.0
    trail: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.start = self.position

    @property
    def distance(self):
        return abs(self.position - self.start)

    def move(self, push):
        if push:
            self.speed += push
            self.trail.append(self.position)
        self.position += self.speed


def objects_change_through_methods(x):
    particle = Particle(0.5)
    for push in x:
        particle.move(push)
    return particle, particle.distance, dataclasses.replace(particle, trail=[]) == Particle(5.5)


def objects_in_a_growing_list(x):
    swarm = [Particle(float(value)) for value in x if value]
    for particle in swarm:
        particle.move(particle.position)
    return [particle.distance for particle in swarm], swarm


class Link:
    __slots__ = ("next", "value")

    def __init__(self, value, next):
        self.value, self.next = value, next


def linked_list(x):
    head = None
    for value in x:
        if value:
            head = Link(value, head)
    total = 0
    while head is not None:
        total, head = 2 * total + head.value, head.next
    return total


class Vector(typing.NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def norm(self):
        return np.hypot(self.x, self.y)


class Base:
    gain = 2

    def __call__(self, x):
        return self.gain * x

    @classmethod
    def make(cls):
        return cls()


class Shifted(Base):
    def __call__(self, x):
        return super().__call__(x) + self.offset(x)

    @staticmethod
    def offset(x):
        return x[0] if x[0] > 0 else 0


class Mode(enum.Enum):
    IDLE = 0
    BUSY = 1


def classes_and_operators(x):
    total, mode, box = Vector(0, 0), Mode.IDLE, types.SimpleNamespace(hits=0)
    for value in x:
        total += Vector(value, 1)
        mode = Mode.BUSY if value > 2 else mode
        box.hits += mode is Mode.BUSY
    return total._asdict(), total.norm(), Shifted.make()(x), mode.name, box.hits, hasattr(box, "misses")


def partials_and_keywords(x):
    def combine(a, /, b=2, *rest, scale=1, **extra):
        return scale * (a + b + sum(rest)) + len(extra)

    options = {"scale": x[0], "other": 1}
    return functools.partial(combine, scale=3)(x[1]), combine(*x[:3], **options), combine(x[0] if x[0] else None)


def copies(x):
    model = {"weights": [x, x * 2], "steps": 0}
    best = copy.deepcopy(model)
    for value in x:
        model["weights"][1] += 1
        model["steps"] += 1
        if value > 2:
            best = copy.deepcopy(model)
    return best, model


def members_that_come_back_are_the_same_objects(x):
    history, rows = [1], [[x[0]], [9]]
    statistics.median_low(rows).append(1)
    try:
        raise ValueError("stopped", history)
    except ValueError as error:
        error.args[1].append(x[1])
    return history, rows


@pytest.mark.parametrize(
    "program",
    [
        *(aliases_see_each_others_changes, same_list_twice, fresh_dict_each_trip, list_of_lists, groups, counter),
        *(dict_methods, sets, heap_and_bisect, window, slices_and_unpacking, indexes_layers_by_the_loop),
        *(tuple_indexed_by_data, objects_change_through_methods, objects_in_a_growing_list, linked_list),
        *(classes_and_operators, partials_and_keywords, copies, members_that_come_back_are_the_same_objects),
    ],
)
def test_containers_under_staged_control_flow(agrees, program):
    agrees(program, *VECTORS)


def test_argument_containers_are_changed_in_place(agrees):
    def update(history, totals, x):
        history.append(x.sum())
        totals["count"] += 1
        if x[0] > 0:
            totals["best"] = max(history)
        return history[-2:]

    agrees(update, *(([1.5, 2.0], {"count": 0}, x) for x in VECTORS))


def test_long_lists_of_numbers_are_one_loop(agrees):
    def total(values):
        return sum(value * value for value in values if value > 3)

    staged = agrees(total, list(range(500)), list(range(900)), [], traces=2)
    assert len(list(staged.get_concrete_function(list(range(500))).graph.body.walk())) < 60


def test_a_tuple_grows_by_unpacking(agrees):
    def paths(n):
        path, found = (), []
        for i in range(n):
            path = (*path, i)
            found.append((-1, *path[1:], *range(i)))
        return path, found, len(path)

    agrees(paths, np.int64(0), np.int64(1), np.int64(12), traces=3)


def test_a_recursion_extends_its_path(agrees):
    def walk(path, left, found):
        if left <= 0:
            found.append(path)
            return
        for step in range(1, 3):
            walk((*path, step), left - step, found)

    def compositions(n):
        found = []
        walk((), n, found)
        return found

    agrees(compositions, np.int64(0), np.int64(5))


@pytest.mark.parametrize(
    "program",
    [
        lambda j: [][j],
        lambda j: ()[j],
        lambda j: ""[j],
        lambda j: [].pop(j),
        lambda j: operator.setitem([], j, 1),
        lambda j: operator.delitem([], j),
    ],
)
def test_an_empty_sequence_has_no_item_at_a_staged_index(agrees, program):
    agrees(program, np.int64(0), np.int64(-1))
