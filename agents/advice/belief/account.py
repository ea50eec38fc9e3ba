"""One account of the rounds: the surrogate's model of providers under one premise, and what that model misses.

    a row's roots = the model + a Gaussian process over schedules + noise

The process is integrated out exactly, and its size is learned, so rounds that the model cannot explain widen every
forecast. The model's parameters get a normal law around their mode (Laplace's method).

A model can fit every round and still be wrong elsewhere. So a forecast also has a *doubt*, which grows with the
distance from the schedules that were tried, and allows for the blind spots of the record.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.belief.blind_spots import Offers, slump, unpaid_work, walkout
from incentive_env.agents.advice.belief.evidence import LEAST_FLOOR, Evidence
from incentive_env.agents.advice.belief.premises import Exposure, Premise, prior_of
from incentive_env.agents.surrogate.model import outcome_table, respond, utility, whitener

_STAGES = 3  # how often the process is sized and the mode found
_MOST_STEPS, _SETTLED = 8, 0.3  # of Gauss-Newton, and the gain in chi-square that is not worth another
_LONGEST_STEP, _LEASH = 1.5, 6  # for a step and for all of them, in a parameter's prior deviations
_MISFIT, _MISFIT_WEIGHT = 0.006, 4  # the process's variance before any round, and how many shares that guess is worth
_JUMPS = 0.1  # more of it, over the number of providers: each responds in jumps, and a few lie far from a smooth model
_DOUBT = 0.3  # the deviation, far from every round, of the share of providers who work or decline against the model
_DOUBT_REACH = 10.0  # the distance between places over which it grows to that
_SWITCHERS, _FEW = 0.25, 10  # more of it, over the number of providers, of whom one or two may happen to switch
_WELL_TRIED = 0.02  # the part of the doubt that is left at a schedule with about a hundred outcomes on record
_LEANING = 0.4  # how far a forecast moves towards each blind spot
# What counts in the distance between schedules: the logarithm of what the top effort gains over each other, which
# is kept finite by a floor; the worth of taking part, if some decline; and the amounts themselves.
_GAIN_FLOOR, _APPEAL_WEIGHT, _AMOUNT_WEIGHT = 0.05, 3.0, 1.2


class Sums(NamedTuple):
    """A normal law over weighted sums of shares, such as rewards."""

    means: np.ndarray
    covariance: np.ndarray

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal().clip(0))


class Account:
    """`noise` is the rows' covariance from luck and time. Forecasts are for now, once a schedule has settled in."""

    def __init__(
        self,
        evidence: Evidence,
        exposure: Exposure,
        noise: np.ndarray,
        premise: Premise,
        start: np.ndarray | None = None,
    ) -> None:
        self.evidence, self.premise, self.outcomes = evidence, premise, evidence.schedules.shape[1]
        self.prior = prior_of(premise, self.outcomes)
        self.parameters = self.prior.mean if start is None else start
        self._prior_whiten, self._may_decline = whitener(self.prior.covariance), evidence.has_declines
        self._exposure = exposure

        self._round_size = np.median(evidence.providers / evidence.rounds) if len(evidence) else np.inf
        self._misfit = usual_misfit = _MISFIT + _JUMPS / self._round_size
        for stage in range(_STAGES):
            if stage:
                self._misfit = self._learned_misfit(usual_misfit)
            self._placed_by = self.parameters
            self._places = self._place(exposure.schedules)
            self.likeness = self._among_rows(_likeness(self._places, self._places))
            self._whiten = whitener(self._misfit * self.likeness + noise)
            self._find_mode()

        self.table = outcome_table(self.parameters, self.outcomes)  # efforts x outcomes
        shares = (self.modelled_rows(self.parameters)[0] / 2) ** 2 - evidence.floors
        self._tried = self._offers(exposure.mixed(exposure.schedules), shares)
        # A share of providers varies by about an eighth as much as a root does.
        self._doubt_whiten = whitener(self._among_rows(_nearness(self._places, self._places)) + noise / 8 / _DOUBT**2)

    @property
    def log_evidence(self) -> float:
        """How well it foresaw the rounds, up to a constant."""
        rows, prior, fit = (np.log(root.diagonal()).sum() for root in (self._whiten, self._prior_whiten, self._spread))
        return float(-self._loss / 2 + self.evidence.cells * rows + prior + fit)

    def utility(self, schedules: np.ndarray) -> np.ndarray:
        """In the unit of the model's costs, and 0 at no incentive."""
        return utility(self.parameters, self.premise.felt(schedules))

    def modelled_rows(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's roots for each row, and their derivatives."""
        response = respond(parameters, self.premise.felt(self._exposure.schedules), self._may_decline, True)
        shares, gradient = map(self._exposure.mixed, response)
        roots = np.sqrt(shares + self.evidence.floors)
        return 2 * roots, gradient / roots[:, :, None]

    def sums(self, schedules: np.ndarray, weights: np.ndarray) -> Sums:
        """The law of each schedule's shares times its `weights`, which are schedules x sums x shares, flattened."""
        places = self._place(schedules)
        modelled, gradient = respond(self.parameters, self.premise.felt(schedules), self._may_decline, True)
        reach = self._misfit * self._with_rows(_likeness(places, self._places)) @ self._whiten.T
        floor = self.evidence.floors.min(initial=10 * LEAST_FLOOR)
        roots = np.sqrt(modelled + floor)
        shares = np.maximum(np.maximum(roots + reach @ self._residuals / 2, 0) ** 2 - floor, 0) + 1e-9 * modelled
        shares[:, -1] *= self._may_decline
        shares /= shares.sum(axis=1, keepdims=True)

        blind_spots = self._blind_spots(self._offers(schedules, modelled))
        expected = np.maximum(shares + _LEANING * blind_spots.sum(axis=2), 0)
        means = (weights @ (expected / expected.sum(axis=1, keepdims=True))[:, :, None]).ravel()

        # Shares add up to 1, so only a weight's distance from the mean weight matters.
        centred = weights - weights @ shares[:, :, None]
        by_root = centred * np.sqrt(shares + LEAST_FLOOR / 10)[:, None]
        gradient = gradient / roots[:, :, None] - np.tensordot(reach, self._gradient, 1)
        by_parameter = (by_root @ gradient).reshape(len(means), -1) @ self._spread.T
        by_blind_spot = (weights @ blind_spots).reshape(len(means), -1)
        of_process = _spread_over(self._misfit * _likeness(places, places) - reach @ reach.T, by_root)
        of_doubt = _spread_over(self._doubt(places), self._by_doubt(centred))
        return Sums(means, by_parameter @ by_parameter.T + by_blind_spot @ by_blind_spot.T + of_process + of_doubt)

    def _find_mode(self) -> None:
        """Gauss-Newton, with steps that are cut until they help."""
        mean, deviations = self.prior.mean, np.sqrt(self.prior.covariance.diagonal())
        precision = self._prior_whiten.T @ self._prior_whiten

        def assess(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            roots, gradient = self.modelled_rows(parameters)
            residuals = self._whiten @ (self.evidence.roots - roots)
            return (residuals**2).sum() + (parameters - mean) @ precision @ (parameters - mean), residuals, gradient

        self._loss, self._residuals, gradient = assess(self.parameters)
        for remaining in range(_MOST_STEPS, -1, -1):
            self._gradient = np.tensordot(self._whiten, gradient, 1)
            rows = self._gradient.reshape(-1, len(mean))
            self._spread = whitener(rows.T @ rows + precision)
            pull = self._spread @ (self._residuals.ravel() @ rows - precision @ (self.parameters - mean))
            if not remaining or pull @ pull < _SETTLED:
                return
            step = pull @ self._spread
            step /= max(1, np.abs(step / deviations).max() / _LONGEST_STEP)
            for cut in (1, 0.3, 0.08):
                moved = (self.parameters + cut * step).clip(mean - _LEASH * deviations, mean + _LEASH * deviations)
                tried = assess(moved)
                if tried[0] < self._loss:
                    self.parameters, (self._loss, self._residuals, gradient) = moved, tried
                    break
            else:
                return

    def _learned_misfit(self, usual: float) -> float:
        """MacKay's update: the process's squared size, over the number of shares that it and not the model explains."""
        share = self._whiten @ (self._misfit * self.likeness) @ self._whiten.T
        by_model = self._gradient @ self._spread.T
        explained = self.evidence.cells * share.trace() - np.vdot(by_model, np.tensordot(share, by_model, 1))
        size = self._misfit * np.vdot(self._residuals, share @ self._residuals)
        return float((_MISFIT_WEIGHT * usual + size) / (_MISFIT_WEIGHT + max(explained, 0)))

    def _doubt(self, places: np.ndarray) -> np.ndarray:
        """Squared, what the rows leave unexplained vanishes at a tried schedule, where luck is already allowed for."""
        explained = self._with_rows(_nearness(places, self._places)) @ self._doubt_whiten.T
        unexplained = _nearness(places, places) - explained @ explained.T
        untried = np.sqrt(unexplained.diagonal().clip(0) / (unexplained.diagonal() + _WELL_TRIED))
        switching = _SWITCHERS / max(self._round_size, _FEW) * unexplained * np.outer(untried, untried)
        return _DOUBT**2 * unexplained**2 + switching

    def _by_doubt(self, centred: np.ndarray) -> np.ndarray:
        """What each sum gains if a provider works rather than shirks, and if one declines."""
        by_work = centred[:, :, :-1] @ (self.table[-1] - self.table[0])
        least = np.ptp(centred[:, :, :-1], axis=2) / 2  # The table may be wrong too.
        by_work = np.copysign(np.maximum(np.abs(by_work), least), by_work)
        return np.stack([by_work, centred[:, :, -1] * self._may_decline], axis=2)

    def _offers(self, schedules: np.ndarray, shares: np.ndarray) -> Offers:
        worth = self.utility(schedules)
        return Offers(shares, schedules @ self.table[0], worth[:, 1:] - worth[:, :1])

    def _blind_spots(self, asked: Offers) -> np.ndarray:
        """Schedules x shares x blind spots."""
        if not len(self.evidence):
            return np.zeros((*asked.shares.shape, 1))
        tried = self._tried
        return np.stack([walkout(asked, tried), unpaid_work(asked, tried), slump(asked, tried, self.table[0])], axis=2)

    def _place(self, schedules: np.ndarray) -> np.ndarray:
        """Coordinates in which schedules are near if they look alike, and make the top effort about as rewarding."""
        felt = utility(self._placed_by, self.premise.felt(schedules)) / utility(self._placed_by, np.ones((1, 1)))
        values = felt @ outcome_table(self._placed_by, self.outcomes).T
        gains = np.log(np.maximum(values[:, -1:] - values[:, :-1], 0) + _GAIN_FLOOR)
        appeal = _APPEAL_WEIGHT * values[:, [0, -1]] * self._may_decline
        return np.hstack([gains, appeal, _AMOUNT_WEIGHT * (felt + schedules) / self.outcomes**0.5])

    def _with_rows(self, kernel: np.ndarray) -> np.ndarray:
        return self._exposure.mixed(kernel.T).T

    def _among_rows(self, kernel: np.ndarray) -> np.ndarray:
        return self._with_rows(self._with_rows(kernel).T)


def _squared_distances(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist  # slow to import

    return cdist(places, others, "sqeuclidean")


def _likeness(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The process's kernel: a smooth part, and a small rough one for the jumps of single providers."""
    squared = _squared_distances(places, others)
    return 0.85 / (1 + squared) + 0.15 / (1 + 40 * squared)


def _nearness(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The doubt's kernel, which is rough, so that rounds far apart do not vouch for all that lies between."""
    return np.exp(-np.sqrt(_squared_distances(places, others)) / _DOUBT_REACH)


def _spread_over(covariance: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The covariance of sums, from one between schedules and the `effects` (schedules x sums x causes) of causes."""
    sums, flat = effects.shape[1], effects.reshape(-1, effects.shape[2])
    return covariance.repeat(sums, axis=0).repeat(sums, axis=1) * (flat @ flat.T)
