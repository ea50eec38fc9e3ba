"""How time and memory grow with size, what starting up costs, and what each interface adds."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from speed import DRIFT, STANDARDS
from timing import Call, random_actions, seconds_once, seconds_per_call, show, show_processor, stepping

from incentive_env import Market


def peak_bytes(make: Callable[[], Any]) -> int:
    tracemalloc.start()
    stepping(make())()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(what: str, make: Callable[[int], Any], size: int) -> None:
    small, large = seconds_per_call(stepping(make(size)), stepping(make(10 * size)))
    memory = peak_bytes(lambda: make(10 * size)) / peak_bytes(lambda: make(size))
    for kind, ratio in (("time", large / small), ("memory", memory)):
        show(f"{10 * size:,} {what} against {size:,}: {kind}", ratio, "15x or less")


def long_run() -> None:
    tracemalloc.start()
    step, held = stepping(gymnasium.make(DRIFT)), []
    for steps in (10_000, 990_000):
        for _ in range(steps):
            step()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    show("memory after a million steps against ten thousand", held[1] / held[0], "flat")


def start_up() -> None:
    def run(code: str, **variables: str) -> None:
        subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | variables)

    imports = "import gymnasium, numba"
    first_step = f"{imports}; env = gymnasium.make({STANDARDS!r}); env.reset(); env.step(env.action_space.sample())"
    theirs, ours = seconds_per_call(lambda: run(imports), lambda: run(first_step), rounds=3)
    with tempfile.TemporaryDirectory() as empty:
        cold = seconds_once(lambda: run(first_step, NUMBA_CACHE_DIR=empty))
    for name, total, target in (("a warm", ours, "1 s or less"), ("an empty", cold, "4 s or less")):
        what = f"first step, {name} compile cache, against importing the libraries"
        show(what, total / theirs, target, f"{total - theirs:.2f} s more")


def interfaces() -> None:
    from stable_baselines3.common.vec_env import DummyVecEnv

    from incentive_env.agents.vec_env import SB3VecEnv
    from incentive_env.multiagent import parallel_env

    native = gymnasium.make_vec(STANDARDS, 128)
    action = random_actions(native.action_space)
    adapter, dummy = SB3VecEnv(STANDARDS, 128), DummyVecEnv([lambda: gymnasium.make(STANDARDS)] * 128)
    adapter.reset(), dummy.reset()
    ours, theirs = seconds_per_call(lambda: adapter.step(action()), lambda: dummy.step(action()))
    show("SB3VecEnv, 128 markets, faster than DummyVecEnv", theirs / ours, "", f"{ours * 1e6:.0f} µs a step")
    ours, theirs = seconds_per_call(stepping(native), stepping(gymnasium.make_vec(STANDARDS, 128, "sync")))
    show("make_vec, 128 markets, faster than SyncVectorEnv", theirs / ours, "", f"{ours * 1e6:.0f} µs a step")

    env, game = gymnasium.make(STANDARDS, render_mode="rgb_array"), parallel_env(horizon=10**9)
    market, zero = Market(seed=0), np.zeros(7)
    game.reset(seed=0)
    moves = {agent: game.action_space(agent).sample() for agent in game.agents}
    calls: dict[str, Call] = {
        "reset": env.reset,
        "gymnasium.make": lambda: gymnasium.make(STANDARDS),
        "render": env.render,
        "Market.expected_reward": lambda: market.expected_reward(zero),
        "a PettingZoo step of 101 agents": lambda: game.step(moves),
    }
    step, *others = seconds_per_call(stepping(env), *calls.values(), round_seconds=0.1)
    for name, seconds in zip(calls, others, strict=True):
        show(f"{name}, against a step of one env", seconds / step, "", f"{seconds * 1e6:,.0f} µs")


def main() -> None:
    show_processor()
    growth("providers", lambda providers: gymnasium.make(STANDARDS, providers=providers), 30_000)
    growth("markets", lambda markets: gymnasium.make_vec(STANDARDS, markets), 1000)
    long_run()
    start_up()
    interfaces()


if __name__ == "__main__":
    main()
