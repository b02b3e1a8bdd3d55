import collections
import dataclasses

import numpy as np
import pytest

import autograph as ag

X = np.array([0.7, -1.3, 0.4])
Pair = collections.namedtuple("Pair", "scale shift")


@dataclasses.dataclass(frozen=True, slots=True)
class Layer:
    weights: np.ndarray
    bias: float
    width: int = 3


def model(params, x):
    for layer in params["layers"]:
        x = x * layer.weights + layer.bias
    return np.sum(x) * params["head"].scale + params["head"].shift


def parameters():
    return {"layers": [Layer(np.full(3, 2.0), 1.0), Layer(np.full(3, 3.0), 0.0)], "head": Pair(0.5, 4.0), "name": "a"}


def test_gradient_has_the_structure_of_its_argument():
    gradient = ag.grad(model)(parameters(), X)
    first, second = gradient["layers"]
    np.testing.assert_allclose([first.weights, second.weights], [1.5 * X, X + 0.5])
    assert (first.bias, second.bias, first.width, gradient["name"]) == (4.5, 1.5, None, None)
    assert type(gradient["head"]) is Pair
    np.testing.assert_allclose(gradient["head"], [np.sum(6 * X + 3), 1])


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_training_loop_is_one_graph(backend):
    def loss(params, x, y):
        (w, b), scale = params["line"], params["scale"]
        return np.mean((scale * np.tanh(x @ w) + b - y) ** 2)

    def train(params, x, y, steps):
        for _ in range(steps):
            value, g = ag.value_and_grad(loss, backend="numpy")(params, x, y)
            line = [p - 0.1 * d for p, d in zip(params["line"], g["line"], strict=True)]
            params = {"line": line, "scale": params["scale"] - 0.1 * g["scale"]}
        return value, params["line"][0]

    x = np.random.default_rng(0).normal(size=(8, 3))
    arguments = {"line": [np.full(3, 0.1), 0.0], "scale": 1.0}, x, np.sin(x @ X), np.int64(5)
    staged = ag.function(train, backend=backend)
    for found, expected in zip(staged(*arguments), train(*arguments), strict=True):
        np.testing.assert_allclose(found, expected)
    assert staged.get_concrete_function(*arguments).explain() == ""


def test_gradient_by_self():
    class Cell:
        def __init__(self):
            self.weights, self.state = X.copy(), np.zeros(3)

        def step(self, x):
            self.state = self.weights * x + 2 * self.state
            return self.state.sum()

    cell = Cell()
    gradient = ag.grad(Cell.step, backend="numpy")(cell, X)
    np.testing.assert_allclose([gradient.weights, gradient.state, cell.state], [X, np.full(3, 2), X * X])


def test_long_list_of_parameters():
    gradient = ag.grad(lambda xs: sum(x * x for x in xs), backend="numpy")
    for size in (2, 3, 40):
        assert gradient([float(i) for i in range(size)]) == [2 * i for i in range(size)]


def test_stores_in_an_argument_remain():
    def remember(params):
        params["last"] = params["w"] * 2
        return params["last"] * params["w"]

    params = {"w": 3.0, "last": 0.0}
    assert ag.grad(remember, backend="numpy")(params) == {"w": 12, "last": 0}
    assert params == {"w": 3, "last": 6}


def appended_numbers(x):
    terms = [1.0]
    while len(terms) < 6:
        terms.append(np.sin(terms[-1]) * x[len(terms) % 3])
    return sum(terms) * sorted(terms)[1] + np.array(terms) @ np.array(terms)


def appended_arrays(x):
    states = []
    for _ in range(4):
        x = np.tanh(x * x[0])
        states.append(x)
    return np.sum(np.stack(states, 1) ** 2) + np.concatenate(states)[4] * states[1][2]


def queue_of_pairs(x):
    queue, total = collections.deque(), 0.0
    for i in range(5):
        queue.append((i, x * np.cos(total)))
        if len(queue) > 2:
            age, oldest = queue.popleft()
            total += oldest[age] ** 2
    return total


def dict_by_data(x):
    totals = {}
    for value in x:
        key = int(value > 0)
        totals[key] = totals.get(key, 1.0) * value
    return sum(total**2 for total in totals.values())


@pytest.mark.parametrize("program", [appended_numbers, appended_arrays, queue_of_pairs, dict_by_data])
def test_real_containers(check, program):
    check(program, X)


def test_real_containers_compile_natively(check):
    check(appended_arrays, X, second_order=False, backends=["native"])


def test_array_changed_after_it_was_appended_is_refused():
    def aliased(x):
        state, states = x.copy(), []
        for _ in range(3):
            states.append(state)
            state *= x
        return states[0].sum()

    with pytest.raises(ag.StagingError, match="changed after it was put in a container"):
        ag.grad(aliased, backend="numpy")(X)


def test_write_to_a_member_of_a_real_list_is_refused():
    def rows(x):
        table = []
        for i in range(3):
            table.append(np.zeros(3))
            table[-1][i] = x[i]
        return table[0][0]

    with pytest.raises(ag.StagingError, match="held by a Python object"):
        ag.grad(rows, backend="numpy")(X)


def test_a_list_of_numbers_that_native_code_could_keep_unboxed(check):
    def program(s):
        xs = [s]
        for i in range(1, 3):
            xs.append(s * xs[i - 1])
        return xs[-1]

    check(program, np.float64(2), backends=["numpy", "native"])


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("member", [1.5, np.float64(1.5), np.full(2, 1.5)])
def test_one_object_that_fills_a_long_list_has_a_gradient_at_each_place(member, backend):
    def weighted(members):
        return sum(i * np.sum(members[i] ** 2) for i in range(len(members)))

    gradient = ag.grad(weighted, backend=backend)([member] * 34)
    np.testing.assert_allclose(gradient, [2 * i * member for i in range(34)])


def test_a_constant_in_a_real_list_is_not_the_argument_that_equals_it():
    def program(x, constant):
        members = []
        for i in range(4):
            members.append(x if i % 2 else constant)
        return sum(members)

    for backend in ("numpy", "native"):
        assert ag.grad(program, backend=backend)(1.5, 1.5) == 2


def test_outer_gradient_follows_what_an_inner_one_left_in_a_list():
    def outer(x):
        kept = []

        def inner(y):
            for i in range(3):
                kept.append(y * i)
            return kept[-1] * y

        return ag.grad(inner)(x) + kept[1] * x

    assert ag.grad(outer, backend="numpy")(1.5) == 7


def test_the_advice_for_a_real_list_works():
    slope = ag.grad(lambda x: (x[0] * x[1]) ** 2)

    def descend(x, prepare):
        for _ in range(50):
            gradient = slope(prepare(x))
            x = [x[0] - 0.01 * gradient[0], x[1] - 0.01 * gradient[1]]
        return x

    staged, long = ag.function(descend, backend="numpy"), [1.0, 2.0] * 50
    with pytest.raises(ag.StagingError, match=r"np\.array.*\[x\[0\], x\[1\]\]"):
        staged(long, lambda x: x)
    for prepare in (lambda x: np.array(x), lambda x: [x[0], x[1]]):
        np.testing.assert_allclose(staged(long, prepare), descend(long, prepare))
