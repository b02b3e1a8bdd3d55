import collections

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.graph.checker import check_graph

ROWS = ag.ArraySpec((None, 2), np.float64)
X = np.array([[1.0, 2.0], [3.0, -4.0]])
Result = collections.namedtuple("Result", "value")


@pytest.fixture
def network(stage):
    w, calls = np.array([[1.0, 0.0], [1.0, 2.0]]), np.zeros(1)

    def forward(x, target):
        calls[0] += 1
        hidden = np.tanh(x @ w)
        out = np.zeros(len(hidden))
        for i in range(len(hidden)):
            out[i] = hidden[i].sum()
        loss = ((out - target) ** 2).sum()
        w[0, 0] += loss
        return loss

    return stage(forward).get_concrete_function(ROWS, ag.ScalarSpec(float)), w, calls


def test_prune_keeps_structure_and_only_the_writes_that_matter(network):
    concrete, w, calls = network
    graph = concrete.graph
    pruned = concrete.prune([graph.inputs[0]], {"h": [graph.value("hidden")], "o": Result(graph.value("out"))})
    check_graph(pruned.graph)
    w[1, 1] = 0.5
    result = pruned(X)
    np.testing.assert_allclose(result["h"][0], np.tanh(X @ w))
    np.testing.assert_allclose(result["o"].value, np.tanh(X @ w).sum(axis=1))
    assert (w[0, 0], calls[0], len(pruned.graph.captures)) == (1, 0, 1)


def test_prune_feeds_a_value_from_the_middle(network):
    pruned = network[0].prune(["hidden", "target"], "loss")
    assert pruned(np.ones((3, 2)), 1.0) == 3 and not pruned.graph.captures


def test_prune_reaches_unused_values_and_those_before_an_early_return(stage):
    def forward(x):
        hidden = 2 * x
        norm = np.abs(hidden).sum()  # noqa: F841
        if hidden[0, 0] > 5:
            return hidden
        return hidden + 1

    concrete = stage(forward).get_concrete_function(ROWS)
    assert concrete.prune("x", "norm")(X) == 20
    assert concrete.prune("hidden", concrete.graph.outputs[0])(X).tolist() == (X + 1).tolist()


def test_prune_names_what_is_wrong(network):
    concrete = network[0]
    with pytest.raises(ValueError, match="depend on 'target'"):
        concrete.prune("hidden", "loss")
    with pytest.raises(KeyError, match="hidden"):
        concrete.prune("hiden", "loss")
    with pytest.raises(ValueError, match="cannot be fed or fetched"):
        concrete.prune("x", ag.function(lambda x: x).get_concrete_function(X).graph.inputs[0])


def test_a_value_that_only_some_paths_have_cannot_be_fetched(stage):
    concrete = stage(lambda x: x + 1 if x[0, 0] > 5 else None).get_concrete_function(ROWS)
    with pytest.raises(ValueError, match="on some paths it is unset"):
        concrete.prune("x", concrete.graph.outputs)


def test_a_fed_value_cannot_reach_outside_an_array(stage):
    def pick(x):
        doubled = 2 * x
        best = np.argmax(x)
        return x[best], x[best:].sum(), doubled + x

    concrete = stage(pick).get_concrete_function(ag.ArraySpec((None,)))
    element, _, tripled = concrete.graph.outputs
    assert concrete.prune(["x", "best"], element)(np.arange(3.0), 1) == 1
    with pytest.raises((ValueError, IndexError)):
        concrete.prune(["x", "best"], element)(np.arange(3.0), 10**9)
    with pytest.raises(ValueError, match="fed value"):
        concrete.prune(["x", "doubled"], tripled)(np.ones(3), np.ones(10**5))


def test_a_pruned_function_follows_outside_state(stage):
    scale = 2

    def forward(x):
        hidden = x * scale
        return hidden + 1

    pruned = stage(forward).get_concrete_function(X).prune("x", "hidden")
    scale = 3
    assert pruned(X).tolist() == (3 * X).tolist()


def test_freeze_snapshots_and_folds(stage):
    w, power = np.array([[1.0, 2.0], [0.0, 1.0]]), 2

    def forward(x):
        total = np.exp(w.T) ** power
        total[0] += x[0]
        return x @ np.sqrt(w), total, w

    want = [np.copy(each) for each in forward(X)]
    frozen = stage(forward).get_concrete_function(ROWS).freeze()
    check_graph(frozen.graph)
    w[:], power = 7, 3
    for _ in range(2):
        for wanted, got in zip(want, frozen(X), strict=True):
            np.testing.assert_allclose(got, wanted)
            got[...] = 0
    assert not frozen.graph.captures
    assert not {"exp", "sqrt"} & {node.attrs.get("name") for node in frozen.graph.body.walk()}


def test_freeze_refuses_a_capture_that_is_written(network):
    with pytest.raises(ag.StagingError, match="writes to 'calls'"):
        network[0].freeze()
