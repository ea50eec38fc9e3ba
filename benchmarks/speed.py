"""The environments and the optimum against their peers, as ratios measured side by side."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import combinations_with_replacement

import gymnasium
import numpy as np
from plain_market import PlainMarkets, long_run_reward
from timing import (
    random_actions,
    seconds_once,
    seconds_per_call,
    show,
    show_processor,
    show_seconds,
    stepping,
    without_avx512,
)

from incentive_env import Market
from incentive_env.support.compiler.lanes import multiplies_words_at_once

STANDARDS, QUALITY, DRIFT, WORKFORCE, CONTRACTS = (
    f"incentive_env:Incentive{name}-v0" for name in ("Standards", "Quality", "Drift", "Workforce", "Contracts")
)
PARTS_OF_THE_GRID = 25  # The plain solver of the long run would take most of a minute over all of it.


def one_env() -> None:
    peers = ["Pendulum-v1", "CartPole-v1", "MountainCar-v0"]
    ours, *theirs = seconds_per_call(*(stepping(gymnasium.make(name)) for name in (STANDARDS, *peers)))
    for name, seconds in zip(peers, theirs, strict=True):
        target = "3x or more" if name == "Pendulum-v1" else ""
        show(f"one env, faster than {name}", seconds / ours, target, f"{ours * 1e6:.2f} µs a step")


def many_markets(markets: int, target: str = "", **arguments: int) -> None:
    envs = gymnasium.make_vec(STANDARDS, markets, **arguments)
    step, action = stepping(envs), random_actions(envs.action_space)
    plain = PlainMarkets(np.array([market.costs for market in envs.markets]), envs.markets[0].outcome_probs)
    ours, theirs = seconds_per_call(step, lambda: plain.step(action()))
    sizes = "".join(f", {value:,} {name}" for name, value in arguments.items())
    show(f"{markets:,} markets{sizes}, faster than NumPy", theirs / ours, target, f"{ours * 1e6:,.0f} µs a step")


def other_settings() -> None:
    cases = {
        "Quality": (QUALITY, {}, "2x or less"),
        "Drift": (DRIFT, {}, "1.5x or less"),
        "Workforce": (WORKFORCE, {}, "1.5x or less"),
        "Contracts (1,000 providers)": (CONTRACTS, {}, ""),
        '"adjust" with "level"': (STANDARDS, {"action_mode": "adjust", "observation_mode": "level"}, "1.5x or less"),
        "an outside option": (STANDARDS, {"outside_option": 0.3}, "1.5x or less"),
    }
    envs = [
        gymnasium.make_vec(name, 1000, **arguments) for name, arguments, _ in [(STANDARDS, {}, ""), *cases.values()]
    ]
    usual, *others = seconds_per_call(*map(stepping, envs))
    for (name, (*_, target)), seconds in zip(cases.items(), others, strict=True):
        show(f"1,000 markets, {name}, slower than Standards", seconds / usual, target)


def every_schedule(market: Market) -> np.ndarray:
    return np.array(list(combinations_with_replacement(market.arguments.incentives, market.arguments.outcomes)))


def mean_seconds(solve: Callable[[Market], object], preset: str, count: int) -> float:
    solve(Market(seed=count, preset=preset))  # This compiles the search.
    markets = [Market(seed=seed, preset=preset) for seed in range(count)]
    return seconds_once(lambda: list(map(solve, markets))) / count


def optimum() -> None:
    market = Market(seed=0)
    grid = every_schedule(market)
    start = time.perf_counter()
    best = PlainMarkets(market.costs[None], market.outcome_probs).best_reward(grid)
    theirs = time.perf_counter() - start
    if abs(best - market.optimum().reward) > 1e-9:
        raise RuntimeError("the baseline and the optimum disagree")
    for preset in ("standards", "quality", "drift"):
        ours = mean_seconds(Market.optimum, preset, 100)
        target = "400x or more" if preset == "standards" else ""
        show(f"optimum() on {preset}, faster than NumPy over the grid", theirs / ours, target, f"{ours * 1e3:.2f} ms")


def long_run_optimum() -> None:
    def plain(market: Market, schedules: np.ndarray) -> float:
        fresh_costs = market.in_state(0, 0).costs / market.arguments.fatigue[0]
        return long_run_reward(market.arguments, fresh_costs, market.outcome_probs, schedules)

    small, market = Market(seed=0, preset="workforce", outcomes=3), Market(seed=0, preset="workforce")
    if abs(plain(small, every_schedule(small)) - small.long_run_optimum().reward) > 1e-9:
        raise RuntimeError("the baseline and the long-run optimum disagree")
    part = every_schedule(market)[::PARTS_OF_THE_GRID].copy()
    theirs = PARTS_OF_THE_GRID * seconds_once(lambda: plain(market, part))
    ours = mean_seconds(Market.long_run_optimum, "workforce", 20)
    detail = f"{ours * 1e3:.0f} ms; NumPy's {theirs:.0f} s is scaled up from 1/{PARTS_OF_THE_GRID} of the grid"
    show("long_run_optimum(), faster than NumPy over the grid", theirs / ours, "200x or more", detail)


def hard_optima() -> None:
    for arguments in (
        {"outcomes": 21},
        {"resolution": 0.01, "incentive_range": (0, 1)},
        {"resolution": 0.01},
        {"outcomes": 12, "outside_option": 5},
        {"outcomes": 12, "cost_weight": 0},
    ):
        given = ", ".join(f"{name}={value}" for name, value in arguments.items())
        show_seconds(f"optimum() with {given}", seconds_once(Market(seed=0, **arguments).optimum), "3 s or less")


def main() -> None:
    show_processor()
    if multiplies_words_at_once():  # The targets are for the processors that most users have.
        many_markets(1000)
        subprocess.run([sys.executable, __file__], check=True, env=os.environ | without_avx512())
        return
    one_env()
    many_markets(1000, "14x or more")
    many_markets(1000, "24x or more", threads=2)
    many_markets(16)
    many_markets(3000, "5x or more", providers=9)
    many_markets(30, providers=7000)
    many_markets(300, outcomes=21, efforts=13)
    other_settings()
    optimum()
    long_run_optimum()
    hard_optima()


if __name__ == "__main__":
    main()
