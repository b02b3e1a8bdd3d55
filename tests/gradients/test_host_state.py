"""Host calls that share state with each other, or with the differentiated function."""

import logging

import numpy as np
import pytest

import autograph as ag

X = np.array([0.7, -1.3, 0.4])
callback = ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
source = ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=np.float64)
LAST = 0.0


class Tracker:
    def __init__(self):
        self.last, self.scale, self.history = 0.0, 2.0, []

    def note(self, value):
        self.last = value
        self.history.append(value)


def _ways_to_stash():
    table, stack, buffer, tracker, cell = {}, [0.0], np.zeros(1), Tracker(), 0.0

    def in_global(value):
        global LAST
        LAST = value

    def in_cell(value):
        nonlocal cell
        cell = value

    return {
        "dict": (lambda value: table.update(last=value), lambda: table["last"]),
        "list": (lambda value: stack.append(value * 1), lambda: stack[-1]),
        "array": (lambda value: buffer.fill(value), lambda: buffer[0]),
        "attribute": (lambda value: tracker.note(value), lambda: tracker.last),
        "global": (in_global, lambda: LAST),
        "cell": (in_cell, lambda: cell),
    }


@pytest.mark.parametrize("is_read_on_host", [True, False])
@pytest.mark.parametrize("way", _ways_to_stash())
def test_a_value_that_comes_back_through_outside_state_is_refused(way, is_read_on_host):
    put, get = _ways_to_stash()[way]
    stash, recall = callback(put), source(get) if is_read_on_host else lambda: float(get())

    def program(x):
        stash(x[0] * 2)
        return recall() * x[1]

    with pytest.raises(ag.StagingError, match=f":{program.__code__.co_firstlineno + 1}: .*stored a value.*variable"):
        ag.grad(program, backend="native" if way == "dict" else "numpy")(X)


def test_a_value_that_a_later_trip_reads_from_an_argument_is_refused():
    tracker = Tracker()
    note = callback(lambda value: tracker.note(value))

    def program(x, tracker):
        total = 0.0
        for value in x:
            total += tracker.last * value
            note(value)
        return total

    with pytest.raises(ag.StagingError, match="stored a value"):
        ag.grad(program, backend="numpy")(X, tracker)


def test_logging_beside_a_source_of_data_is_differentiated():
    data, stats, tracker = np.array([1.0, 2.0, 3.0]), {"step": 0, "rate": 0.5, "loss": 0.0}, Tracker()

    @callback
    def log(loss):
        logging.getLogger(__name__).debug("%s", loss)
        stats["step"] += 1
        stats["loss"] = loss / data.sum()
        tracker.note(loss)

    @source
    def sample():
        return data[stats["step"] % 3]

    def program(x):
        total = 0.0
        for value in x:
            total += sample() * value * float(stats["rate"]) * tracker.scale
            log(total)
        return total + data @ x

    for backend in ("numpy", "native"):
        np.testing.assert_allclose(ag.grad(program, backend=backend)(X), 2 * data)
    np.testing.assert_allclose(tracker.history, 2 * [*np.cumsum(data * X)])


def test_a_value_that_is_read_before_it_is_replaced_is_a_constant():
    tracker = Tracker()
    note = callback(lambda value: tracker.note(value))

    def program(x):
        result = tracker.last * x[0] + x[1]
        note(result)
        return result

    gradient = ag.grad(program, backend="numpy")
    np.testing.assert_allclose([gradient(X), gradient(X)], [[0, 1, 0], [X[1], 1, 0]])


class Model:
    def __init__(self, leak=None):
        self.leak, self.scale, self.weights, self.settings, self.history = leak, 2.0, np.ones(3), Tracker(), []

    @callback
    def log(self, loss):
        self.history.append(loss)
        if self.leak == "array":
            self.weights[0] = loss
        elif self.leak == "member":
            self.settings.scale = loss
        elif self.leak:
            setattr(self, self.leak, loss)

    def loss(self, x):
        weights, total = self.weights, x.sum()
        self.log(total)
        return total * self.scale * self.settings.scale + weights @ x


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_logger_may_be_a_method_of_what_the_loss_reads(backend):
    gradient = ag.grad(lambda x, model: model.loss(x), backend=backend)
    for model in (Model(), Model("unread")):
        np.testing.assert_allclose(gradient(X, model), 5)
        assert model.history == [X.sum()]
    for leak in ("scale", "array", "member"):
        with pytest.raises(ag.StagingError, match="stored a value"):
            gradient(X, Model(leak))


def test_a_method_that_logs_is_refused_beside_a_host_call_that_reads_its_instance():
    any_attribute = source(lambda model, name: getattr(model, name.lower()))

    def program(x, model):
        model.log(x[0])
        return any_attribute(model, "SCALE") * x[1]

    with pytest.raises(ag.StagingError, match="another host call"):
        ag.grad(program, backend="numpy")(X, Model("scale"))


def test_a_method_of_a_model_in_a_closure_is_watched_inside_a_loop():
    model = Model()

    def program(x):
        total = 0.0
        for value in x:
            total += value * model.settings.scale
            model.log(total)
        return total

    gradient = ag.grad(program, backend="numpy")
    np.testing.assert_allclose(gradient(X), 2)
    model.leak = "member"
    with pytest.raises(ag.StagingError, match="stored a value"):
        gradient(X)
