"""Timing side by side."""

import platform
import re
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from incentive_env.support.compiler.lanes import multiplies_words_at_once
from incentive_env.support.machine import usable_cores

Call = Callable[[], object]


def seconds_per_call(*calls: Call, rounds: int = 5, round_seconds: float = 0.15) -> list[float]:
    """The median round of each call. The calls take turns, so that a slow spell of the machine hits them all."""
    for call in calls:
        call()
    times: list[list[float]] = [[] for _ in calls]
    repeats = [1] * len(calls)
    for _ in range(rounds + 2):  # The first two rounds only find how many repeats fill one.
        for index, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(repeats[index]):
                call()
            times[index].append((time.perf_counter() - start) / repeats[index])
            repeats[index] = max(int(round_seconds / times[index][-1]), 1)
    return [float(np.median(each[2:])) for each in times]


def random_actions(space: gymnasium.Space) -> Callable[[], Any]:
    """A new action on each call, drawn beforehand so that drawing is not timed."""
    space.seed(0)
    return cycle([space.sample() for _ in range(64)]).__next__


def stepping(env: Any) -> Call:
    """One step with a random action. Resets are part of the time."""
    env.reset(seed=0)
    action = random_actions(env.action_space)
    if isinstance(env, gymnasium.vector.VectorEnv):
        return lambda: env.step(action())

    def step() -> None:
        result = env.step(action())
        if result[2] or result[3]:
            env.reset()

    return step


def show_processor() -> None:
    about = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", about.read_text()) if about.exists() else []
    name = names[0] if names else platform.processor() or platform.machine()
    print(f"{name}, {usable_cores()} cores, {'with' if multiplies_words_at_once() else 'without'} AVX-512", flush=True)


def without_avx512() -> dict[str, str]:
    """The environment variables that keep Numba and NumPy to AVX2."""
    found = np.show_config("dicts")["SIMD Extensions"]["found"]
    wide = " ".join(name for name in found if name.startswith(("AVX512", "X86_V4")))
    return {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NPY_DISABLE_CPU_FEATURES": wide}


def seconds_once(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def show_seconds(what: str, seconds: float, target: str = "") -> None:
    print(f"{what:<66} {seconds:>9,.2f} s {target}", flush=True)


def show(what: str, ratio: float, target: str = "", detail: str = "") -> None:
    print(f"{what:<66} {ratio:>9,.2f}x  {target:<10} {detail}", flush=True)
