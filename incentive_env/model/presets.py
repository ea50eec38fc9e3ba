"""The registered environments: one environment, with five sets of defaults."""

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
    "workforce": {"turnout": (0.05, 1.0), "fatigue": (0.25, 4.0), "cost_weight": 1.0, "cost_drift": (0.4, 1.2)},
    "contracts": {
        # The conventions of online contract design.
        "utility": "linear",
        "cost_weight": 1.0,
        "payment": "signed",
        "ties": "principal",
        "monotone": False,
        "arrivals": 1,
        "horizon": 5000,
        # Low effort is free and always fails. High effort has a private cost, and mostly succeeds.
        "providers": 1000,
        "outcome_values": (0.3, 1.0),
        "outcome_probs": ((1.0, 0.0), (0.2, 0.8)),
        "fixed_cost_share": 0.0,
        "incentive_range": (0.0, 1.0),
        "resolution": 0.01,
    },
}

IDS = {preset: f"Incentive{preset.title()}-v0" for preset in PRESETS}
