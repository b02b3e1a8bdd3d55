import copy

import numpy as np
import pytest

import autograph as ag


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for member in value for leaf in leaves(member)]
    return [] if value is None else [value]


def assert_close(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind in "fc":
        precision = np.finfo(expected.dtype)
        np.testing.assert_allclose(actual, expected, rtol=16 * precision.eps, atol=precision.tiny, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


class OnJax:
    """Compares a function on `backend="jax"` with the plain function."""

    name = "jax"

    def __init__(self):
        pytest.importorskip("jax")

    def run(self, function, *args):
        return ag.function(function, backend="jax")(*args)

    def check(self, function, *calls):
        staged = ag.function(function, backend="jax")
        for args in calls:
            plain_args, staged_args = copy.deepcopy(args), copy.deepcopy(args)
            try:
                with np.errstate(all="ignore"):
                    expected = function(*plain_args)
            except Exception as error:
                with pytest.raises(type(error)) as caught:
                    staged(*staged_args)
                assert str(caught.value) == str(error)
                expected = actual = None
            else:
                actual = staged(*staged_args)
            assert type(actual) is type(expected)
            mine, theirs = leaves([actual, staged_args]), leaves([expected, plain_args])
            for one, other in zip(mine, theirs, strict=True):
                assert type(one) is type(other)
                assert_close(one, other)
            assert self.sharing(mine) == self.sharing(theirs)

    @staticmethod
    def sharing(values):
        arrays = [value for value in values if isinstance(value, np.ndarray)]
        return [(one is other, np.shares_memory(one, other)) for one in arrays for other in arrays]


class OnOnnx:
    """Compares one model of a function, in onnxruntime, with the plain function."""

    name = "onnx"

    def __init__(self):
        self.onnx, self.runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

    def model(self, function, *specs):
        model = ag.to_onnx(ag.function(function, backend="numpy").get_concrete_function(*specs))
        self.onnx.checker.check_model(model, full_check=True)
        return model

    def load(self, model):
        """A function from the arguments to the outputs, by name."""
        options = self.runtime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = self.runtime.InferenceSession(model.SerializeToString(), options)

        def run(*args):
            arrays = [np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else np.asarray(x) for x in leaves(args)]
            feeds = {each.name: array for each, array in zip(model.graph.input, arrays, strict=True)}
            return dict(zip([each.name for each in model.graph.output], session.run(None, feeds), strict=True))

        return run

    def run(self, function, *args):
        return self.load(self.model(function, *args))(*args)

    def check(self, function, *calls, specs=None):
        model = self.model(function, *(specs or calls[0]))
        run = self.load(model)
        for args in calls:
            plain_args = copy.deepcopy(args)
            try:
                with np.errstate(all="ignore"):
                    results = leaves(function(*plain_args))
            except Exception as error:
                with pytest.raises(Exception, match=rf"\.py:\d+: {type(error).__name__}"):
                    run(*args)
                continue
            outputs = run(*args)
            for k, expected in enumerate(results):
                assert_close(self.unpaired(outputs.pop(f"output_{k}"), expected), expected)
            for each, before, after in zip(model.graph.input, leaves(args), leaves(plain_args), strict=True):
                changed = outputs.pop(f"{each.name}_out", None)
                assert_close(before if changed is None else self.unpaired(changed, after), after)
            assert not outputs

    @staticmethod
    def unpaired(output, like):
        return np.ascontiguousarray(output).view(like.dtype)[..., 0] if np.iscomplexobj(like) else output


@pytest.fixture(params=[OnJax, OnOnnx], ids=["jax", "onnx"])
def target(request):
    return request.param()


@pytest.fixture
def on_jax():
    return OnJax()


@pytest.fixture
def on_onnx():
    return OnOnnx()
