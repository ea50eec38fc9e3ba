"""What a learner may know about its task: its own reward formula and grid, and the form of what it sees."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from incentive_env.engine.batch import make_action_space, make_observation_space
from incentive_env.model.arguments import Arguments, incentive_grid


@dataclass(frozen=True)
class Problem:
    """The env's arguments that the principal sets or can see. Nothing here tells how providers respond."""

    providers: int
    outcomes: int
    incentive_range: tuple[float, float]
    resolution: float
    outcome_weight: float
    cost_weight: float
    payment: str
    window: int
    levels: int
    horizon: int
    action_mode: str
    observation_mode: str

    @classmethod
    def of(cls, arguments: Arguments) -> Self:
        return cls(**{field.name: getattr(arguments, field.name) for field in fields(cls)})

    @cached_property
    def incentives(self) -> np.ndarray:
        """The grid, from the lowest incentive to the highest."""
        grid = incentive_grid(self.incentive_range, self.resolution)
        grid.setflags(write=False)
        return grid

    @property
    def zero_level(self) -> int:
        """The index of 0 in `incentives`."""
        return int(np.searchsorted(self.incentives, 0))

    @property
    def action_space(self) -> spaces.Space:
        return make_action_space(self.outcomes, self.action_mode)

    @property
    def observation_space(self) -> spaces.Space:
        return make_observation_space(self.outcomes, self.levels, self.observation_mode)

    def payoffs(self, schedule: ArrayLike) -> np.ndarray:
        """What each outcome earns the principal. A round's reward is the sum of these times the outcomes' shares."""
        charged = np.asarray(schedule) if self.payment == "signed" else np.abs(schedule)
        return self.outcome_weight * np.arange(self.outcomes) / (self.outcomes - 1) - self.cost_weight * charged
