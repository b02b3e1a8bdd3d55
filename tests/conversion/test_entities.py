import asyncio
import dataclasses
import enum
import functools
import inspect
import pickle

import pytest
from probes import is_running_converted

import autograph as ag


def documented(x: int, /, step=2, *rest, scale=1, **options) -> int:
    """Steps up."""
    return (x + step) * scale if x else 0


documented.tag = "kept"


@ag.convert
def decorated(x):
    return is_running_converted(), x or "empty"


class Shape:
    def __init__(self, side):
        self.side = side
        self.built_converted = is_running_converted()

    def area(self):
        return is_running_converted(), self.side**2

    def __call__(self, times):
        return is_running_converted(), self.side * times

    @classmethod
    def unit(cls):
        return is_running_converted(), cls

    @staticmethod
    def sides():
        return is_running_converted(), 4

    @property
    def perimeter(self):
        return is_running_converted(), 4 * self.side

    def __secret(self):
        return "shape"

    def reveal(self):
        return is_running_converted(), self.side and self.__secret()


class Cube(Shape):
    def area(self):
        if self.side:
            return is_running_converted(), super().area()


def test_metadata_is_kept():
    for converted in (ag.to_graph(documented), ag.convert()(documented)):
        assert inspect.signature(converted) == inspect.signature(documented)
        assert (converted.__name__, converted.__doc__, converted.tag) == ("documented", "Steps up.", "kept")
        assert converted.__module__ == __name__
        assert converted(1, scale=3) == 9


def test_decorated_function_pickles():
    assert pickle.loads(pickle.dumps(decorated))(0) == (True, "empty")


def test_convert_is_lazy():
    namespace = {}
    exec("def f(): pass", namespace)
    lazy = ag.convert()(namespace["f"])
    with pytest.raises(ag.ConversionError, match="has no source"):
        lazy()


def test_closure_cells_are_shared():
    count = 0

    def add(step):
        nonlocal count
        if step:
            count += step

    converted = ag.to_graph(add)
    converted(2)
    count *= 10
    converted(1)
    assert count == 21


def test_two_lambdas_on_one_line():
    first, second, nested = (lambda x: x or 1), (lambda x: x or 2), (lambda: lambda x: x or 3)
    assert [ag.to_graph(function)(0) for function in (first, second, nested())] == [1, 2, 3]
    assert ag.to_graph(nested)()(0) == 3


def test_methods_and_their_kin():
    shape = Shape(3)
    method = ag.to_graph(shape.area)
    assert method.__self__ is shape
    assert method() == (True, 9)
    assert ag.to_graph(Cube.unit)() == (True, Cube)
    assert ag.to_graph(vars(Shape)["sides"])() == (True, 4)
    assert ag.to_graph(Shape.perimeter).fget(shape) == (True, 12)
    assert ag.to_graph(shape)(2) == (True, 6)
    assert ag.to_graph(functools.partial(Shape.__call__, shape, times=5))() == (True, 15)
    assert ag.to_graph(functools.lru_cache(Shape.sides))() == (True, 4)


def test_wrapper_and_what_it_wraps_are_converted():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            return is_running_converted(), function(*args)

        return wrapper

    assert ag.to_graph(logged(Shape.sides))() == (True, (True, 4))


def test_whole_class():
    converted = ag.to_graph(Cube, recursive=False)
    cube = converted(2)
    assert converted is not Cube
    assert converted.__name__ == "Cube"
    assert isinstance(cube, Cube)
    assert cube.built_converted
    assert cube.reveal() == (True, "shape")
    assert cube.perimeter == (True, 8)
    assert converted.unit() == (True, converted)
    assert Cube(2).area() == (False, (False, 4))


def test_partial_types_are_converted_as_they_are_called():
    cube = ag.to_graph(Cube, partial_types=[Shape])(2)
    assert not cube.built_converted
    assert cube.area() == (True, (True, 4))
    assert "reveal" not in ag.to_code(Cube, partial_types=[Shape])
    assert "def reveal" in ag.to_code(Cube)


def test_dataclass_keeps_its_generated_methods():
    @dataclasses.dataclass(frozen=True)
    class Pair:
        a: int
        b: int = 1

        def larger(self):
            return is_running_converted(), self.a if self.a > self.b else self.b

    converted = ag.to_graph(Pair)
    assert converted(3).larger() == (True, 3)
    assert {converted(3)} == {converted(3, 1)}


def test_class_that_cannot_be_subclassed_can_be_decorated():
    class Colour(enum.Enum):
        RED = 1

        def shout(self):
            return is_running_converted(), self.name

    with pytest.raises(ag.ConversionError, match="put @convert on the class"):
        ag.to_graph(Colour)
    assert ag.convert(Colour).RED.shout() == (True, "RED")


@pytest.mark.parametrize("entity", [len, 3])
def test_what_is_not_python_code_is_refused(entity):
    with pytest.raises(ag.ConversionError, match="cannot be converted"):
        ag.to_graph(entity)


def test_coroutines_and_asynchronous_generators():
    async def ticks(count):
        for tick in range(count):
            if tick == 4:
                return
            yield tick

    async def total(count, limit):
        result = 0
        async for tick in ticks(count):
            if tick % 2 and await asyncio.sleep(0, tick > limit):
                break
            result += tick
        else:
            return -result
        return result

    converted = ag.convert(total)
    assert inspect.iscoroutinefunction(converted)
    for arguments in [(0, 0), (9, 1), (9, 9)]:
        assert asyncio.run(converted(*arguments)) == asyncio.run(total(*arguments))


def test_generator_takes_what_is_sent():
    def accumulate():
        total = 0
        while (value := (yield total)) is not None:
            if value < 0:
                continue
            total += value
        return total

    generator = ag.to_graph(accumulate)()
    assert [next(generator), generator.send(2), generator.send(-1), generator.send(3)] == [0, 2, 2, 5]
    with pytest.raises(StopIteration, match="5"):
        next(generator)


def test_disabled_by_the_environment(monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_DISABLE", "1")
    assert ag.convert()(documented) is ag.to_graph(documented) is documented
    assert ag.converted_call(Shape.sides, ()) == (False, 4)
