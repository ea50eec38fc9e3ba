"""Counters that threads share, in an int64 array. What a thread did before it changed one, its readers see too."""

import ctypes
import sys
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import intrinsic

from incentive_env.support.compiler.bare_arrays import address

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Cached code finds it by this name, wherever the system has loaded it.
binding.add_symbol("incentive_env_give_way", ctypes.cast(_system_yield, ctypes.c_void_p).value)

# Lets another thread have this core, if one is waiting for it.
give_way = types.ExternalFunction("incentive_env_give_way", types.intc())


@intrinsic
def read(_: Any, array: Any, index: Any) -> Any:
    return types.int64(array, index), lambda *call: call[1].load_atomic(address(*call), "acquire", 8)


@intrinsic
def write(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store_atomic(values[2], address(context, builder, signature, values), "release", 8)

    return types.void(array, index, types.int64), generate


@intrinsic
def count_up(_: Any, array: Any, index: Any) -> Any:
    """Add one, and return what was there before."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", address(context, builder, signature, values), one, "acq_rel")

    return types.int64(array, index), generate
