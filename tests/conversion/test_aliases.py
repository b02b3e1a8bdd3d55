import ast

import pytest

from autograph.converters.analysis.aliases import alias_ranks
from autograph.converters.analysis.scopes import Scope
from autograph.converters.converted import prepare


@pytest.mark.parametrize(
    ("body", "rank"),
    [
        ("x = np.zeros(3); x[0] = 1; total = x.sum() + len(x)", None),
        ("x = a.copy(); x[0], x[1] = x[1], x[0]", None),
        ("x = np.zeros(6); x = x.reshape(2, 3)", None),
        ("x = a * 2; t = x[0]", 2),
        ("x = a * 2; t = x[0, 1]", 3),
        ("x = a", 0),
        ("x = y = a * 2", 0),
        ("x = a * 2; y = x[1:]", 0),
        ("x = a * 2; y = x.T", 0),
        ("x = a * 2; a.append(x)", 0),
        ("x = helper(a)", 0),
    ],
)
def test_local(body, rank):
    assert ranks_of(f"def f(a): {body}").get("x") == rank


def test_parameter_is_shared_until_replaced():
    assert ranks_of("def f(x): x[0] = 1; x = x.copy()") == {"x": 0}
    assert ranks_of("def f(x): x = x.copy(); x[0] = 1") == {}


def ranks_of(source):
    return alias_ranks(Scope(prepare(ast.parse(source).body[0], "")[0]))
