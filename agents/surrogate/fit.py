"""What the remembered rounds say about any schedule.

Twice the root of a share has a sampling variance near 1 / providers, whatever the share. On that scale,

    observed = the model of providers + a Gaussian process over schedules + sampling noise.

The model carries what was seen to distant schedules, and the process takes up what the model cannot express. The
process is integrated out exactly. The model's parameters get a normal law around their mode (Laplace's method).
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import scipy
from threadpoolctl import ThreadpoolController

from incentive_env.agents.surrogate.memory import Memory
from incentive_env.agents.surrogate.model import KNOTS, Belief, outcome_table, respond, utility
from incentive_env.agents.surrogate.shifts import ANSCOMBE, SPREAD_FLOOR
from incentive_env.model.schedules import even_outcomes

_FLOOR = 0.002  # added to a share under the root, whose slope at 0 would be endless
_LEAST_NOISE = 0.06  # added to the measured dispersion, which covers performance only
_LEAST_DISPERSION = 0.01  # for intervals: rounds that repeat exactly do not make a forecast certain
_STALENESS = 0.003  # the variance that a row gains from each shift that could have passed unnoticed
_FADING = 0.1  # and from their number squared, so that old rounds do not rule out what may since have come to pay
_SHIFT_VARIANCE = 0.012  # that an interval gains from each such shift
_CALIBRATED_PROVIDERS = 100  # the size of the markets on which the intervals' constants were set
_NOTICE_ROUNDS = 25  # for how long a small shift goes unnoticed
_PLAN_DOUBT, _INTERVAL_DOUBT = 5e-4, 2e-5  # added to a share, so that an outcome that nobody reached is not certain
_MOST_STEPS, _SETTLED = 6, 0.5  # of Gauss-Newton, and the gain in chi-square that is not worth another
_LONGEST_STEP, _CUTS = 2, (1, 0.3, 0.08)  # Parameters are logarithms, so a longer step leaves the linear model behind.
_LEASH = 6  # prior standard deviations: rounds that fit no market must not cause an overflow

# The process's variance. Each provider responds in jumps, so a market of few lies further from any smooth model.
_MISFIT, _MISFIT_PER_PROVIDER = 0.002, 0.1
_ROUGH_PART, _ROUGHNESS = 0.1, 40  # the part of it that stands for those jumps, and how much sooner that part fades
# How far apart the process takes two schedules to be.
_GAIN_WEIGHT, _LEAST_GAIN = 1.8, 0.05  # Effort follows the ratio of gains, unless both are too small to move anyone.
_APPEAL_WEIGHT = 8  # Declining turns on a small change in what the schedule is worth.
_FELT_WEIGHT, _PAID_WEIGHT = 0.6, 0.3  # The schedule counts a little itself: the table and the utility are estimates.


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (It has a BLAS of its own, which the controller finds only once it is loaded.)

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """On matrices this small, BLAS's threads only wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _whitener(covariance: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    if not len(covariance):
        return covariance
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]


class Fit:
    """The posterior. Schedules are in units of the largest incentive, and shares have those who decline last."""

    def __init__(self, memory: Memory, prior: Belief, start: np.ndarray) -> None:
        schedules, counts = memory.schedules, memory.counts
        totals = counts.sum(axis=1)
        self._may_decline, self._providers = memory.seen_declines, memory.providers
        self._dispersion = memory.dispersion + _LEAST_DISPERSION
        self._amplitude = _MISFIT + _MISFIT_PER_PROVIDER / memory.providers
        self._warp, self._table = start, outcome_table(start, schedules.shape[1])
        self._rise = utility(start, KNOTS[-1:])
        self._places = self._place(schedules)
        shift_rate = memory.shifts / max(memory.rounds, 1)
        noise = (_LEAST_NOISE + memory.dispersion) / totals + _STALENESS * shift_rate * (memory.ages + _NOTICE_ROUNDS)
        noise += _FADING * (shift_rate * memory.ages) ** 2
        self._unnoticed = _SHIFT_VARIANCE * shift_rate * _NOTICE_ROUNDS
        self._whiten = _whitener(self._kernel(self._places) + np.diag(noise + 1e-6 * self._amplitude))
        self._find_mode(schedules, counts / totals[:, None], (_FLOOR + ANSCOMBE / totals)[:, None], prior, start)

    @property
    def belief(self) -> Belief:
        return Belief(self.parameters, self._spread.T @ self._spread)

    def shares(self, schedules: np.ndarray) -> np.ndarray:
        modelled, _ = respond(self.parameters, schedules, self._may_decline, False)
        return self._corrected(modelled, self._kernel(self._place(schedules)))

    def deviations(self, schedules: np.ndarray, weights: np.ndarray, calibrated: bool = False) -> np.ndarray:
        """Schedules x sums: the standard deviations of sums of shares, whose `weights` are schedules x sums x shares.

        Planning gains from doubting rare outcomes more than the rounds warrant. The `calibrated` deviations, which are
        for intervals, leave that out, and allow instead for a shift that has not been noticed yet.
        """
        modelled, gradient = respond(self.parameters, schedules, self._may_decline, True)
        kernel = self._kernel(self._place(schedules))
        shares, reach = self._corrected(modelled, kernel), kernel @ self._whiten.T
        gradient /= np.sqrt(modelled + _FLOOR)[:, :, None]
        gradient -= (reach @ self._gradient).reshape(gradient.shape)
        # Shares add up to 1, so only a weight's distance from the mean weight matters.
        doubt = _INTERVAL_DOUBT if calibrated else _PLAN_DOUBT
        by_root = (weights - weights @ shares[:, :, None]) * np.sqrt(shares + doubt)[:, None]
        of_model = (by_root @ gradient).reshape(-1, len(self.parameters)) @ self._spread.T
        of_process = (by_root**2).sum(axis=2) * (self._amplitude - (reach**2).sum(axis=1)).clip(0)[:, None]
        variances = (of_model**2).sum(axis=1).reshape(of_process.shape) + of_process
        if calibrated:
            measured_part = self._dispersion / (self._dispersion + 1.5 * _LEAST_NOISE)
            variances *= measured_part * self._understatement(shares)[:, None]
            variances += self._unnoticed * (by_root**2).sum(axis=2)
        return np.sqrt(variances)

    def _understatement(self, shares: np.ndarray) -> np.ndarray:
        """By what factor the dispersion is too low at these shares: it is measured against a spread with a floor."""
        outcomes = np.append(even_outcomes(shares.shape[1] - 1), 0)
        spread = shares @ outcomes**2 - (shares @ outcomes) ** 2
        factor = (spread + SPREAD_FLOOR / self._providers) / (spread + SPREAD_FLOOR / _CALIBRATED_PROVIDERS)
        return factor.clip(1, 1 / min(self._dispersion, 1))

    def _find_mode(
        self, schedules: np.ndarray, observed: np.ndarray, floors: np.ndarray, prior: Belief, start: np.ndarray
    ) -> None:
        """Gauss-Newton, with steps that are cut until they help."""
        target, size = 2 * np.sqrt(observed + floors), len(start)
        root = _whitener(prior.covariance)
        precision = root.T @ root
        leash = _LEASH * np.sqrt(prior.covariance.diagonal())

        def assess(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            shares, gradient = respond(parameters, schedules, self._may_decline, True)
            roots = np.sqrt(shares + floors)
            misfit, offset = self._whiten @ (target - 2 * roots), root @ (parameters - prior.mean)
            gradient /= roots[:, :, None]
            return np.vdot(misfit, misfit) + offset @ offset, misfit, gradient

        parameters = start
        loss, misfit, gradient = assess(parameters)
        for remaining in range(_MOST_STEPS, -1, -1):
            self._gradient = self._whiten @ gradient.reshape(len(schedules), observed.shape[1] * size)
            rows = self._gradient.reshape(-1, size)
            self._spread = _whitener(rows.T @ rows + precision)
            pull = self._spread @ (misfit.ravel() @ rows - precision @ (parameters - prior.mean))
            if not remaining or pull @ pull < _SETTLED:
                break
            step = pull @ self._spread
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            for cut in _CUTS:
                moved = (parameters + cut * step).clip(prior.mean - leash, prior.mean + leash)
                if (tried := assess(moved))[0] < loss:
                    parameters, (loss, misfit, gradient) = moved, tried
                    break
            else:
                break
        self.parameters, self._pulls = parameters, self._whiten.T @ misfit

    def _place(self, schedules: np.ndarray) -> np.ndarray:
        """Coordinates in which schedules are near if they make the top effort about as much better than the others."""
        felt = utility(self._warp, schedules) / self._rise
        values = felt @ self._table.T
        gains = np.log(np.maximum(values[:, -1:] - values[:, :-1], 0) + _LEAST_GAIN)
        appeal = values[:, -1:] * self._may_decline
        itself = (felt + _PAID_WEIGHT * schedules) * (_FELT_WEIGHT / felt.shape[1] ** 0.5)
        return np.hstack([_GAIN_WEIGHT * gains, _APPEAL_WEIGHT * appeal, itself])

    def _kernel(self, places: np.ndarray) -> np.ndarray:
        squared = (places**2).sum(axis=1)[:, None] + (self._places**2).sum(axis=1) - 2 * places @ self._places.T
        return self._amplitude * ((1 - _ROUGH_PART) / (1 + squared) + _ROUGH_PART / (1 + _ROUGHNESS * squared))

    def _corrected(self, modelled: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        roots = np.maximum(np.sqrt(modelled + _FLOOR) + kernel @ self._pulls / 2, np.sqrt(_FLOOR))
        shares = np.maximum(roots**2 - _FLOOR, 0) + 1e-12 * modelled
        return shares / shares.sum(axis=1, keepdims=True)
