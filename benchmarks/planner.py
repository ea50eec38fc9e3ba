"""The planner against `myopic` and `fixed` on markets with ladders; its score on every id; and what it costs.

python benchmarks/planner.py [--episodes N] [--split validation] [--seed N] [--markets NAME ...]
"""

import argparse
import time
from typing import Any

from threadpoolctl import threadpool_limits

from incentive_env.agents import evaluate, train
from incentive_env.agents.episodes import held_out
from incentive_env.agents.evaluation.play import play
from incentive_env.model.presets import IDS, PRESETS

# What each changes of Workforce. They were written down before any tuning.
OTHERS: dict[str, dict[str, Any]] = {
    "small": {"providers": 24, "outcomes": 4, "efforts": 4, "rungs": 3},
    "large": {"providers": 400, "outcomes": 5, "efforts": 10, "rungs": 8, "turnout": [0.2, 1], "fatigue": [0.5, 3]},
    "slow": {"pace": 0.05, "turnout": [0.1, 0.9], "fatigue": [0.5, 6], "concentration": 8},
    "turnout-alone": {"fatigue": False, "pace": 0.4, "cost_drift": [0.8, 2.5]},
    "fatigue-alone": {"turnout": False, "fatigue": [0.25, 6]},
    "quality-outcomes": PRESETS["quality"],
}
MARKETS = {
    "workforce": (IDS["workforce"], {}),
    **{name: (IDS["workforce"], given) for name, given in OTHERS.items()},
    **{preset: (env, {}) for preset, env in IDS.items() if preset != "workforce"},
}
COLUMNS = "market", "`myopic`", "`fixed`", "`planner`", "share of regret", "cold", "training", "a step", "a cold step"


def measure(name: str, options: argparse.Namespace) -> list[str]:
    env, given = MARKETS[name]
    start = time.process_time()
    planner = train("planner", env, seed=options.seed, **given)
    training = time.process_time() - start
    arguments = planner.trained_on
    episodes = list(held_out(arguments, options.split, options.episodes))
    myopic, fixed = (play(train(agent, env, **given), arguments, episodes) for agent in ("myopic", "fixed"))
    results, steps = [], []
    for agent in (planner, train("planner", env, steps=0, seed=options.seed, **given)):
        start, played = time.process_time(), episodes if agent is planner else episodes[: options.cold_episodes]
        results.append(play(agent, arguments, played))
        steps.append(f"{1000 * (time.process_time() - start) / len(played) / arguments.horizon:.2f} ms")
    trained, cold = results
    least = min(myopic.regret, fixed.regret)
    share = f"{trained.regret / least:.2f}" if arguments.has_ladders else ""
    scores = (f"{result.score:.3f}" for result in (myopic, fixed, trained))
    return [name, *scores, share, f"{cold.score:.2f}", f"{training:.0f} s", *steps]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the planner.")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--cold-episodes", type=int, default=20, help="how many of them the untrained planner plays")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--markets", nargs="+", choices=MARKETS, default=MARKETS)
    options = parser.parse_args()
    evaluate(train("planner", steps=100, horizon=30), episodes=1, split="validation")  # Compiling is not timed.
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with threadpool_limits(1):
        for name in options.markets:
            print(f"| {' | '.join(measure(name, options))} |", flush=True)


if __name__ == "__main__":
    main()
