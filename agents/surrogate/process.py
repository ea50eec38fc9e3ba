"""The Gaussian process over schedules that takes up what the model of providers misses."""

import numpy as np

from incentive_env.agents.surrogate.model import outcome_table, utility
from incentive_env.support.compiler.jit import jit

FLOOR = 0.002  # added to a share under the root, whose slope at 0 would be endless

# Its variance. Each provider responds in jumps, so a market of few lies further from any smooth model.
_MISFIT, _MISFIT_PER_PROVIDER = 0.002, 0.1
_ROUGH_PART, _ROUGHNESS = 0.1, 40  # the part of it that stands for those jumps, and how much sooner that part fades
# How far apart it takes two schedules to be.
_GAIN_WEIGHT, _LEAST_GAIN = 1.8, 0.05  # Effort follows the ratio of gains, unless both are too small to move anyone.
_APPEAL_WEIGHT = 8  # Declining turns on a small change in what the schedule is worth.
_FELT_WEIGHT, _PAID_WEIGHT = 0.6, 0.3  # The schedule counts a little itself: the table and the utility are estimates.

_ENDS = np.array([[-1.0, 1.0]])


class Process:
    """Schedules are near if, by the model's `parameters`, they make the top effort about as much better than others."""

    def __init__(self, played: np.ndarray, parameters: np.ndarray, providers: float, may_decline: bool) -> None:
        self.variance = _MISFIT + _MISFIT_PER_PROVIDER / providers
        self._parameters, self._may_decline = parameters, may_decline
        self._table = outcome_table(parameters, played.shape[1])
        lowest, highest = utility(parameters, _ENDS)[0]
        self._rise = highest - lowest
        self._played = self._places(played)

    def covariances(self, schedules: np.ndarray) -> np.ndarray:
        """Schedules x the schedules that were played."""
        return _covariances(self._places(schedules), self._played, self.variance)

    def _places(self, schedules: np.ndarray) -> np.ndarray:
        felt = utility(self._parameters, schedules) / self._rise
        return _places(schedules, felt, self._table, self._may_decline)


@jit(error_model="numpy")
def _places(schedules: np.ndarray, felt: np.ndarray, table: np.ndarray, may_decline: bool) -> np.ndarray:
    """Schedules x coordinates: the top effort's gain over each other one, its own value, and then the schedule."""
    efforts, outcomes = table.shape
    places = np.empty((len(schedules), efforts + outcomes))
    for i in range(len(schedules)):
        top_value = 0.0
        for k in range(outcomes):
            top_value += table[-1, k] * felt[i, k]
            places[i, efforts + k] = (felt[i, k] + _PAID_WEIGHT * schedules[i, k]) * (_FELT_WEIGHT / outcomes**0.5)
        places[i, efforts - 1] = _APPEAL_WEIGHT * top_value if may_decline else 0.0
        for j in range(efforts - 1):
            gain = top_value
            for k in range(outcomes):
                gain -= table[j, k] * felt[i, k]
            places[i, j] = _GAIN_WEIGHT * np.log(max(gain, 0.0) + _LEAST_GAIN)
    return places


@jit(error_model="numpy")
def _covariances(places: np.ndarray, others: np.ndarray, variance: float) -> np.ndarray:
    covariances = np.empty((len(places), len(others)))
    for i in range(len(places)):
        for other in range(len(others)):
            squared = 0.0
            for c in range(places.shape[1]):
                gap = places[i, c] - others[other, c]
                squared += gap * gap
            smooth, rough = 1 / (1 + squared), 1 / (1 + _ROUGHNESS * squared)
            covariances[i, other] = variance * (smooth + _ROUGH_PART * (rough - smooth))
    return covariances


@jit(error_model="numpy")
def corrected(modelled: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """The model's shares, with `corrections` added to twice their roots."""
    shares = np.empty(modelled.shape)
    for i in range(len(shares)):
        total = 0.0
        for k in range(modelled.shape[1]):
            root = max(np.sqrt(modelled[i, k] + FLOOR) + corrections[i, k] / 2, 0.0)
            shares[i, k] = max(root * root - FLOOR, 0.0) + 1e-12 * modelled[i, k]  # so that the total is never 0
            total += shares[i, k]
        for k in range(modelled.shape[1]):
            shares[i, k] /= total
    return shares
