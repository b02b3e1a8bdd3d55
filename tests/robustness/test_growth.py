"""Ten times the code gives about ten times the IR."""

import runpy

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.native import backend

BODIES = {
    "checks": lambda n: [f"s += x[k + {i}]" for i in range(n)],
    "branches": lambda n: [f"if x[{i}] > s: s = s * 0.5 + {i}" for i in range(n)],
    "loops": lambda n: [f"for i in range(k): s = s * 0.5 + {i}" for i in range(n)],
    "returns among live arrays": lambda n: [
        *(f"a{i} = np.empty(k); a{i}[k - 1] = s + {i}\n    if s > {i + 5}: return a{i}[-1]" for i in range(n)),
        *(f"s += a{i}[-1]" for i in range(n)),
    ],
}


@pytest.mark.parametrize("body", BODIES)
def test_the_ir_grows_in_step_with_the_source(body, tmp_path, monkeypatch):
    lines, lower = [], backend.lower

    def counted(*args):
        unit = lower(*args)
        lines.append(str(unit.module).count("\n"))
        return unit

    monkeypatch.setattr(backend, "lower", counted)
    args = np.arange(200.0), np.float64(1), np.int64(3)
    for n in (4, 40):
        path = tmp_path / f"program_{n}.py"
        path.write_text("\n    ".join(["def program(x, s, k):", *BODIES[body](n), "return s\n"]))
        program = runpy.run_path(path, {"np": np})["program"]
        assert ag.function(program)(*args) == program(*args)
    assert lines[0] < lines[1] < 10 * lines[0]
