"""The paper's validation: fit on 80% of the paths, and compare the model's samples with the other 20%.

`incentive-rom reproduce` gives the figures below. Each model is fitted on 40,000 paths, and 50,000 of its samples are
compared with the other 10,000. KS is the Kolmogorov-Smirnov distance at an effort, and "correlation" the mean absolute
error of the correlations between efforts. The last four columns are for the model as published.

    searcher  length scale  worst KS  correlation  raw: KS at 20  at 40  correlation  paths that fall
    naive     0.005         0.020     0.028        0.025          0.023  0.063        82%
    naive     0.01          0.012     0.016        0.019          0.022  0.047        81%
    naive     0.05          0.015     0.015        0.014          0.017  0.059        41%
    naive     0.1           0.018     0.008        0.017          0.017  0.055        19%
    skillful  0.005         0.021     0.011        0.014          0.025  0.052        80%
    skillful  0.01          0.019     0.013        0.017          0.029  0.054        79%
    skillful  0.05          0.015     0.010        0.009          0.009  0.034        78%
    skillful  0.1           0.024     0.006        0.012          0.012  0.026        88%
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.rom import checks
from incentive_env.rom.fitting.comparison import correlation_error, ks_distances
from incentive_env.rom.fitting.marginals import affordable
from incentive_env.rom.model import QualityROM

TRAINING_SHARE = 0.8
MIN_VALIDATED_PATHS = round(checks.MIN_FITTED_PATHS / TRAINING_SHARE)
_SAMPLED_PATHS = 50_000


class Errors(NamedTuple):
    """How far `paths` are from the held-out paths."""

    paths: np.ndarray
    ks: np.ndarray  # the KS distance at each effort
    correlation: float  # the mean absolute error of the correlations between efforts
    falling: float  # the share of `paths` that fall somewhere


@dataclass(frozen=True)
class Validation:
    model: QualityROM  # fitted on the training paths alone
    held_out: np.ndarray
    default: Errors
    raw: Errors
    training: Errors  # The training paths' own distance, which shows how much of an error is chance.

    def by_name(self) -> dict[str, Errors]:
        return {"default samples": self.default, "raw samples": self.raw, "training paths": self.training}


def validate(
    paths: ArrayLike, energy: float = 0.9, seed: checks.Seed = 0, progress: Callable[[float], object] | None = None
) -> Validation:
    """Split `paths` at random, fit one part, and measure both kinds of sample against the other."""
    checked = checks.checked_paths(paths, MIN_VALIDATED_PATHS)
    rng = checks.generator(seed)
    rng.shuffle(checked)
    training, held_out = np.split(checked, [round(TRAINING_SHARE * len(checked))])
    model = QualityROM.fit(training, energy, progress=progress)
    count = affordable(_SAMPLED_PATHS, model.efforts)

    def errors(sample: np.ndarray) -> Errors:
        falling = float((np.diff(sample) < 0).any(axis=1).mean())
        return Errors(sample, ks_distances(sample, held_out), correlation_error(sample, held_out), falling)

    default = errors(model.sample(count, rng))
    raw = errors(model.sample(count, rng, raw=True))
    return Validation(model, held_out, default, raw, training=errors(training))
