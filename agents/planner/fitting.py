"""Learning the model from rounds, by stochastic EM: draw the hidden paths, then climb their likelihood with Adam."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from incentive_env.agents.planner.model import Ladders, Model
from incentive_env.agents.planner.providers import CONTENT, OUTCOMES
from incentive_env.agents.planner.tracking import MOVES, Tracker, draw_path

_CASES_A_STEP = 384
_MOMENTUM, _SPREAD_MEMORY, _LEAST_SPREAD = 0.9, 0.99, 1e-6  # Adam's


class Cases(NamedTuple):
    """Rounds, summed over those that share a schedule, a class and a level of fatigue."""

    schedules: np.ndarray
    played: np.ndarray  # where each schedule stands in the list that was played from
    classes: np.ndarray
    fatigue: np.ndarray
    counts: np.ndarray  # cases x turnout x results
    moves: np.ndarray  # cases x turnout x moves

    @classmethod
    def draw(
        cls, tracker: Tracker, schedules: np.ndarray, played: np.ndarray, counts: np.ndarray, rng: np.random.Generator
    ) -> "Cases":
        """From hidden paths that are drawn for `played`, of markets x rounds, and its `counts`."""
        _, classes, levels, fatigues, _ = tracker.chances.shape
        paths = [
            draw_path(tracker, *market, rng.random(played.shape[1] + 1)) for market in zip(played, counts, strict=True)
        ]
        kind, turnout, fatigue, move = np.concatenate(paths).T
        shape = len(schedules), classes, fatigues
        found, case = np.unique(np.ravel_multi_index((played.ravel(), kind, fatigue), shape), return_inverse=True)
        summed = np.zeros((len(found), levels, counts.shape[2]), np.float32)
        moves = np.zeros((len(found), levels, len(MOVES)), np.float32)
        np.add.at(summed, (case, turnout), counts.reshape(len(case), -1).astype(np.float32))
        np.add.at(moves, (case, turnout, move), np.float32(1))
        rows, kind, fatigue = np.unravel_index(found, shape)
        return cls(schedules[rows], rows, kind, fatigue, summed, moves)

    def sample(self, size: int, rng: np.random.Generator) -> "Cases":
        """Cases whose sum stands for the mean round. Common ones are drawn more often, and count for as much less."""
        visits = self.moves.reshape(len(self.moves), -1).sum(axis=1, dtype=np.float64)
        chosen, times = np.arange(len(visits)), np.ones(len(visits))
        if len(visits) > size:
            often = np.sqrt(visits) / np.sqrt(visits).sum()
            chosen = rng.choice(len(visits), size, p=often)
            times = size * often[chosen]
        some, weights = Cases(*(part[chosen] for part in self)), 1 / (times * visits.sum())[:, None, None]
        return some._replace(counts=some.counts * weights, moves=some.moves * weights)


class Fitter:
    """Improves a model in place."""

    def __init__(self, model: Model) -> None:
        self.model, self.steps = model, 0
        self.momentum, self.spread = ([0 * part for part in (*model.providers, *model.ladders)] for _ in range(2))

    def climb(self, batches: list[Cases], steps: int, rate: float, rng: np.random.Generator) -> None:
        parts = [*self.model.providers, *self.model.ladders]
        for batch in rng.integers(len(batches), size=steps):
            slopes = gradient(self.model, batches[batch].sample(_CASES_A_STEP, rng))
            self.steps += 1
            size = rate * np.sqrt(1 - _SPREAD_MEMORY**self.steps) / (1 - _MOMENTUM**self.steps)
            for part, slope, momentum, spread in zip(parts, slopes, self.momentum, self.spread, strict=True):
                momentum += (1 - _MOMENTUM) * (slope - momentum)
                spread += (1 - _SPREAD_MEMORY) * (slope**2 - spread)
                part += size * momentum / (np.sqrt(spread) + _LEAST_SPREAD)


def count_weight(model: Model) -> float:
    """What a provider's result counts for, against a move. The same providers come back, so results repeat."""
    return float(model.problem.round_size**-0.5)


def gradient(model: Model, cases: Cases) -> list[np.ndarray]:
    """Of the cases' log likelihood, by each part of the model's providers and then of its ladders.

    Drawn moves of fatigue also soak up whatever is odd about a market's own providers, and would bias what they teach.
    So they teach only pace and push, and only where turnout has no levels to show these.
    """
    ladders, present, (classes, levels, fatigues) = model.ladders, model.present, model.shape
    responses = model.responses(cases.schedules, model.hardship[cases.classes, 0, cases.fatigue])
    mean, ends = responses.mean(), model.move_ends().swapaxes(0, 1)[cases.fatigue]

    shares = model.shares(mean[:, None], present)
    by_shares = count_weight(model) * cases.counts / shares
    by_reached = by_shares[..., :-1] - by_shares[..., -1:]  # The last share is what the others leave.

    # Cases x turnout x ladder x (up, down).
    ends, moved = ends.reshape(-1, levels, 2, 2, 2), cases.moves[..., :-1].reshape(-1, levels, 2, 2)
    chances = model.chances(mean[:, None], ends.reshape(-1, levels, 4, 2))[..., :-1].reshape(moved.shape)
    stayed = cases.moves.sum(axis=2)[..., None] - moved[..., 0] - moved[..., 1]
    by_chances = moved / np.maximum(chances, 1e-9) - (stayed / (1 - chances[..., 0] - chances[..., 1]))[..., None]

    by_mean = np.empty_like(mean)
    by_mean[:, OUTCOMES] = present @ by_reached
    by_mean[:, CONTENT] = np.einsum("ctm,ctm->c", by_chances[:, :, 0], ends[:, :, 0, :, 1] - ends[:, :, 0, :, 0])
    by_providers, by_hardship = responses.gradient(by_mean)

    shown, push = 0 if levels > 1 else 1, expit(ladders.push)
    driver = np.clip(mean @ model.driver_weights[:, shown], 0, 1)
    up, down = np.einsum("ctm,ctme,ec->me", by_chances[:, :, shown], ends[:, :, shown], [1 - driver, driver])
    by_present = (by_reached * shares[..., :-1]).sum(axis=(0, 2)) / present * (not len(model.counted))
    by_fatigue = np.bincount(cases.fatigue, by_hardship, fatigues) / model.fatigue
    by_ladders = Ladders(
        turnout=_by_ends(by_present) * expit(ladders.turnout) * expit(-ladders.turnout),
        fatigue=_by_ends(by_fatigue) * np.exp(ladders.fatigue),
        classes=np.bincount(cases.classes, by_hardship, classes),
        pace=(up + down).sum() * expit(-ladders.pace),
        push=up * (1 - push) - down * push,
    )
    return [*by_providers, *by_ladders]


def _by_ends(by_levels: np.ndarray) -> np.ndarray:
    """From a gradient by evenly spaced levels, that by the first and the last."""
    heights = np.linspace(0, 1, len(by_levels))
    return np.array([1 - heights, heights]) @ by_levels
