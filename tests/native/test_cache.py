"""The disk cache of object code, by itself and under the engine."""

import os
import subprocess
import sys
from ctypes import c_int64

import pytest

from autograph.runtime.native import cache, engine

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def returning(number):
    return f"define i64 @f() {{\nret i64 {number}\n}}"


def run(ir, symbols=None):
    return engine.load(ir, ["f"], symbols).function("f", c_int64)()


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_hit_is_not_compiled_again_and_is_linked_afresh(folder):
    ir = "@x = external global i8\ndefine i64 @f() {\nret i64 ptrtoint (ptr @x to i64)\n}"
    assert run(ir, {"x": 1 << 20}) == 1 << 20
    (entry,) = files(folder)
    written = entry.stat().st_ino
    assert run(ir, {"x": 1 << 40}) == 1 << 40
    assert [path.stat().st_ino for path in files(folder)] == [written]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + data[99:][::-1]])
def test_a_damaged_entry_is_replaced(folder, damage):
    run(returning(1))
    (entry,) = files(folder)
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    assert run(returning(1)) == 1
    assert entry.read_bytes() == intact


def test_an_entry_under_another_name_is_ignored(folder):
    run(returning(1))
    (first,) = files(folder)
    run(returning(2))
    (second,) = set(files(folder)) - {first}
    second.write_bytes(first.read_bytes())
    assert run(returning(2)) == 2


def test_a_folder_that_cannot_be_written_costs_only_a_recompile(folder):
    folder.write_text("a file, where even root cannot make an entry")
    assert run(returning(3)) == 3
    assert cache.describe().entries == 0


@posix_only
def test_entries_are_private(folder):
    key = cache.make_key("source")
    cache.store(key, b"code")
    assert cache.fetch(key) == b"code"
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")]} == {0}
    files(folder)[0].chmod(0o666)
    assert cache.fetch(key) is None


def test_the_least_recently_used_entries_are_evicted(folder):
    keys = [bytes([0, number]) for number in range(4)]  # of one shard, which has room for three
    code = bytes(cache.MAX_BYTES // 200)
    for age, key in enumerate(keys[:3]):
        cache.store(key, code)
        os.utime(next(folder.rglob(key.hex() + "*")), (age, age))
    cache.fetch(keys[0])
    cache.store(keys[3], code)
    assert [cache.fetch(key) is not None for key in keys] == [True, False, True, True]


def test_describe_and_clear_see_only_entries(folder):
    run(returning(1))
    run(returning(2))
    size = sum(path.stat().st_size for path in files(folder))
    (folder / "notes.txt").write_text("the user's own")
    assert cache.describe() == (folder, 2, size, cache.MAX_BYTES)
    cache.clear()
    assert files(folder) == [folder / "notes.txt"]


def test_processes_never_see_half_an_entry():
    script = """
from autograph.runtime.native import cache
key = cache.make_key("contended")
for number in range(60):
    cache.store(key, bytes([number]) * 200_000)
    assert len(set(cache.fetch(key))) == 1
"""
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert cache.describe().entries == 1
