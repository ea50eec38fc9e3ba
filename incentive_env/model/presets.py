"""The registered environments: one environment, with three sets of defaults."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "standards": {},
    "quality": {"quality_models": ("naive-0.01", "skillful-0.01", "naive-0.05", "skillful-0.05")},
    "drift": {
        "cost_drift": (0.15, 1.5),
        "effectiveness_drift": (0.5, 1.0),
        "offset_drift": (-4.0, 4.0),
        "shift_rate": 0.01,
        "cost_weight": 1.0,
    },
}

IDS = {"standards": "IncentiveStandards-v0", "quality": "IncentiveQuality-v0", "drift": "IncentiveDrift-v0"}
