"""How the market's functions are compiled and called."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from incentive_env.support.compiler.jit import jit

Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing here allocates, so Numba need not count references to arrays; counting would triple a step's time.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

# Numba notices an edit to a function's own file only, and takes no note of bounds checks. Naming each cached
# function after everything that it is built from keeps stale machine code from being loaded.
_SOURCES = sorted([*Path(__file__).parent.glob("*.py"), *Path(__file__).parents[2].glob("engine/*.py")])
_BUILD = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def inlined(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def entry(function: Function) -> Function:
    """Compile, on its first call, a function that Python calls, always with arguments of the same types.

    Later calls go straight to the machine code: working out the types of a `Markets` takes longer than a step does.
    """
    function.__qualname__ += f"_{_BUILD:08x}{'_checked' if numba.config.BOUNDSCHECK else ''}"
    dispatcher = cache(lambda: jit(function, no_cfunc_wrapper=True, **_OPTIONS))
    machine_code = None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = dispatcher().compile(tuple(map(numba.typeof, arguments)))
        return machine_code(*arguments)

    return cast(Function, call)
