"""Gradients that are given as Python functions: the user's, and ours for some of NumPy."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autograph.runtime.gradients import library_rules, trees
from autograph.runtime.gradients.adjoints import Adjoint
from autograph.runtime.gradients.arrays import reduced, resized
from autograph.runtime.gradients.operations import Step
from autograph.runtime.gradients.region import refuse_at
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.types import OBJECT, ArrayType
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import boxing, calls, control, functions, host, kinds, outside
from autograph.runtime.tracing.context import Diverged, Targets, builder, current, refuse, with_targets
from autograph.runtime.tracing.guards import Path
from autograph.runtime.tracing.values import Array, Boxed, Choice, Number, as_number, wrap

_vjps: dict[int, tuple[Any, Callable[..., Any]]] = {}  # by address: not every callable can be hashed
_edition: dict[str, object] = {}


def register(function: Any, vjp: Callable[..., Any]) -> None:
    _vjps[id(function)] = function, vjp
    _edition["current"] = object()


def has_rule(function: Any) -> bool:
    return id(function) in _vjps


for _function, _vjp in library_rules.RULES.items():
    register(_function, _vjp)


def _is_staged(leaf: Any) -> bool:
    return isinstance(leaf, Array | Number | Boxed)


def _staged_if_differentiable(leaf: Any) -> Any:
    return as_number(leaf) if trees.is_differentiable(leaf) and not _is_staged(leaf) else leaf


@dataclass
class Call:
    """A call whose gradient is registered. Its node passes the staged leaves of `result`, `args` and `kwargs`."""

    name: str
    vjp: Any
    result: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def _result_count(self) -> int:
        return sum(map(_is_staged, trees.leaves(self.result)))

    def arguments(self, node: Node) -> list[Value]:
        return node.blocks[0].nodes[-1].inputs[self._result_count :]

    def reverse(self, step: Step, cotangents: Sequence[Adjoint | None]) -> None:
        b, node, operands = step.b, step.node, self.arguments(step.node)
        outputs = node.outputs[: self._result_count]
        primals = [step.primals.lasting(value, node) for value in (*outputs, *operands)]
        # The rule may write to its cotangent.
        given = [
            (step.adjoints.as_shadow(each) if each and output.is_array else each or step.adjoints.zeros(output)).value
            for each, output in zip(cotangents, outputs, strict=False)
        ]
        active = [operand for operand in operands if step.activity.is_active(operand)]
        for operand in operands:
            if operand.type == OBJECT and step.activity.is_varied(operand):
                refuse_at(node, f"{self.name} gets a Python object that depends on the inputs", "pass it arrays")
        sizes = {operand: step.primals.dims(operand) for operand in active}
        scope, tracer = b.new_node("scope"), current()
        with tracer.builder.inside(b.new_block(scope)), contextlib.suppress(Diverged):
            found = with_targets(lambda: self._trace(step, given, primals, operands), Targets())
            pairs = zip(found, active, strict=True)
            found = [resized(tracer.builder, share, sizes[each]) if each.is_array else share for share, each in pairs]
            tracer.builder.terminate("exit", *found, target=scope)
        b.place(scope)
        for operand in active:
            step.adjoints.add(operand, scope.add_output(operand.type))

    def _trace(self, step: Step, given: list[Value], primals: list[Value], operands: list[Value]) -> list[Value]:
        """The cotangent of each active operand."""
        result, args, keywords = trees.with_values(
            (self.result, self.args, tuple(self.kwargs.values())), _is_staged, primals, "primals"
        )
        cotangent = trees.with_values(self.result, _is_staged, given, "cotangent")
        answer = calls.call(self.vjp, [cotangent, result, *args], dict(zip(self.kwargs, keywords, strict=True)))
        answer = control.each_option(answer, lambda option: option if trees.is_sequence(option) else (option,))
        forward = zip(operands, primals[self._result_count :], strict=True)
        found = []
        for position, argument in enumerate((*self.args, *self.kwargs.values())):
            for path, leaf in trees.with_paths(argument):
                if not _is_staged(leaf):
                    continue
                operand, primal = next(forward)
                if step.activity.is_active(operand):
                    if position >= len(args):
                        refuse(f"{self.name} has gradients only for positional arguments", "pass this one by position")
                    found.append(ops.numeric(self._share(answer, (position, *path), primal)).value)
        return found

    def _share(self, answer: Any, path: Sequence[Any], like: Value) -> Any:
        """One leaf of a rule's answer, with the dtype and the shape of its argument."""
        if isinstance(answer, Choice):
            return control.each_option(answer, lambda option: self._share(option, path, like))
        if path and answer is not None:
            return self._share(trees.member(answer, path[0]), path[1:], like)
        return wrap(self._fitted(answer, like))

    def _fitted(self, share: Any, like: Value) -> Value:
        b, sizes = builder(), builder().dims(like)
        problem = f"the gradient of {self.name} gave no cotangent of the shape of its argument"
        advice = "return a tuple with one for each argument, or `None` where it is zero"
        if isinstance(share, Boxed):
            share = _unboxed_like(share, like, problem, advice)
        value = ops.zero(like.dtype) if share is None else trees.graph_value(share)
        if value is None or (share is not None and len(value.shape) < len(sizes)):
            refuse(problem, advice)
        value = b.cast(ops.element_or_array(value), like.dtype)
        if extra := len(value.shape) - len(sizes) if value.is_array else 0:
            value = reduced(b, value, axes=range(extra))  # the argument was broadcast
        for axis, size in enumerate(sizes if value.is_array else ()):
            if like.shape[axis] == 1 and value.shape[axis] != 1:
                kept = [1 if each == axis else own for each, own in enumerate(b.dims(value))]
                total = reduced(b, value, axes=[axis])
                value = b.emit("reshape" if total.is_array else "fill", total, *kept)
            b.require(b.equal(b.dims(value)[axis], size), problem, advice)
        return b.emit("fill", value, *sizes) if like.is_array and not value.is_array else value


def _unboxed_like(result: Boxed, like: Value, cause: str, advice: str) -> Any:
    if like.shape:
        kind: kinds.Kind = kinds.ArrayKind(ArrayType(like.dtype, (None,) * len(like.shape)))
    else:
        kind = kinds.NumberKind(like.dtype, None if like.dtype.char in "dD" else False)
    return boxing.checked_unbox(result.value, kind, cause, advice)


class Interceptor:
    """Sees each call while a function is traced for its gradient."""

    def __init__(self) -> None:
        self.calls: dict[Node, Call] = {}
        guards = current().guards
        edition = guards.emit("lookup", boxed(_edition), boxed("current"))
        guards.expect_same(edition, _edition["current"], Path("the set of registered gradients"))

    def __call__(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], proceed: Callable[[], Any]
    ) -> Any:
        tracer, is_outside = current(), isinstance(function, functions.OutsideFunction)
        real = function.real if is_outside else function
        if (entry := _vjps.get(id(real)) or _vjps.get(id(tracer.frontend.undecorated(real)))) is None:
            return proceed()
        if is_outside:
            tracer.guards.expect_same(function.source, real, function.path)
        if any(isinstance(each, Choice) for each in args):
            return control.on_options(lambda *chosen: calls.call(function, chosen, kwargs))(*args)
        name, vjp = host.name_of(real), entry[1]
        if vjp in library_rules.RULES.values():  # these take arrays, where NumPy also takes lists
            args = [Array(ops.as_array(each)) if trees.is_sequence(each) else each for each in args]
        rule = outside.read(vjp, boxed(vjp), Path(f"the gradient of {name}", root=id(vjp)))
        arguments, keywords = trees.frozen((tuple(args), tuple(kwargs.values())))
        named = dict(zip(kwargs, keywords, strict=True))
        return control.each_option(proceed(), lambda result: self._mark(Call(name, rule, result, arguments, named)))

    def _mark(self, call: Call) -> Any:
        operands = list(trees.leaves((call.args, tuple(call.kwargs.values()))))
        if any(isinstance(leaf, Choice) for leaf in (*trees.leaves(call.result), *operands)):
            refuse(
                f"the types in this call of {call.name} depend on the path", "give each argument and result one type"
            )
        models = [leaf.value for leaf in operands if _is_staged(leaf) and trees.is_differentiable(leaf)]
        if isinstance(call.result, Boxed) and models:
            cause = f"the result of {call.name} is not of the dtype and rank of its first argument"
            advice = "call it in a function marked with `RunMode.PY_FUNC` and `return_dtypes`, and register that"
            call.result = _unboxed_like(call.result, models[0], cause, advice)
        # A constant result still has a gradient.
        call.result = trees.frozen(call.result, _staged_if_differentiable)
        values = [leaf.value for leaf in (*trees.leaves(call.result), *operands) if _is_staged(leaf)]
        node = trees.renamed(builder(), values)
        self.calls[node] = call
        return trees.with_values(call.result, _is_staged, node.outputs, "result")
