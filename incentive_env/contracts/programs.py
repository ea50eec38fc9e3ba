"""One provider's contracts, by linear programming (Grossman and Hart, 1983).

For each effort, one program finds the cheapest schedule under which no rival, be it another effort or declining, is
worth more to the provider. The best contract is the one of these that leaves the principal most.

Most efforts need no program. Beating a single rival is a fractional knapsack, whose cost bounds the program's from
below, and any mixture of rivals is a rival too. Each solved program's multipliers name a mixture that is hard to beat.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.contracts.setting import Contract, Setting
from incentive_env.model.rewards import charge, reward

_REFINEMENTS = 3
_FARTHEST_CORRECTION = 1e7  # in units of the violation that is being corrected


class _Solved(NamedTuple):
    schedule: np.ndarray
    multipliers: np.ndarray  # (rivals,)


class Programs:
    """A schedule is `start` plus an amount, of 0 or more, of each column of `parts`: a bonus or a fine."""

    def __init__(self, setting: Setting, monotone: bool) -> None:
        self.setting, self.arguments, self.monotone = setting, setting.arguments, monotone
        self.probs, self.costs = setting.probs[setting.types[0]], setting.costs[0]
        self.low, self.high = self.arguments.incentives[[0, -1]]
        outcomes = self.arguments.outcomes
        bonuses = np.tri(outcomes) if monotone else np.eye(outcomes)  # A monotone bonus holds from its outcome up.
        if self.arguments.signed_payment or self.low == 0:
            self.start, self.parts, self.most = self.low, bonuses, np.full(outcomes, self.high - self.low)
        else:
            self.start, self.parts = 0.0, np.hstack([bonuses, -bonuses.T])
            self.most = np.repeat([self.high, -self.low], outcomes)
        # What each effort brings the provider: for a unit of each part, and apart from them.
        self.gains, self.bases = self.probs @ self.parts, self.start - self.costs
        self.prices = self.probs @ np.abs(self.parts)
        self.rival_gains, self.rival_bases = self.gains, self.bases
        if self.arguments.outside_option is not None:
            self.rival_gains = np.vstack([self.gains, np.zeros(len(self.most))])
            self.rival_bases = np.append(self.bases, self.arguments.outside_option)

    def best(self) -> Contract:
        setting, efforts = self.setting, np.arange(len(self.costs))
        # The lowest pay may drive the provider away, which can be best.
        best = setting.better(*(setting.outcome(np.full(len(self.parts), pay)) for pay in (0.0, self.low)))
        rivals = (np.maximum(efforts - 1, 0), 0, -1)
        least = np.max([self._least_pay(self.rival_gains[rival], self.rival_bases[rival]) for rival in rivals], axis=0)
        performances = self.probs @ self.arguments.values
        while len(open_efforts := np.flatnonzero(least < np.inf)):
            bounds = reward(self.arguments, performances[open_efforts], least[open_efforts])
            if bounds.max() < best.reward - setting.tolerance:
                break
            effort = open_efforts[bounds.argmax()]
            least[effort] = np.inf
            if solved := self._solve(effort):
                best = setting.better(best, setting.outcome(solved.schedule))
                if solved.multipliers.sum() > 0:
                    mixture = solved.multipliers / solved.multipliers.sum()
                    least = np.maximum(least, self._least_pay(mixture @ self.rival_gains, mixture @ self.rival_bases))
        return best

    def cheapest(self, effort: int, by_budget: bool) -> Contract | None:
        solved = self._solve(effort, by_budget)
        if solved and by_budget:  # Many schedules may keep to the least budget: take the one that pays least.
            solved = self._solve(effort, budget=charge(self.arguments, solved.schedule).max()) or solved
        if not solved:
            return None
        payoffs = reward(self.arguments, self.arguments.values, charge(self.arguments, solved.schedule))
        return Contract(solved.schedule, float(self.probs[effort] @ payoffs), np.array([effort]))

    def _least_pay(self, rival_gains: np.ndarray, rival_bases: np.ndarray) -> np.ndarray:
        """For each effort, the least pay that makes it as good as one rival, or as its own; inf if none does."""
        leads = np.maximum(self.gains - rival_gains, 0)
        needed = rival_bases - self.bases - 2 * self.arguments.grid.tie
        rates = np.divide(self.prices, leads, out=np.full_like(leads, np.inf), where=leads > 0)
        cheapest_first = rates.argsort(axis=1)
        rates, supplies = (np.take_along_axis(each, cheapest_first, axis=1) for each in (rates, leads * self.most))
        bought = np.clip(needed[:, None] - (supplies.cumsum(axis=1) - supplies), 0, supplies)
        pay = self.start + (bought * np.where(bought > 0, rates, 0)).sum(axis=1)
        return np.where(supplies.sum(axis=1) >= needed, pay, np.inf)

    def _solve(self, effort: int, by_budget: bool = False, budget: float | None = None) -> _Solved | None:
        """The variables are the parts' amounts, and last how far the largest payment lies above `start`."""
        rivals, outcomes = len(self.rival_bases), len(self.parts)
        rows = np.vstack([self.rival_gains - self.gains[effort], self.parts, -self.parts, np.abs(self.parts)])
        rows = np.column_stack([rows, np.repeat([0, -1], (len(rows) - outcomes, outcomes))])
        ranges = np.repeat([self.high - self.start, self.start - self.low, 0], outcomes)
        limits = np.concatenate([self.bases[effort] - self.rival_bases, ranges])
        most = np.append(self.most, self.most.max() if budget is None else budget - self.start)
        objective = np.eye(len(most))[-1] if by_budget else np.append(self.prices[effort], 0)
        if not (found := _solve_closely(objective, rows, limits, most, self.arguments.grid.tie / 2)):
            return None
        amounts, multipliers = found
        schedule = (self.start + self.parts @ amounts[:-1]).clip(self.low, self.high) + 0.0  # which turns -0.0 into 0.0
        return _Solved(np.maximum.accumulate(schedule) if self.monotone else schedule, multipliers[:rivals])


def _solve_closely(
    objective: np.ndarray, rows: np.ndarray, limits: np.ndarray, most: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Minimise `objective` @ x, with `rows` @ x <= `limits` + `slack` and 0 <= x <= `most`. Returns x and multipliers.

    HiGHS may miss a constraint by 1e-7, and drops entries below 1e-9, where a provider notices 1e-12. So what it misses
    is magnified, and solved for in turn.
    """
    from scipy.optimize import linprog  # slow to import

    x, scale = np.zeros(len(most)), float(min(most.max(), -limits.min()) if limits.min() < 0 else most.max()) or 1.0
    for refinement in range(_REFINEMENTS + 1):
        room, bounds = limits - rows @ x, np.column_stack([-x, most - x]) / scale
        if refinement:
            room, bounds = room + slack / 2, bounds.clip(-_FARTHEST_CORRECTION, _FARTHEST_CORRECTION)
        result = linprog(objective, rows, room / scale, bounds=bounds, method="highs-ds", options={"presolve": False})
        if result.status == 2:  # infeasible
            return None
        if not result.success:
            break
        x = (x + scale * result.x).clip(0, most)
        scale = float((rows @ x - limits).max())
        if scale <= slack:
            return x, np.maximum(-result.ineqlin.marginals, 0)
    raise ArithmeticError(f"a contract's linear program could not be solved closely enough: {result.message}")
