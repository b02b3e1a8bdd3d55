import collections
import dataclasses
import gc
import itertools
import json
import random
import weakref

import attrs
import numpy as np
import pytest

import autograph as ag

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


@attrs.define
class Slotted:
    content: object


def random_value(layout, details, depth=0):
    """Values made from equal `layout` streams have one structure, so that many of their types are related."""
    kind = layout.randrange(10 if depth < 2 else 4)

    def inner():
        return random_value(layout, details, depth + 1)

    if kind == 0:
        shape = [details.choice([1, 2, None]) for _ in range(layout.randrange(3))]
        return ag.ArraySpec(shape, layout.choice(["f4", "i8", "c16"]))
    if kind == 1:
        return details.choice(layout.choice([[0.0, -0.0, np.nan, ag.ScalarSpec(float)], [1, 2, ag.ScalarSpec(int)]]))
    if kind == 2:
        return details.choice(layout.choice([[None], ["a", "b"], [True, 1], [np.float32(1), np.float32(2)], [2**70]]))
    if kind == 3:
        return layout.choice([np.dtype("f4"), np.int8, b"x", 1j, range(3), ..., np.zeros(2, np.float16)])
    if kind in (4, 5):
        return (tuple, list)[kind - 4](inner() for _ in range(layout.randrange(3)))
    if kind == 6:
        items = [(key, inner()) for key in layout.sample(["a", "b", 3, (1, 2)], layout.randrange(4))]
        return dict(details.sample(items, len(items)))
    return Pair(inner(), inner()) if kind == 7 else (Box, Slotted)[kind - 8](inner())


@pytest.fixture(scope="module")
def families():
    details = random.Random(0)
    return [[ag.trace_type(random_value(random.Random(seed), details)) for _ in range(5)] for seed in range(100)]


def test_subtyping_is_a_partial_order(families):
    strictly_below = 0
    for family, other in itertools.pairwise(families):
        types = [*family, other[0]]
        below = {(a, b) for a in types for b in types if a.is_subtype_of(b)}
        for a, b in itertools.product(types, repeat=2):
            assert ((a, b) in below and (b, a) in below) == (a == b)
            assert a != b or hash(a) == hash(b)
        assert all((a, c) in below for a, b in below for middle, c in below if middle == b)
        strictly_below += sum(a != b for a, b in below)
    assert strictly_below > 30


def test_a_common_supertype_is_the_least_above_each(families):
    for family in families:
        for a, b, c in itertools.combinations(family, 3):
            common = a.most_specific_common_supertype([b])
            assert common == b.most_specific_common_supertype([a])
            assert a.most_specific_common_supertype([b, c]) == c.most_specific_common_supertype([b, a])
            assert common is None or (a.is_subtype_of(common) and b.is_subtype_of(common))
            if a.is_subtype_of(c) and b.is_subtype_of(c):
                assert common.is_subtype_of(c)


def test_a_supertype_takes_the_values_of_its_subtypes_unchanged(families):
    for family in families:
        for a, b in itertools.product(family, repeat=2):
            value = a.example()
            assert not a.is_subtype_of(b) or b.cast(value) is value


def test_flattening_placeholders_and_json_round_trip(families):
    for type in itertools.chain(*families):
        assert ag.TraceType.from_json(json.loads(json.dumps(type.to_json(), allow_nan=False))) == type
        assert ag.trace_type(type.placeholder()) == type
        leaves = [object() for _ in type.leaf_types()]
        assert type.flatten(type.unflatten(iter(leaves))) == leaves


def test_literals_are_equal_only_if_interchangeable():
    assert len({ag.trace_type(value) for value in (1, 1.0, True, 0.0, -0.0, "1", None)}) == 7
    assert ag.trace_type(float("nan")) == ag.trace_type(float("nan"))
    assert ag.trace_type(1).most_specific_common_supertype([ag.trace_type(2)]) == ag.ScalarSpec(int)
    assert ag.trace_type(1).most_specific_common_supertype([ag.trace_type(1.0)]) is None


def test_dicts_ignore_order_but_a_cast_keeps_the_callers():
    type = ag.trace_type({"a": np.zeros(1), "b": np.zeros(2)})
    assert type == ag.trace_type({"b": np.ones(2), "a": np.ones(1)})
    assert list(type.cast({"b": [1, 2], "a": [3]})) == ["b", "a"]


def test_other_objects_are_their_class_and_are_left_alone():
    class Touchy:
        __hash__ = None

        def __eq__(self, other):
            raise AssertionError

    value, numbers, cycle = Touchy(), iter([1, 2]), []
    cycle.append(cycle)
    type, reference = ag.trace_type(value), weakref.ref(value)
    assert {type} == {ag.trace_type(Touchy())} and type.placeholder() is value
    assert ag.trace_type(numbers) == ag.trace_type(iter([])) and next(numbers) == 1
    assert ag.trace_type(cycle) == ag.trace_type(cycle)
    assert ag.trace_type(lambda: 1) != ag.trace_type(lambda: 2)
    with pytest.raises(TypeError, match="no JSON form"):
        type.to_json()
    del value
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("spec", "value", "fits"),
    [
        (ag.ArraySpec((None,), np.float64), np.float32([0.1]), True),
        (ag.ArraySpec((None,), np.float32), np.float64([0.1]), False),
        (ag.ArraySpec((None,), np.float32), [0.1, np.nan], True),
        (ag.ArraySpec((None,), np.float32), [1e300], False),
        (ag.ArraySpec((None,), np.float64), np.array([2**53 + 1]), False),
        (ag.ArraySpec((None,), np.float64), [2**53 + 1], False),
        (ag.ArraySpec((None,), np.int8), [1, 2], True),
        (ag.ArraySpec((None,), np.int8), [300], False),
        (ag.ArraySpec((None,), np.int8), [], True),
        (ag.ArraySpec((None, None), np.int8), [[1], [1, 2]], False),
        (ag.ArraySpec((None,), np.float64), np.ma.array([1.0], mask=True), False),
        (ag.ArraySpec((), np.float64), 1j, False),
        (ag.ScalarSpec(int), 1.5, False),
        (ag.ScalarSpec(int), 2**64, False),
        (ag.ScalarSpec(int), 2**63, False),
        (ag.ScalarSpec(int), np.int32(3), True),
        (ag.ScalarSpec(float), "1", False),
        (ag.ScalarSpec(bool), 2, False),
    ],
)
def test_a_cast_loses_nothing(spec, value, fits):
    if fits:
        np.testing.assert_allclose(spec.cast(value), value, rtol=1e-7)
        assert ag.trace_type(spec.cast(value)).is_subtype_of(spec)
    else:
        with pytest.raises(TypeError, match="x must be"):
            spec.cast(value, "x")


class Ragged:
    def __init__(self, rows):
        self.values = np.concatenate(rows)
        self.ends = np.cumsum([len(row) for row in rows])

    def __trace_type__(self):
        values, ends = (ag.ArraySpec((None,), array.dtype) for array in (self.values, self.ends))
        return ag.RecordType(Ragged, {"values": values, "ends": ends})


def test_a_class_supplies_its_own_type(stage):
    staged = stage(lambda ragged: ragged.values[: ragged.ends[0]].sum())
    concrete = staged.get_concrete_function(Ragged([[1.0]]))
    assert concrete(Ragged([[1.0, 2.0], [4.0]])) == 3
    assert staged(Ragged([[5.0], [], [1.0, 1.0]])) == 5
    assert staged.trace_count == 1
