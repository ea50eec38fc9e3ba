"""What an account takes providers to be like before it sees a round, and how late it takes them to respond."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.belief.evidence import Evidence
from incentive_env.agents.surrogate.model import (
    CORRECTIONS,
    HIGH,
    LOW,
    PIECES,
    POWER,
    SHAPE,
    SHARP,
    Belief,
    first_belief,
)


class Premise(NamedTuple):
    sated: bool  # whether large incentives soon stop counting, as the surrogate expects
    power: float  # providers feel pay to this power: below 1, the first cent counts most
    blurred: bool  # whether outcomes may follow effort only loosely, so that much is achieved for no pay
    leaps: bool = False  # whether providers make either no effort or all that they can

    def felt(self, schedules: np.ndarray) -> np.ndarray:
        return np.sign(schedules) * np.abs(schedules) ** self.power


# Each with the logarithm of its odds before any round: in the env's own terms, and in a scheme that counts in money,
# where a bonus is small beside a wage and so is valued at about its face.
PREMISES = {
    Premise(True, 1, False): (0, -2),
    Premise(True, 1, True): (0, -1),
    Premise(False, 1, True): (0, 0),
    Premise(False, 1, True, True): (0, 0.5),
    Premise(False, 1, False): (0, -1.5),
    Premise(False, 0.55, True): (0, -1),
    Premise(False, 0.55, False): (0, -2),
    Premise(False, 0.3, True): (-0.5, -1),
    Premise(False, 0.3, False): (-0.5, -2),
}

_BLURRED_TABLE = {LOW: (0.2, 0.25), HIGH: (0.85, 0.25), SHARP: (1.7, 0.9)}  # means and deviations
_SHAPE, _SHAPE_DEVIATION = -0.2, 0.6  # of the logarithm of the costs' Weibull shape: they may be spread very widely
_LEAPING_POWER = -1.5  # the logarithm of a power under which the first step of effort costs nearly all
_BLURRED_CORRECTIONS = 1.5  # their deviation
_SLOPE, _SLOPE_DEVIATION, _KEPT_BENDING = 0.7, 1.2, 0.02  # of the logarithm of a utility that is nearly straight


@lru_cache(maxsize=32)
def prior_of(premise: Premise, outcomes: int) -> Belief:
    first = first_belief(outcomes)
    mean, covariance = first.mean.copy(), first.covariance.copy()
    if not premise.sated:
        mean[:PIECES] = _SLOPE
        covariance[:PIECES, :PIECES] = _SLOPE_DEVIATION**2 + _KEPT_BENDING * covariance[:PIECES, :PIECES]
        mean[SHAPE], covariance[SHAPE, SHAPE] = _SHAPE, _SHAPE_DEVIATION**2
    if premise.blurred:
        for place, (centre, deviation) in _BLURRED_TABLE.items():
            mean[place], covariance[place, place] = centre, deviation**2
        covariance[CORRECTIONS:, CORRECTIONS:] *= _BLURRED_CORRECTIONS**2
    if premise.leaps:
        mean[POWER] = _LEAPING_POWER
    return Belief(mean, covariance)


class Exposure(NamedTuple):
    """The schedules that providers were responding to."""

    schedules: np.ndarray
    mixing: np.ndarray | None  # rows x schedules: the share who respond to each. With None, each row has its own.

    def rows(self, kept: np.ndarray) -> "Exposure":
        return (
            Exposure(self.schedules[kept], None) if self.mixing is None else Exposure(self.schedules, self.mixing[kept])
        )

    def mixed(self, values: np.ndarray) -> np.ndarray:
        """For each row, from values for each schedule."""
        return values if self.mixing is None else np.tensordot(self.mixing, values, 1)


@dataclass(frozen=True)
class Lag:
    """How much of a round's response is to the schedules before it."""

    weight: float = 0
    fades: bool = True  # over all earlier rounds, or else it goes to the last one alone
    blends: bool = False  # all respond to a blend of the schedules, or else each provider to one of them

    @property
    def mixes(self) -> bool:
        return bool(self.weight) and not self.blends

    def exposure(self, evidence: Evidence) -> Exposure:
        own = np.eye(len(evidence))
        weights = own.copy()  # what each row's response owes to each row's schedule
        for row in range(1, len(evidence) if self.weight else 0):
            if evidence.rounds[row] == 1:
                weights[row] = (1 - self.weight) * own[row] + self.weight * (weights if self.fades else own)[row - 1]
        return Exposure(evidence.schedules, weights) if self.mixes else Exposure(weights @ evidence.schedules, None)
