"""Measure the surrogate learner against `cmaes` and `tabular`."""

import numpy as np

_GRID = np.linspace(-1, 1, 21)

# Fixed before any tuning, and never used for it.
UNTUNED = {
    "15 providers": {"providers": 15},
    "1,000 providers": {"providers": 1000},
    "4 outcomes, 10 efforts": {"outcomes": 4, "efforts": 10},
    "9 outcomes, 4 efforts": {"outcomes": 9, "efforts": 4, "resolution": 0.2},
    "linear utility": {"utility": [0.0, 1.0]},
    "concave utility": {"utility": (1 - np.exp(-1.5 * (_GRID + 1))).tolist()},
    "steep, offset sigmoid": {"sensitivity": 20, "offset": 3},
    "noisy outcomes": {"concentration": 4},
    "20 providers, noisy outcomes": {"providers": 20, "concentration": 5},
    "limited liability": {"incentive_range": (0, 1)},
    "outside option": {"outside_option": 0.3},
    "a table with two peaks": {
        "outcome_probs": [
            [0.60, 0.10, 0.20, 0.05, 0.05],
            [0.35, 0.10, 0.30, 0.10, 0.15],
            [0.20, 0.05, 0.30, 0.10, 0.35],
            [0.10, 0.02, 0.18, 0.10, 0.60],
        ]
    },
}
