"""Code that is called and not inlined: our longer rules, libm, and NumPy's own loops."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.elementwise.expression import Complex, Lanes, Number, dtype_of, parts, where
from autograph.runtime.native.inner_loops import inner_loop
from autograph.runtime.native.ir import I64, PTR, Function, Value

N = TypeVar("N", bound=Number)

_PURE = "memory(none) willreturn"
_LIBM_NAMES = {
    **{name: name for name in "cbrt exp exp2 expm1 log log2 log10 log1p fmod erf erfc".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh".split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "power": "pow",
}


def outlined(name: str, rule: Callable[..., N], *operands: N) -> N:
    """Call `rule`, which is emitted once a module for each dtype and width. Its result has its operands' dtype."""
    like = operands[0]
    first, count = parts(like)[0], len(parts(like))
    fn, type = first.fn, first.value.type
    result_type = "{" + ", ".join([type] * count) + "}"

    def build(helper: Function) -> None:
        arguments = [
            _rebuilt(like, helper, helper.parameters[i : i + count]) for i in range(0, len(helper.parameters), count)
        ]
        result = ir.poison(result_type)
        for index, part in enumerate(parts(rule(*arguments))):
            result = helper.assign(result_type, f"insertvalue {result}, {part.value}, {index}")
        helper.ret(result)

    values = [part.value for operand in operands for part in parts(operand)]
    helper = fn.module.helper(f"{name}.{dtype_of(like)}.{first.width}", result_type, [type] * len(values), build, _PURE)
    result = fn.call(helper, result_type, values)
    return _rebuilt(like, fn, [fn.field(result, index, type) for index in range(count)])


def library_call(name: str, *operands: N) -> N:
    """The ufunc `name` by libm for a real scalar, and otherwise by NumPy's loop, which is often vectorised."""
    like = operands[0]
    if isinstance(like, Lanes) and like.width == 1 and name in _LIBM_NAMES:
        return _libm(_LIBM_NAMES[name], *operands)
    if not hasattr(np, name):
        return outlined(f"libm.{name}", partial(_libm, _LIBM_NAMES[name]), *operands)
    return outlined(f"numpy.{name}", partial(_numpy_loop, name), *operands)


def patched(result: N, rare: Lanes, replacement: Callable[[], N]) -> N:
    """`result`, with the lanes in `rare` from `replacement`, which runs only if there are any."""
    fn = rare.fn
    with fn.if_(fn.any(rare.value), [part.value for part in parts(result)], likely=False) as branch:
        pairs = zip(parts(replacement()), parts(result), strict=True)
        branch.carried = [where(rare, new, old).value for new, old in pairs]
    return _rebuilt(result, fn, branch.carried)


def _rebuilt(like: N, fn: Function, values: list[Value]) -> N:
    """The number with the dtype of `like` whose parts are `values`."""
    lanes = [Lanes(fn, value, parts(like)[0].dtype) for value in values]
    return cast(N, Complex(*lanes) if isinstance(like, Complex) else lanes[0])


def _libm(name: str, *operands: N) -> N:
    reals = [part for operand in operands for part in parts(operand)]
    first = reals[0]
    fn, type = first.fn, ir.element_of(first.value.type)
    symbol = name + "f" if type == ir.F32 else name
    callee = fn.module.declare(symbol, type, [type] * len(operands), f"nobuiltin {_PURE}")
    result = ir.poison(first.value.type)
    for lane in range(first.width):
        result = fn.insert(result, fn.call(callee, type, [fn.extract(x.value, lane) for x in reals]), lane)
    return _rebuilt(operands[0], fn, [result])


def _numpy_loop(name: str, *operands: N) -> N:
    """Pass the lanes through memory to the loop, whose C signature is the same on every platform and for any dtype."""
    like = operands[0]
    first, dtype = parts(like)[0], dtype_of(like)
    fn, width = first.fn, first.width
    symbol = f"autograph.loop.{name}.{dtype}"
    loop, data = inner_loop(getattr(np, name), dtype)
    fn.module.bind(symbol, loop)
    if data:
        fn.module.bind(f"{symbol}.data", data)

    # The spare item keeps the buffers from touching, which NumPy would take for an overlap.
    buffers = [fn.alloca(ir.I8, (width + 1) * dtype.itemsize, align=16) for _ in range(len(operands) + 1)]
    pointers = fn.alloca(PTR, len(buffers))
    for index, buffer in enumerate(buffers):
        fn.store(buffer, fn.offset(pointers, index, PTR))
    for operand, buffer in zip(operands, buffers, strict=False):
        fn.store(_interleaved(operand), buffer)
    sizes = fn.module.data(np.array([width, *[dtype.itemsize] * len(buffers)], np.int64).tobytes())
    extra = fn.module.external(f"{symbol}.data") if data else ir.NULL
    fn.call(symbol, ir.VOID, [pointers, sizes, fn.offset(sizes, 1, I64), extra])

    count = len(parts(like))
    result = fn.load(ir.register_type(dtype, count * width), buffers[-1])
    if count == 1:
        return _rebuilt(like, fn, [result])
    return _rebuilt(like, fn, [fn.shuffle(result, None, range(part, 2 * width, 2)) for part in (0, 1)])


def _interleaved(number: Number) -> Value:
    """The lanes as an array holds them."""
    if isinstance(number, Lanes):
        return number.value
    real, imag = number.real, number.imag
    fn, width = real.fn, real.width
    if width == 1:
        return fn.insert(fn.splat(real.value, 2), imag.value, 1)
    return fn.shuffle(real.value, imag.value, [lane + part for lane in range(width) for part in (0, width)])
