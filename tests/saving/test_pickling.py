import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import autograph as ag

SCRIPT = """
import multiprocessing, os, sys
import autograph as ag

LIMIT = 1

def is_done(n):
    return n <= LIMIT

@ag.function
def steps(n):
    return 0 if is_done(n) else 1 + steps(n // 2)

def task(staged, n):
    return staged(n), os.getpid(), staged.trace_count

def check(results):
    assert [result for result, _, _ in results] == [steps.python_function(n) for n in NUMBERS], results
    traces = {pid: count for _, pid, count in results}
    # One trace for a worker's first number, and one for all the others. A fresh copy would have had only one.
    assert os.getpid() not in traces and max(traces.values()) == 2, results

NUMBERS = range(1, 13)

if __name__ == "__main__":
    if sys.argv[1] == "multiprocessing":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            check(pool.starmap(task, [(steps, n) for n in NUMBERS], chunksize=1))
    elif sys.argv[1] == "joblib":
        import joblib
        with joblib.Parallel(2, batch_size=1) as parallel:
            for LIMIT in (1, 4):
                check(parallel(joblib.delayed(task)(steps, n) for n in NUMBERS))
    else:
        from dask.distributed import Client
        with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
            for LIMIT in (1, 4):
                check(client.gather([client.submit(task, steps, n, pure=False) for n in NUMBERS]))
"""


@ag.function
def double(x):
    return 2 * x


class Scaler:
    factor = 3

    @ag.function
    def apply(self, x):
        return self.factor * x


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_an_importable_function_travels_by_name(pickler):
    assert pickle.loads(pickler.dumps(double)) is double
    assert pickle.loads(pickler.dumps(Scaler().apply))(2) == 6


def test_equal_copies_share_their_traces_and_others_do_not():
    offset = np.ones(2)
    staged = ag.function(lambda x: x + offset, input_signature=[ag.ArraySpec((2,))])
    first, second = (pickle.loads(cloudpickle.dumps(staged)) for _ in range(2))
    assert first([1, 2]).tolist() == second([1, 2]).tolist() == [2, 3]
    assert first.get_concrete_function() is second.get_concrete_function()
    offset += 1
    assert pickle.loads(cloudpickle.dumps(staged))([1, 2]).tolist() == [3, 4]


def test_the_source_travels_too(tmp_path):
    sender = tmp_path / "sender.py"
    sender.write_text(
        "import sys, cloudpickle, autograph as ag\n"
        "class Helper:\n"
        "    def twice(self, x): return 2 * x\n"
        "sys.stdout.buffer.write(cloudpickle.dumps(ag.function(lambda x: Helper().twice(x))))\n"
    )
    sent = subprocess.run([sys.executable, sender], capture_output=True, check=True).stdout
    sender.unlink()
    received = pickle.loads(sent)
    assert received(4) == 8 and received.get_concrete_function(4).explain() == ""


def test_a_concrete_function_travels_as_its_saved_form():
    concrete = double.get_concrete_function(ag.ArraySpec((None,)))
    assert pickle.loads(pickle.dumps(concrete))(np.ones(3)).tolist() == [2, 2, 2]


@pytest.mark.parametrize("engine", ["multiprocessing", "joblib", "dask"])
def test_each_worker_traces_once(engine, tmp_path):
    pytest.importorskip(engine)
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py", engine], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
