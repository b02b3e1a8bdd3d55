import ast

import pytest
from sample_programs import PROGRAMS, Derived, outcome

import autograph as ag


@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("function", PROGRAMS)
def test_does_what_python_does(function, recursive):
    converted = ag.to_graph(function, recursive=recursive)
    for n in range(6):
        assert outcome(converted, n) == outcome(function, n)


@pytest.mark.parametrize("function", PROGRAMS)
def test_printed_code_runs(function):
    namespace = dict(function.__globals__)
    exec(ag.to_code(function, indentation="\t"), namespace)
    for n in range(6):
        assert outcome(namespace[function.__name__], n)[1] == outcome(function, n)[1]


@pytest.mark.parametrize("function", PROGRAMS)
def test_control_flow_remains_only_around_yield(function):
    for node in ast.walk(ast.parse(ag.to_code(function, recursive=False))):
        if isinstance(node, ast.If | ast.While | ast.For):
            assert any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))


def test_private_names_and_bare_super():
    for n in range(4):
        assert ag.to_graph(Derived.describe)(Derived(), n) == Derived().describe(n)
