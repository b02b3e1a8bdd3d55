"""Calls functions that are marked with `do_not_convert`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MethodType
from typing import Any

import numpy as np

from autograph.runtime import dispatch
from autograph.runtime.array_spec import ArraySpec
from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.types import ArrayType
from autograph.runtime.run_mode import RunMode
from autograph.runtime.tracing import boxing, calls, constants, functions, host, kinds
from autograph.runtime.tracing.context import builder, current, refusal_text
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import Staged, assemble


def _exposed(value: Any) -> Any:
    """With real lists and dicts, which unconverted code can use as it likes."""
    if isinstance(value, MethodType):
        return lambda *args, **kwargs: route("call", value, args, kwargs)
    if isinstance(value, Record) and value.cls in (list, dict):
        members = [_exposed(member) for member in value.values()]
        return members if value.cls is list else dict(zip(value.keys(), members, strict=True))
    return assemble(type(value), [_exposed(member) for member in value]) if isinstance(value, tuple) else value


@contextlib.contextmanager
def running(is_unconverted: bool) -> Iterator[None]:
    tracer = current()
    outer, tracer.runs_unconverted = tracer.runs_unconverted, is_unconverted
    try:
        yield
    finally:
        tracer.runs_unconverted = outer


def traced(operation: Callable[..., Any], *operands: Any) -> Any:
    """Does an operation of the tracer's for unconverted code."""
    with running(is_unconverted=False):
        return _exposed(operation(*constants.adopt(operands)))


def route(entry: str, *operands: Any) -> Any:
    """An operation that unconverted code did on a staged value."""
    if entry != "call":
        return traced(getattr(current().syntax, entry), *operands)
    function, args, kwargs = operands
    return traced(lambda args, named: calls.call(function, args, dict(named)), tuple(args), tuple(kwargs.items()))


def call(
    function: functions.OutsideFunction,
    mode: RunMode,
    return_dtypes: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    tracer = current()
    tracer.guards.expect_same(function.source, function.real, function.path)
    plain = tracer.frontend.undecorated(function.real)
    if mode is RunMode.PY_FUNC:
        return call_on_host(plain, str(function.path), return_dtypes, args, kwargs)
    keywords = {name: _exposed(value) for name, value in kwargs.items()}
    positional = _exposed(tuple(args))
    dispatch.register(Staged, tracer.syntax.HANDLER)  # only now: converted code is faster without handlers
    outer = dispatch.block_handler.set(tracer.syntax.HANDLER)
    try:
        with running(is_unconverted=True):
            result = plain(*positional, **keywords)
    finally:
        dispatch.block_handler.reset(outer)
    return constants.adopt(result)


def call_on_host(function: Any, name: str, return_dtypes: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    host.may_change_outside_state()
    real = host.call(function, args, kwargs, use=boxing.Use.KEEP, reason=f"{name} is marked `RunMode.PY_FUNC`")
    if return_dtypes is None:
        return None
    is_sequence = isinstance(return_dtypes, list | tuple)
    specs = [
        each if isinstance(each, ArraySpec) else np.dtype(each)
        for each in (return_dtypes if is_sequence else [return_dtypes])
    ]
    problem = refusal_text(f"{name} returned {{}}", "make its result and its `return_dtypes` agree")
    checked = builder().host(_as_declared, real.value, boxed(specs), boxed(is_sequence), boxed(problem))
    members = tuple(
        kinds.ArrayKind(ArrayType(spec.dtype, spec.shape))
        if isinstance(spec, ArraySpec)
        else kinds.NumberKind(spec, False)
        for spec in specs
    )
    results = boxing.unbox(checked, kinds.TupleKind(tuple, members))
    return results if is_sequence else results[0]


def _as_declared(result: Any, specs: list[Any], is_sequence: bool, problem: str) -> tuple[Any, ...]:
    def mismatch(what: str) -> StagingError:
        return StagingError(what.join(problem.rsplit("{}", 1)))

    if is_sequence and not (isinstance(result, list | tuple) and len(result) == len(specs)):
        raise mismatch(f"{result!r:.60}, not a sequence of {len(specs)}")
    converted = []
    for value, spec in zip(result if is_sequence else [result], specs, strict=True):
        dtype, shape = (spec.dtype, spec.shape) if isinstance(spec, ArraySpec) else (spec, ())
        array = np.asarray(value)
        is_weak = type(value) in (bool, int, float, complex) and np.result_type(value, dtype) == dtype
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if not (fits and (is_weak or array.dtype == dtype)):
            raise mismatch(f"{array.dtype} of shape {array.shape}, not {dtype} of shape {shape}")
        array = np.asarray(value, dtype)
        converted.append(array if isinstance(spec, ArraySpec) else array[()])
    return tuple(converted)
