import os
import subprocess
import sys

import pytest

from autograph.__main__ import main

SOURCE = """
assert not __name__, "the file was run"
LIMIT = 3
def outer(x, limit=LIMIT):
    def inner():
        return x if x else 0
    while x > limit:
        x -= inner()
class Model:
    def step(self, x):
        if x:
            return 1
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(SOURCE)
    return path


@pytest.mark.parametrize(
    ("name", "definitions"),
    [("", ["outer", "step"]), (":outer", ["outer"]), (":Model", ["step"]), (":outer.inner", ["make_inner"])],
)
def test_code_prints_functions_without_running_the_file(file, capsys, name, definitions):
    main(["code", f"{file}{name}"])
    printed = capsys.readouterr().out
    assert [line[4:].partition("(")[0] for line in printed.splitlines() if line.startswith("def ")] == definitions
    assert "ag__.if_" in printed
    compile(printed, "printed", "exec")


@pytest.mark.parametrize(("target", "message"), [("{}:absent", "it has: outer"), ("{}x", "No such file")])
def test_a_bad_target_is_a_short_error(file, target, message):
    with pytest.raises(SystemExit, match=message):
        main(["code", target.format(file)])


def test_cache_shows_and_clears(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("AUTOGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    script = tmp_path / "script.py"
    script.write_text("import autograph as ag\nag.function(lambda x: x + 1)(1)\n")
    subprocess.run([sys.executable, script], check=True)
    main(["cache"])
    main(["cache", "clear"])
    before, after = capsys.readouterr().out.splitlines()
    assert ": 0 entries" not in before
    assert after.startswith(f"{tmp_path / 'cache'}: 0 entries")


def test_code_reads_any_encoding_and_prints_utf8(tmp_path):
    path = tmp_path / "old.py"
    path.write_bytes("# coding: latin-1\r\ndef größe(x):\r\n\treturn 'é' if x else 0\r\n".encode("latin-1"))
    command = [sys.executable, "-m", "autograph", "code", f"{path}:größe"]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"}).decode()
    assert "def größe(x):" in printed and "'é'" in printed
