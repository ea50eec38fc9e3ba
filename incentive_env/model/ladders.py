"""What outlasts a round: how many providers turn out, and how tired they are.

Each is a *ladder* of evenly spaced rungs, and follows its *driver* as a noisy moving average would. Turnout's driver is
the share of those present who are content, and fatigue's is their mean effort.
"""

from typing import Any, Literal

import numpy as np

LADDERS = ("turnout", "fatigue")
TURNOUT, FATIGUE = range(2)

Ladder = tuple[float, float] | Literal[False]

# No driver holds a ladder still, so every state can be reached from every other, whatever is played.
LEAST_PUSH, PUSH_PER_DRIVER = 0.05, 0.9


def rung_values(ladder: Ladder, rungs: int) -> np.ndarray:
    """The value on each rung. A ladder that is off has one rung, of value 1."""
    return np.linspace(*ladder, rungs) if ladder else np.ones(1)


def providers_present(turnout: Ladder, rungs: int, providers: int) -> np.ndarray:
    """How many providers come on each rung of turnout: always the first ones."""
    rounding = 1e-9  # so that 0.3 of 10 providers is 3, and not 4
    return np.ceil(providers * rung_values(turnout, rungs) - rounding).clip(1).astype(np.int64)


def move_chances(pace: float, rung: Any, rungs: int, driver: Any) -> tuple[Any, Any]:
    """The chances that a ladder goes up, and that it goes down. The kernel compiles this too."""
    height, push = rung / (rungs - 1), LEAST_PUSH + PUSH_PER_DRIVER * driver
    return pace * push * (1 - height), pace * (1 - push) * height
