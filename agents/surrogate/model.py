"""The surrogate's picture of providers, every part of which is learned.

Providers value an incentive by a rising utility, pick the one of a few efforts whose expected utility best repays its
cost, and reach an outcome by that effort's row of a table. Some may decline instead.

- The utility is piecewise linear, with a free slope on each piece.
- A row of the table is a bump of free place and width, times a free correction at each outcome.
- Effort a costs scale * a ** power, where powers take a few values. So the efforts in use lie on the upper hull of
  value against cost, and the share of providers who climb an edge of the hull is the share whose scale is below that
  edge's slope.
- Scales follow a Weibull law, whose unit is also the utility's, with a free density in each band of its hazard. Without
  the bands, a few stubborn providers would pass for a utility that has stopped rising, and no higher bonus be tried.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy

from incentive_env.model.schedules import even_outcomes
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.jit import jit

# Incentives are in units of the largest on the grid. The pieces are short near 0, where cheap schedules differ.
KNOTS = np.array([-1, -0.65, -0.45, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.45, 0.65, 1])
EFFORTS = np.linspace(0, 1, 5)
POWER_SPREAD = np.array([-1.2, -0.35, 0.35, 1.2])
_BANDS, _BAND_WIDTH = 8, 0.6
_GROUPS = 2  # The lower and the higher powers have bands of their own.
_CORRECTION_KNOTS = 7
_EVERYONE = 8.0  # the logarithm of a hazard at which everyone climbs

# The belief about money. Its means are logarithms.
_MONEY_SLOPE, _MONEY_BENDING = 0.1, 0.06  # The largest pay moves most providers, and the utility hardly bends.
_THICKENING, _THICKEST = 0.9, 2.5  # Each band is denser than the last, so that some finite pay moves everyone.
_ONE_PROVIDERS_SHAPE = 2.5  # The fewer the providers, the more the response is one sharp step.
_MONEY_POWER = -0.3  # Contract markets have few efforts, so providers mostly skip those in between.
_FREER_PEAK, _FREER_TABLE = 1.5, 3.5  # factors on deviations, which let the table take any form

# Where each parameter stands. The logarithms of the utility's slopes come first, then those of the bands' densities.
PIECES = len(KNOTS) - 1
SHAPE, POWER, SPREAD = PIECES + _BANDS * _GROUPS + np.arange(3)  # of the costs, as logarithms
JOIN, JOIN_VALUE, JOIN_EFFORT = SPREAD + 1 + np.arange(3)  # of the odds of taking part
LOW, HIGH, BEND, SHARP, SHARP_TREND, CORRECTIONS = JOIN_EFFORT + 1 + np.arange(6)  # of the table

# The outer pieces go on for ever, since a past schedule may lie outside today's range.
_PIECE_ENDS = np.array([-np.inf, *KNOTS[1:-1], np.inf])
_PIECE_STARTS = np.where(KNOTS[:-1] >= 0, KNOTS[:-1], KNOTS[1:])  # the end of each that is nearer 0


def whitener(covariance: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    if not len(covariance):
        return covariance
    factor, failed = scipy.linalg.lapack.dpotrf(covariance, lower=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance must be positive definite")
    return scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


@dataclass(frozen=True)
class Belief:
    """A normal law over the parameters."""

    mean: np.ndarray
    covariance: np.ndarray

    @cached_property
    def precision(self) -> np.ndarray:
        root = whitener(self.covariance)
        return root.T @ root


@lru_cache(maxsize=8)
def correction_basis(outcomes: int) -> np.ndarray:
    """Efforts x outcomes x corrections: what each correction adds to the logarithm of the table."""
    places, knots = even_outcomes(outcomes), np.linspace(0, 1, min(outcomes, _CORRECTION_KNOTS))
    hats = np.array([np.interp(places, knots, row) for row in np.eye(len(knots))]).T
    # The end outcomes also collect whatever lies beyond them.
    common = np.hstack([0.4 * hats, 0.6 * np.eye(outcomes)[:, [0, -1]]])
    trend = 0.4 * hats * (2 * EFFORTS - 1)[:, None, None]
    return np.concatenate([np.broadcast_to(common, (len(EFFORTS), *common.shape)), trend], axis=2)


@lru_cache(maxsize=8)
def first_belief(outcomes: int) -> Belief:
    """Before any round: effort raises outcomes, and a further unit of incentive probably counts less than the first."""
    middles, bands = (KNOTS[1:] + KNOTS[:-1]) / 2, np.tile(np.arange(_BANDS), _GROUPS)
    # The slopes may rise together, fall away from 0, favour fines or bonuses, and bend smoothly.
    slopes = (
        1
        + 3**2 * np.outer(abs(middles), abs(middles))
        + 1.5**2 * np.outer(middles, middles)
        + np.exp(-0.5 * (np.subtract.outer(middles, middles) / 0.25) ** 2)
        + 0.15**2 * np.eye(PIECES)
    )
    # A far band holds few providers, so its density is the less certain.
    band_means, band_deviations = (bands / (_BANDS - 1)) ** 2, np.minimum(0.4 * np.exp(bands * _BAND_WIDTH / 2), 1.4)
    mean_and_deviation = {
        SHAPE: (0.0, 0.3),
        POWER: (0.1, 0.4),
        SPREAD: (-0.5, 0.3),
        JOIN: (1.0, 2.0),
        JOIN_VALUE: (0.4, 0.7),
        JOIN_EFFORT: (0.5, 1.0),
        LOW: (0.0, 0.2),
        HIGH: (0.95, 0.2),
        BEND: (0.0, 0.12),
        SHARP: (2.9, 0.8),
        SHARP_TREND: (0.0, 0.3),
    }
    means, deviations = np.array(list(mean_and_deviation.values())).T
    corrections = correction_basis(outcomes).shape[2]
    covariance = np.diag(np.concatenate([np.zeros(PIECES), band_deviations, deviations, np.ones(corrections)]) ** 2)
    covariance[:PIECES, :PIECES] = slopes
    return Belief(np.concatenate([1.8 - 4 * abs(middles), band_means, means, np.zeros(corrections)]), covariance)


@lru_cache(maxsize=8)
def money_belief(outcomes: int, providers: int, any_table: bool = False) -> Belief:
    """Before any round, where incentives are money: each unit counts about the same, and costs have a highest value."""
    first = first_belief(outcomes)
    mean, covariance = first.mean.copy(), first.covariance.copy()
    mean[:PIECES], covariance[:PIECES, :PIECES] = _MONEY_SLOPE, 1 + _MONEY_BENDING**2 * covariance[:PIECES, :PIECES]
    mean[PIECES:SHAPE] = np.minimum(_THICKENING * np.tile(np.arange(_BANDS), _GROUPS), _THICKEST)
    covariance[PIECES:SHAPE, PIECES:SHAPE] *= 2  # Where that highest value lies is not known.
    mean[SHAPE] += _ONE_PROVIDERS_SHAPE / providers**0.5
    mean[POWER] = _MONEY_POWER
    if any_table:
        covariance[HIGH, HIGH] *= _FREER_PEAK**2
        covariance[CORRECTIONS:, CORRECTIONS:] *= _FREER_TABLE**2
    return Belief(mean, covariance)


def loosened(belief: Belief, outcomes: int) -> Belief:
    """What a belief about one market says of the next: it moves part of the way back to the first belief."""
    first = first_belief(outcomes)
    kept = np.full(len(first.mean), 0.9)
    kept[:PIECES], kept[HIGH] = 0.6, 0.5  # What incentives are worth, and what effort achieves, change most.
    both = np.outer(kept, kept)
    return Belief(
        first.mean + kept * (belief.mean - first.mean), both * belief.covariance + (1 - both) * first.covariance
    )


@jit(error_model="numpy")
def utility(parameters: np.ndarray, schedules: np.ndarray) -> np.ndarray:
    """The utility of each incentive in a table of schedules. No incentive has a utility of 0."""
    felt = np.zeros(schedules.shape)
    incentives, sums = schedules.ravel(), felt.ravel()
    for piece in range(PIECES):
        slope = np.exp(parameters[piece])
        for i in range(len(sums)):
            sums[i] += slope * _length_within(piece, incentives[i])
    return felt


def outcome_table(parameters: np.ndarray, outcomes: int) -> np.ndarray:
    """Efforts x outcomes."""
    return _outcome_table(parameters, correction_basis(outcomes))[0]


def respond(
    parameters: np.ndarray, schedules: np.ndarray, may_decline: bool, with_gradient: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each schedule's shares, with those who decline last; and schedules x shares x parameters of their derivatives."""
    count, outcomes = schedules.shape
    shares, felt = np.zeros((count, outcomes + 1)), utility(parameters, schedules)
    gradient = np.zeros((count * with_gradient, outcomes + 1, len(parameters)))
    table, d_table = _outcome_table(parameters, correction_basis(outcomes))
    _respond(parameters, table, d_table, schedules, felt, may_decline, shares, gradient)
    return shares, gradient


@jit(error_model="numpy")
def _outcome_table(parameters: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Efforts x outcomes, and its derivatives."""
    efforts, outcomes, corrections = basis.shape
    table, gradient = np.empty((efforts, outcomes)), np.zeros((efforts, outcomes, len(parameters)))
    for j in range(efforts):
        effort, highest, total = EFFORTS[j], -np.inf, 0.0
        arch = 4 * effort * (1 - effort)
        place = parameters[LOW] * (1 - effort) + parameters[HIGH] * effort + parameters[BEND] * arch
        sharpness = np.exp(parameters[SHARP] + parameters[SHARP_TREND] * (2 * effort - 1))
        for k in range(outcomes):
            gap = k / (outcomes - 1) - place
            table[j, k], pull = -sharpness * gap**2, 2 * sharpness * gap
            row = gradient[j, k]
            row[LOW], row[HIGH], row[BEND] = pull * (1 - effort), pull * effort, pull * arch
            row[SHARP], row[SHARP_TREND] = table[j, k], table[j, k] * (2 * effort - 1)
            for c in range(corrections):
                table[j, k] += basis[j, k, c] * parameters[CORRECTIONS + c]
                row[CORRECTIONS + c] = basis[j, k, c]
            highest = max(highest, table[j, k])
        for k in range(outcomes):
            table[j, k] = np.exp(table[j, k] - highest)
            total += table[j, k]
        for k in range(outcomes):
            table[j, k] /= total
        for p in range(LOW, len(parameters)):
            mean = 0.0
            for k in range(outcomes):
                mean += table[j, k] * gradient[j, k, p]
            for k in range(outcomes):
                gradient[j, k, p] = table[j, k] * (gradient[j, k, p] - mean)
    return table, gradient


@inlined
def _length_within(piece: int, incentive: float) -> float:
    """How much of the way from 0 to an incentive lies within a piece of the utility."""
    return min(max(incentive, _PIECE_ENDS[piece]), _PIECE_ENDS[piece + 1]) - _PIECE_STARTS[piece]


@inlined
def _climb(
    growths: np.ndarray, costs: np.ndarray, values: np.ndarray, mix: np.ndarray, d_mix: np.ndarray, by_value: np.ndarray
) -> None:
    """Add to `mix` the share of providers who move to or from each effort. `growths` are exp(parameters).

    If `d_mix` has columns, add the derivatives by the parameters of cost to it, and those by `values` to `by_value`.
    """
    shape, weight = growths[SHAPE], 1 / len(POWER_SPREAD)
    for g in range(len(POWER_SPREAD)):
        here = 0
        while True:
            there, gain, cost = here, 1e-9, 1.0
            for j in range(here + 1, len(EFFORTS)):
                if (values[j] - values[here]) * cost > gain * (costs[0, g, j] - costs[0, g, here]):
                    there, gain, cost = j, values[j] - values[here], costs[0, g, j] - costs[0, g, here]
            if there == here:
                break
            exponent = shape * np.log(gain / cost)
            if not exponent < _EVERYONE:  # A NaN stops here too, before it becomes an index.
                exponent = _EVERYONE
            hazard = np.exp(exponent)
            first = PIECES + _BANDS * (g * _GROUPS // len(POWER_SPREAD))
            last = first + min(int(hazard / _BAND_WIDTH), _BANDS - 1)
            passed = within = (hazard - (last - first) * _BAND_WIDTH) * growths[last]
            for band in range(first, last):
                passed += _BAND_WIDTH * growths[band]
            staying = weight * np.exp(-passed)
            mix[here] -= weight - staying
            mix[there] += weight - staying
            if d_mix.shape[1]:
                rate = staying * hazard * growths[last]
                by_power = -rate * shape * (costs[1, g, there] - costs[1, g, here]) / cost
                for j, sign in ((here, -1.0), (there, 1.0)):
                    by_value[j, there] += sign * rate * shape / gain
                    by_value[j, here] -= sign * rate * shape / gain
                    for band in range(first, last):
                        d_mix[j, band] += sign * staying * _BAND_WIDTH * growths[band]
                    d_mix[j, last] += sign * staying * within
                    d_mix[j, SHAPE] += sign * rate * exponent
                    d_mix[j, POWER] += sign * by_power
                    d_mix[j, SPREAD] += sign * by_power * growths[SPREAD] * POWER_SPREAD[g]
            here = there


@jit(error_model="numpy")
def _respond(
    parameters: np.ndarray,
    table: np.ndarray,
    d_table: np.ndarray,
    schedules: np.ndarray,
    felt: np.ndarray,
    may_decline: bool,
    shares: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill `shares`, and `gradient` if it has rows. A name that starts with d_ holds derivatives by the parameters."""
    efforts, outcomes = len(EFFORTS), table.shape[1]
    size = len(parameters) if len(gradient) else 0
    growths = np.empty(len(parameters))
    for p in range(LOW):
        growths[p] = np.exp(parameters[p])
    # For each power and effort: the cost at a scale of 1, and its derivative by the logarithm of the power.
    costs = np.zeros((2, len(POWER_SPREAD), efforts))
    for g in range(len(POWER_SPREAD)):
        power = np.exp(parameters[POWER] + growths[SPREAD] * POWER_SPREAD[g])
        for j in range(1, efforts):
            costs[0, g, j] = EFFORTS[j] ** power
            costs[1, g, j] = costs[0, g, j] * np.log(EFFORTS[j]) * power
    values, mix, by_value = np.empty(efforts), np.empty(efforts), np.zeros((efforts, efforts))
    d_values, d_mix = np.zeros((efforts, size)), np.zeros((efforts, size))
    for i in range(len(schedules)):
        for j in range(efforts):
            mix[j], value = 0.0 if j else 1.0, 0.0
            for k in range(outcomes):
                value += table[j, k] * felt[i, k]
            values[j] = value
        if size:
            for j in range(efforts):
                for p in range(size):
                    d_values[j, p] = d_mix[j, p] = 0.0
            for k in range(outcomes):
                for piece in range(PIECES):
                    rise = growths[piece] * _length_within(piece, schedules[i, k])
                    if rise:
                        for j in range(efforts):
                            d_values[j, piece] += table[j, k] * rise
                worth = felt[i, k]
                if worth:
                    for j in range(efforts):
                        for p in range(LOW, size):
                            d_values[j, p] += worth * d_table[j, k, p]
        _climb(growths, costs, values, mix, d_mix, by_value)
        for j in range(efforts):
            for other in range(efforts if size else 0):
                rate = by_value[j, other]
                if rate:
                    by_value[j, other] = 0.0
                    for p in range(size):
                        d_mix[j, p] += rate * d_values[other, p]
            joining, join_value = 1.0, growths[JOIN_VALUE]
            if may_decline:
                joining /= 1 + np.exp(parameters[JOIN_EFFORT] * EFFORTS[j] - parameters[JOIN] - join_value * values[j])
                shares[i, outcomes] += mix[j] * (1 - joining)
                if size:
                    rate = mix[j] * joining * (1 - joining)
                    for p in range(size):
                        d_mix[j, p] = joining * d_mix[j, p] + rate * join_value * d_values[j, p]
                    d_mix[j, JOIN] += rate
                    d_mix[j, JOIN_VALUE] += rate * join_value * values[j]
                    d_mix[j, JOIN_EFFORT] -= rate * EFFORTS[j]
                    for p in range(size):
                        gradient[i, outcomes, p] -= d_mix[j, p]
            joined = max(mix[j], 0.0) * joining
            for k in range(outcomes):
                chance = table[j, k]
                shares[i, k] += joined * chance
                for p in range(size):
                    gradient[i, k, p] += chance * d_mix[j, p] + joined * d_table[j, k, p]
