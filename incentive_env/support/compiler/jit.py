"""The one way in which this package compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def jit(function: Callable[..., Any] | None = None, **numba_options: Any) -> Any:
    """Compile on first call, release the GIL, and keep the machine code on disk if any cache folder is writable."""
    if function is None:
        return partial(jit, **numba_options)
    try:
        return numba.njit(function, nogil=True, cache=True, **numba_options)
    except RuntimeError:  # Numba found nowhere to write, as in a read-only install with no home folder.
        return numba.njit(function, nogil=True, **numba_options)
