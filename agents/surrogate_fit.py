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
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from incentive_env.agents.surrogate_memory import Memory
from incentive_env.agents.surrogate_model import Belief, respond, utility, table_of

H = dict(floor=0.002, a0=0.004, a1=0.3, length=0.5, rough=0.1, raw=0.3, level=0.3, settled=0.5, stale=0.003, iters=6, val=4.0, felt=.15, noise=0.12, off=.1, lev=2., open=.25, eps=.4, sharpk=40., disp=1., diff=0.0)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """On matrices this small, BLAS's threads only wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _whitener(covariance: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    if not len(covariance):
        return covariance
    return lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]


class Fit:
    """The posterior. Schedules are in units of the largest incentive, and shares have those who decline last."""

    def __init__(self, memory: Memory, prior: Belief, start: np.ndarray) -> None:
        schedules, counts = memory.schedules, memory.counts
        totals = counts.sum(axis=1)
        self._may_decline = memory.seen_declines
        # Each provider responds in jumps, so a market of few lies further from any smooth model.
        self._amplitude = H["a0"] + H["a1"] / memory.providers
        self._warp = start
        self._table = table_of(start, schedules.shape[1])
        self._places = self._place(schedules)
        noise = (H["noise"] + H["disp"] * memory.dispersion) / totals + H["stale"] * memory.ages * memory.shifts / max(memory.rounds, 1)
        self._whiten = _whitener(self._kernel(self._places) + np.diag(noise))
        self._find_mode(schedules, counts / totals[:, None], (H["floor"] + H["eps"] / totals)[:, None], prior, start)

    @property
    def belief(self) -> Belief:
        return Belief(self.parameters, self._spread.T @ self._spread)

    def shares(self, schedules: np.ndarray) -> np.ndarray:
        modelled, _ = respond(self.parameters, schedules, self._may_decline, False)
        return self._corrected(modelled, self._kernel(self._place(schedules)))

    def deviations(self, schedules: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Schedules x sums: the standard deviations of sums of shares, whose `weights` are schedules x sums x shares."""
        modelled, gradient = respond(self.parameters, schedules, self._may_decline, True)
        kernel = self._kernel(self._place(schedules))
        shares, reach = self._corrected(modelled, kernel), kernel @ self._whiten.T
        gradient /= np.sqrt(modelled + H["floor"])[:, :, None]
        gradient -= (reach @ self._gradient).reshape(gradient.shape)
        # Shares add up to 1, so only a weight's distance from the mean weight matters.
        by_root = (weights - weights @ shares[:, :, None]) * np.sqrt(shares + H["floor"] * self._open(shares))[:, None]
        of_model = (by_root @ gradient).reshape(-1, len(self.parameters)) @ self._spread.T
        of_process = (by_root**2).sum(axis=2) * (self._amplitude - (reach**2).sum(axis=1)).clip(0)[:, None]
        return np.sqrt((of_model**2).sum(axis=1).reshape(of_process.shape) + of_process)

    def _open(self, shares):
        return H["open"]

    def _find_mode(
        self, schedules: np.ndarray, observed: np.ndarray, floors: np.ndarray, prior: Belief, start: np.ndarray
    ) -> None:
        """Gauss-Newton, with steps that are cut until they help."""
        target, size = 2 * np.sqrt(observed + floors), len(start)
        root = _whitener(prior.covariance)
        precision = root.T @ root

        def assess(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            shares, gradient = respond(parameters, schedules, self._may_decline, True)
            roots = np.sqrt(shares + floors)
            misfit, offset = self._whiten @ (target - 2 * roots), root @ (parameters - prior.mean)
            gradient /= roots[:, :, None]
            return np.vdot(misfit, misfit) + offset @ offset, misfit, gradient

        parameters = start
        loss, misfit, gradient = assess(parameters)
        for remaining in range(int(H["iters"]), -1, -1):
            self._gradient = self._whiten @ gradient.reshape(len(schedules), observed.shape[1] * size)
            rows = self._gradient.reshape(-1, size)
            self._spread = _whitener(rows.T @ rows + precision)
            pull = self._spread @ (misfit.ravel() @ rows - precision @ (parameters - prior.mean))
            if not remaining or pull @ pull < H["settled"]:
                break
            step = pull @ self._spread
            step /= max(1, np.abs(step).max() / 2)
            for cut in (1, 0.3, 0.08):
                if (tried := assess(parameters + cut * step))[0] < loss:
                    parameters, (loss, misfit, gradient) = parameters + cut * step, tried
                    break
            else:
                break
        self.parameters, self._pulls = parameters, self._whiten.T @ misfit

    def _place(self, schedules: np.ndarray) -> np.ndarray:
        """Coordinates in which schedules are near if providers feel them alike. A common rise counts for little."""
        felt = utility(self._warp, schedules)
        values = felt @ self._table.T
        gains = np.log(np.maximum(values[:, -1:] - values[:, :-1], 0) + H["off"] / 2)
        return np.concatenate([gains * (H["val"] / np.sqrt(values.shape[1])), values[:, -1:] * (H["val"] * H["lev"] * self._may_decline), (felt + H["raw"] * schedules) * (4 * H["felt"] / np.sqrt(felt.shape[1]))], axis=1)

    def _kernel(self, places: np.ndarray) -> np.ndarray:
        squared = cdist(places, self._places, "sqeuclidean")
        return self._amplitude * ((1 - H["rough"]) / (1 + squared) + H["rough"] / (1 + H["sharpk"] * squared))

    def _corrected(self, modelled: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        roots = np.maximum(np.sqrt(modelled + H["floor"]) + kernel @ self._pulls / 2, np.sqrt(H["floor"]))
        shares = np.maximum(roots**2 - H["floor"], 0) + 1e-12 * modelled
        return shares / shares.sum(axis=1, keepdims=True)
