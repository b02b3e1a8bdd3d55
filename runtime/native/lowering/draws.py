"""Random draws, made on the state inside NumPy's own generator. They run with the GIL."""

import numpy as np

from autograph.runtime.graph import generators
from autograph.runtime.graph.ir import Node
from autograph.runtime.native.ir import F64, I32, I64, VOID, Function, Value, constant
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.generator_locks import wait_until_free
from autograph.runtime.native.support.cpython import field, set_field


def _uniform(fn: Function, bitgen: Value) -> Value:
    return fn.call(field(fn, bitgen, generators.NEXT_DOUBLE), F64, [field(fn, bitgen, 0)])


def _polar_normal(fn: Function, generator: Value, bitgen: Value, layout: generators.Interface) -> Value:
    """Marsaglia's method, as `RandomState` uses it: each accepted point gives two numbers, and one is kept."""
    has_spare = fn.icmp("ne", field(fn, generator, layout.has_spare, I32), 0)
    set_field(fn, generator, layout.has_spare, fn.convert("zext", fn.not_(has_spare), I32))
    with fn.if_(has_spare) as branch:
        branch.carried = [field(fn, generator, layout.spare, F64)]
        set_field(fn, generator, layout.spare, constant(F64, 0.0))
        branch.otherwise()
        attempt, accepted = fn.fresh("attempt"), fn.fresh("accepted")
        fn.jump(attempt)
        fn.start(attempt)
        x, y = (fn.sub(fn.mul(_uniform(fn, bitgen), 2.0), 1.0) for _ in range(2))
        square = fn.add(fn.mul(x, x), fn.mul(y, y))
        fn.branch(fn.and_(fn.fcmp("olt", square, 1.0), fn.fcmp("one", square, 0.0)), accepted, attempt)
        fn.start(accepted)
        scale = fn.intrinsic("sqrt", fn.binary("fdiv", fn.mul(fn.call("log", F64, [square]), -2.0), square))
        set_field(fn, generator, layout.spare, fn.mul(scale, x))
        branch.carried = [fn.mul(scale, y)]
    return branch.carried[0]


def draw(frame: Frame, node: Node) -> None:
    fn, layout, method, legacy = frame.fn, generators.interface(), node.attrs["method"], node.attrs["legacy"]
    assert layout is not None
    generator, *parameters = map(frame.register, node.inputs)
    cls = np.random.RandomState if legacy else np.random.Generator
    wait_until_free(frame, generator, cls, node)
    bitgen = fn.offset(generator, layout.bitgen[cls])
    if method in generators.WITH_PARAMETERS:
        arguments = [bitgen, *parameters]
        if method == "binomial":
            setup = frame.scratch(generators.BINOMIAL_WORDS)
            set_field(fn, setup, 0, constant(I32, 0))
            arguments = [bitgen, *reversed(parameters), setup]
        function = frame.unit.address(layout.functions[f"random_{method}"], None)
        drawn = fn.call(function, I64 if method in generators.WHOLE_DRAWS else F64, arguments)
    elif parameters:
        fill, out = frame.unit.address(layout.functions["random_bounded_uint64_fill"], None), frame.scratch(1)
        span = fn.sub(fn.sub(parameters[1], parameters[0]), 1)
        fn.call(fill, VOID, [bitgen, parameters[0], span, constant(I64, 1), constant(I32, legacy), out])
        drawn = fn.load(I64, out)
    elif method == "random":
        drawn = _uniform(fn, bitgen)
    elif not legacy:
        drawn = fn.call(frame.unit.address(layout.functions[f"random_{method}"], None), F64, [bitgen])
    elif method == "standard_normal":
        drawn = _polar_normal(fn, generator, bitgen, layout)
    else:
        drawn = fn.mul(fn.call("log", F64, [fn.sub(1.0, _uniform(fn, bitgen))]), -1.0)
    frame.values[node.outputs[0]] = drawn
