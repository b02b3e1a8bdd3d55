import pytest

from autograph.runtime.native import backend


@pytest.fixture
def optimised_nodes(monkeypatch):
    """The nodes that the native back end last emitted."""
    nodes, lower = [], backend.lower

    def recording(graph, otherwise):
        unit = lower(graph, otherwise)
        nodes[:] = graph.body.walk()
        return unit

    monkeypatch.setattr(backend, "lower", recording)
    return nodes
