"""Turns LLVM IR into machine code in this process."""

import ctypes
import functools
import itertools
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from autograph.runtime.locks import NO_FORK
from autograph.runtime.native import cache
from autograph.runtime.native.ir import Library, Module
from autograph.runtime.native.target import Target, host

# The IR arrives vectorised and unrolled, so these only tidy it; each name is an `add_<name>_pass` of llvmlite's.
# The code generator shares and hoists arithmetic, but not loads. llvmlite offers LICM and CSE only as part of a whole
# pipeline, and its one GVN is LLVM's experimental one.
_PASSES = ("always_inliner", "sroa", "instruction_combine", "simplify_cfg", "global_dead_code_eliminate")

# `instruction_combine` weighs each use of a number against every branch on it, which is quadratic in checks.
# The code generator repeats most of its work, and does without it above this many.
_MOST_CHECKS_TO_COMBINE = 300

# JITLink keeps code beside its constants, which spares loading a 64-bit address for each of them.
_USE_JIT_LINK = os.name != "nt"
_ADDRESSING = {"reloc": "pic", "codemodel": "small"} if _USE_JIT_LINK else {"jit": True}

# A linker keeps about 10 KB for each module, even an unloaded one, until it goes itself. So it serves only a few.
_MODULES_PER_LINKER = 32

_libraries: dict[Library, "Code"] = {}
_serial_numbers = itertools.count()
_unused: list[list[Any]] = []


class Code:
    """Loaded machine code, which is freed with this object: keep it for as long as its addresses are in use."""

    def __init__(self, tracker: Any, linker: Any, exports: Iterable[str]) -> None:
        self.addresses: dict[str, int] = {name: tracker[name] for name in exports}
        weakref.finalize(self, _unload, [linker, tracker]).atexit = False

    def address(self, name: str) -> int:
        return self.addresses[name]

    def function(self, name: str, result: Any, *parameters: Any, hold_gil: bool = False) -> Any:
        """An exported function as a ctypes callable, which keeps the code alive."""
        prototype = ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE
        function: Any = prototype(result, *parameters)(self.address(name))
        function.code = self
        return function


def _unload(owners: list[Any]) -> None:
    """The collector calls this from anywhere, so it must not wait. What it cannot free now, it frees next time."""
    _unused.append(owners)
    if NO_FORK.acquire(blocking=False):
        try:
            while _unused:
                owners = _unused.pop()
                owners.pop().close()
                owners.clear()  # the linker goes with its last module
        finally:
            NO_FORK.release()


def load(module: Module | str, exports: Iterable[str] | None = None, symbols: Mapping[str, int] | None = None) -> Code:
    """Compile and link `module`, and find its `exports`: by default, the names that are not internal.

    An external name is looked for in `symbols` and those bound in the module, then in the libraries that the module
    requires, then in the process (CPython, libc, libm).
    """
    builder = llvm.JITLibraryBuilder()
    with NO_FORK:
        if isinstance(module, Module):
            shared = {name: at for each in module.libraries for name, at in load_library(each).addresses.items()}
            symbols = {**shared, **module.symbols, **(symbols or {})}
            exports = module.exports if exports is None else exports
        builder.add_object_img(_object_code(str(module))).add_current_process()
        for name, address in (symbols or {}).items():
            builder.import_symbol(name, address)
        for name in (exports := list(exports or ())):
            builder.export_symbol(name)
        serial = next(_serial_numbers)
        linker = _linker(serial // _MODULES_PER_LINKER)
        return Code(builder.link(linker, f"autograph.{serial}"), linker, exports)


def load_library(library: Library) -> Code:
    """The code of a shared library, which is compiled on first need and stays for the life of the process."""
    with NO_FORK:
        if library not in _libraries:
            module = Module()
            library.build(module)
            _libraries[library] = load(module)
        return _libraries[library]


def assembly(module: Module | str, target: Target | None = None) -> str:
    """The machine code that `load` would make, as text."""
    with NO_FORK, _optimised(str(module), machine := _machine(target or host())) as parsed:
        return str(machine.emit_assembly(parsed))


def _passes_for(ir: str) -> list[str]:
    has_many_checks = ir.count("!prof") > _MOST_CHECKS_TO_COMBINE
    return [name for name in _PASSES if not (has_many_checks and name == "instruction_combine")]


def _object_code(ir: str) -> bytes:
    versions = f"llvmlite {llvmlite.__version__}, LLVM {llvm.llvm_version_info}"
    key = cache.make_key(versions, repr(host()), repr(_ADDRESSING), *_passes_for(ir), ir)
    code = cache.fetch(key)
    if code is None:
        machine = _machine(host())
        with _optimised(ir, machine) as parsed:
            code = bytes(machine.emit_object(parsed))
        cache.store(key, code)
    return code


@contextmanager
def _optimised(ir: str, machine: Any) -> Iterator[Any]:
    # A context never forgets a type or a constant, so each module has its own.
    with llvm.create_context() as context, llvm.parse_assembly(ir, context) as parsed:
        parsed.triple = machine.triple
        parsed.data_layout = str(machine.target_data)
        parsed.verify()  # the passes would crash the process on invalid IR
        with llvm.create_pipeline_tuning_options(speed_level=1) as options:
            with llvm.create_pass_builder(machine, options) as builder:
                manager = llvm.create_new_module_pass_manager()
                for name in _passes_for(ir):
                    getattr(manager, f"add_{name}_pass")()
                manager.run(parsed, builder)
                # Closing a manager frees nothing, as llvmlite lists its base classes in the wrong order.
                llvm.NewPassManager._dispose(manager)
                manager.detach()
        yield parsed


@functools.cache
def _machine(target: Target) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(target.triple).create_target_machine(target.cpu, target.features, **_ADDRESSING)


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    return llvm.create_lljit_compiler(_machine(host()), use_jit_link=_USE_JIT_LINK)
