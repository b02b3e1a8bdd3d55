import collections
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import damage
import numpy as np
import pytest
import safetensors.numpy
import scipy.special
import stored_program

import autograph as ag
from autograph.runtime.saving import container

VERSION_1 = Path(__file__).with_name("version_1.ag")
VECTOR = ag.ArraySpec((None,), np.float64)
X = np.array([3.0, -1.0, 2.0, 8.0])
WEIGHTS = np.array([0.5, 0.25j])
Fit = collections.namedtuple("Fit", "value steps")


@dataclasses.dataclass
class Tank:
    level: np.ndarray
    spilled: float = 0.0


class Diverged(ArithmeticError):
    pass


def settle(x, options, limit=50):
    """`version_1.ag` holds this, for (VECTOR, {"tol": ScalarSpec(float)}, ScalarSpec(int))."""
    steps = 0
    while np.abs(x).max() > options["tol"]:
        x = x * WEIGHTS[0].real
        steps += 1
        if steps > limit:
            raise Diverged(f"after {steps} steps")
    return Fit(np.fft.fft(x)[0], steps)


def factorial(n):
    return 1 if n <= 1 else n * factorial(n - 1)


def collect(x):
    found = {"big": []}
    for value in x:
        try:
            found["big"].append(1 / (int(value) - 2))
        except ZeroDivisionError:
            continue
    return found, sorted(x), np.linalg.eigvalsh(np.outer(x, x)).max(), None


def pour(tank, x):
    tank.level += x
    tank.spilled += float(x[x > 2].sum())
    return Tank(-tank.level)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "function.ag"


@pytest.fixture(params=["numpy", "native"])
def reloaded(request, path):
    def through_a_file(function, *specs):
        ag.save(ag.function(function).get_concrete_function(*specs), path)
        return ag.load(path, backend=request.param)

    return through_a_file


def test_results_and_errors_survive(reloaded):
    loaded = reloaded(settle, VECTOR, {"tol": ag.ScalarSpec(float)}, ag.ScalarSpec(int))
    assert loaded(X, {"tol": 0.1}) == settle(X, {"tol": 0.1}) == loaded(list(X), limit=9, options={"tol": 0.1})
    assert type(loaded(X, {"tol": 1})) is Fit
    with pytest.raises(Diverged, match="after 3 steps"):
        loaded(X, {"tol": 0.1}, 2)
    with pytest.raises(TypeError, match="argument x must be"):
        loaded(np.ones((2, 2)), {"tol": 0.1})
    assert reloaded(factorial, ag.ScalarSpec(int))(10) == 3628800
    np.testing.assert_equal(reloaded(collect, VECTOR)(X), collect(X))


def test_an_argument_is_changed_in_place(reloaded):
    tank = Tank(np.zeros(4), 1.0)
    result = reloaded(pour, Tank(VECTOR, ag.ScalarSpec(float)), VECTOR)(tank, X)
    assert (type(result), list(result.level), list(tank.level), tank.spilled) == (Tank, list(-X), list(X), 12)


class Interval:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __trace_type__(self):
        return IntervalType()


@dataclasses.dataclass(frozen=True)
class IntervalType(ag.TraceType):
    def join(self, other):
        return self if self == other else None

    def cast(self, value, path="the value"):
        if not isinstance(value, Interval | tuple):
            raise self.misfit(value, path)
        return value if isinstance(value, Interval) else Interval(*map(float, value))

    def leaf_types(self):
        return [ag.ScalarSpec(float)] * 2

    def flatten(self, value):
        return [value.low, value.high]

    def unflatten(self, leaves):
        return Interval(next(leaves), next(leaves))

    def state(self):
        return None

    @classmethod
    def from_state(cls, state):
        return cls()


def test_a_users_own_trace_type_is_saved(reloaded):
    loaded = reloaded(lambda interval: interval.high - interval.low, Interval(0.0, 1.0))
    assert loaded.signature.types == (IntervalType(),)
    assert [loaded(Interval(1.0, 3.5)), loaded((1, 2))] == [2.5, 1]


def test_captures_are_the_loaded_functions_own(reloaded):
    total, table = np.zeros(4), [float(n) for n in range(100)]

    def accumulate(x):
        total[:] += x
        return total.sum() + table[int(x[0])]

    loaded = reloaded(accumulate, X)
    assert [loaded(X), loaded(X), total.sum()] == [15, 27, 0]
    assert loaded.captured_values()[0].tolist() == list(2 * X)


def test_frozen_pruned_and_loaded_functions_can_be_saved(path):
    def forward(x):
        hidden = x * np.abs(WEIGHTS).sum()
        return hidden.sum()

    concrete = ag.function(forward).get_concrete_function(VECTOR).prune("x", ["hidden"]).freeze()
    for _ in range(2):
        ag.save(concrete, path)
        concrete = ag.load(path)
    assert concrete(X)[0].tolist() == list(0.75 * X)


def test_version_1_loads_in_a_process_without_the_source():
    script = f"""if True:
        import autograph as ag
        settle = ag.load({str(VERSION_1)!r})
        print(settle([3, -1, 2, 8], {{"tol": 0.1}}))
        try:
            settle([3], {{"tol": 0.1}}, limit=1)
        except ArithmeticError as error:
            print(repr(error))
    """
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [repr(settle(X, {"tol": 0.1})), "Diverged('after 2 steps')"]


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_version_1_file_of_nearly_every_operation_still_runs(backend):
    def observe(function, **changes):
        args = stored_program.arguments(**changes)
        try:
            return repr((function(*args), args))
        except (IndexError, stored_program.Overdrawn) as error:
            return repr((error, error.__cause__, args))

    loaded = ag.load(VERSION_1.with_name("version_1_survey.ag"), backend)
    for changes in ({}, {"n": 2}, {"n": 3}, {"balance": 1.0}, {"index": 8}):
        assert observe(loaded, **changes) == observe(stored_program.survey, **changes)


def test_a_method_that_is_called_inside_try_is_saved(reloaded):
    def largest(x):
        try:
            return np.fft.fft(x).real.tolist().pop(7)
        except IndexError:
            return None

    assert reloaded(largest, VECTOR)(X) is None


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: scipy.special.zeta(x), "zeta"),
        (lambda x: np.save("never.npy", x), "save"),
        (lambda x: x.tofile("never.bin"), "tofile"),
        (lambda x: x + RNG.normal(), "RNG"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_at_its_line(path, function, cause):
    path.write_bytes(b"older")
    with pytest.raises(ag.StagingError, match=f"test_files.py:{function.__code__.co_firstlineno}: .*{cause}"):
        ag.save(ag.function(function).get_concrete_function(X), path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"older"]


def test_a_failed_write_leaves_nothing_behind(path):
    path.mkdir()
    with pytest.raises(OSError, match=r"function\.ag'$"):
        ag.save(ag.load(VERSION_1), path)
    assert list(path.parent.iterdir()) == [path]


def test_load_errors_give_the_cause(path):
    data, tensors = VERSION_1.read_bytes(), safetensors.numpy.load_file(VERSION_1)
    for content, cause in [
        (b"", "truncated"),
        (data[:-1], "truncated"),
        (data + b"\0", "damaged"),
        (data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (safetensors.numpy.save({"w": X}), "not a function"),
        (safetensors.numpy.save({**tensors, "autograph": np.array(2)}), "version 2.*newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ag.LoadError, match=f"function.ag cannot be loaded: .*{cause}"):
            ag.load(path)
    with pytest.raises(ag.LoadError, match="too large"):
        ag.load(VERSION_1, max_bytes=100)


@pytest.mark.parametrize("kind", damage.DAMAGES)
def test_a_damaged_file_gives_a_load_error_or_a_function(path, kind):
    seeds = range(40 if kind is damage.with_altered_program else 150)
    assert sum(damage.is_refused(kind, seed, path) for seed in seeds) > len(seeds) / 3


def rewritten(path, edit):
    """With a checksum that matches, as a faulty writer would leave it."""
    tensors = safetensors.numpy.load_file(VERSION_1)
    program = edit(tensors["program"].tobytes().decode())
    path.write_bytes(container.pack(json.loads(program), {k: v for k, v in tensors.items() if k.startswith("array")}))
    return path


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"numpy.fft.fft"', '"os.getcwd"', "os.getcwd is not among"),
        ('"numpy.fft.fft"', '"builtins.getattr"', "attribute"),
        ('"op":"reduce"', '"op":"matmul"', "wrong operands"),
        ('"op":"while"', '"op":"goto"', "unknown"),
        ('"name":"absolute"', '"name":"load"', "load|rank"),
        ('"axes":["tuple",0]', '"axes":["tuple",3]', "rank"),
    ],
)
def test_a_malformed_graph_is_refused(path, old, new, cause):
    with pytest.raises(ag.LoadError, match=cause):
        ag.load(rewritten(path, lambda program: program.replace(old, new)))
