"""Compares plain Python, converted code and both back ends on random programs, and shrinks any that differs.

python tests/fuzzing/fuzz.py FIRST_SEED COUNT
"""

import contextlib
import copy
import io
import itertools
import linecache
import sys
import warnings

import numpy as np
import programs

import autograph as ag

SUBJECTS = {
    "converted": ag.to_graph,
    "numpy": lambda function: ag.function(function, backend="numpy"),
    "native": ag.function,
}
_CALLS = 3
_file_numbers = itertools.count()


def _load(source):
    name = f"<fuzzed {next(_file_numbers)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    namespace = {"__name__": "fuzzed"}
    exec(compile(source, name, "exec"), namespace)
    return namespace["program"]


def _describe(value, arrays):
    """Text that shows types, values and which arrays share memory, but not the sign or payload of a NaN."""
    if isinstance(value, np.ndarray):
        sharing = [int(np.shares_memory(value, other)) for other in arrays]
        arrays.append(value)
        return f"{value.dtype}{value.tolist()}{sharing}"
    if isinstance(value, tuple | list | dict):
        members = value.items() if isinstance(value, dict) else value
        return f"{type(value).__name__}({', '.join(_describe(member, arrays) for member in members)})"
    return type(value).__name__ if isinstance(value, Exception) else repr(value)


def _observe(function, args):
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(action="ignore"):
        try:
            outcome = function(*args)
        except ag.StagingError as error:
            return None if isinstance(error, OverflowError) else f"refused: {error}"
        except Exception as error:
            outcome = error
    results = outcome if isinstance(outcome, tuple) else (outcome,)
    identities = [[result is array for array in args[:4]] for result in results]
    return _describe((outcome, args, printed.getvalue()), []) + str(identities)


def difference(statements, seed, size, subjects):
    """The first subject that differs from plain Python, with both observations; or `None`."""
    function = _load(programs.source_of(statements))
    for name, make in subjects.items():
        subject = make(function)
        for call in range(_CALLS):
            want, got = (_observe(each, programs.arguments(seed * _CALLS + call, size)) for each in (function, subject))
            if got not in (want, None):
                return name, want, got
    return None


def _smaller(statements):
    """Copies of a program that each lack one statement, or have one replaced by its body."""
    for position, statement in enumerate(statements):
        before, after = statements[:position], statements[position + 1 :]
        yield before + after
        for clause, (head, body) in enumerate(statement.clauses):
            if body:
                yield before + body + after
            for shorter in _smaller(body):
                changed = copy.copy(statement)
                changed.clauses = [*statement.clauses[:clause], (head, shorter), *statement.clauses[clause + 1 :]]
                yield [*before, changed, *after]


def shrink(statements, still_fails):
    while True:
        for candidate in _smaller(statements):
            with contextlib.suppress(SyntaxError):  # a `break` may have left its loop
                if still_fails(candidate):
                    statements = candidate
                    break
        else:
            return statements


def report(seed, subjects=SUBJECTS):
    """A small program that shows a fault, or `None`."""
    generator = programs.Generator(seed)
    statements = generator.program()
    if (found := difference(statements, seed, generator.size, subjects)) is None:
        return None
    culprit = {found[0]: subjects[found[0]]}
    statements = shrink(statements, lambda candidate: difference(candidate, seed, generator.size, culprit))
    name, want, got = difference(statements, seed, generator.size, culprit)
    start = max(next((i for i, (x, y) in enumerate(zip(want, got, strict=False)) if x != y), 0) - 60, 0)
    observations = f"want {want[start:]:.200}\ngot  {got[start:]:.300}"
    return f"seed {seed}, size {generator.size}, {name}:\n{programs.source_of(statements)}{observations}\n"


def main(first, count, *names):
    subjects = {name: SUBJECTS[name] for name in names} or SUBJECTS
    failures = 0
    for seed in range(int(first), int(first) + int(count)):
        if found := report(seed, subjects):
            failures += 1
            print(found, flush=True)
    print(f"{int(count) - failures}/{count} programs agree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
