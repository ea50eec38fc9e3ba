"""Draws from one-dimensional Gaussian mixtures, which scikit-learn would return sorted by component."""

import numpy as np


def draw_coefficients(rng: np.random.Generator, mixtures: np.ndarray, count: int, terms: int) -> np.ndarray:
    """Independent coefficients (terms × count). Terms past the last of `mixtures` are standard normal.

    `mixtures` is terms × 3 × components: the components' weights, means and standard deviations.
    """
    coefficients = rng.standard_normal((terms, count))
    for normal, (weights, means, spreads) in zip(coefficients, mixtures, strict=False):
        component = rng.choice(len(weights), count, p=weights)
        normal[:] = means[component] + spreads[component] * normal
    return coefficients
