"""The libraries whose functions are called as they are."""

import sys
import sysconfig
from collections.abc import Callable
from types import FunctionType, MethodType

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen ")

_skipped = {
    *("autograph", "numpy", "scipy", "pandas", "sklearn", "matplotlib", "numba", "llvmlite", "ml_dtypes"),
    *("jax", "jaxlib", "flax", "optax", "torch", "tensorflow", "keras", "onnx", "onnxruntime"),
    *("IPython", "pytest", "_pytest"),
}
on_change: list[Callable[[], None]] = []
"""What to call when the list grows, for those that remember decisions."""


def skip_modules(*names: str) -> None:
    """Calls the functions of these modules, and of their submodules, without converting them."""
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"skip_modules() takes the names of modules, not {name!r}")
    _skipped.update(names)
    for forget in on_change:
        forget()


def module_of(function: FunctionType) -> str:
    """The module that holds the function's code, which `functools.wraps` hides from `__module__`."""
    return str(function.__globals__.get("__name__"))


def is_listed(module: str) -> bool:
    parts = module.split(".")
    return any(".".join(parts[:count]) in _skipped for count in range(1, len(parts) + 1))


def is_standard(function: FunctionType) -> bool:
    """Whether the function is the standard library's, and not from a user's module with one of its names."""
    package = module_of(function).partition(".")[0]
    return package in sys.stdlib_module_names and function.__code__.co_filename.startswith(_STANDARD_LIBRARY)


def is_skipped(fn: object) -> bool:
    """Whether a function, method or class belongs to the standard library or to a listed one."""
    if type(fn) is MethodType:
        fn = fn.__func__
    if type(fn) is FunctionType:
        return is_listed(module_of(fn)) or is_standard(fn)
    module = str(getattr(fn if isinstance(fn, type) else type(fn), "__module__", None))
    file = getattr(sys.modules.get(module), "__file__", None) or _STANDARD_LIBRARY[0]
    is_standard_name = module.partition(".")[0] in sys.stdlib_module_names
    return is_listed(module) or (is_standard_name and file.startswith(_STANDARD_LIBRARY))
