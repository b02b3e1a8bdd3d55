"""JAX's types and operations, as the shared handler needs them."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType, Shape
from autograph.runtime.frameworks.bounds import NOT_NEGATIVE, Interval
from autograph.runtime.frameworks.callbacks import ResultType
from autograph.runtime.frameworks.containers import Parts, pytree_parts
from autograph.runtime.frameworks.framework import Arrays
from autograph.runtime.frameworks.handler import FrameworkHandler
from autograph.runtime.frameworks.jax import failures, lanes, loops
from autograph.runtime.frameworks.jax.failures import FailingBlock
from autograph.runtime.frameworks.jax.items import with_item
from autograph.runtime.frameworks.jax.numbers import Number, number_from
from autograph.runtime.frameworks.loops import HasEffects
from autograph.runtime.frameworks.messages import Message
from autograph.runtime.state import Block, State, user_location

_KINDS = {jnp.bool_: bool, jnp.integer: int, jnp.floating: float, jnp.complexfloating: complex}


class JaxHandler(FrameworkHandler):
    name = "JAX"
    array_classes = (jax.core.Tracer,)
    wider_integer_advice = "use a float, an array such as `jnp.int32(0)` to wrap, or `jax_enable_x64` for 64 bits"
    has_scan = True

    def array_type(self, value: Any) -> ArrayType | None:
        if not isinstance(value, jax.Array):
            return None
        found = jax.typeof(value)
        varying: frozenset[Any] = getattr(getattr(found, "manual_axis_type", None), "varying", frozenset())
        sharding = found.sharding if any(found.sharding.spec) else None
        is_number = isinstance(value, Number)
        weak, is_weak_array = is_number or found.weak_type, found.weak_type and not is_number
        return ArrayType(found.dtype, found.shape, self.kind_of(found.dtype), weak, varying, sharding, is_weak_array)

    def dtype_for(self, source: type | np.dtype[Any]) -> Any:
        return jax.dtypes.canonicalize_dtype(source)

    def kind_of(self, dtype: Any) -> type | None:
        return next((kind for category, kind in _KINDS.items() if jnp.issubdtype(dtype, category)), None)

    def integer_range(self, dtype: Any) -> Interval:
        return Interval(int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max))

    def join_shapes(self, first: ArrayType, second: ArrayType, in_loop: bool) -> Shape:
        if first.shape != second.shape:
            raise ValueError("JAX's shapes are static")
        return first.shape

    def convert(self, value: Any, target: ArrayType) -> Any:
        if type(value) in NUMBER_KINDS and target.weak and target.kind and not target.varying:
            return target.kind(value)  # JAX takes it as it is, and a constant counter can give a bound on the trips
        if isinstance(value, Number):
            value = value.tracer
        array = value if isinstance(value, jax.Array) else jnp.asarray(value, None if target.weak else target.dtype)
        found, weak = self.array_type(array), target.weak and target.kind is not bool
        assert found is not None
        if (found.dtype, found.weak) != (target.dtype, weak):
            # No public function makes a weak array from a strong one.
            array = lax.convert_element_type_p.bind(array, new_dtype=target.dtype, weak_type=weak, sharding=None)
        missing = target.varying - found.varying
        return lax.pcast(array, tuple(missing), to="varying") if missing else array

    def placeholder(self, target: ArrayType) -> Any:
        return self.convert(jnp.zeros(target.shape, target.dtype, out_sharding=target.sharding), target)

    def wrap(self, array: Any, source: ArrayType) -> Any:
        if not source.is_number or source.kind is None:
            return array
        if not isinstance(array, jax.core.Tracer):
            return source.kind(array)
        return number_from(self.convert(array, source))

    def promote(self, number: Any, other: ArrayType) -> Any:
        return number.tracer

    def parts_of(self, value: Any) -> Parts | None:
        is_registered = type(value) not in (tuple, list, dict) and not hasattr(value, "_fields")
        return (pytree_parts(value, jax.tree.flatten) if is_registered else None) or super().parts_of(value)

    def is_opaque(self, value: Any) -> bool:
        return isinstance(value, jax.Array) or super().is_opaque(value)

    def cond(self, predicate: Any, body: Callable[[], Arrays], orelse: Callable[[], Arrays]) -> Arrays:
        texts = failures.current_texts()
        with lanes.only_where(lambda: predicate):
            first = FailingBlock(body, texts=texts)
        with lanes.only_where(lambda: ~predicate):
            second = FailingBlock(orelse, texts=texts)
        if first.is_scalar_logic and second.is_scalar_logic:
            (firsts, first_code), (seconds, second_code) = first(), second()
            results = [
                predicate & a if b is predicate else predicate | b if a is predicate else jnp.where(predicate, a, b)
                for a, b in zip(firsts, seconds, strict=True)
            ]
            code = first_code if first_code is second_code else jnp.where(predicate, first_code, second_code)
        elif first.may_fail or second.may_fail:
            results, code = lax.cond(predicate, lambda: first.like(second), lambda: second.like(first))
        else:
            return list(lax.cond(predicate, lambda: first.traced(), lambda: second.traced()))
        failures.report(code, texts)
        return results

    def loop(
        self,
        test: Callable[[Arrays], Any],
        step: Callable[[Arrays], Arrays],
        initial: Arrays,
        types: list[ArrayType],
        bound: Callable[[], int | None],
    ) -> Arrays:
        return loops.while_loop(test, step, initial, bound)

    def while_stmt(self, first: Any, test: Block, body: Block, state: State) -> None:
        # Under `grad` alone, a tracer's truth is known, and Python's own loop has reverse mode.
        while not self.is_traced(self.truth(first)):
            if not first:
                return
            body()
            first = test()
        super().while_stmt(first, test, body, state)

    def scan(
        self,
        step: Callable[[Arrays, Sequence[Any]], tuple[Arrays, Arrays]],
        initial: Arrays,
        arrays: Arrays,
        length: int,
    ) -> tuple[Arrays, list[Sequence[Any]]]:
        final, stacked = loops.scan(step, initial, arrays, length)
        return final, [jnp.unstack(array) for array in stacked]

    def without_effects(self, compute: Callable[[], Any]) -> Any:
        block = FailingBlock(lambda: [compute()], texts=failures.current_texts())
        if block.traced.jaxpr.effects:
            raise HasEffects
        (result,), code = block()
        failures.report(code, block.texts)
        return result

    def fail_unless(self, test: Any, message: Message) -> None:
        failures.require(test, message.text(()))

    def check(self, test: Any, message: Message) -> None:
        def fail(real: Sequence[Any]) -> None:
            raise AssertionError(message.text(real))

        holds = self.predicate(test)
        if not self.is_traced(holds) and not any(map(self.is_traced, message.arrays)):
            return None if holds else fail(message.arrays)
        # A callback is slow, so it sits in a branch that is not taken.
        with lanes.only_where(lambda: ~holds):
            lax.cond(holds, lambda: None, lambda: _call_back(fail, message.arrays, ordered=False))

    def call_for_effect(self, function: Callable[[Sequence[Any]], object], arrays: Arrays) -> None:
        # JAX refuses to order callbacks in a computation on several devices, and a trace cannot tell where it will run.
        _call_back(function, arrays, ordered=jax.device_count() == 1)

    def call_for_results(
        self, function: Callable[[Sequence[Any]], Arrays], arrays: Arrays, types: list[ResultType]
    ) -> Arrays:
        if any(None in declared.shape for declared in types):
            raise StagingError(f"{user_location()}: JAX needs every size of a result; give them in return_dtypes")
        results = [jax.ShapeDtypeStruct(declared.shape, self.dtype_for(declared.dtype)) for declared in types]

        def call(is_reached: Any, *real: Any) -> Arrays:
            if not is_reached:
                return [np.zeros(result.shape, result.dtype) for result in results]
            return [array.astype(result.dtype) for array, result in zip(function(real), results, strict=True)]

        return list(io_callback(call, results, lanes.is_reached(), *arrays))

    def set_item(self, target: Any, key: Any, value: Any, name: str, may_be_aliased: bool) -> Any:
        self.refuse_if_aliased(name, may_be_aliased)
        return with_item(self, target, key, value, name)

    def where(self, predicate: Any, first: Any, second: Any) -> Any:
        return jnp.where(predicate, first, second)

    def reshape_to_scalar(self, array: Any) -> Any:
        return array.reshape(())

    def round(self, array: Any) -> Any:
        return jnp.round(array)

    def length(self, array: Any) -> Any:
        size = array.shape[0]
        return size if type(size) is int else self.as_number(jnp.asarray(size), int, NOT_NEGATIVE)

    def row(self, array: Any, position: Any) -> Any:
        return lax.dynamic_index_in_dim(array, position, keepdims=False, allow_negative_indices=False)

    def reverse(self, array: Any) -> Any:
        return array[::-1]


def _call_back(function: Callable[[Sequence[Any]], object], arrays: Sequence[Any], ordered: bool) -> None:
    def call(is_reached: Any, *real: Any) -> None:
        if is_reached:
            function(real)

    jax.debug.callback(call, lanes.is_reached(), *arrays, ordered=ordered)


HANDLER = Number.handler = JaxHandler()
