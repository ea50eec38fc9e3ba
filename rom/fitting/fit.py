"""Fits the arrays of a `QualityROM`. This is the only module that needs scikit-learn."""

import warnings
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from incentive_env.rom.fitting import marginals
from incentive_env.rom.fitting.comparison import correlations, ks_distances
from incentive_env.rom.fitting.mixtures import draw_coefficients

_COMPONENTS = (1, 2, 4, 8)
_MIXTURE_POINTS = 3_000
_TUNING_STEPS = 10
_TUNING_RATE = 1.2
_TUNING_PATHS = 4_000
_MENDING_PATHS = 100_000  # draws on which the stored quantiles are measured
# The last running maximum moves the distributions a little. A KS distance of this much weighs as heavily as an equal
# error in the correlations, and its weight grows with its cube.
_TOLERATED_KS = 0.005


class _Attempt(NamedTuple):
    loss: float
    moved: float  # the KS distance that the last running maximum causes
    loadings: np.ndarray
    excess: np.ndarray  # the sampled correlations less the data's


def fit_arrays(paths: np.ndarray, energy: float, progress: Callable[[float], object]) -> dict[str, np.ndarray]:
    """The fields of a `QualityROM` for checked `paths`. `progress` is told the share of the work that is done."""
    efforts = paths.shape[1]
    rng = np.random.default_rng(0)
    # One thread is quicker at these sizes, and gives the same model whatever the number of cores.
    with threadpool_limits(1):
        spectrum, eigenfunctions, coefficients = _principal_terms(paths, energy)
        terms = len(coefficients)
        mixtures = np.zeros((terms, 3, max(_COMPONENTS)))
        for term, values in enumerate(coefficients):
            fitted = _fit_mixture(values)
            mixtures[term, :, : fitted.shape[1]] = fitted
            progress(0.3 * (term + 1) / terms)

        ranks = marginals.quantiles_of(marginals.ranks_of(paths.T))
        qualities, probabilities = marginals.distribution_of(paths.T)
        trial = draw_coefficients(rng, mixtures, _TUNING_PATHS, efforts)
        loadings = _tune_loadings(
            np.sqrt(spectrum)[:, None] * eigenfunctions,
            correlations(paths),
            lambda candidate: marginals.mend(candidate.T @ trial, ranks, qualities, probabilities)[0],
            lambda share: progress(0.3 + 0.4 * share),
        )
        draws = marginals.affordable(_MENDING_PATHS, efforts)
        scores = loadings.T @ draw_coefficients(rng, mixtures, draws, efforts)
        _, mending = marginals.mend(scores, ranks, qualities, probabilities)
    progress(1.0)
    return {
        "mean": np.maximum.accumulate(paths[0] + (paths - paths[0]).mean(axis=0)),
        "spectrum": spectrum,
        "eigenfunctions": eigenfunctions[:terms],
        "mixtures": mixtures,
        "loadings": loadings,
        "mending": mending.astype(np.float32),  # Ample for ranks, and it halves the file.
        "ranks": ranks,
        "qualities": qualities,
        "probabilities": probabilities,
    }


def _principal_terms(paths: np.ndarray, energy: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every eigenvalue and eigenfunction, and the unit-variance coefficients (terms × paths) of those kept."""
    count, efforts = paths.shape
    deviations = paths - paths[0]  # Exactly zero at a constant effort, as a deviation from the mean need not be.
    scale = np.abs(deviations).max()
    if scale == 0:
        return np.zeros(efforts), np.eye(efforts), np.empty((0, count))
    pca = PCA(svd_solver="covariance_eigh")
    coefficients = pca.fit_transform(deviations / scale)
    terms = int(np.searchsorted(np.cumsum(pca.explained_variance_ratio_), energy - 1e-10)) + 1
    missing = efforts - pca.n_components_  # Fewer paths than efforts span fewer terms.
    return (
        np.pad(pca.explained_variance_ * scale**2, (0, missing)),
        np.pad(pca.components_, ((0, missing), (0, 0))),
        (coefficients[:, :terms] / np.sqrt(pca.explained_variance_[:terms])).T,
    )


def _fit_mixture(values: np.ndarray) -> np.ndarray:
    """Weights, means and standard deviations (3 × components) of the mixture with the best BIC."""
    count = len(values)
    if count > _MIXTURE_POINTS:  # Means of equal slices stand for many values, with no sampling noise.
        edges = np.linspace(0, count, _MIXTURE_POINTS + 1).astype(int)
        values = np.add.reduceat(np.sort(values), edges[:-1]) / np.diff(edges)
    points = values[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Too few distinct values; BIC then picks fewer components.
        candidates = [
            GaussianMixture(components, covariance_type="spherical", tol=1e-4, random_state=0).fit(points)
            for components in _COMPONENTS
            if components <= count // 10
        ]
    # The BIC for all the values, not for the points that stand for them. A component has 3 parameters.
    best = min(candidates, key=lambda fit: 3 * fit.n_components * np.log(count) - 2 * count * fit.score(points))
    return np.array([best.weights_ / best.weights_.sum(), best.means_[:, 0], np.sqrt(best.covariances_)])


def _tune_loadings(
    terms: np.ndarray,
    target: np.ndarray,
    mended: Callable[[np.ndarray], np.ndarray],
    progress: Callable[[float], object],
) -> np.ndarray:
    """Loadings (terms × efforts) whose mended paths have the `target` correlations, as nearly as can be.

    Mending smooths paths, which raises their correlations. So start from the principal `terms`, and at each step take
    the excess off the correlations of the scores that go in.
    """
    spreads = np.linalg.norm(terms, axis=0)
    left, _, right = np.linalg.svd(terms / np.where(spreads > 0, spreads, 1))
    rotation = left @ right  # rotation @ sqrt(target) is `terms`, scaled to variance 1 at each effort

    def attempt(wanted: np.ndarray) -> _Attempt:
        eigenvalues, vectors = np.linalg.eigh(wanted)
        loadings = rotation @ (vectors * np.sqrt(eigenvalues.clip(0))) @ vectors.T
        loadings /= np.linalg.norm(loadings, axis=0)
        quality = mended(loadings)
        rising = marginals.running_maximum(quality).T
        excess = correlations(rising) - target
        moved = ks_distances(rising, quality.T).max()
        return _Attempt(np.abs(excess).mean() + moved**3 / _TOLERATED_KS**2, moved, loadings, excess)

    best = last = attempt(target)
    for step in range(_TUNING_STEPS):
        last = attempt(last.loadings.T @ last.loadings - _TUNING_RATE * last.excess)
        best = min(best, last, key=attrgetter("loss"))
        progress((step + 1) / _TUNING_STEPS)
    # The distributions come first. Paths that keep one rank throughout match any data's, so move towards those.
    tuned = best.loadings.T @ best.loadings
    for kept in (0.5, 0.2, 0.05, 0.01, 0.001, 0.0):
        if best.moved > _TOLERATED_KS:
            best = min(best, attempt(kept * tuned + 1 - kept), key=attrgetter("loss"))
    return best.loadings
