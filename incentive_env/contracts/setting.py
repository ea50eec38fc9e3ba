"""What the solvers know of a market, and what they return."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from incentive_env.model.arguments import Arguments
from incentive_env.model.rewards import charge

# Contracts whose rewards are this close, relative to the stakes, are equally good.
_EQUAL = 1e-11


@dataclass(frozen=True, eq=False)
class Contract:
    """A schedule that need not lie on the grid, its expected reward, and the effort that each provider then takes."""

    schedule: np.ndarray
    reward: float
    efforts: np.ndarray  # -1 for a provider who declines or is absent


@dataclass(frozen=True, eq=False)
class Setting:
    arguments: Arguments
    costs: np.ndarray  # (providers who are present, efforts)
    probs: np.ndarray  # (types, efforts, outcomes)
    types: np.ndarray  # (providers who are present,)
    outcome: Callable[[np.ndarray], Contract]  # of a schedule, by the kernel, with ties for the principal

    @property
    def tolerance(self) -> float:
        """Rewards this close count as equal."""
        return _EQUAL * self.arguments.stakes

    def pay(self, contract: Contract) -> float:
        """The contract's expected cost, as a mean over all providers."""
        efforts = contract.efforts[: len(self.types)]
        by_effort = self.probs @ charge(self.arguments, contract.schedule)
        return float(by_effort[self.types, efforts][efforts >= 0].sum() / self.arguments.providers)

    def better(self, one: Contract, other: Contract) -> Contract:
        """The one that earns more; or if they are equally good, the one that pays less; or else the first."""
        if abs(one.reward - other.reward) > self.tolerance:
            return one if one.reward > other.reward else other
        return other if self.pay(other) < self.pay(one) - self.arguments.grid.tie else one
