"""The surrogate learner from a cold start: its regret against `cmaes` and `tabular`, its intervals, and its cost.

python benchmarks/surrogate.py [--episodes N] [--parts presets untuned cost]
"""

import argparse
import copy
import itertools
import time
import tracemalloc
from typing import Any, ClassVar

import numpy as np

from incentive_env.agents import Advisor, Evaluation, Forecast
from incentive_env.agents.episodes import Episode, held_out, stretches
from incentive_env.agents.evaluation.api import as_agent
from incentive_env.agents.evaluation.play import play
from incentive_env.agents.evaluation.scores import ratio_interval
from incentive_env.agents.surrogate.agent import SurrogateAgent
from incentive_env.agents.surrogate.forecast import forecast
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import IDS

CHECK_EVERY = 20  # steps between two checks of an interval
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


class Forecasting(SurrogateAgent):
    """Plays as `surrogate` does, and before some steps notes its forecast for the schedule that it is about to play."""

    notes: ClassVar[list[dict[int, Forecast]]] = []  # by episode and step; each episode is played by another copy

    def reset(self, observation: Any) -> None:
        super().reset(observation)
        self.step = 0
        self.notes.append({})

    def act(self, observation: Any) -> np.ndarray:
        action = super().act(observation)
        if (self.step + len(self.notes)) % CHECK_EVERY == 0:  # staggered, so that every step has the same weight
            self.notes[-1][self.step] = forecast(self.problem, self.learner.fit, self.learner.offer, 0.9)
        self.step += 1
        return action


def coverage(arguments: Arguments, episodes: list[Episode]) -> tuple[float, float]:
    """The share of noted intervals that held the true expected reward: over all steps, and over the first 100."""
    env, checks = IncentiveEnv(**arguments.resolved()), []
    for episode, notes in zip(episodes, Forecasting.notes, strict=True):
        markets = [market for market, length in stretches(env, episode.seed) for _ in range(length)]
        for step, noted in notes.items():
            low, high = noted.reward_interval
            checks.append((step, low <= markets[step].expected_reward(noted.schedule) <= high))
    steps, held = np.array(checks).T
    return held.mean(), held[steps < 100].mean()


def compare(title: str, env: str, given: dict[str, Any], count: int) -> None:
    Forecasting.notes.clear()
    agent, arguments = as_agent(Forecasting, env, given)
    episodes = list(held_out(arguments, "test", count))
    ours = play(agent, arguments, episodes)
    cells = [title, regret_of(ours), f"{ours.score:.3f}"]
    for name in ("cmaes", "tabular"):
        theirs = play(*as_agent(name, env, given), episodes)
        low, high = ratio_interval(theirs.regrets[None], ours.regrets)
        cells += [regret_of(theirs), f"{theirs.regret / ours.regret:.1f}× ({low:.1f} to {high:.1f})"]
    cells += [f"{share:.0%}" for share in coverage(arguments, episodes)]
    print(f"| {' | '.join(cells)} |", flush=True)


def regret_of(evaluation: Evaluation) -> str:
    return f"{evaluation.regret:.1f} ± {evaluation.regrets.std(ddof=1) / len(evaluation.regrets) ** 0.5:.1f}"


def held_bytes(advisor: Advisor) -> int:
    """All that an advisor holds, measured as what a deep copy of it allocates."""
    tracemalloc.start()
    twin = copy.deepcopy(advisor)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del twin
    return size


def long_run(preset: str) -> None:
    """CPU time in `ask` and `tell`, input checks included, and the most memory held, in each section of one market."""
    env = IncentiveEnv(preset=preset, horizon=LONG_RUN)
    advisor, cells = Advisor(cost_weight=env.arguments.cost_weight), []
    env.reset(seed=0)
    for _ in range(SECTIONS):
        seconds, most = 0.0, 0
        for step in range(LONG_RUN // SECTIONS):
            start = time.process_time()
            schedule = advisor.ask()
            seconds += time.process_time() - start
            counts = np.rint(env.step(schedule)[0][: len(schedule)] * env.arguments.providers)
            start = time.process_time()
            advisor.tell(schedule, counts)
            seconds += time.process_time() - start
            if step % 500 == 0:
                most = max(most, held_bytes(advisor))
        cells.append(f"{1000 * seconds * SECTIONS / LONG_RUN:.2f} ms, {most / 1000:.0f} kB")
    print(f"| {preset.title()} | {' | '.join(cells)} |", flush=True)


def print_header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def main() -> None:
    parts = ["presets", "untuned", "cost"]
    parser = argparse.ArgumentParser(description="Measure the surrogate learner.")
    parser.add_argument("--episodes", type=int, help="by default 300 for each preset, and 100 for the others")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    warm = Advisor()  # Compiling is no part of a step.
    for _ in range(2):
        warm.tell(warm.ask(), np.ones(7))
    markets = {
        "presets": [(preset.title(), env, {}) for preset, env in IDS.items()],
        "untuned": [(title, IDS["standards"], given) for title, given in UNTUNED.items()],
    }
    for part in options.parts:
        if part == "cost":
            ends = range(0, LONG_RUN + 1, LONG_RUN // SECTIONS)
            print_header("steps", *(f"{start:,} to {end:,}" for start, end in itertools.pairwise(ends)))
            for preset in ("standards", "drift"):
                long_run(preset)
            continue
        print_header("market", "regret", "score", "`cmaes`", "ratio", "`tabular`", "ratio", "intervals held", "early")
        for market in markets[part]:
            compare(*market, options.episodes or (300 if part == "presets" else 100))


if __name__ == "__main__":
    main()
