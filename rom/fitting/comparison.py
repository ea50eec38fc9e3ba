"""How far one set of paths (paths × efforts) is from another."""

import numpy as np


def ks_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Kolmogorov-Smirnov distance at each effort. SciPy's would also work out p-values, at ten times the cost."""
    pairs = zip(np.sort(first.T), np.sort(second.T), strict=True)
    return np.array([max(_largest_lead(one, other), _largest_lead(other, one)) for one, other in pairs])


def _largest_lead(one: np.ndarray, other: np.ndarray) -> float:
    """The most by which the empirical CDF of `one` lies above that of `other`. Both are sorted."""
    return float(np.max(np.arange(1, len(one) + 1) / len(one) - np.searchsorted(other, one, "right") / len(other)))


def correlations(paths: np.ndarray) -> np.ndarray:
    """The correlations between efforts. An effort at which quality is constant is correlated with no other."""
    spans = np.ptp(paths, axis=0)
    centred = (paths - paths[0]) / np.where(spans > 0, spans, 1)
    centred -= centred.mean(axis=0)
    centred /= np.where(spans > 0, np.linalg.norm(centred, axis=0), 1)
    matrix = centred.T @ centred
    np.fill_diagonal(matrix, 1)
    return matrix


def correlation_error(first: np.ndarray, second: np.ndarray) -> float:
    """The mean absolute difference of the correlations, over all pairs of different efforts."""
    efforts = first.shape[1]
    return float(np.abs(correlations(first) - correlations(second)).sum() / max(efforts * (efforts - 1), 1))
