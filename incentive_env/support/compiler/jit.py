"""The one way in which this package compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from incentive_env.support.compiler.cache import keep_on_disk


def jit(function: Callable[..., Any] | None = None, **numba_options: Any) -> Any:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    if function is None:
        return partial(jit, **numba_options)
    dispatcher = numba.njit(function, nogil=True, **numba_options)
    keep_on_disk(dispatcher, function)
    return dispatcher
