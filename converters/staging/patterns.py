"""Lowers `match` to `if` statements."""

from typing import NamedTuple

import gast

from autograph.converters import nodes
from autograph.converters.names import Namer
from autograph.converters.nodes import Node, RuntimeCall


class _Match(NamedTuple):
    """The tests that a subject must pass in turn, and the value that each name then captures."""

    tests: list[Node]
    captures: dict[str, Node]


def lower_match(node: Node, namer: Namer) -> list[Node]:
    subject = namer.fresh("subject")
    rest: list[Node] = []
    for case in reversed(node.cases):
        match = _Match([], {})
        _add_pattern(case.pattern, nodes.load(subject), match, namer)
        tests, body = match.tests, case.body
        if case.guard:
            walruses = [gast.NamedExpr(nodes.store(name), value) for name, value in match.captures.items()]
            tests += [nodes.tuple_of(walruses), case.guard] if walruses else [case.guard]  # such a tuple is true
        else:
            body = [nodes.at(nodes.assign(*capture), case.pattern) for capture in match.captures.items()] + body
        if tests:
            test = nodes.at(_all_of(tests), case.pattern)
            body = [nodes.at(gast.If(test, body, rest), case.pattern)]
        rest = body
    return [nodes.at(nodes.assign(subject, node.subject), node.subject), *rest]


def _all_of(tests: list[Node]) -> Node:
    return gast.BoolOp(gast.And(), tests) if len(tests) > 1 else tests[0] if tests else nodes.constant(True)


def _compare(left: Node, operator: type, right: Node) -> Node:
    return gast.Compare(left, [operator()], [right])


def _item(subject: Node, key: Node) -> Node:
    return gast.Subscript(subject, key, nodes.LOAD)


def _add_pattern(pattern: Node, subject: Node, match: _Match, namer: Namer) -> None:
    kind = type(pattern)
    parts: list[tuple[Node, Node]] = []
    if kind is gast.MatchValue:
        match.tests.append(_compare(subject, gast.Eq, pattern.value))
    elif kind is gast.MatchSingleton:
        match.tests.append(_compare(subject, gast.Is, nodes.constant(pattern.value)))
    elif kind is gast.MatchOr:
        _add_alternatives(pattern, subject, match, namer)
    elif kind is gast.MatchSequence:
        parts = _sequence_parts(pattern, subject, match)
    elif kind is gast.MatchMapping:
        match.tests.append(RuntimeCall("is_mapping", subject))
        match.tests.extend(_compare(key, gast.In, subject) for key in pattern.keys)
        parts = [(part, _item(subject, key)) for key, part in zip(pattern.keys, pattern.patterns, strict=True)]
        if pattern.rest:
            match.captures[pattern.rest] = _other_items(subject, pattern.keys, namer.fresh("key"))
    elif kind is gast.MatchClass:
        parts = _class_parts(pattern, subject, match)
    else:
        if kind is gast.MatchAs and pattern.pattern:
            parts = [(pattern.pattern, subject)]
        if pattern.name:
            match.captures[pattern.name] = subject
    for part, value in parts:
        _add_pattern(part, value, match, namer)


def _add_alternatives(pattern: Node, subject: Node, match: _Match, namer: Namer) -> None:
    alternatives = [_Match([], {}) for _ in pattern.patterns]
    for part, alternative in zip(pattern.patterns, alternatives, strict=True):
        _add_pattern(part, subject, alternative, namer)
    match.tests.append(gast.BoolOp(gast.Or(), [_all_of(alternative.tests) for alternative in alternatives]))
    for name, value in alternatives[-1].captures.items():
        for alternative in reversed(alternatives[:-1]):
            value = gast.IfExp(_all_of(alternative.tests), alternative.captures[name], value)
        match.captures[name] = value


def _sequence_parts(pattern: Node, subject: Node, match: _Match) -> list[tuple[Node, Node]]:
    count = len(pattern.patterns)
    star = next((index for index, part in enumerate(pattern.patterns) if type(part) is gast.MatchStar), count)
    length = RuntimeCall("length", subject)
    match.tests.append(RuntimeCall("is_sequence", subject))
    operator, needed = (gast.Eq, count) if star == count else (gast.GtE, count - 1)
    match.tests.append(_compare(length, operator, nodes.constant(needed)))

    def value(index: int) -> Node:
        if index == star:
            items = gast.List([gast.Starred(subject, nodes.LOAD)], nodes.LOAD)
            return _item(items, gast.Slice(nodes.constant(star), nodes.constant(star + 1 - count or None), None))
        from_end = gast.BinOp(length, gast.Sub(), nodes.constant(count - index))
        return _item(subject, nodes.constant(index) if index < star else from_end)

    return [(part, value(index)) for index, part in enumerate(pattern.patterns)]


def _other_items(subject: Node, keys: list[Node], key: str) -> Node:
    is_other = _compare(nodes.load(key), gast.NotIn, nodes.tuple_of(keys))
    loop = gast.comprehension(nodes.store(key), subject, [is_other], 0)
    return gast.DictComp(nodes.load(key), _item(subject, nodes.load(key)), [loop])


def _class_parts(pattern: Node, subject: Node, match: _Match) -> list[tuple[Node, Node]]:
    match.tests.append(RuntimeCall("is_instance", subject, pattern.cls))
    match.tests.extend(RuntimeCall("has_attr", subject, nodes.constant(name)) for name in pattern.kwd_attrs)
    positions = range(len(pattern.patterns))
    values = [RuntimeCall("match_attribute", subject, pattern.cls, nodes.constant(position)) for position in positions]
    attributes = [gast.Attribute(subject, name, nodes.LOAD) for name in pattern.kwd_attrs]
    return list(zip([*pattern.patterns, *pattern.kwd_patterns], [*values, *attributes], strict=True))
