import importlib.util
import sys
import warnings
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))

with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # Python 3.14 warns of jumps in a `finally`
    importlib.import_module("sample_programs")


@pytest.fixture
def module_from(tmp_path):
    """Imports text or bytes as a module of its own."""

    def load(source, name="written"):
        path = tmp_path / f"{name}.py"
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load
