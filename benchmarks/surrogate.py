"""The surrogate learner from a cold start: its regret against the baselines', and its cost.

python benchmarks/surrogate.py [--episodes N] [--parts presets untuned contracts cost]

docs/surrogate.md gives the method, and the figures for the ids. These are the variations on Standards:

    market                        regret    score  cmaes     ratio             tabular    ratio
    15 providers                  4.8±1.3   0.995  27.3±2.5  5.7× (2.1-9.2)    30.5±2.9   6.3× (2.5-10.1)
    1,000 providers               1.4±0.2   0.998  9.6±0.6   6.8× (5.0-8.6)    15.5±1.2   10.9× (7.3-14.6)
    4 outcomes, 10 efforts        2.2±0.2   0.998  16.7±1.5  7.6× (5.5-9.7)    23.9±1.8   10.9× (8.0-13.8)
    9 outcomes, 4 efforts         1.7±0.1   0.998  15.0±0.9  8.7× (6.9-10.4)   22.7±1.8   13.1× (9.8-16.4)
    linear utility                6.2±1.3   0.992  37.4±1.9  6.1× (3.2-8.9)    72.4±4.0   11.7× (6.2-17.3)
    concave utility               19.3±7.4  0.979  55.5±1.9  2.9× (0.4-5.3)    121.5±7.7  6.3× (0.8-11.8)
    steep, offset sigmoid         3.3±0.4   0.996  15.3±1.5  4.6× (2.9-6.3)    25.2±2.6   7.6× (4.9-10.2)
    noisy outcomes                4.0±0.2   0.993  19.4±0.8  4.8× (4.0-5.6)    27.8±1.6   6.9× (5.5-8.3)
    20 providers, noisy outcomes  9.4±1.4   0.986  33.8±2.1  3.6× (2.4-4.8)    41.4±3.6   4.4× (2.9-5.9)
    limited liability             0.9±0.1   0.999  11.5±1.3  12.4× (8.1-16.6)  11.8±1.1   12.7× (9.1-16.3)
    outside option                4.5±0.5   0.992  13.1±1.0  2.9× (2.1-3.7)    18.0±1.4   4.0× (3.1-4.9)
    a table with two peaks        6.3±0.7   0.983  30.0±2.8  4.8× (3.4-6.2)    27.4±1.1   4.4× (3.3-5.5)

And these are the variations on Contracts. The prior for money was tuned on six markets, of which Contracts was one. The
variations took no part in that, but for the last two, on which the rules for `monotone=False` were set.

    market                       regret        score  ucb           ratio           thompson      ratio
    costs from 0.1 to 0.5        23.9±2.9      0.964  61.1±3.2      2.6× (1.9-3.3)  61.4±3.1      2.6× (1.9-3.3)
    costs up to 2                5.0±0.6       0.975  7.7±0.8       1.6× (1.0-2.1)  7.2±0.8       1.5× (0.9-2.0)
    low effort may succeed       59.4±5.1      0.275  111.9±6.6     1.9× (1.4-2.3)  118.1±6.5     2.0× (1.5-2.4)
    the third of five outcomes
      shows effort               135.2±20.6    0.704  325.1±14.9    2.4× (1.6-3.2)  349.6±17.4    2.6× (1.7-3.4)
    one provider, three efforts  1032.6±175.7  0.941  3632.0±140.6  3.5× (2.2-4.8)  3606.0±68.6   3.5× (2.2-4.8)
    ten arrivals a round         0.8±0.1       0.981  1.1±0.1       1.5× (1.1-1.8)  1.1±0.1       1.4× (1.1-1.7)
    four outcomes, worth up to
      40                         1366.0±99.2   0.955  2562.3±98.3   1.9× (1.5-2.2)  2893.2±186.1  2.1× (1.8-2.4)
    a middle outcome shows
      effort                     271.2±34.7    0.567  547.1±32.0    2.0× (1.4-2.7)  530.3±28.5    2.0× (1.3-2.6)

Where low effort may succeed, incentives gain little, and 5,000 outcomes barely show how much.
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
