"""Runs a scenario in a process of its own, where a crash or a hang fails one test and not the whole run."""

import functools
import os
import subprocess
import sys
from pathlib import Path

_RUN = "import importlib, sys; getattr(importlib.import_module(sys.argv[1]), sys.argv[2]).__wrapped__()"


def isolated(scenario):
    @functools.wraps(scenario)
    def test():
        paths = [str(Path(__file__).parents[2]), *sys.path]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(paths),
            "AUTOGRAPH_NUM_THREADS": "2",
            "OPENBLAS_NUM_THREADS": "1",
        }
        module = f"tests.robustness.{Path(scenario.__code__.co_filename).stem}"
        command = [sys.executable, "-X", "faulthandler", "-c", _RUN, module, scenario.__name__]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr[-3000:]

    return test
