import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import autograph as ag


def halve(x):
    while x.sum() > 1:
        if x[0] > 5:
            print('"]; injected -> \\N <b> &lt;')
        x = x / 2
    return x


@pytest.fixture
def graph():
    return ag.function(halve).get_concrete_function(np.ones(3)).graph


def test_loops_and_branches_are_nested_boxes_with_the_users_lines(graph):
    dot = graph.to_dot()
    first = halve.__code__.co_firstlineno
    assert dot.index(f"{first + 1}: while x.sum() > 1:") < dot.index(f"{first + 2}: if x[0] > 5:")
    assert '\\"]; injected' in dot


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_jupyter_gets_a_picture_in_which_text_stays_text(graph):
    texts = ElementTree.fromstring(graph._repr_mimebundle_()["image/svg+xml"]).itertext()
    assert any(r"injected -> \\N <b> &lt;" in text for text in texts)


def test_a_graph_prints_like_code(graph):
    assert "while1 with x.3: float64[3] = x:" in str(graph)
    assert "= x.3 / 2.0" in str(graph)
