"""The compiled searchers of Safarkhani, Bilionis and Panchal (section 2.3), and the task that they evaluate.

A task is a row of Gaussian bumps, exp(-(x - centre)² / length_scale²), with a weight for each. Independent standard
normal weights make it a draw of the squared-exponential GP: the covariance is right to 1e-13 at every pair of
designs, and an evaluation reads only the 30 nearest weights. Values here have mean 0.

The skillful searcher keeps the posterior on a grid. Each evaluation adds one column to the Cholesky factor of the
prior covariance, and so changes the mean and the variance by a rank-one update. A column is kept only over the span of
the grid where it is not negligible, which for a short length scale is small.

Loops over the grid use unsigned indices and whole blocks, so that they compile to vector instructions.
"""

import math

import numpy as np
from numba import uint64
from numpy.polynomial import chebyshev

from incentive_env.support.compiler.jit import jit

BUMP_SPACING = 0.4  # in length scales
BUMP_REACH = 15  # bumps on each side of a design; the next would add less than 1e-15
BUMP_HEIGHT = math.sqrt(BUMP_SPACING / math.sqrt(math.pi / 2))  # gives a task variance 1
JITTER = 1e-8  # added to the variance of an evaluation, to keep the posterior well conditioned
TIE = 1e-12  # With no expected improvement above this, all designs are tied and the search is over.

_NEGLIGIBLE = 1e-13
_BLOCK = 32
_INDEX_BITS = 0xFFFF  # room for the index of any point of the finest grid
_TAIL = 8.0  # standard deviations, past which a design's expected improvement is below 1e-16
_vectorised = jit(fastmath={"contract"}, error_model="numpy")  # fused multiply-add, and no other liberty


def _normal_loss_root(position: np.ndarray) -> np.ndarray:
    """The 16th root of E[max(Z - z, 0)] for a standard normal Z, as z runs to `_TAIL` and `position` from -1 to 1."""
    z = (position + 1) * _TAIL / 2
    beyond = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
    return (np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * beyond) ** (1 / 16)


# The root is so smooth that a short polynomial gives the loss to 1e-12. Unlike exp and erfc, it vectorises.
_NODES = chebyshev.chebpts1(21)
_LOSS_ROOT = chebyshev.cheb2poly(chebyshev.chebfit(_NODES, _normal_loss_root(_NODES), len(_NODES) - 1))


@_vectorised
def evaluate(weights: np.ndarray, length_scale: float, design: float) -> float:
    """A task's value at a design in [0, 1]. Bump j is centred on (j - BUMP_REACH + 1) · BUMP_SPACING · length_scale."""
    position = design / (BUMP_SPACING * length_scale)
    first = int(position)
    distance = (position - first + BUMP_REACH - 1) * BUMP_SPACING
    # Along evenly spaced centres, the ratio of one bump to the last is a geometric sequence.
    bump, ratio = math.exp(-distance * distance), math.exp((2 * distance - BUMP_SPACING) * BUMP_SPACING)
    total = 0.0
    for j in range(2 * BUMP_REACH):
        total += weights[uint64(first + j)] * bump
        bump *= ratio
        ratio *= math.exp(-2 * BUMP_SPACING**2)
    return BUMP_HEIGHT * total


@jit
def search_naively(tasks: np.ndarray, length_scale: float, designs: np.ndarray, quality: np.ndarray) -> None:
    """Fill `quality` (tasks × efforts) with the best value so far among `designs` (tasks × efforts)."""
    for path in range(len(tasks)):
        weights, best = tasks[path], -np.inf
        for effort in range(quality.shape[1]):
            best = max(best, evaluate(weights, length_scale, designs[path, effort]))
            quality[path, effort] = best


@_vectorised
def search_skillfully(
    tasks: np.ndarray, length_scale: float, points: int, chosen: np.ndarray, quality: np.ndarray
) -> None:
    """Maximise expected improvement on a grid of `points` designs, from the start in column 0 of `chosen`.

    Fills `chosen` (tasks × efforts) with grid indices and `quality` (the same shape) with the best value so far.
    """
    efforts = quality.shape[1]
    padded = -(-points // _BLOCK) * _BLOCK
    prior = np.exp(-0.5 * (np.arange(-padded, padded) / ((points - 1) * length_scale)) ** 2)
    prior[prior < _NEGLIGIBLE**2] = 0.0  # Arithmetic on subnormal numbers is slow.
    reach = np.count_nonzero(prior[padded:] > _NEGLIGIBLE)
    factor, spans = np.empty((efforts, padded)), np.empty((efforts, 2), np.int64)
    column, mean, variance, improvement = np.empty(padded), np.empty(padded), np.empty(padded), np.empty(padded)

    for path in range(len(tasks)):
        mean[:points], mean[points:], variance[:] = 0.0, -np.inf, 1.0
        weights, point, best = tasks[path], chosen[path, 0], -np.inf
        for effort in range(efforts):
            value = evaluate(weights, length_scale, point / (points - 1))
            improved, best = value > best, max(best, value)
            chosen[path, effort], quality[path, effort] = point, best
            if effort == efforts - 1:
                break
            start, stop = _covariance_with(point, prior, reach, factor, spans, effort, column)
            scale = 1 / math.sqrt(max(variance[point], 0.0) + JITTER)
            surprise = (value - mean[point]) * scale
            for i in range(uint64(start), uint64(stop)):
                entry = column[i] * scale
                factor[effort, i] = entry
                mean[i] += entry * surprise
                variance[i] -= entry * entry
            spans[effort, 0], spans[effort, 1] = start, stop
            mean[point] = -np.inf  # A known value cannot improve on the best, whatever the jitter suggests.
            if improved:
                start, stop = 0, padded
            _expect_improvement(mean, variance, best, start, stop, improvement)
            following = _first_highest(improvement)
            if improvement[following] < TIE:
                chosen[path, effort:], quality[path, effort:] = point, best
                break
            point = following


@jit(inline="always")
def _covariance_with(
    point: int, prior: np.ndarray, reach: int, factor: np.ndarray, spans: np.ndarray, known: int, column: np.ndarray
) -> tuple[int, int]:
    """Put the posterior covariance with `point` in `column`, and return the span outside which it is negligible."""
    padded = len(column)
    start, stop = max(point - reach, 0) // _BLOCK * _BLOCK, min((point + reach) // _BLOCK * _BLOCK + _BLOCK, padded)
    for earlier in range(known):
        if spans[earlier, 0] <= point < spans[earlier, 1]:
            start, stop = min(start, spans[earlier, 0]), max(stop, spans[earlier, 1])
    shift = uint64(padded - point)
    for i in range(uint64(start), uint64(stop)):
        column[i] = prior[i + shift]
    for earlier in range(known):
        if spans[earlier, 0] <= point < spans[earlier, 1]:
            weight = factor[earlier, point]
            for i in range(uint64(spans[earlier, 0]), uint64(spans[earlier, 1])):
                column[i] -= weight * factor[earlier, i]
    last = stop - 1
    while start < point and abs(column[uint64(start)]) < _NEGLIGIBLE:
        start += 1
    while last > point and abs(column[uint64(last)]) < _NEGLIGIBLE:
        last -= 1
    return start // _BLOCK * _BLOCK, last // _BLOCK * _BLOCK + _BLOCK


@_vectorised
def _expect_improvement(
    mean: np.ndarray, variance: np.ndarray, best: float, start: int, stop: int, improvement: np.ndarray
) -> None:
    """The paper's equation 14, written as max(gain, 0) + spread · loss(|gain| / spread)."""
    for i in range(uint64(start), uint64(stop)):
        gain, spread = mean[i] - best, math.sqrt(max(variance[i], 1e-24))
        position = min(abs(gain) / spread, _TAIL) * (2 / _TAIL) - 1
        root = 0.0
        for power in range(len(_LOSS_ROOT) - 1, -1, -1):
            root = root * position + _LOSS_ROOT[power]
        for _ in range(4):
            root *= root
        improvement[i] = max(gain, 0.0) + spread * root


@jit
def _first_highest(values: np.ndarray) -> int:
    """The first index of the highest of positive `values`, to 11 digits.

    Positive floats are ordered as their bits are, so with its index in each value's last bits, this is one
    integer maximum, which vectorises where an argmax does not.
    """
    bits, highest = values.view(np.int64), 0
    for i in range(len(bits)):
        highest = max(highest, (bits[i] | _INDEX_BITS) - i)
    return _INDEX_BITS - (highest & _INDEX_BITS)
