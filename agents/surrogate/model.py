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
from functools import lru_cache

import numpy as np

from incentive_env.model.schedules import even_outcomes
from incentive_env.support.compiler.jit import jit

# Incentives are in units of the largest on the grid. The pieces are short near 0, where cheap schedules differ.
KNOTS = np.array([-1, -0.65, -0.45, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.45, 0.65, 1])
EFFORTS = np.linspace(0, 1, 5)
POWER_SPREAD = np.array([-1.2, -0.35, 0.35, 1.2])
_BANDS, _BAND_WIDTH = 8, 0.6
_GROUPS = 2  # The lower and the higher powers have bands of their own.
_CORRECTION_KNOTS = 7
_EVERYONE = 8.0  # the logarithm of a hazard at which everyone climbs

# Where each parameter stands. The logarithms of the utility's slopes come first, then those of the bands' densities.
PIECES = len(KNOTS) - 1
SHAPE, POWER, SPREAD = PIECES + _BANDS * _GROUPS + np.arange(3)  # of the costs, as logarithms
JOIN, JOIN_VALUE, JOIN_EFFORT = SPREAD + 1 + np.arange(3)  # of the odds of taking part
LOW, HIGH, BEND, SHARP, SHARP_TREND, CORRECTIONS = JOIN_EFFORT + 1 + np.arange(6)  # of the table

# The outer pieces go on for ever, since a past schedule may lie outside today's range.
_PIECE_ENDS = np.array([-np.inf, *KNOTS[1:-1], np.inf])


@dataclass(frozen=True)
class Belief:
    """A normal law over the parameters."""

    mean: np.ndarray
    covariance: np.ndarray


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


def loosened(belief: Belief, outcomes: int) -> Belief:
    """What a belief about one market says of the next: it moves part of the way back to the first belief."""
    first = first_belief(outcomes)
    kept = np.full(len(first.mean), 0.9)
    kept[:PIECES], kept[HIGH] = 0.6, 0.5  # What incentives are worth, and what effort achieves, change most.
    both = np.outer(kept, kept)
    return Belief(
        first.mean + kept * (belief.mean - first.mean), both * belief.covariance + (1 - both) * first.covariance
    )


def utility(parameters: np.ndarray, incentives: np.ndarray) -> np.ndarray:
    """The utility of incentives from -1 to 1, up to a constant."""
    rise = np.zeros(len(KNOTS))
    np.cumsum(np.exp(parameters[:PIECES]) * (KNOTS[1:] - KNOTS[:-1]), out=rise[1:])
    return np.interp(incentives, KNOTS, rise)


def outcome_table(parameters: np.ndarray, outcomes: int) -> np.ndarray:
    """Efforts x outcomes."""
    return _outcome_table(parameters, correction_basis(outcomes))[0]


def respond(
    parameters: np.ndarray, schedules: np.ndarray, may_decline: bool, with_gradient: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each schedule's shares, with those who decline last; and schedules x shares x parameters of their derivatives."""
    count, outcomes = schedules.shape
    shares = np.zeros((count, outcomes + 1))
    gradient = np.zeros((count * with_gradient, outcomes + 1, len(parameters)))
    _respond(parameters, correction_basis(outcomes), schedules, may_decline, shares, gradient)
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


@jit(error_model="numpy")
def _effort_costs(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Powers x efforts at a scale of 1, and their derivatives by the logarithm of the power."""
    costs, by_power = np.zeros((len(POWER_SPREAD), len(EFFORTS))), np.zeros((len(POWER_SPREAD), len(EFFORTS)))
    for g in range(len(POWER_SPREAD)):
        power = np.exp(parameters[POWER] + np.exp(parameters[SPREAD]) * POWER_SPREAD[g])
        for j in range(1, len(EFFORTS)):
            costs[g, j] = EFFORTS[j] ** power
            by_power[g, j] = costs[g, j] * np.log(EFFORTS[j]) * power
    return costs, by_power


@jit(error_model="numpy")
def _climb(
    parameters: np.ndarray,
    costs: np.ndarray,
    by_power: np.ndarray,
    densities: np.ndarray,
    values: np.ndarray,
    d_values: np.ndarray,
    mix: np.ndarray,
    d_mix: np.ndarray,
) -> None:
    """Fill `mix` with the share of providers at each effort, and `d_mix` with its derivatives if it has columns."""
    shape, spread, weight = np.exp(parameters[SHAPE]), np.exp(parameters[SPREAD]), 1 / len(costs)
    mix[:], d_mix[:] = 0.0, 0.0
    mix[0] = 1.0
    for g in range(len(costs)):
        here = 0
        while True:
            there, slope = here, 1e-9
            for j in range(here + 1, len(values)):
                if values[j] - values[here] > slope * (costs[g, j] - costs[g, here]):
                    there, slope = j, (values[j] - values[here]) / (costs[g, j] - costs[g, here])
            if there == here:
                break
            exponent = shape * np.log(slope)
            if not exponent < _EVERYONE:  # A NaN stops here too, before it becomes an index.
                exponent = _EVERYONE
            hazard = np.exp(exponent)
            first = _BANDS * (g * _GROUPS // len(costs))
            last = first + min(int(hazard / _BAND_WIDTH), _BANDS - 1)
            beyond = hazard - (last - first) * _BAND_WIDTH
            staying = np.exp(-_BAND_WIDTH * densities[first:last].sum() - beyond * densities[last])
            mix[here] -= weight * (1 - staying)
            mix[there] += weight * (1 - staying)
            if d_mix.shape[1]:
                rate = weight * staying * hazard * densities[last]
                by_value = rate * shape / (values[there] - values[here])
                by_cost = -rate * shape * (by_power[g, there] - by_power[g, here]) / (costs[g, there] - costs[g, here])
                for j, sign in ((here, -1.0), (there, 1.0)):
                    for p in range(d_mix.shape[1]):
                        d_mix[j, p] += sign * by_value * (d_values[there, p] - d_values[here, p])
                    for b in range(first, last + 1):
                        width = _BAND_WIDTH if b < last else beyond
                        d_mix[j, PIECES + b] += sign * weight * staying * densities[b] * width
                    d_mix[j, SHAPE] += sign * rate * exponent
                    d_mix[j, POWER] += sign * by_cost
                    d_mix[j, SPREAD] += sign * by_cost * spread * POWER_SPREAD[g]
            here = there


@jit(error_model="numpy")
def _respond(
    parameters: np.ndarray,
    basis: np.ndarray,
    schedules: np.ndarray,
    may_decline: bool,
    shares: np.ndarray,
    gradient: np.ndarray,
) -> None:
    table, d_table = _outcome_table(parameters, basis)
    costs, by_power = _effort_costs(parameters)
    efforts, outcomes = table.shape
    size = len(parameters) if len(gradient) else 0
    slopes, join_value = np.exp(parameters[:PIECES]), np.exp(parameters[JOIN_VALUE])
    densities = np.exp(parameters[PIECES:SHAPE])
    values, mix, rises = np.empty(efforts), np.empty(efforts), np.empty(PIECES)
    d_values, d_mix = np.empty((efforts, size)), np.empty((efforts, size))
    for i in range(len(schedules)):
        values[:], d_values[:] = 0.0, 0.0
        for k in range(outcomes):
            worth = 0.0
            for c in range(PIECES):
                start = KNOTS[c] if KNOTS[c] >= 0 else KNOTS[c + 1]  # the end nearer 0, whose utility is 0
                rises[c] = slopes[c] * (min(max(schedules[i, k], _PIECE_ENDS[c]), _PIECE_ENDS[c + 1]) - start)
                worth += rises[c]
            for j in range(efforts):
                values[j] += table[j, k] * worth
                if size:
                    for c in range(PIECES):
                        d_values[j, c] += table[j, k] * rises[c]
                    for p in range(size):
                        d_values[j, p] += worth * d_table[j, k, p]
        _climb(parameters, costs, by_power, densities, values, d_values, mix, d_mix)
        for j in range(efforts):
            joining = 1.0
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
                shares[i, k] += joined * table[j, k]
                chance = table[j, k]
                for p in range(size):
                    gradient[i, k, p] += chance * d_mix[j, p] + joined * d_table[j, k, p]
