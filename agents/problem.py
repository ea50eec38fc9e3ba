"""What a learner may know about its task: its own reward formula and grid, and the form of what it sees."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from incentive_env.model.arguments import Arguments
from incentive_env.model.observations import Round, observation_space
from incentive_env.model.rewards import charge, reward
from incentive_env.model.schedules import Grid, even_outcomes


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
    # Version 1 of a saved agent lacks these.
    outcome_values: tuple[float, ...] = ()  # what each outcome is worth; if empty, from 0 to 1 in even steps
    monotone: bool = True
    arrivals: int | None = None

    def __post_init__(self) -> None:
        values = self.outcome_values or even_outcomes(self.outcomes).tolist()
        vars(self).update(incentive_range=tuple(self.incentive_range), outcome_values=tuple(values))

    def __setstate__(self, state: dict[str, Any]) -> None:
        Problem.__init__(self, **{field.name: state[field.name] for field in fields(self) if field.name in state})

    @classmethod
    def of(cls, arguments: Arguments) -> Self:
        return cls(**{field.name: getattr(arguments, field.name) for field in fields(cls)})

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.outcomes, self.incentive_range, self.resolution, self.monotone)

    @property
    def incentives(self) -> np.ndarray:
        """The grid, from the lowest incentive to the highest."""
        return self.grid.incentives

    @property
    def round_size(self) -> int:
        """The number of providers that a round's shares and reward are means over."""
        return self.arrivals or self.providers

    @cached_property
    def money_unit(self) -> float:
        """The larger of the largest incentive and the span of the outcomes' values. It is 1 in every preset."""
        return max(self.grid.largest, self.outcome_values[-1] - self.outcome_values[0])

    @property
    def signed_payment(self) -> bool:
        return self.payment == "signed"

    @property
    def action_space(self) -> spaces.Space:
        return self.grid.action_space(self.action_mode)

    @property
    def observation_space(self) -> spaces.Space:
        return observation_space(self.grid, self.levels, self.observation_mode)

    def parse(self, observation: ArrayLike) -> Round:
        """A "history" observation by its parts, such as `shares`, `counts`, `schedule` and `performance`."""
        return Round(observation, self.grid, self.round_size)

    def payoffs(self, schedule: ArrayLike) -> np.ndarray:
        """What each outcome earns the principal. A round's reward is the sum of these times the outcomes' shares."""
        return reward(self, np.array(self.outcome_values), charge(self, np.asarray(schedule)))
