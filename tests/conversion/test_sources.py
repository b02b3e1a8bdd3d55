import doctest
import importlib
import linecache
import sys
import zipfile

import pytest
from probes import run_python

import autograph as ag

SOURCE = '''\
class Holder:
    @staticmethod
    def größe(n):
# a comment at the margin
        if n:
            return """é
at the margin"""
        return \\
  "none"
'''


@pytest.mark.parametrize(
    "content",
    [
        SOURCE,
        SOURCE.replace("    ", "\t"),
        SOURCE.replace("\n", "\r\n"),
        "\f\n" + SOURCE.rstrip(),
        SOURCE.encode("utf-8-sig"),
        ("# coding: latin-1\n" + SOURCE).encode("latin-1"),
    ],
    ids=["plain", "tabs", "crlf", "form feed", "bom", "latin-1"],
)
def test_file_forms(module_from, content):
    function = module_from(content).Holder.größe
    namespace = {}
    exec(ag.to_code(function, indentation="  "), namespace)
    for converted in (ag.to_graph(function), namespace["größe"]):
        assert [converted(0), converted(1)] == ["none", "é\nat the margin"]


def test_zip_import(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as bundle:
        bundle.writestr("zipped_module.py", SOURCE)
    monkeypatch.syspath_prepend(tmp_path / "bundle.zip")
    assert ag.to_graph(importlib.import_module("zipped_module").Holder.größe)(0) == "none"


def test_ipython_cell(tmp_path):
    pytest.importorskip("IPython")
    cell = "import math\n%time pass\ndef f(n):\n    return math.sqrt(n) if n else None\nprint(ag.to_graph(f)(9))"
    script = f"import IPython, autograph as ag; IPython.InteractiveShell(user_ns={{'ag': ag}}).run_cell({cell!r})"
    assert run_python("-c", script, IPYTHONDIR=str(tmp_path)).endswith("3.0\n")


def test_doctest():
    text = ">>> def f(n):\n...     return n or 'none'\n>>> ag.to_graph(f)(0)\n'none'\n"
    test = doctest.DocTestParser().get_doctest(text, {"ag": ag}, "example", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 2)


def test_function_that_pytest_rewrote():
    def positive(n):
        assert n > 0, "not positive"
        return n

    assert ag.to_graph(positive)(1) == 1
    with pytest.raises(AssertionError, match="not positive"):
        ag.to_graph(positive)(0)


@pytest.mark.parametrize("edit", ["def f(n):\n    return n - 1\n", "\ndef f(n):\n    return n + 1\n", "def f(:"])
def test_edited_file_is_not_converted_in_place_of_the_running_code(module_from, tmp_path, edit):
    module = module_from("def f(n):\n    return n + 1\n")
    (tmp_path / "written.py").write_text(edit)
    with pytest.raises(ag.ConversionError, match=r"written\.py:1: .* reload"):
        ag.to_graph(module.f)
    assert ag.converted_call(module.f, (1,)) == 2


def test_reloaded_file(module_from):
    old = module_from("def f():\n    return 1\n")
    linecache.getlines(old.__file__)
    new = module_from("def f():\n    return 200\n")
    assert ag.to_graph(new.f)() == 200


def test_constant_that_folds_to_nan():
    assert repr(ag.to_graph(lambda: (1, 1e300 * 1e300 * 0))()) == "(1, nan)"


def test_no_source():
    with pytest.raises(ag.ConversionError, match="Define it in a file"):
        ag.to_graph(eval("lambda: 1"))


def test_asserts_are_dropped_under_optimisation(tmp_path):
    script = tmp_path / "optimised.py"
    script.write_text("import autograph\n@autograph.convert\ndef f():\n    assert 0\n    return 'ran'\nprint(f())\n")
    assert run_python("-O", script) == "ran\n"


def test_a_thousand_elifs(module_from):
    branches = "".join(f"    elif n == {i}:\n        return {i * i}\n" for i in range(1, 1001))
    function = module_from(f"def f(n):\n    if n == 0:\n        n = -1\n{branches}    return n\n").f
    namespace = {}
    exec(ag.to_code(function), namespace)
    for converted in (ag.to_graph(function), namespace["f"]):
        assert [converted(n) for n in (0, 7, 1000, 1001)] == [-1, 49, 1000000, 1001]


def test_many_early_returns_and_a_long_expression(module_from):
    exits = "".join(f"    n += 1\n    if n == {2 * i}:\n        return {i}\n" for i in range(150))
    function = module_from(f"def f(n):\n{exits}    return {' + '.join('n' * 300)}\n").f
    converted = ag.to_graph(function)
    assert [converted(n) for n in (0, 20, 140, 500)] == [function(n) for n in (0, 20, 140, 500)]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters")
def test_type_parameters(module_from):
    source = """
def first[T](items: list[T]) -> T:
    if items:
        type Alias = list[T]
        class Box[U]:
            def get[V](self):
                return items and (T, U, V)
        return Alias.__value__, Box().get(), Box.get.__qualname__
"""
    function = module_from(source).first
    converted = ag.to_graph(function)
    assert repr(converted([1])) == repr(function([1]))
    assert converted.__type_params__ == function.__type_params__


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs template strings")
def test_template_strings(module_from):
    function = module_from("def f(n):\n    if n:\n        return t'{n or abs(n)!r:>{n}} left'\n").f
    assert repr(ag.to_graph(function)(2)) == repr(function(2))
