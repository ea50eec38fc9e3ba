"""Training, in lessons: play fresh markets by the present plan and by variants of it, fit the model, and plan anew.

Twice on the way, the model meets some rivals in a contest for rewards.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from incentive_env.agents.base import Training
from incentive_env.agents.planner.fitting import Cases, Fitter
from incentive_env.agents.planner.model import Forecast, Ladders, Model, counted_turnout
from incentive_env.agents.planner.planning import action_values, scattered, search, varied
from incentive_env.agents.planner.tracking import observe
from incentive_env.agents.problem import Problem
from incentive_env.vector import IncentiveVectorEnv

CLASSES = 7
_FINAL_CLASSES, _CLASS_MARGIN = 12, 0.15
PLAYS, MARKETS, ROUNDS = 50, 400, 150  # a full training; each play is of so many markets, for so many rounds

_PROVIDERS_AT_ONCE = 10**6
_CLIMBS = 150  # steps of Adam in a lesson
_FIRST_RATE, _LAST_RATE = 0.04, 0.001
_GENERATIONS, _LAST_GENERATIONS = 3, 20  # of the search for schedules
_REMEMBERED_LESSONS = 30
_PLANS_KEPT = 5  # A schedule that was nearly the best may be the best for one market's providers.
# How often a round plays the plan's schedule, either of two variants of it, and a random one.
_EXPLORATION = 0.5, 0.2, 0.2, 0.1

_STRAIN_POWERS = 1.0, 2.0, 4.0, 8.0, 16.0
_CONTESTS = 1 / 4, 1 / 2  # when they are held, as shares of the lessons
_LEAST_LESSONS_FOR_CONTESTS = 20
_BRISK_PACE = 0.25


def most_markets(problem: Problem) -> int:
    return min(max(_PROVIDERS_AT_ONCE // problem.providers, 2), MARKETS)


class School:
    """The training markets. Steps that fill no whole play of them go unused."""

    def __init__(self, problem: Problem, training: Training, rng: np.random.Generator) -> None:
        self.problem, self.training, self.rng, self.steps = problem, training, rng, 0
        self.rounds = min(ROUNDS, problem.horizon, training.steps)
        episodes = training.steps // self.rounds
        self.markets = min(max(episodes // PLAYS, int(episodes**0.5)), most_markets(problem))
        self.plays = episodes // self.markets

    def lessons(self) -> Iterator[tuple[Model, np.ndarray]]:
        """After each lesson, the model and the schedules to choose from."""
        rng, model = self.rng, Model.first_guess(self.problem, CLASSES, self.rng)
        plan, fitter, batches = scattered(self.problem.grid, 100, rng), Fitter(model), list[Cases]()
        plans, count, contests = deque[np.ndarray](maxlen=_PLANS_KEPT), self.plays, []
        if (left := count - len(_CONTESTS) * (len(_STRAIN_POWERS) + 1)) >= _LEAST_LESSONS_FOR_CONTESTS:
            count, contests = left, [round(share * left) for share in _CONTESTS]
        for lesson in range(1, count + 1):
            schedules, seeds = self._with_variants(plan), self._seeds(self.markets)
            played, counts = self._play(model, schedules, seeds, self.rounds, _EXPLORATION, at_random=lesson == 1)
            if lesson == 1:
                model.counted = counted_turnout(counts)
            batches.append(Cases.draw(model.tracker(model.forecast(schedules)), schedules, played, counts, rng))
            # Paths that were drawn under an early model would hold a later one back.
            batches = batches[-min(lesson - lesson // 3, _REMEMBERED_LESSONS) :]
            fitter.climb(batches, _CLIMBS, _FIRST_RATE + (_LAST_RATE - _FIRST_RATE) * lesson / (count + 0.5), rng)
            if lesson in contests and (winner := self._contest(_rivals(model, batches[-1]), schedules)) is not model:
                model.ladders, model.strain_power, batches = winner.ladders, winner.strain_power, []
            if lesson == count:
                model.ladders = _with_finer_classes(model.ladders)
            plan = search(model, schedules, _GENERATIONS if lesson < count else _LAST_GENERATIONS, rng)
            plans.append(plan)
            yield model, np.unique(np.vstack(plans), axis=0)

    def _contest(self, models: list[Model], schedules: np.ndarray) -> Model:
        """The model whose plan earns the most on the same markets; the first, unless another clearly beats it."""
        # Slow ladders take longer to punish a quick harvest, so fewer markets are then played for longer.
        stretch = max(min(int(_BRISK_PACE / models[0].pace), self.problem.horizon // self.rounds, self.markets // 2), 1)
        seeds, rounds, rewards = self._seeds(self.markets // stretch), self.rounds * stretch, []
        for model in models:
            plan = search(model, schedules, _GENERATIONS, self.rng)
            played, counts = self._play(model, plan, seeds, rounds, (1.0,))
            earned = (counts[..., :-1] * self.problem.payoffs(self.problem.incentives[plan])[played]).sum(axis=2)
            rewards.append(earned[:, rounds // 3 :].mean(axis=1))
        gains = np.array(rewards) - rewards[0]
        return models[np.argmax(gains.mean(axis=1) - 2 * gains.std(axis=1) / np.sqrt(len(seeds)))]

    def _with_variants(self, plan: np.ndarray) -> np.ndarray:
        grid, rng = self.problem.grid, self.rng
        return np.vstack([plan, varied(grid, plan, rng), varied(grid, plan, rng), scattered(grid, len(plan), rng)])

    def _seeds(self, markets: int) -> list[int]:
        return [self.training.next_seed() for _ in range(markets)]

    def _play(
        self,
        model: Model,
        schedules: np.ndarray,
        seeds: list[int],
        rounds: int,
        blocks: tuple[float, ...],
        at_random: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """What was played in markets x rounds, and its counts.

        `schedules` is in equal blocks, the first of which is the plan. `blocks` says how often each is played from.
        """
        problem, markets, planned = self.problem, len(seeds), len(schedules) // len(blocks)
        forecast = model.forecast(schedules)
        tracker, beliefs = model.tracker(forecast), np.ones((markets, *model.shape))
        values = action_values(model, schedules[:planned], Forecast(*(part[:planned] for part in forecast)))
        actions = problem.grid.as_action(problem.incentives[schedules])
        played = np.empty((markets, rounds), np.int64)
        counts = np.empty((markets, rounds, problem.outcomes + 1))
        envs = IncentiveVectorEnv.of(self.training.arguments, markets)
        envs.reset(seed=seeds)
        for now in range(rounds):
            best = (beliefs.reshape(markets, -1) @ values.T).argmax(axis=1)
            if at_random:
                best = self.rng.integers(planned, size=markets)
            chosen = best + planned * self.rng.choice(len(blocks), markets, p=blocks)
            seen = problem.parse(envs.step(actions[chosen])[0]).counts
            observe(tracker, beliefs, chosen, seen)
            played[:, now], counts[:, now] = chosen, seen
        self.steps += played.size
        return played, counts


def _rivals(model: Model, cases: Cases) -> list[Model]:
    """The model, then others with another strain, and one with no fatigue.

    Likelihood is a poor judge of these, since a market's own providers can pass for fatigue. Rewards are not misled.
    """
    hardship = model.hardship[cases.classes, 0, cases.fatigue]
    usual = np.average(hardship, weights=cases.moves.sum(axis=(1, 2)))
    rested = model.ladders._replace(fatigue=np.full(2, usual), classes=Ladders.first_guess(CLASSES).classes)
    strained = [replace(model, strain_power=power) for power in _STRAIN_POWERS if power != model.strain_power]
    return [model, *strained, replace(model, ladders=rested)]


def _with_finer_classes(ladders: Ladders) -> Ladders:
    """A whole episode tells more about a market's costs than a lesson does, and may show them past any lesson's."""
    ends = ladders.classes.min() - _CLASS_MARGIN, ladders.classes.max() + _CLASS_MARGIN
    return ladders._replace(classes=np.linspace(*ends, _FINAL_CLASSES))
