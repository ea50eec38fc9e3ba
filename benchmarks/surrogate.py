"""The surrogate learner from a cold start: its regret against the baselines', and its cost.

python benchmarks/surrogate.py [--episodes N] [--parts presets untuned contracts cost]
"""

import argparse
import copy
import itertools
import time
import tracemalloc
from typing import Any

import numpy as np

from incentive_env.agents import Agent, Evaluation, train
from incentive_env.agents.episodes import held_out
from incentive_env.agents.evaluation.api import as_agent
from incentive_env.agents.evaluation.play import play
from incentive_env.agents.evaluation.scores import ratio_interval
from incentive_env.env import IncentiveEnv
from incentive_env.model.presets import IDS

PRESET_EPISODES, OTHER_EPISODES = 300, 30
LONG_RUN, SECTIONS = 100_000, 5

_GRID = np.linspace(-1, 1, 21)

# Fixed before any tuning, and never used for it.
UNTUNED = {
    "15 providers": {"providers": 15},
    "1,000 providers": {"providers": 1000},
    "4 outcomes, 10 efforts": {"outcomes": 4, "efforts": 10},
    "9 outcomes, 4 efforts": {"outcomes": 9, "efforts": 4, "resolution": 0.2},
    "linear utility": {"utility": [0.0, 1.0]},
    "concave utility": {"utility": (1 - np.exp(-1.5 * (_GRID + 1))).tolist()},
    "steep, offset sigmoid": {"sensitivity": 20, "offset": 3},
    "noisy outcomes": {"concentration": 4},
    "20 providers, noisy outcomes": {"providers": 20, "concentration": 5},
    "limited liability": {"incentive_range": (0, 1)},
    "outside option": {"outside_option": 0.3},
    "a table with two peaks": {
        "outcome_probs": [
            [0.60, 0.10, 0.20, 0.05, 0.05],
            [0.35, 0.10, 0.30, 0.10, 0.15],
            [0.20, 0.05, 0.30, 0.10, 0.35],
            [0.10, 0.02, 0.18, 0.10, 0.60],
        ]
    },
}

# Variations on Contracts. Each was fixed before it was first played, and only the last two were then used for tuning.
CONTRACTS = {
    "costs from 0.1 to 0.5": {"cost_scale": (0.1, 0.5)},
    "costs up to 2": {"cost_scale": (0, 2)},
    "low effort may succeed": {"outcome_probs": [[0.7, 0.3], [0.1, 0.9]], "cost_scale": (0, 0.5)},
    "the third of five outcomes shows effort": {
        "outcome_values": (0, 0.2, 0.7, 0.8, 1),
        "outcome_probs": [[0.45, 0.3, 0.05, 0.1, 0.1], [0.1, 0.1, 0.5, 0.15, 0.15]],
        "cost_scale": (0, 0.3),
        "resolution": 0.1,
    },
    "one provider, three efforts": {
        "outcome_values": (0, 1, 7),
        "outcome_probs": [[1, 0, 0], [0, 1 / 2, 1 / 2], [0, 1 / 6, 5 / 6]],
        "costs": [[0, 1, 2]],
        "incentive_range": (0, 7),
        "resolution": 0.1,
    },
    "ten arrivals a round": {"arrivals": 10, "horizon": 500},
    "four outcomes, worth up to 40": {
        "outcome_values": (0, 5, 10, 40),
        "outcome_probs": [[0.6, 0.3, 0.1, 0.0], [0.2, 0.3, 0.3, 0.2], [0.05, 0.15, 0.3, 0.5]],
        "cost_scale": (0, 20),
        "incentive_range": (0, 40),
        "resolution": 2,
    },
    "a middle outcome shows effort": {
        "outcome_values": (0, 0.8, 1),
        "outcome_probs": [[0.7, 0.05, 0.25], [0.1, 0.65, 0.25]],
        "cost_scale": (0, 0.4),
        "resolution": 0.05,
    },
}


def compare(title: str, preset: str, given: dict[str, Any], rivals: tuple[str, str], count: int | None) -> None:
    agent, arguments = as_agent("surrogate", IDS[preset], given)
    episodes = held_out(arguments, "test", count or (OTHER_EPISODES if given else PRESET_EPISODES))
    ours = play(agent, arguments, episodes)
    cells = [title, regret_of(ours), f"{ours.score:.3f}"]
    for name in rivals:
        theirs = play(*as_agent(name, IDS[preset], given), episodes)
        low, high = ratio_interval(theirs.regrets[None], ours.regrets)
        cells += [regret_of(theirs), f"{theirs.regret / ours.regret:.1f}× ({low:.1f} to {high:.1f})"]
    print(f"| {' | '.join(cells)} |", flush=True)


def regret_of(evaluation: Evaluation) -> str:
    return f"{evaluation.regret:.1f} ± {evaluation.regrets.std(ddof=1) / len(evaluation.regrets) ** 0.5:.1f}"


def held_bytes(agent: Agent) -> int:
    """All that an agent holds, measured as what a deep copy of it allocates."""
    tracemalloc.start()
    twin = copy.deepcopy(agent)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del twin
    return size


def long_run(preset: str) -> None:
    """CPU time in `act` and `learn`, and the most memory held, in each section of one market."""
    env = IncentiveEnv(preset=preset, horizon=LONG_RUN)
    agent, cells = train("surrogate", IDS[preset]), []
    observation, _ = env.reset(seed=0)
    agent.reset(observation)
    for _ in range(SECTIONS):
        seconds, most = 0.0, 0
        for step in range(LONG_RUN // SECTIONS):
            start = time.process_time()
            action = agent.act(observation)
            seconds += time.process_time() - start
            last, (observation, reward, *_) = observation, env.step(action)
            start = time.process_time()
            agent.learn(last, action, reward, observation)
            seconds += time.process_time() - start
            if step % 500 == 0:
                most = max(most, held_bytes(agent))
        cells.append(f"{1000 * seconds * SECTIONS / LONG_RUN:.2f} ms, {most / 1000:.0f} kB")
    print(f"| {preset.title()} | {' | '.join(cells)} |", flush=True)


def print_header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def main() -> None:
    markets = {
        "presets": [(preset.title(), preset, {}) for preset in ("standards", "quality", "drift")],
        "untuned": [(title, "standards", given) for title, given in UNTUNED.items()],
        "contracts": [(title, "contracts", given) for title, given in ({"Contracts": {}} | CONTRACTS).items()],
    }
    parts = [*markets, "cost"]
    parser = argparse.ArgumentParser(description="Measure the surrogate learner.")
    parser.add_argument("--episodes", type=int, help=f"by default {PRESET_EPISODES} for a preset, or {OTHER_EPISODES}")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for part in options.parts:
        if part == "cost":
            train("surrogate", steps=2)  # Compiling is no part of a step.
            ends = range(0, LONG_RUN + 1, LONG_RUN // SECTIONS)
            print_header("steps", *(f"{start:,} to {end:,}" for start, end in itertools.pairwise(ends)))
            for preset in ("standards", "drift"):
                long_run(preset)
            continue
        rivals = ("ucb", "thompson") if part == "contracts" else ("cmaes", "tabular")
        print_header("market", "regret", "score", f"`{rivals[0]}`", "ratio", f"`{rivals[1]}`", "ratio")
        for market in markets[part]:
            compare(*market, rivals, options.episodes)


if __name__ == "__main__":
    main()
