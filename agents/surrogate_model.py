"""The surrogate's picture of providers, every part of which is learned.

Providers value an incentive by a rising utility, pick the one of a few efforts whose expected utility best repays its
cost, and reach an outcome by that effort's row of a table. Some may decline instead.

- The utility is piecewise linear, with a free slope on each piece.
- A row of the table is a bump of free place and width, times a free correction at each outcome.
- Effort a costs scale * a ** power. Scales follow a Weibull law, whose unit is also the utility's, and powers take a
  few values. So the efforts in use lie on the upper hull of value against cost, and the share of providers who climb
  an edge of the hull is the share whose scale is below that edge's slope.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag

from incentive_env.rom.compiled import jit

# Incentives are in units of the largest on the grid. The pieces are short near 0, where cheap schedules differ.
KNOTS = np.array([-1, -0.65, -0.45, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.45, 0.65, 1])
_POWER_SPREAD = np.array([-1.2, -0.35, 0.35, 1.2])
_CORRECTION_KNOTS = 7

# Where each parameter stands. The logarithms of the utility's slopes come first, and the table's corrections last.
PIECES = len(KNOTS) - 1
SHAPE, POWER, SPREAD, JOIN, JOIN_VALUE, JOIN_EFFORT, LOW, HIGH, BEND, SHARP, SHARP_TREND, CORRECTIONS = range(
    PIECES, PIECES + 12
)

H = dict(u0=1.8, decay=3.0, s_scale=1.0, s_decay=2.5, s_tilt=1.5, s_u=1.0, l_u=0.25, sharp=2.9, s_sharp=0.8, s_corr=0.4, s_end=0.6, s_high=0.2, s_shape=0.3, s_power=0.4,
  k_u=0.6, k_r=0.9, k_t=0.9, k_h=0.5, J=6, s_bend=.08, spread=-.5, power=.1, s_spread=.3)


@dataclass(frozen=True)
class Belief:
    """A normal law over the parameters."""

    mean: np.ndarray
    covariance: np.ndarray


@lru_cache(maxsize=8)
def correction_basis(outcomes: int) -> np.ndarray:
    """Efforts x outcomes x corrections: what each correction adds to the logarithm of the table."""
    places, knots = np.linspace(0, 1, outcomes), np.linspace(0, 1, min(outcomes, _CORRECTION_KNOTS))
    hats = np.array([np.interp(places, knots, row) for row in np.eye(len(knots))]).T
    # The end outcomes also collect whatever lies beyond them.
    level = np.hstack([H["s_corr"] * hats, H["s_end"] * np.eye(outcomes)[:, [0, -1]]])
    EFFORTS = np.linspace(0, 1, int(H["J"]))
    trend = H["s_corr"] * hats * (2 * EFFORTS - 1)[:, None, None]
    return np.concatenate([np.broadcast_to(level, (len(EFFORTS), *level.shape)), trend], axis=2)


@lru_cache(maxsize=8)
def first_belief(outcomes: int) -> Belief:
    """Before any round: effort raises outcomes, and a further unit of incentive probably counts less than the first."""
    middles = (KNOTS[1:] + KNOTS[:-1]) / 2
    slopes = (
        H["s_scale"] ** 2
        + H["s_decay"] ** 2 * np.outer(abs(middles), abs(middles))
        + H["s_tilt"] ** 2 * np.outer(middles, middles)
        + H["s_u"] ** 2 * np.exp(-0.5 * (np.subtract.outer(middles, middles) / H["l_u"]) ** 2)
        + 0.15**2 * np.eye(PIECES)
    )
    mean_and_deviation = {
        SHAPE: (0.0, H["s_shape"]),
        POWER: (H["power"], H["s_power"]),
        SPREAD: (H["spread"], H["s_spread"]),
        JOIN: (1.0, 2.0),
        JOIN_VALUE: (0.4, 0.7),
        JOIN_EFFORT: (0.5, 1.0),
        LOW: (0.0, 0.2),
        HIGH: (0.95, H["s_high"]),
        BEND: (0.0, H["s_bend"]),
        SHARP: (H["sharp"], H["s_sharp"]),
        SHARP_TREND: (0.0, 0.3),
    }
    means, deviations = np.array(list(mean_and_deviation.values())).T
    corrections = correction_basis(outcomes).shape[2]
    return Belief(
        np.concatenate([H["u0"] - H["decay"] * abs(middles), means, np.zeros(corrections)]),
        block_diag(slopes, np.diag(deviations**2), np.eye(corrections)),
    )


def loosened(belief: Belief, outcomes: int) -> Belief:
    """What a belief about one market says of the next: it moves part of the way back to the first belief."""
    first = first_belief(outcomes)
    kept = np.full(len(first.mean), H["k_t"])
    kept[:PIECES], kept[PIECES:LOW], kept[HIGH] = H["k_u"], H["k_r"], H["k_h"]
    both = np.outer(kept, kept)
    return Belief(
        first.mean + kept * (belief.mean - first.mean), both * belief.covariance + (1 - both) * first.covariance
    )


def utility(parameters: np.ndarray, incentives: np.ndarray) -> np.ndarray:
    """The utility of `incentives`, up to a constant, as a share of its whole rise."""
    rise = np.zeros(len(KNOTS))
    np.cumsum(np.exp(parameters[:PIECES]) * (KNOTS[1:] - KNOTS[:-1]), out=rise[1:])
    return np.interp(incentives, KNOTS, rise / rise[-1])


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
        effort, highest, total = j / (efforts - 1), -np.inf, 0.0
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
def _effort_costs(parameters: np.ndarray, efforts: int) -> tuple[np.ndarray, np.ndarray]:
    """Powers x efforts at a scale of 1, and their derivatives by the logarithm of the power."""
    EFFORTS = np.arange(efforts) / (efforts - 1)
    costs, by_power = np.zeros((len(_POWER_SPREAD), len(EFFORTS))), np.zeros((len(_POWER_SPREAD), len(EFFORTS)))
    for g in range(len(_POWER_SPREAD)):
        power = np.exp(parameters[POWER] + np.exp(parameters[SPREAD]) * _POWER_SPREAD[g])
        for j in range(1, len(EFFORTS)):
            costs[g, j] = EFFORTS[j] ** power
            by_power[g, j] = costs[g, j] * np.log(EFFORTS[j]) * power
    return costs, by_power


@jit(error_model="numpy")
def _climb(
    parameters: np.ndarray,
    costs: np.ndarray,
    by_power: np.ndarray,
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
            exponent = min(shape * np.log(slope), 6.0)
            hazard = np.exp(exponent)
            staying = np.exp(-hazard)
            mix[here] -= weight * (1 - staying)
            mix[there] += weight * (1 - staying)
            if d_mix.shape[1]:
                rate = weight * staying * hazard
                by_value = rate * shape / (values[there] - values[here])
                by_cost = -rate * shape * (by_power[g, there] - by_power[g, here]) / (costs[g, there] - costs[g, here])
                for j, sign in ((here, -1.0), (there, 1.0)):
                    for p in range(d_mix.shape[1]):
                        d_mix[j, p] += sign * by_value * (d_values[there, p] - d_values[here, p])
                    d_mix[j, SHAPE] += sign * rate * exponent
                    d_mix[j, POWER] += sign * by_cost
                    d_mix[j, SPREAD] += sign * by_cost * spread * _POWER_SPREAD[g]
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
    costs, by_power = _effort_costs(parameters, len(table))
    EFFORTS = np.arange(len(table)) / (len(table) - 1)
    efforts, outcomes = table.shape
    size = len(parameters) if len(gradient) else 0
    slopes, join_value = np.exp(parameters[:PIECES]), np.exp(parameters[JOIN_VALUE])
    values, mix, rises = np.empty(efforts), np.empty(efforts), np.empty(PIECES)
    d_values, d_mix = np.empty((efforts, size)), np.empty((efforts, size))
    for i in range(len(schedules)):
        values[:], d_values[:] = 0.0, 0.0
        for k in range(outcomes):
            worth = 0.0
            for c in range(PIECES):
                start = KNOTS[c] if KNOTS[c] >= 0 else KNOTS[c + 1]  # the end nearer 0, whose utility is 0
                rises[c] = slopes[c] * (min(max(schedules[i, k], KNOTS[c]), KNOTS[c + 1]) - start)
                worth += rises[c]
            for j in range(efforts):
                values[j] += table[j, k] * worth
                if size:
                    for c in range(PIECES):
                        d_values[j, c] += table[j, k] * rises[c]
                    for p in range(size):
                        d_values[j, p] += worth * d_table[j, k, p]
        _climb(parameters, costs, by_power, values, d_values, mix, d_mix)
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


def table_of(parameters, outcomes):
    return _outcome_table(parameters, correction_basis(outcomes))[0]
