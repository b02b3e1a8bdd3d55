"""Methods of lists, dicts, sets and deques, and `heapq`."""

import bisect
import collections
import functools
import heapq
import operator
from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ops import Missing
from autograph.runtime.tracing import (
    boxing,
    calls,
    constants,
    container_operators,
    containers,
    control,
    dynamic,
    items,
    operators,
)
from autograph.runtime.tracing.context import NotNative, builder, make_dynamic
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import UNBOUND, Boxed, View, as_number, is_constant

_deque = collections.deque


def _real(container: Any) -> Boxed:
    if isinstance(container, Record):
        make_dynamic(*container.sites)
    if not (isinstance(container, Boxed) and container.cls in dynamic.CONTAINERS):
        raise NotNative("on this container")
    return container


def _known(container: Any) -> Any:
    return container if isinstance(container, Record) else _real(container)


def _tracked(function: Callable[..., Any], roles: str, gives: str, /, container: Any, *args: Any) -> Any:
    """Calls the real method. For each argument, `roles` says whether it is stored ("s") or only read ("r")."""
    if len(args) > len(roles):
        raise NotNative("with these arguments")
    if isinstance(container, Record) and function in _REARRANGING:
        positions = [arg for arg, role in zip(args, roles, strict=False) if role == "r"]
        if all(map(is_constant, positions)):
            return constants.evaluate(function, container.restructure(*args), *args)
    real = _real(container)
    pairs = zip(args, roles, strict=False)
    operands = [dynamic.put(real, arg) if role == "s" else boxing.box(arg, boxing.Use.READ) for arg, role in pairs]
    result = builder().host(function, real.value, *operands)
    if gives == "int":
        return containers.int_of(operator.index, Boxed(result))
    return dynamic.take(real, result) if gives == "item" else None


_REARRANGING = (list.append, list.insert, list.pop, list.reverse, list.clear, dict.clear)

for _roles, _gives, _functions in (
    ("s", "", (list.append, _deque.append, _deque.appendleft, set.add, heapq.heappush, bisect.insort)),
    ("rs", "", (list.insert, _deque.insert)),
    ("r", "item", (list.pop,)),
    ("", "item", (_deque.pop, _deque.popleft, set.pop, heapq.heappop)),
    ("s", "item", (heapq.heappushpop, heapq.heapreplace)),
    ("r", "", (list.remove, _deque.remove, _deque.rotate, set.remove, set.discard)),
    ("", "", (list.reverse, _deque.reverse, list.clear, _deque.clear, set.clear, dict.clear, heapq.heapify)),
    ("rrr", "int", (bisect.bisect_left, bisect.bisect_right, _deque.index, _deque.count)),
):
    for _function in _functions:
        primitive(_function)(functools.partial(_tracked, _function, _roles, _gives))


@primitive(list.extend, _deque.extend, set.update)
def extend(container: Any, iterable: Any, /) -> None:
    containers.extend(_real(container) if container.cls is set else _known(container), iterable)


@primitive(dict.update)
def update(mapping: Any, other: Any = (), /, **named: Any) -> None:
    for entries in (other, tuple(named.items())):
        containers.extend(_known(mapping), entries)


@primitive(list.copy, dict.copy, set.copy, _deque.copy)
def copy(container: Any, /) -> Any:
    if isinstance(container, Record):
        return calls.call(container.cls, [container])
    real = _real(container)
    assert real.cls is not None
    return containers.real_copy(real, real.cls, builder().host(real.cls.copy, real.value))  # type: ignore[attr-defined]


@composite(list.index, tuple.index)
def index(sequence: Any, wanted: Any, /) -> int:
    for position, member in enumerate(sequence):
        if wanted in (member,):  # unlike `==`, it holds for an array or a NaN and itself
            return position
    raise ValueError(f"{wanted!r} is not in list" if isinstance(sequence, list) else "tuple.index(x): x not in tuple")


@composite(list.count, tuple.count)
def count(sequence: Any, wanted: Any, /) -> int:
    found = 0
    for member in sequence:
        if wanted in (member,):
            found += 1
    return found


@composite(list.sort)
def sort(members: list[Any], /, *, key: Any = None, reverse: bool = False) -> None:
    sort_by(members, None if key is None else [key(member) for member in members], reverse)


@primitive()
def sort_by(members: Any, ranks: Any, reverse: Any) -> None:
    if isinstance(members, Record):
        try:
            known, backwards = constants.plain(members if ranks is None else ranks), constants.plain(reverse)
        except constants.NotConstant:
            make_dynamic(*members.sites)
        order = constants.evaluate(sorted, range(len(known)), key=known.__getitem__, reverse=backwards)
        members.restructure()[:] = [members.get(position) for position in order]
    else:
        builder().host(_sort_by, *(boxing.box(each, boxing.Use.READ) for each in (members, ranks, reverse)))


def _sort_by(members: list[Any], ranks: list[Any] | None, reverse: bool) -> None:
    # `sort` asks for each key once, in order; `next` ignores the member that it gets as a default.
    members.sort(key=None if ranks is None else functools.partial(next, iter(ranks)), reverse=reverse)


for _part in ("keys", "values", "items"):
    primitive(getattr(dict, _part), getattr(collections.OrderedDict, _part))(
        functools.partial(lambda part, mapping, /: View(_known(mapping), part), _part)
    )


@primitive(dict.get)
def get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    if isinstance(mapping, Record) and items.is_static_key(key):
        found = mapping.get(key)
        return default if found is UNBOUND else found
    b, real = builder(), _real(mapping)
    operands = real.value, boxing.box(key, boxing.Use.READ)
    member = b.emit("lookup", *operands) if as_number(key) else b.host(dict.get, *operands, boxed(Missing))
    return control.branch(b.emit("is", member, boxed(Missing)), lambda: default, lambda: dynamic.take(real, member))


@composite(dict.setdefault)
def setdefault(mapping: Any, key: Any, default: Any = None, /) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


@primitive(dict.pop)
def pop(mapping: Any, key: Any, *default: Any) -> Any:
    def remove() -> Any:
        found = get(mapping, key)
        items.del_item(mapping, key)
        return found

    is_present = operators.test(container_operators.contains(_known(mapping), key)) if default else True
    return control.branch(is_present, remove, lambda: default[0])


@primitive(_deque)
def deque(iterable: Any = (), maxlen: Any = None) -> Any:
    result = containers.new_real(_deque, (), maxlen)
    containers.extend(result, iterable)
    return result


@primitive(collections.defaultdict)
def defaultdict(factory: Any, /) -> Any:
    if factory not in (int, float, list, set):
        raise NotNative("with this factory")
    result = containers.new_real(collections.defaultdict, factory)
    dynamic.put(result, containers.new_real(factory) if factory in (list, set) else factory())
    return result
