"""The distribution of quality at each effort, and the mending that gives sampled paths those distributions.

Removing a path's falls moves its distribution. Mapping each effort back to the data's distribution makes a few
paths fall again, by less. Mending alternates the two. All but the last round work on ranks in the whole data set, so
that neither the scale of quality nor ties in it matter.
"""

import numpy as np

# The probabilities at which quantiles are stored. They crowd into the tails, where quantiles change fastest.
LEVELS = np.sin(np.linspace(0, np.pi / 2, 201)) ** 2
ROUNDS = 8
# A running maximum keeps the sudden rises of real paths. Levelling, in the later rounds, settles sooner.
_MAXIMUM_ROUNDS = 3


def affordable(draws: int, efforts: int) -> int:
    """How many of `draws` paths to make. Long paths get a quarter, to save memory."""
    return draws if efforts <= 100 else draws // 4


def quantiles_of(values: np.ndarray) -> np.ndarray:
    """The quantiles (efforts × levels) of `values` (efforts × paths)."""
    return np.array([np.interp(LEVELS * (len(row) - 1), np.arange(len(row)), row) for row in np.sort(values)])


def distribution_of(quality: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners of each effort's piecewise linear CDF, as qualities and probabilities (each efforts × 2·levels).

    Each level has two corners, so that a value that several paths share is a vertical step of the right height.
    """
    count = quality.shape[1]
    qualities, probabilities = [], []
    for row in np.sort(quality):
        values = row[np.rint(LEVELS * (count - 1)).astype(int)]
        steps = np.column_stack([np.searchsorted(row, values, side) for side in ("left", "right")]) / count
        alone = (steps[:, 1] - steps[:, 0] < 1.5 / count) & (values > row[0]) & (values < row[-1])
        steps[alone] = steps[alone].mean(axis=1, keepdims=True)
        qualities.append(np.repeat(values, 2))
        probabilities.append(np.sort(steps.ravel()))
    return np.array(qualities), np.array(probabilities)


def ranks_of(quality: np.ndarray) -> np.ndarray:
    """Each value's rank in the whole of `quality` (efforts × paths), from 0 to 1. Ranks rise along every path."""
    ranks = np.empty(quality.size)
    ranks[np.argsort(quality.T, axis=None, kind="stable")] = np.linspace(0, 1, quality.size)
    return ranks.reshape(quality.T.shape).T


def mend(
    scores: np.ndarray,
    ranks: np.ndarray,
    qualities: np.ndarray,
    probabilities: np.ndarray,
    mending: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Give `scores` (efforts × paths) the data's distributions, so that a last running maximum changes little.

    `ranks` holds the quantiles of the data's ranks, and `mending` (rounds × efforts × levels) those of the model's own
    values at the start of each round. Left out, it is measured on these scores. Returns the quality and `mending`.
    """
    starts: list[np.ndarray] = []
    for turn in range(ROUNDS if mending is None else len(mending)):
        if turn:
            remove_falls = running_maximum if turn <= _MAXIMUM_ROUNDS else _levelled
            scores = remove_falls(_mapped(scores, starts[-1], ranks))
        starts.append(quantiles_of(scores) if mending is None else mending[turn])
    shares = _mapped(scores, starts[-1], np.broadcast_to(LEVELS, ranks.shape))
    return _mapped(shares, probabilities, qualities), np.array(starts)


def running_maximum(values: np.ndarray) -> np.ndarray:
    """The best so far, for `values` as efforts × paths."""
    best = values.copy()
    for effort in range(1, len(best)):  # Far quicker than np.maximum.accumulate along this axis.
        np.maximum(best[effort - 1], best[effort], out=best[effort])
    return best


def _levelled(values: np.ndarray) -> np.ndarray:
    """Halfway between the lowest rising path above each path and the highest below it, which moves neither way."""
    return (running_maximum(values) - running_maximum(-values[::-1])[::-1]) / 2


def _mapped(values: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.array([np.interp(*effort) for effort in zip(values, sources, targets, strict=True)])
