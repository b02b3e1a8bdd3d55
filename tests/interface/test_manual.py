"""The manual's code and the examples run as they are written."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
OPTIONAL = ("jax", "torch", "tensorflow", "onnx", "onnxruntime", "dask", "distributed")


def run(script, folder):
    source = script.read_text()
    for library in OPTIONAL:
        is_used = re.search(rf"^(import|from) {library}\b", source, re.MULTILINE) or f'backend="{library}"' in source
        if is_used and not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)))
    run(script, tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.name)
def test_example(example, tmp_path):
    run(example, tmp_path)
