"""The `autograph` command."""

import argparse
import inspect
import io
import sys
import tokenize
from collections.abc import Sequence
from types import CellType, FunctionType
from typing import Any

from autograph.listing import Listing
from autograph.runtime.errors import ConversionError
from autograph.source import nested_codes


def _functions_in(file: str) -> list[FunctionType]:
    """Every named function that a file defines, made from its compiled code without running any."""
    with tokenize.open(file) as source:
        module = compile(source.read(), file, "exec", dont_inherit=True)
    namespace: dict[str, Any] = dict.fromkeys(module.co_names)
    functions = [
        FunctionType(code, namespace, closure=tuple(CellType() for _ in code.co_freevars))
        for _, code in nested_codes(module)
        if code.co_flags & inspect.CO_NEWLOCALS and code.co_name.isidentifier()
    ]
    namespace.update({each.__name__: each for each in functions if each.__code__.co_qualname == each.__name__})
    return sorted(functions, key=lambda function: function.__code__.co_firstlineno)


def _print_code(options: argparse.Namespace) -> None:
    file, _, name = options.target.rpartition(":")
    if not (file and all(part.isidentifier() for part in name.split("."))):
        file, name = options.target, ""
    by_name = [(each.__code__.co_qualname.replace(".<locals>", ""), each) for each in _functions_in(file)]
    outermost = [(found, each) for found, each in by_name if "<locals>" not in each.__code__.co_qualname]
    chosen = [each for found, each in by_name if found == name]
    chosen = chosen or [each for found, each in outermost if not name or found.startswith(f"{name}.")]
    if not chosen:
        problem = f" named {name!r}; it has: {', '.join(found for found, _ in by_name)}"
        raise ConversionError(f"{file} defines no function{problem * bool(by_name and name)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as Python reads source, whatever the locale
    print(Listing(chosen, recursive=True).text, end="")


def _show_cache(options: argparse.Namespace) -> None:
    from autograph.runtime.native import cache

    if options.action == "clear":
        cache.clear()
    directory, entries, size, limit = cache.describe()
    print(f"{directory}: {entries} entries, {size / 2**20:.1f} of {limit / 2**20:.0f} MiB")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="autograph")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    code = commands.add_parser("code", help="print the converted source of a file's functions, without running it")
    code.add_argument("target", metavar="FILE[:NAME]", help="NAME is a function, a class, or Class.method")
    code.set_defaults(run=_print_code)
    cache = commands.add_parser("cache", help="show the cache of compiled code")
    cache.add_argument("action", nargs="?", choices=["clear"], help="empty it")
    cache.set_defaults(run=_show_cache)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except (OSError, SyntaxError, ValueError, ConversionError) as error:
        sys.exit(f"autograph: {error}")


if __name__ == "__main__":
    main()
