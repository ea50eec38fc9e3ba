"""The environments and the optimum against their peers, as ratios measured side by side."""

import time
from itertools import combinations_with_replacement

import gymnasium
import numpy as np
from plain_market import PlainMarkets
from timing import random_actions, seconds_per_call, show, stepping

from incentive_env import Market

STANDARDS, QUALITY, DRIFT = (f"incentive_env:Incentive{name}-v0" for name in ("Standards", "Quality", "Drift"))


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
        '"adjust" with "level"': (STANDARDS, {"action_mode": "adjust", "observation_mode": "level"}, "1.5x or less"),
        "an outside option": (STANDARDS, {"outside_option": 0.3}, "1.5x or less"),
    }
    envs = [
        gymnasium.make_vec(name, 1000, **arguments) for name, arguments, _ in [(STANDARDS, {}, ""), *cases.values()]
    ]
    usual, *others = seconds_per_call(*map(stepping, envs))
    for (name, (*_, target)), seconds in zip(cases.items(), others, strict=True):
        show(f"1,000 markets, {name}, slower than Standards", seconds / usual, target)


def optimum() -> None:
    market = Market(seed=0)
    grid = np.array(list(combinations_with_replacement(market.arguments.incentives, 7)))
    start = time.perf_counter()
    best = PlainMarkets(market.costs[None], market.outcome_probs).best_reward(grid)
    theirs = time.perf_counter() - start
    if abs(best - market.optimum().reward) > 1e-9:
        raise RuntimeError("the baseline and the optimum disagree")
    for preset in ("standards", "quality", "drift"):
        markets = [Market(seed=seed, preset=preset) for seed in range(100)]
        start = time.perf_counter()
        for market in markets:
            market.optimum()
        ours = (time.perf_counter() - start) / len(markets)
        target = "400x or more" if preset == "standards" else ""
        show(f"optimum() on {preset}, faster than NumPy over the grid", theirs / ours, target, f"{ours * 1e3:.2f} ms")


def main() -> None:
    one_env()
    many_markets(1000, "12x or more")
    many_markets(16)
    many_markets(3000, providers=9)
    many_markets(30, providers=7000)
    many_markets(300, outcomes=21, efforts=13)
    other_settings()
    optimum()


if __name__ == "__main__":
    main()
