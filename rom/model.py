"""The reduced-order model of quality against effort (Safarkhani, Bilionis and Panchal, equation 16).

    quality(e) = mean(e) + Σ_k sqrt(eigenvalue_k) · coefficient_k · eigenfunction_k(e)

The coefficients are independent, each from its own Gaussian mixture of 1, 2, 4 or 8 components, chosen by BIC.

The paper requires that quality never falls with effort, yet this model's paths do. The default samples mend that:

1. Draw the kept coefficients from their mixtures, and the dropped ones as normal noise.
2. Combine them into a score for each effort.
3. Map each effort to the data's distribution, then remove the falls, eight times over.

Step 3 alone would make the efforts too strongly correlated, so the fit tunes step 2 to cancel the excess. Where the two
aims conflict, the distributions come first. Samples stay within the range of the fitted paths.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.rom import checks
from incentive_env.rom.cases import BUNDLE, LENGTH_SCALES, Case
from incentive_env.rom.fitting import marginals
from incentive_env.rom.fitting.mixtures import draw_coefficients
from incentive_env.support.checks import named, numeric_array, positive_share, whole_number
from incentive_env.support.storage import StrPath, load_arrays, save_arrays

FORMAT = "quality model"
FORMAT_VERSION = 1
_CHUNK_VALUES = 400_000  # Values drawn at a time: few enough to stay in the processor's cache.
_SMALLEST_CHUNK = 2_000  # paths; with fewer, the loops over efforts would take most of the time
_DIMENSIONS = {"mean": 1, "spectrum": 1, "mixtures": 3, "mending": 3}  # The other fields have 2.


@dataclass(frozen=True, eq=False, repr=False)
class QualityROM:
    """Random paths of quality against effort. Get one from `fit`, `load` or `bundled`; its arrays are read-only.

    >>> model = QualityROM.bundled("skillful", 0.01)
    >>> model.n_terms, model.sample(3, seed=0).shape
    (5, (3, 40))
    """

    mean: np.ndarray  # efforts
    spectrum: np.ndarray  # efforts: every eigenvalue of the covariance, largest first
    eigenfunctions: np.ndarray  # n_terms × efforts, orthonormal rows
    mixtures: np.ndarray  # n_terms × (weight, mean, standard deviation) × components
    # The rest serves the default samples; see `marginals`.
    loadings: np.ndarray  # efforts × efforts: from all the coefficients to the scores that are mended
    mending: np.ndarray  # rounds × efforts × levels
    ranks: np.ndarray  # efforts × levels
    qualities: np.ndarray  # efforts × 2·levels
    probabilities: np.ndarray  # efforts × 2·levels

    def __post_init__(self) -> None:
        for name, value in self._arrays().items():
            dimensions = [_DIMENSIONS.get(name, 2)]
            array = named(name, numeric_array, value, "an array of numbers", dimensions).astype(np.float64)
            if not np.isfinite(array).all():
                raise ValueError(f"{name} is not finite")
            array.setflags(write=False)
            object.__setattr__(self, name, array)
        self._check_consistency()

    @classmethod
    def fit(
        cls, paths: ArrayLike, energy: float = 0.9, *, progress: Callable[[float], object] | None = None
    ) -> "QualityROM":
        """Fit non-decreasing `paths` (paths × efforts) with the fewest terms that hold `energy` of their variance.

        The same paths give the same model. `progress` is called with the share of the work that is done.
        """
        energy = named("energy", positive_share, energy)
        checked = checks.checked_paths(paths)

        from incentive_env.rom.fitting.fit import fit_arrays  # scikit-learn takes a second to import.

        return cls(**fit_arrays(checked, energy, progress or (lambda share: None)))

    @classmethod
    def load(cls, path: StrPath) -> "QualityROM":
        """Read a model that `save` wrote. Nothing is unpickled."""
        arrays = load_arrays(checks.checked_path(path), FORMAT, FORMAT_VERSION, [field.name for field in fields(cls)])
        try:
            return cls(**arrays)
        except ValueError as error:
            raise ValueError(f"{path} is damaged: {error}") from None

    @classmethod
    def bundled(cls, searcher: str, length_scale: float) -> "QualityROM":
        """One of the paper's eight cases, fitted on 50,000 paths of 40 evaluations."""
        checks.check_searcher(searcher)
        if isinstance(length_scale, Real) and float(f"{length_scale:g}") in LENGTH_SCALES:  # A float32's 0.01 will do.
            return cls.load(BUNDLE / f"{Case(searcher, float(length_scale)).name}.npz")
        raise ValueError(
            f"length_scale must be one of {LENGTH_SCALES} for a bundled model, not {length_scale!r}: "
            "`incentive-rom fit` makes a model for any other"
        )

    def save(self, path: StrPath) -> None:
        """Write a versioned `.npz` archive, under exactly this name, whole or not at all."""
        save_arrays(checks.checked_path(path), FORMAT, FORMAT_VERSION, self._arrays())

    @property
    def efforts(self) -> int:
        """The number of evaluations in a path."""
        return len(self.mean)

    @property
    def n_terms(self) -> int:
        return len(self.eigenfunctions)

    @property
    def eigenvalues(self) -> np.ndarray:
        """The variance of each term that is kept."""
        return self.spectrum[: self.n_terms]

    def effort_to_reach(self, share: float) -> int:
        """The fewest evaluations at which the mean quality reaches `share` of its highest value: the paper's e*."""
        share = named("share", positive_share, share)
        if self.mean[-1] < 0:
            raise ValueError("share has no meaning for this model, whose mean quality is negative at every effort")
        return int(np.argmax(self.mean >= share * self.mean[-1])) + 1

    def sample(self, n: int, seed: checks.Seed = None, raw: bool = False) -> np.ndarray:
        """Draw `n` paths (n × efforts) that never fall, and have the data's distribution at every effort.

        With `raw`, draw from the model as published instead, whose paths may fall.
        """
        n = named("n", whole_number, n, 0, checks.MAX_PATHS)
        checks.check_size("n", n, self.efforts)
        if not isinstance(raw, bool | np.bool_):
            raise ValueError(f"raw must be True or False, not {raw!r}")
        rng = checks.generator(seed)
        draw = self._draw_raw if raw else self._draw_rising
        paths = np.empty((n, self.efforts))
        chunk = max(_CHUNK_VALUES // self.efforts, _SMALLEST_CHUNK)
        for first in range(0, n, chunk):
            paths[first : first + chunk] = draw(rng, min(chunk, n - first))
        return paths

    def probability_below(self, efforts: ArrayLike, qualities: ArrayLike) -> np.ndarray:
        """P(quality after `efforts[i]` evaluations < `qualities[j]`), from the distributions that `sample` follows.

        Efforts count from 1. A quality that is within rounding of a threshold is not below it.
        """
        counts = named("efforts", numeric_array, efforts, "a 1-d array of numbers", (1,))
        if not np.isin(counts, np.arange(1, self.efforts + 1)).all():
            raise ValueError(f"efforts must be whole numbers from 1 to {self.efforts}, not {counts.tolist()}")
        thresholds = named("qualities", numeric_array, qualities, "a 1-d array of numbers", (1,)).astype(np.float64)
        if np.isnan(thresholds).any():
            raise ValueError("qualities must not hold NaN")
        thresholds -= 1e-12 * np.ptp(self.qualities) + 8 * np.spacing(np.abs(self.qualities).max())
        below = [np.interp(thresholds, *cdf) for cdf in zip(self.qualities, self.probabilities, strict=True)]
        # Interpolation must not make more effort look worse.
        return np.minimum.accumulate(below)[counts.astype(int) - 1]

    def _draw_raw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        coefficients = draw_coefficients(rng, self.mixtures, count, self.n_terms)
        return self.mean + (coefficients.T * np.sqrt(self.eigenvalues)) @ self.eigenfunctions

    def _draw_rising(self, rng: np.random.Generator, count: int) -> np.ndarray:
        scores = self.loadings.T @ draw_coefficients(rng, self.mixtures, count, self.efforts)
        quality, _ = marginals.mend(scores, self.ranks, self.qualities, self.probabilities, self.mending)
        return marginals.running_maximum(quality).T

    def _arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check_consistency(self) -> None:
        efforts, levels = self.efforts, len(marginals.LEVELS)
        shapes = {
            "mean": (max(efforts, 1),),
            "spectrum": (efforts,),
            "eigenfunctions": (min(self.n_terms, efforts), efforts),
            "mixtures": (self.n_terms, 3, self.mixtures.shape[2]),
            "loadings": (efforts, efforts),
            "mending": (max(len(self.mending), 1), efforts, levels),
            "ranks": (efforts, levels),
            "qualities": (efforts, 2 * levels),
            "probabilities": (efforts, 2 * levels),
        }
        for name, array in self._arrays().items():
            if array.shape != shapes[name]:
                raise ValueError(f"{name} has shape {array.shape}, not {shapes[name]}")
        for name in ("mean", "qualities", "probabilities"):
            if (np.diff(getattr(self, name)) < 0).any():
                raise ValueError(f"{name} is out of order")
        weights = self.mixtures[:, 0]
        if (self.spectrum < 0).any() or (weights < 0).any() or (np.abs(weights.sum(axis=1) - 1) > 1e-9).any():
            raise ValueError("its variances or its mixture weights are impossible")
        if (self.probabilities[:, [0, -1]] != [0, 1]).any():
            raise ValueError("probabilities does not run from 0 to 1")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._arrays().values())  # Through the constructor, so that a copy is read-only too.

    def __repr__(self) -> str:
        return f"QualityROM(efforts={self.efforts}, n_terms={self.n_terms})"
