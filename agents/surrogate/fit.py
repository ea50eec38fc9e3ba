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
from threadpoolctl import ThreadpoolController

from incentive_env.agents.surrogate.memory import Memory
from incentive_env.agents.surrogate.model import Belief, respond, whitener
from incentive_env.agents.surrogate.process import FLOOR, Process, corrected
from incentive_env.agents.surrogate.shifts import ANSCOMBE

_LEAST_NOISE = 0.06  # added to the measured dispersion, which covers performance only
_STALENESS = 0.003  # the variance that a row gains from each shift that could have passed unnoticed
_FADING = 0.1  # and from their number squared, so that old rounds do not rule out what may since have come to pay
_NOTICE_ROUNDS = 25  # for how long a small shift goes unnoticed
_DOUBT = 5e-4  # added to a share, so that an outcome that nobody reached is not certain
_MOST_STEPS = 6  # of Gauss-Newton
_SETTLED, _NEARLY_SETTLED = 0.5, 4  # gains in chi-square: one that is not worth a step, and one whose step is the last
_LONGEST_STEP, _CUTS = 2, (1, 0.3, 0.08)  # Parameters are logarithms, so a longer step leaves the linear model behind.
_LEASH = 6  # prior standard deviations: rounds that fit no market must not cause an overflow


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (It has a BLAS of its own, which the controller finds only once it is loaded.)

    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[Any]:
    """On matrices this small, BLAS's threads only wait for each other."""
    return _blas().limit(limits=1)


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return (rows * rows).sum(axis=-1)


class Fit:
    """The posterior. Schedules are in the model's unit, and shares have those who decline last.

    `population` is the number of providers that rounds are drawn from, if a round does not hold them all.
    """

    def __init__(self, memory: Memory, prior: Belief, start: np.ndarray, population: float | None = None) -> None:
        schedules, counts = memory.schedules, memory.counts
        totals = counts.sum(axis=1)
        self._prior, self._may_decline = prior, memory.seen_declines
        self._process = Process(schedules, start, population or memory.providers, memory.seen_declines)
        shift_rate = memory.shifts / max(memory.rounds, 1)
        missed = shift_rate * memory.ages  # the shifts that could have passed unnoticed since each row was played
        noise = (_LEAST_NOISE + memory.dispersion) / totals + (_STALENESS + _FADING * missed) * missed
        noise += _STALENESS * shift_rate * _NOTICE_ROUNDS + 1e-6 * self._process.variance
        self._whiten = whitener(self._process.covariances(schedules) + np.diag(noise))
        self._find_mode(schedules, counts / totals[:, None], (FLOOR + ANSCOMBE / totals)[:, None], prior, start)

    @property
    def belief(self) -> Belief:
        return Belief(self.parameters, self._spread.T @ self._spread)

    @property
    def log_evidence(self) -> float:
        """How well the prior explains the rounds, for comparing it with another prior on the same rounds."""
        narrowing = np.log(self._spread.diagonal()).sum() + np.linalg.slogdet(self._prior.precision)[1] / 2
        return float(narrowing - self._loss / 2)

    def shares(self, schedules: np.ndarray) -> np.ndarray:
        modelled, _ = respond(self.parameters, schedules, self._may_decline, False)
        return corrected(modelled, self._process.covariances(schedules) @ self._pulls)

    def deviations(self, schedules: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Schedules x sums: the standard deviations of sums of shares, whose `weights` are schedules x sums x shares.

        They are for planning, which gains from doubting rare outcomes more than the rounds warrant.
        """
        # The slopes at played schedules must cancel below, so all is taken where the fit last took its slopes.
        parameters, pulls = self._last_linearised
        modelled, gradient = respond(parameters, schedules, self._may_decline, True)
        covariances = self._process.covariances(schedules)
        shares, reach = corrected(modelled, covariances @ pulls), covariances @ self._whiten.T
        # Shares add up to 1, so only a weight's distance from the mean weight matters.
        by_root = (weights - weights @ shares[:, :, None]) * np.sqrt(shares + _DOUBT)[:, None]
        # What a parameter moves, less what the process moves back to stay with the rounds that were seen.
        by_parameter = (by_root / np.sqrt(modelled + FLOOR)[:, None]) @ gradient
        by_row = reach[:, None, :, None] * by_root[:, :, None]
        by_parameter -= (by_row.reshape(by_root[..., 0].size, -1) @ self._rows).reshape(by_parameter.shape)
        of_model = _squared_lengths(by_parameter @ self._spread.T)
        of_process = np.maximum(self._process.variance - _squared_lengths(reach), 0)
        return np.sqrt(of_model + _squared_lengths(by_root) * of_process[:, None])

    def _find_mode(
        self, schedules: np.ndarray, observed: np.ndarray, floors: np.ndarray, prior: Belief, start: np.ndarray
    ) -> None:
        """Gauss-Newton, with steps that are cut until they help."""
        target, size = 2 * np.sqrt(observed + floors), len(start)

        def assess(parameters: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
            misfit, offset = self._whiten @ (target - 2 * np.sqrt(shares + floors)), parameters - prior.mean
            return np.vdot(misfit, misfit) + offset @ prior.precision @ offset, misfit

        parameters = start
        for _ in range(_MOST_STEPS):
            shares, gradient = respond(parameters, schedules, self._may_decline, True)
            loss, misfit = assess(parameters, shares)
            self._last_linearised = parameters, self._whiten.T @ misfit
            gradient *= (1 / np.sqrt(shares + floors))[:, :, None]
            self._rows = (self._whiten @ gradient.reshape(len(schedules), observed.shape[1] * size)).reshape(-1, size)
            self._spread = whitener(self._rows.T @ self._rows + prior.precision)
            pull = self._spread @ (misfit.ravel() @ self._rows - prior.precision @ (parameters - prior.mean))
            if (gain := pull @ pull) < _SETTLED:
                break
            step, leash = pull @ self._spread, _LEASH * np.sqrt(prior.covariance.diagonal())
            step /= max(1, np.abs(step).max() / _LONGEST_STEP)
            for cut in _CUTS:
                moved = np.minimum(np.maximum(parameters + cut * step, prior.mean - leash), prior.mean + leash)
                moved_loss, moved_misfit = assess(moved, respond(moved, schedules, self._may_decline, False)[0])
                if moved_loss < loss:
                    parameters, loss, misfit = moved, moved_loss, moved_misfit
                    break
            if parameters is not moved or gain < _NEARLY_SETTLED:
                break
        self.parameters, self._loss, self._pulls = parameters, loss, self._whiten.T @ misfit
