import inspect

import numpy as np
import pytest

import autograph as ag

ROWS = ag.ArraySpec((None, 2), np.float64)
X = np.array([[1.0, 2.0], [3.0, -4.0]])


def test_specs_stand_for_every_value_that_fits(stage):
    staged = stage(lambda x, n, *, mode: x[:n].sum() if mode == "sum" else x.max())
    concrete = staged.get_concrete_function(ROWS, ag.ScalarSpec(int), mode="sum")
    assert [concrete(X, 1, mode="sum"), concrete(n=3, x=np.ones((5, 2)), mode="sum")] == [3, 6]
    assert [str(value.type) for value in concrete.graph.inputs] == ["float64[?, 2]", "int64"]
    assert staged.get_concrete_function(ROWS, n=ag.ScalarSpec(int), mode="sum") is concrete
    assert staged(X, 2, mode="sum") == 2 and staged.trace_count == 1


def test_earlier_calls_do_not_loosen_its_types(stage):
    staged = stage(lambda x: x + 1)
    for size in (1, 2, 3):
        staged(np.ones(size))
    assert staged.get_concrete_function(np.ones(1)).graph.inputs[0].shape == (1,)
    assert staged.trace_count == 2
    assert staged.get_concrete_function(np.ones(3)).graph.inputs[0].shape == (3,)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((np.ones(3), {"scale": 2}), {}, r"argument x must be float64\[\?, 2\], not float64\[3\]"),
        ((X, {"scale": 3}), {}, r"argument options\['scale'\] must be the constant 2, not 3"),
        ((X,), {}, "missing the argument 'options'"),
        ((X, {"scale": 2}), {"y": 1}, "unexpected argument 'y'"),
        ((X, {"scale": 2}, 1), {}, "takes 2 arguments"),
    ],
)
def test_a_misfit_names_the_argument(stage, args, kwargs, message):
    concrete = stage(lambda x, options: x * options["scale"]).get_concrete_function(ROWS, {"scale": 2})
    concrete(X, {"scale": 2})
    with pytest.raises(TypeError, match=message):
        concrete(*args, **kwargs)


def test_it_is_never_stale(stage):
    weights, activation = np.ones(2), np.abs
    concrete = stage(lambda x: activation(x @ weights)).get_concrete_function(ROWS)
    weights = np.array([2.0, 3.0])
    assert concrete(X).tolist() == [8, 6] and concrete.captured_values()[0] is weights
    activation = np.negative
    assert "negative" in str(concrete.graph)
    assert concrete(X).tolist() == [-8, 6]


def test_it_sees_the_callers_order_and_shared_objects(stage):
    def move(source, target):
        target["a"] = source["a"] + 1
        return list(source), source["a"]

    spec = {"a": ag.ScalarSpec(int), "b": ag.ScalarSpec(int)}
    concrete = stage(move).get_concrete_function(spec, spec)
    shared = {"b": 0, "a": 1}
    assert concrete({"a": 1, "b": 0}, {"a": 1, "b": 0}) == (["a", "b"], 1)
    assert concrete(shared, shared) == (["b", "a"], 2)
    total = stage(lambda parts: list(parts.values()))
    orders = [total.get_concrete_function(dict.fromkeys(keys, ROWS)).graph.outputs[0].name for keys in ("ab", "ba")]
    assert orders == ["parts['a']", "parts['b']"]


def test_a_methods_instance_is_captured(stage):
    class Layer:
        def __init__(self, w):
            self.w = w

        @stage
        def apply(self, x):
            """Applies."""
            return x @ self.w

    layer = Layer(np.ones(2))
    concrete = layer.apply.get_concrete_function(ROWS)
    layer.w = np.array([1.0, 0.0])
    assert concrete(X).tolist() == [1, 3] and concrete.captured_values()[0] is layer.w
    assert (str(inspect.signature(layer.apply)), layer.apply.__doc__) == ("(x)", "Applies.")
    assert layer.apply == layer.apply
    twice = stage(lambda f, x: 2 * f(x))
    assert [twice(Layer(np.full(2, n)).apply, X)[0] for n in (1.0, 2.0, 3.0)] == [6, 12, 18]
    assert twice.trace_count == 1


def test_input_signature_fixes_one_trace(stage):
    @stage(input_signature=[ROWS, float, np.int32])
    def scale(x, factor=2, *, rows=1):
        return x[:rows] * factor

    assert scale([[1, 2]]).tolist() == [[2, 4]]
    assert scale(np.ones((3, 2), np.float32), rows=2, factor=0.5).tolist() == [[0.5, 0.5]] * 2
    assert scale.get_concrete_function()(X, 1.0, np.int32(5)).tolist() == X.tolist()
    assert scale.trace_count == 1
    with pytest.raises(TypeError, match=r"argument rows must be any np\.int32, not 1\.5"):
        scale(X, rows=1.5)
    with pytest.raises(TypeError, match="argument x must be"):
        scale.get_concrete_function(ag.ArraySpec((None, None)))


def test_input_signature_of_a_method_leaves_out_self(stage):
    class Shift:
        def __init__(self, by):
            self.by = np.float64(by)

        @stage(input_signature=[ROWS])
        def apply(self, x):
            return x + self.by

    assert [Shift(by).apply([[1, 1]] * by)[0, 0] for by in (1, 2, 3)] == [2, 3, 4]
    assert Shift.apply.trace_count == 1
    assert Shift(5).apply.get_concrete_function()(X)[0, 0] == 6


def test_input_signature_must_match_the_parameters():
    for specs in ([ROWS], [ROWS] * 3, ROWS):
        with pytest.raises(TypeError, match="spec"):
            ag.function(lambda x, y: x, input_signature=specs)


def test_a_write_to_a_converted_copy_is_refused(stage):
    @stage(input_signature=[ROWS])
    def clear(x):
        x[:] = 0

    with pytest.raises(TypeError, match="x may be changed in place"):
        clear(np.ones((1, 2), np.float32))
    clear(x := X.copy())
    assert not x.any()
    assert stage(lambda numbers: sum(numbers), input_signature=[[float] * 40])([1] * 40) == 40


def test_explain_lists_each_host_line_once():
    def spectrum(x):
        if x.min() < 0:
            print("about to fail")
            raise ValueError(x)
        for _ in range(2):
            print(x, repr(x))
        return x

    lines = ag.function(spectrum).get_concrete_function(X).explain().splitlines()
    assert len(lines) == 2 and lines[1].strip() == "print(x, repr(x))"
    assert lines[0].startswith(f"{__file__}:{spectrum.__code__.co_firstlineno + 5}: ") and "`print`" in lines[0]
    assert ag.function(lambda x: x + 1).get_concrete_function(X).explain() == ""
