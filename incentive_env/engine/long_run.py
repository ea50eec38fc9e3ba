"""The best reward per step in the long run, for a principal who sees the rungs, by policy iteration (Howard, 1960).

A *state* is a rung of turnout and one of fatigue. A policy has a schedule for each. It earns g per step, and each state
has a relative value h, such that in every state

    g = expected reward + (expected h of the next state - h).

The chance of a move is linear in the ladder's driver. So the bracket is a constant plus a price times each driver, and
improving the policy in a state is the search for one round's optimum, with those prices.
"""

from dataclasses import dataclass

import numpy as np

from incentive_env.engine import kernel
from incentive_env.engine.optimum import Optimum, Solver
from incentive_env.engine.state import ASSESSED_REWARD, Markets
from incentive_env.model.arguments import Arguments
from incentive_env.model.ladders import move_chances

# What solving for h may be off by, relative to the rewards. A gain that is smaller does not change the policy.
_ROUNDING = 1e-12
_RESPONSES_BETWEEN_RETURNS = 10**8
_ENTRIES_SOLVED_AT_ONCE = 10**6


@dataclass(frozen=True, eq=False)
class LongRunOptimum:
    """The best policy. Its arrays are indexed by the rung of turnout, and then by the rung of fatigue."""

    reward: float  # per step
    schedules: np.ndarray
    values: np.ndarray  # how much more is earned in all from each state on than from the first


def assess(markets: Markets, schedules: np.ndarray) -> np.ndarray:
    """Schedules x 3, in a batch of one as it stands: turnout's driver, fatigue's driver and the expected reward."""
    found = np.empty((len(schedules), 3))
    rows = max(_RESPONSES_BETWEEN_RETURNS // (markets.costs.size + markets.chance.size), 1)  # for Ctrl-C
    for first in range(0, len(schedules), rows):
        kernel.assess(markets, schedules[first : first + rows], found[first : first + rows])
    return found


class States:
    """A batch of one in each of its states, which are numbered row by row. Its rungs and scratch are overwritten."""

    def __init__(self, markets: Markets) -> None:
        self.markets = markets
        self.shape = len(markets.rules.present), len(markets.rules.fatigue)
        self.rungs = np.array(list(np.ndindex(self.shape)))

    def assess(self, schedules: np.ndarray) -> np.ndarray:
        """Schedules x states x 3: what `assess` gives in every state."""
        found = np.empty((len(schedules), len(self.rungs), 3))
        for state, rungs in enumerate(self.rungs):
            self.markets.rungs[0] = rungs
            found[:, state] = assess(self.markets, schedules)
        return found

    def flows(self, drivers: np.ndarray) -> np.ndarray:
        """States x states, from `drivers` of states x 2: the chances of each next state, less the identity."""
        states = np.arange(len(self.rungs))
        flows = np.zeros((*drivers.shape[:-1], len(states)))
        for ladder, stride in enumerate((self.shape[1], 1)):
            if self.shape[ladder] > 1:
                pace, rungs = self.markets.rules.pace, self.rungs[:, ladder]
                up, down = move_chances(pace, rungs, self.shape[ladder], drivers[..., ladder])
                flows[..., states, (states + stride) % len(states)] += up  # The chance of going past an end is 0.
                flows[..., states, states - stride] += down
                flows[..., states, states] -= up + down
        return flows

    def evaluate(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """g and h of a policy, from what `assess` gives for its schedule in each state. Leading axes carry over."""
        system = -self.flows(found[..., :ASSESSED_REWARD])
        system[..., 0] = 1  # The first state's h is 0, which frees its column for g.
        solved = np.linalg.solve(system, found[..., ASSESSED_REWARD, None])[..., 0]
        gain = solved[..., 0].copy()
        solved[..., 0] = 0
        return gain, solved

    def prices(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each state, the expected change of h if both drivers are 0; and states x 2, what a unit of each adds."""
        idle, *pushed = (self.flows(np.full(self.rungs.shape, drivers)) @ values for drivers in np.eye(3)[:, 1:])
        return idle, np.column_stack(pushed) - idle[:, None]

    def steady_rewards(self, schedules: np.ndarray) -> np.ndarray:
        """What each schedule earns per step in the long run, if it is played in every state."""
        rows = max(_ENTRIES_SOLVED_AT_ONCE // len(self.rungs) ** 2, 1)
        parts = (schedules[first : first + rows] for first in range(0, len(schedules), rows))
        return np.concatenate([self.evaluate(self.assess(part))[0] for part in parts])


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimum, and what regrets follow from. Each array is indexed by the two rungs."""

    optimum: LongRunOptimum
    prices: np.ndarray  # of the two drivers
    most: np.ndarray  # that a schedule earns, its drivers' prices included
    tie: float  # a regret that is no larger than this is none


def solve(arguments: Arguments, markets: Markets) -> Solution:
    """Policy iteration among a few candidate schedules is cheap. Each exact search then adds one, until none gains."""
    states, solver, grid = States(markets), Solver(arguments, markets), arguments.grid
    every = np.arange(len(states.rungs))
    candidates = np.full((1, grid.outcomes), grid.zero)
    found, policy = states.assess(grid.incentives[candidates]), np.zeros(len(every), np.int64)
    while True:
        gain, values, policy = _best_among(states, found, policy)
        idle, prices = states.prices(values)
        best, most = np.empty((len(every), grid.outcomes), np.int64), np.empty(len(every))
        for state in every:
            markets.rungs[0] = states.rungs[state]
            solver.best(prices[state], guess=candidates[policy[state]])
            best[state], most[state] = solver.mildest()
        new = np.array(list(set(map(tuple, best.tolist())) - set(map(tuple, candidates.tolist()))))
        if not len(new) or (most + idle - gain).max() <= _least_gain(found):
            break
        new = np.unique(new, axis=0)
        candidates, found = np.vstack([candidates, new]), np.concatenate([found, states.assess(grid.incentives[new])])
    optimum = LongRunOptimum(gain, grid.incentives[best].reshape(*states.shape, -1), values.reshape(states.shape))
    return Solution(
        optimum, prices.reshape(*states.shape, 2), most.reshape(states.shape), max(grid.tie, solver.rounding)
    )


def without_ladders(best: Optimum, tie: float) -> Solution:
    """Where nothing outlasts a round, the best policy is that round's optimum."""
    optimum = LongRunOptimum(best.reward, best.schedule[None, None], np.zeros((1, 1)))
    return Solution(optimum, np.zeros((1, 1, 2)), np.full((1, 1), best.reward), tie)


def earnings(found: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """What `assess` gave, as one number: the reward, and the drivers at their prices."""
    return found[..., ASSESSED_REWARD] + (found[..., :ASSESSED_REWARD] * prices).sum(axis=-1)


def _best_among(states: States, found: np.ndarray, policy: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """g, h and the best policy over the candidates that were assessed in `found`, starting from `policy`."""
    every = np.arange(len(policy))
    while True:
        gain, values = states.evaluate(found[policy, every])
        earned = earnings(found, states.prices(values)[1])
        improves = earned.max(axis=0) > earned[policy, every] + _least_gain(found)
        if not improves.any():
            return float(gain), values, policy
        policy = np.where(improves, earned.argmax(axis=0), policy)


def _least_gain(found: np.ndarray) -> float:
    return _ROUNDING * float(np.abs(found[..., ASSESSED_REWARD]).max())
