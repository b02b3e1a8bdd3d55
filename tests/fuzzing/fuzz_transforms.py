"""Compares gradients, exports and saved functions with plain Python on random programs, and shrinks any that differs.

python tests/fuzzing/fuzz_transforms.py FIRST_SEED COUNT [gradient | second | onnx_gradient | jax | onnx | saved ...]
"""

import collections
import functools
import pathlib
import sys
import tempfile
import warnings

import fuzz
import numpy as np
import programs
import transform_programs

import autograph as ag

_CALLS = 3
_FLOATS = (0, 1, 2, 5)  # the positions of the arguments that have a gradient
_STEP = 1e-6


def _outcome(function, args):
    try:
        return function(*args)
    except ag.StagingError:
        raise
    except Exception as error:
        return error


def _concrete(staged, args, seed):
    """Every other program has sizes that are known only when it runs."""
    specs = [ag.ArraySpec((None,) * x.ndim, x.dtype) if x.ndim and seed % 2 else x for x in args]
    return staged.get_concrete_function(*specs)


def _in_onnxruntime(staged, seed):
    """A function that gives the model's results, writes to its arguments and raises, as the staged one would."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    sessions = {}

    def run(*args):
        if not sessions:
            model = ag.to_onnx(_concrete(staged, args, seed))
            sessions[seed] = onnxruntime.InferenceSession(model.SerializeToString(), options)
        session = sessions[seed]
        feeds = {each.name: np.array(arg) for each, arg in zip(session.get_inputs(), args, strict=True)}
        try:
            outputs = dict(zip([each.name for each in session.get_outputs()], session.run(None, feeds), strict=True))
        except Exception as error:
            for cls in (ag.StagingError, IndexError, ValueError, ZeroDivisionError, OverflowError, TypeError):
                if f": {cls.__name__}" in str(error).replace("StagedOverflow", "Staging"):
                    raise cls(str(error)) from None
            raise
        for name, arg in zip(feeds, args, strict=True):
            if f"{name}_out" in outputs:
                arg[...] = outputs.pop(f"{name}_out")
        return tuple(output[()] for output in outputs.values())

    return run


def _apart(args):
    return [arg.copy() for arg in args]


# Each comparison yields, for each call that the oracle can judge, the wanted text and the one that it got.


def _compare_exported(make, prepare, function, generator, seed):
    subject = make(function, seed)
    for call in range(_CALLS):
        texts = []
        for each in (function, subject):
            args = prepare(generator.arguments(seed * _CALLS + call))
            outcome = _outcome(each, args)
            shows_writes = prepare is list or not isinstance(outcome, Exception)  # a failed model has no outputs
            texts.append(fuzz._describe((outcome, args if shows_writes else ()), {}))
        yield texts


def _slope(function, make_args, direction):
    """By central differences, with its likely error; or `None` near a jump, a kink, an overflow or a NaN."""
    faults, values = [], []
    for steps in (-2, -1, 0, 1, 2):
        args = list(make_args())
        for position, change in zip(_FLOATS, direction, strict=True):
            args[position] += steps * _STEP * change
        with np.errstate(all="call", under="ignore", call=lambda *fault: faults.append(fault)):
            values.append(_outcome(function, args))
    if faults or not all(isinstance(value, float) and abs(value) < 1e6 for value in values):
        return None
    slope = (values[3] - values[1]) / (2 * _STEP)
    error = 1e-5 * (1 + abs(slope)) + 1e-8 * abs(values[2])
    return (slope, 10 * error) if np.ptp(np.diff(values)) / _STEP < 10 * error else None


def _compare_gradient(make, function, generator, seed):
    subject = make(function, seed)
    for call in range(_CALLS):

        def make_args(call=call):
            args = generator.arguments(seed * _CALLS + call)
            return _apart(args) if make is _onnx_gradient else args

        plain_args, args, rng = make_args(), make_args(), np.random.default_rng(call)
        direction = [rng.normal(size=args[position].shape) for position in _FLOATS]
        want, got = _outcome(function, plain_args), _outcome(subject, args)
        if isinstance(want, Exception):
            yield type(want).__name__, type(got).__name__
        elif found := _slope(function, make_args, direction):
            if isinstance(got, Exception):
                raise got
            value, *gradients = got
            slope = sum(np.sum(gradient * change) for gradient, change in zip(gradients, direction, strict=True))
            yield _as_texts("value", want, value, 1e-8)
            yield _as_texts("slope", found[0], slope, found[1])
            for name, wanted, changed in zip("abm", plain_args, args, strict=False):
                yield _as_texts(name, wanted, changed, 1e-8)


def _as_texts(name, want, got, tolerance):
    is_close = np.allclose(got, want, rtol=1e-7, atol=tolerance, equal_nan=True)
    return f"{name} {want}", f"{name} {want if is_close else got}"


def _flat_gradient(function, backend):
    def value_and_gradients(a, b, m, k, n, s):
        value, gradients = ag.value_and_grad(function, _FLOATS)(a, b, m, k, n, s)
        return value, *gradients

    return ag.function(value_and_gradients, backend=backend)


def _gradient(function, seed):
    staged = _flat_gradient(function, "numpy" if seed % 3 else "native")
    return lambda *args: _concrete(staged, args, seed)(*args)


def _onnx_gradient(function, seed):
    return _in_onnxruntime(_flat_gradient(function, "numpy"), seed)


def _compare_second(function, generator, seed):
    """The oracle is the differences of the first gradient, which `gradient` checks."""

    def slope(a, b, m, k, n, s):
        by_a, by_b, by_m, by_s = ag.grad(function, _FLOATS)(a, b, m, k, n, s)
        return by_a @ np.cos(k) + by_b.sum() + np.trace(by_m) + by_s

    first = ag.function(slope, backend="numpy")

    def judged(*args):
        function(*_apart(args))  # a staged function does not report floating-point faults
        with np.errstate(all="ignore"):
            return first(*args)

    return _compare_gradient(lambda _, seed: _gradient(slope, seed), judged, generator, seed)


def _on_jax(function, seed):
    return ag.function(function, backend="jax")


def _on_onnx(function, seed):
    return _in_onnxruntime(ag.function(function, backend="numpy"), seed)


def _through_a_file(function, backend):
    staged, loaded = ag.function(function, backend="numpy"), []

    def run(*args):
        if not loaded:
            with tempfile.TemporaryDirectory() as folder:
                ag.save(staged.get_concrete_function(*args), path := pathlib.Path(folder, "program.ag"))
                loaded.append(ag.load(path, backend))
        return loaded[0](*args)

    return run


SUBJECTS = {
    "gradient": (transform_programs.Smooth, functools.partial(_compare_gradient, _gradient)),
    "second": (transform_programs.Smooth, _compare_second),
    "onnx_gradient": (transform_programs.Smooth, functools.partial(_compare_gradient, _onnx_gradient)),
    "jax": (transform_programs.Static, functools.partial(_compare_exported, _on_jax, list)),
    "onnx": (transform_programs.Exportable, functools.partial(_compare_exported, _on_onnx, _apart)),
}


def _judge(compare, generator, statements, seed):
    """One of "agree", "refused", "undecided" and "differ", with the evidence."""
    exec(fuzz._compiled(generator.source_of(statements)), namespace := {"__name__": "fuzzed"})
    function, verdict = namespace["program"], "undecided"
    try:
        with warnings.catch_warnings(action="ignore"):
            for want, got in compare(function, generator, seed):
                if want != got:
                    start = max(next((i for i, (x, y) in enumerate(zip(want, got, strict=False)) if x != y), 0) - 60, 0)
                    return "differ", f"want {want[start:]:.200}\ngot  {got[start:]:.200}"
                verdict = "agree"
    except ag.StagingError as error:
        return "refused", str(error)
    except Exception as error:
        return "differ", f"{error!r:.400}"
    return verdict, ""


def examine(name, seed):
    """A verdict, and for "differ" a small program that shows the fault."""
    if name == "saved":  # it takes all of `programs.py`, and may refuse none
        found = fuzz.report(seed, {name: functools.partial(_through_a_file, backend="numpy" if seed % 3 else "native")})
        return "differ" if found else "agree", found
    family, compare = SUBJECTS[name]
    generator = family(seed)
    statements, judge = generator.program(), functools.partial(_judge, compare, generator, seed=seed)
    if (found := judge(statements))[0] != "differ":
        return found
    statements = fuzz.shrink(statements, lambda candidate: judge(candidate)[0] == "differ")
    heading = f"{name}, seed {seed}, size {generator.size}:"
    return "differ", "\n".join([heading, *programs.render(statements), judge(statements)[1], ""])


def main(first, count, *names):
    """The subjects take the seeds in turn, six at a time, as a seed's remainder picks the back end and the sizes."""
    names, verdicts = names or [*SUBJECTS, "saved"], collections.defaultdict(collections.Counter)
    for seed in range(int(first), int(first) + int(count)):
        name = names[seed // 6 % len(names)]
        verdict, evidence = examine(name, seed)
        verdicts[name][verdict] += 1
        if verdict == "differ":
            print(evidence, flush=True)
    for name, counts in [*verdicts.items(), ("all", total := sum(verdicts.values(), collections.Counter()))]:
        others = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("refused", "undecided", "differ"))
        print(f"{name}: {counts['agree']}/{counts.total()} programs agree, {others}")
    return bool(total["differ"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
