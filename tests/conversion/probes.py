import os
import subprocess
import sys
from pathlib import Path

import autograph as ag


@ag.do_not_convert
def is_running_converted():
    """Whether the caller is converted code."""
    return "ag__" in sys._getframe(2).f_code.co_freevars


def run_python(*arguments, **variables):
    """The output of another interpreter that imports this checkout."""
    environment = {**os.environ, "PYTHONPATH": str(Path(ag.__file__).parents[1]), **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
