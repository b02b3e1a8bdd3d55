"""Compares plain Python, converted code and both back ends on random programs, and shrinks any that differs.

python tests/fuzzing/fuzz.py FIRST_SEED COUNT [arrays | outside | nests | containers] [converted | numpy | native ...]
"""

import contextlib
import copy
import functools
import io
import itertools
import linecache
import sys
import warnings

import container_programs
import nest_programs
import numpy as np
import outside_programs
import programs

import autograph as ag

SUBJECTS = {
    "converted": ag.to_graph,
    "numpy": lambda function: ag.function(function, backend="numpy"),
    "native": ag.function,
}
FAMILIES = {"arrays": programs, "outside": outside_programs, "nests": nest_programs, "containers": container_programs}
_file_numbers = itertools.count()


@functools.lru_cache(maxsize=4)  # a code object is converted only once
def _compiled(source):
    name = f"<fuzzed {next(_file_numbers)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    return compile(source, name, "exec")


def _describe(value, seen):
    """Text that shows types, values, identities and shared memory, but not the sign or payload of a NaN."""
    if isinstance(value, Exception) or callable(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, np.random.Generator):
        return str(value.bit_generator.state)
    if isinstance(value, tuple):
        return f"({', '.join(_describe(member, seen) for member in value)})"
    if not (isinstance(value, np.ndarray | list | dict) or hasattr(value, "__dict__")):
        return repr(value)
    if id(value) in seen:
        return f"object {list(seen).index(id(value))}"
    seen[id(value)] = value
    if isinstance(value, np.ndarray):
        sharing = [int(np.shares_memory(value, other)) for other in seen.values() if isinstance(other, np.ndarray)]
        return f"{value.dtype}{value.tolist()}{sharing}"
    members = value if isinstance(value, list) else (value if isinstance(value, dict) else vars(value)).items()
    return type(value).__name__ + _describe(tuple(members), seen)


def _observations(family, source, make, seed, size):
    """Of each call, until a Python int overflows, which is an allowed difference."""
    namespace = {"__name__": "fuzzed"}
    for text in (family.PRELUDE, source):
        exec(_compiled(text), namespace)
    function = make(namespace["program"])
    for args, state in family.calls(namespace, seed, size):
        before = state()
        with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(action="ignore"):
            try:
                outcome = function(*args)
            except ag.StagingError as error:
                if not isinstance(error, OverflowError):
                    yield f"refused: {error}"
                return
            except Exception as error:
                outcome = error
        yield _describe((outcome, printed.getvalue(), args, state(), before), {})


def difference(family, statements, seed, size, subjects):
    """The first subject that differs from plain Python, with the call's number and both observations; or `None`."""
    source = family.source_of(statements)
    wanted = list(_observations(family, source, lambda function: function, seed, size))
    for name, make in subjects.items():
        for call, got in enumerate(_observations(family, source, make, seed, size)):
            if got != wanted[call]:
                return name, call, wanted[call], got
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


def report(seed, subjects=SUBJECTS, family=programs):
    """A small program that shows a fault, or `None`."""
    generator = family.Generator(seed)
    statements, size = generator.program(), generator.size
    if (found := difference(family, statements, seed, size, subjects)) is None:
        return None
    culprit = {found[0]: subjects[found[0]]}
    statements = shrink(statements, lambda candidate: difference(family, candidate, seed, size, culprit))
    name, call, want, got = difference(family, statements, seed, size, culprit)
    start = max(next((i for i, (x, y) in enumerate(zip(want, got, strict=False)) if x != y), 0) - 60, 0)
    heading = f"{family.__name__}, seed {seed}, size {size}, {name}, call {call}:"
    return "\n".join([heading, *programs.render(statements), f"want {want[start:]:.200}", f"got  {got[start:]:.300}\n"])


def main(first, count, *names):
    """Without a family's name, the families take the seeds in turn."""
    subjects = {name: SUBJECTS[name] for name in names if name not in FAMILIES} or SUBJECTS
    families = [FAMILIES[name] for name in names if name in FAMILIES] or list(FAMILIES.values())
    failures = 0
    for seed in range(int(first), int(first) + int(count)):
        if found := report(seed, subjects, families[seed % len(families)]):
            failures += 1
            print(found, flush=True)
    print(f"{int(count) - failures}/{count} programs agree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
