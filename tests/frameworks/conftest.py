import importlib
import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session", params=["jax", "tensorflow", "torch"])
def framework(request):
    """The module that runs a program in one framework, eagerly or staged."""
    pytest.importorskip(request.param)
    return importlib.import_module(f"tests.frameworks.run_in_{request.param}")
