"""Calls PyTorch's `cond` and `while_loop` operators in the ways that give right gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.torch.captures import Captures, is_searching
from autograph.runtime.frameworks.torch.merged import merged
from autograph.runtime.frameworks.torch.writes import watched
from autograph.runtime.state import user_location

Tensors = list[Any]

_HALF = 2**32


def cond(predicate: Any, body: Callable[[], Tensors], orelse: Callable[[], Tensors], captures: Captures) -> Tensors:
    first, second = captures.search(body), captures.search(orelse)
    if is_searching.get() and all(str(a.shape) == str(b.shape) for a, b in zip(first, second, strict=True)):
        return captures.pretend(predicate, first)
    blocks = [lambda *operands, block=block: captures.run(block, operands) for block in (body, orelse)]
    dtypes = [tensor.dtype for tensor in (*first, *captures.changing)]
    results = _cond(predicate, blocks, captures.operands(), dtypes, captures.has_effects)
    captures.write_back(results[len(first) :])
    return [
        watched(merged(results[index], captures.sources_of(*pair)))
        for index, pair in enumerate(zip(first, second, strict=True))
    ]


def while_loop(
    test: Callable[[Tensors], Any], step: Callable[[Tensors], Tensors], initial: Tensors, captures: Captures
) -> Tensors:
    count = len(initial)

    def step_block(*state: Any) -> Tensors:
        return step(list(state))

    def test_block(*state: Any) -> Tensors:
        return [test(list(state))]

    stepped = captures.search(step_block, *initial)
    sources = [[start, *captures.sources_of(result)] for start, result in zip(initial, stepped, strict=True)]
    captures.search(test_block, *initial)
    if is_searching.get():
        return captures.pretend(test(initial), initial)
    if any(torch.is_tensor(value) and value.is_complex() for value in (*initial, *captures.values)):
        raise StagingError(
            f"{user_location()}: PyTorch's loops drop the gradients of complex tensors; use `torch.view_as_real`"
        )

    # The operator's blocks take the user's state, then the captures that change, then all the captures.
    size = count + len(captures.changed)

    def run(block: Callable[..., Tensors], inputs: Sequence[Any]) -> Tensors:
        operands = list(inputs[size:])
        for position, tensor in zip(captures.changed, inputs[count:size], strict=True):
            operands[position] = tensor
        return captures.run(block, operands, *map(merged, map(torch.clone, inputs[:count]), sources))

    def looping(*inputs: Any) -> Tensors:
        return list(
            torch.ops.higher_order.while_loop(
                lambda *inputs: run(test_block, inputs)[0].clone(),
                lambda *inputs: tuple(map(_fresh, run(step_block, inputs))),
                _requiring_grad(inputs[:size], inputs),
                inputs[size:],
            )
        )

    # The operator differentiates a loop of no trips as if it had made one, so such a loop must not reach it.
    state = [_fresh(tensor) for tensor in (*initial, *captures.changing)]
    blocks = [looping, lambda *inputs: list(inputs[:size])]
    operands, dtypes = [*state, *captures.operands()], [tensor.dtype for tensor in state]
    results = _cond(test(initial), blocks, operands, dtypes, captures.has_effects)
    captures.write_back(results[count:])
    return list(map(watched, map(merged, results[:count], sources)))


def _cond(
    predicate: Any, blocks: Sequence[Callable[..., Tensors]], operands: Tensors, dtypes: list[Any], has_effects: bool
) -> Tensors:
    """`cond` has no backward pass if any result is not a float, so the others travel as floats, exactly."""
    # It also needs a result, and export drops it, effects and all, unless something uses one.
    has_token = has_effects or not dtypes

    def encoded(block: Callable[..., Tensors]) -> Callable[..., tuple[Any, ...]]:
        return lambda *inputs: (*map(_as_floats, block(*inputs)), *([torch.ones(())] if has_token else []))

    results = list(torch.ops.higher_order.cond(torch.clone(predicate), *map(encoded, blocks), tuple(operands)))
    if has_token:
        torch._assert_async(results.pop() > 0, "this keeps a branch's effects, and always holds")
    return [_from_floats(result, dtype) for result, dtype in zip(results, dtypes, strict=True)]


def _fresh(tensor: Any) -> Any:
    """The operators take no result that is an input or a view of one, and need the same strides on every path."""
    return torch.clone(tensor, memory_format=torch.contiguous_format)


def _as_floats(tensor: Any) -> Any:
    if tensor.dtype == torch.int64:
        return _fresh(torch.stack([tensor // _HALF, tensor % _HALF]).double())
    if tensor.is_complex():
        return _fresh(torch.view_as_real(tensor))
    return _fresh(tensor if tensor.is_floating_point() else tensor.double())


def _from_floats(tensor: Any, dtype: Any) -> Any:
    if dtype == torch.int64:
        return tensor[0].long() * _HALF + tensor[1].long()
    return (
        torch.view_as_complex(tensor) if dtype.is_complex else tensor if dtype.is_floating_point else tensor.to(dtype)
    )


def _requiring_grad(state: Sequence[Any], inputs: Sequence[Any]) -> tuple[Any, ...]:
    """`while_loop` passes no gradient from trip to trip through state that did not require one at the start.

    Subtracting an empty sum of each input changes no value, and makes the state require one whenever any input does.
    """
    floats = [value for value in inputs if torch.is_tensor(value) and value.is_floating_point()]
    zeros = [value.unsqueeze(0)[:0].sum() for value in floats]
    zero = sum(zeros, torch.zeros(()))
    return tuple(tensor - zero.to(tensor) if tensor.is_floating_point() else _fresh(tensor) for tensor in state)
