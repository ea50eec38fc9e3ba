"""The planner's picture of a market: its providers, and a hidden state that moves from round to round.

A *state* is a cost class, a level of turnout and a level of fatigue. The class is the market's own, and hardly ever
changes. Class and fatigue set the hardship. Turnout and fatigue are ladders of even steps, each a noisy moving average
of its driver: how content the providers are, and how much strain their outcomes show. All the numbers are learned.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from incentive_env.agents.planner.providers import CONTENT, OUTCOMES, Providers, Responses
from incentive_env.agents.planner.tracking import MOVES, Tracker
from incentive_env.agents.problem import Problem
from incentive_env.model.schedules import even_outcomes

_MOST_COUNTED_LEVELS = 12
_GUESSED_LEVELS = 5  # of a ladder whose levels cannot be counted
_SURPRISE = 1e-3  # shared out among a round's results, so that none is impossible
_LEAST_STRAIN_SPAN = 0.05  # where efforts hardly differ
_CASES_AT_ONCE = 512  # whose arrays stay in the processor's cache


class Ladders(NamedTuple):
    turnout: np.ndarray  # the logits of the least and the largest share present, where levels cannot be counted
    fatigue: np.ndarray  # the logarithms of its least and its largest factor on costs
    classes: np.ndarray  # the logarithm of each one's factor
    pace: np.ndarray  # the logit of twice the pace of both ladders
    push: np.ndarray  # the logits of the heights that a ladder tends to, under a driver of 0 and of 1

    @classmethod
    def first_guess(cls, classes: int) -> "Ladders":
        return cls(
            turnout=logit([0.2, 0.95]),
            fatigue=np.array([-2.0, 1.0]),  # wide, since EM narrows a ladder more readily than it widens one
            classes=(np.arange(classes) - (classes - 1) / 2) / classes,
            pace=logit([0.3]),
            push=logit([0.1, 0.9]),
        )


class Forecast(NamedTuple):
    """What some schedules do. Each array starts with the axes schedules x classes x turnout x fatigue."""

    shares: np.ndarray  # of all providers at each outcome, and last at none
    chances: np.ndarray  # of each of `MOVES`


def counted_turnout(counts: np.ndarray) -> np.ndarray:
    """The levels of turnout, as shares, in counts of markets x rounds x results; or none, if they do not show."""
    present = counts[..., :-1].sum(axis=-1) / counts.sum(axis=-1)
    seen = np.unique(present)
    # Declines and random arrivals make the share jump about, or fall to nothing. Turnout alone does neither.
    jumps = np.abs(np.diff(np.searchsorted(seen, present))) > 1
    return seen if len(seen) <= _MOST_COUNTED_LEVELS and seen[0] > 0 and not jumps.any() else np.empty(0)


@dataclass
class Model:
    problem: Problem
    providers: Providers
    ladders: Ladders
    counted: np.ndarray  # as `counted_turnout` gives it
    strain_power: float = 1.0  # An outcome's strain grows as its place, from 0 to 1, to this power.

    @classmethod
    def first_guess(cls, problem: Problem, classes: int, rng: np.random.Generator) -> "Model":
        return cls(problem, Providers.first_guess(problem.grid, rng), Ladders.first_guess(classes), np.empty(0))

    @property
    def shape(self) -> tuple[int, int, int]:
        """Classes, levels of turnout and levels of fatigue. The hidden ladder is taken to be as long as the other."""
        levels = len(self.counted) or _GUESSED_LEVELS
        return len(self.ladders.classes), levels, levels if levels > 1 else _GUESSED_LEVELS

    @property
    def present(self) -> np.ndarray:
        """The share who are present at each level of turnout."""
        low, high = expit(self.ladders.turnout)
        return self.counted if len(self.counted) else np.linspace(low, high, _GUESSED_LEVELS)

    @property
    def fatigue(self) -> np.ndarray:
        """The factor on costs at each level of fatigue."""
        low, high = np.exp(self.ladders.fatigue)
        return np.linspace(low, high, self.shape[2])

    @property
    def pace(self) -> float:
        return float(expit(self.ladders.pace[0]) / 2)

    @property
    def hardship(self) -> np.ndarray:
        """Classes x 1 x fatigue, as logarithms."""
        return self.ladders.classes[:, None, None] + np.log(self.fatigue)

    @property
    def driver_weights(self) -> np.ndarray:
        """Response x 2: a response times this gives the drivers of turnout and of fatigue."""
        outcomes = self.problem.outcomes
        weights = np.zeros((outcomes + 1, 2))
        weights[CONTENT, 0] = 1
        strain = even_outcomes(outcomes) ** self.strain_power
        by_effort = softmax(self.providers.table, axis=1) @ strain  # The efforts' strains are to run from 0 to 1.
        weights[OUTCOMES, 1] = (strain - by_effort.min()) / max(np.ptp(by_effort), _LEAST_STRAIN_SPAN)
        return weights

    def move_ends(self) -> np.ndarray:
        """Turnout x fatigue x the four real moves x 2: each one's chance under a driver of 0, and of 1."""
        turnout, fatigue = (self._ladder_ends(levels) for levels in self.shape[1:])
        return np.concatenate(np.broadcast_arrays(turnout[:, None], fatigue[None]), axis=2)

    def _ladder_ends(self, levels: int) -> np.ndarray:
        pace = self.pace if levels > 1 else 0
        push, heights = expit(self.ladders.push), np.linspace(0, 1, levels)[:, None]
        return pace * np.stack([push * (1 - heights), (1 - push) * heights], axis=1)

    def successors(self) -> np.ndarray:
        """States x moves: where each move leads, with states numbered in order. One past an end leads nowhere new."""
        classes, turnout, fatigue = np.indices(self.shape).reshape(3, -1, 1)
        return np.ravel_multi_index((classes, turnout + MOVES[:, 0], fatigue + MOVES[:, 1]), self.shape, mode="clip")

    def responses(self, schedules: np.ndarray, hardship: np.ndarray) -> Responses:
        return Responses(self.providers, self.problem.grid, schedules, hardship, may_decline=not len(self.counted))

    def respond(self, schedules: np.ndarray, each: bool = False) -> np.ndarray:
        """`Responses.mean`, or `.of_each`, where the rows of `schedules` broadcast against `hardship`."""
        shape = np.broadcast_shapes(schedules.shape[:-1], self.hardship.shape)
        schedules = np.broadcast_to(schedules, (*shape, self.problem.outcomes)).reshape(-1, self.problem.outcomes)
        hardship, parts = np.broadcast_to(self.hardship, shape).ravel(), []
        for first in range(0, len(hardship), _CASES_AT_ONCE):
            responses = self.responses(schedules[first:][:_CASES_AT_ONCE], hardship[first:][:_CASES_AT_ONCE])
            parts.append(responses.of_each() if each else responses.mean())
        return np.concatenate(parts).reshape(*shape, *parts[0].shape[1:])

    def forecast(self, schedules: np.ndarray) -> Forecast:
        return self.forecast_from(self.respond(schedules[:, None, None, None]))

    def forecast_from(self, responses: np.ndarray) -> Forecast:
        """From schedules x classes x (turnout or 1) x fatigue x response."""
        return Forecast(self.shares(responses, self.present[:, None]), self.chances(responses, self.move_ends()))

    def tracker(self, forecast: Forecast) -> Tracker:
        log_shares, chances = np.log(forecast.shares, order="C"), np.ascontiguousarray(forecast.chances)
        return Tracker(log_shares, chances, self.counted)

    def shares(self, responses: np.ndarray, present: np.ndarray) -> np.ndarray:
        reached = present[..., None] * (responses[..., OUTCOMES] + _SURPRISE / responses.shape[-1])
        return np.concatenate([reached, 1 + _SURPRISE - reached.sum(axis=-1, keepdims=True)], axis=-1)

    def chances(self, responses: np.ndarray, ends: np.ndarray) -> np.ndarray:
        drivers = np.clip(responses @ self.driver_weights, 0, 1).repeat(2, axis=-1)
        moving = ends[..., 0] + (ends[..., 1] - ends[..., 0]) * drivers
        return np.concatenate([moving, 1 - moving.sum(axis=-1, keepdims=True)], axis=-1)
