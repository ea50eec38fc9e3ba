"""The best schedule on the grid, found exactly by branch and bound.

The search fixes incentives from the top outcome down. With outcomes `k` and above fixed, each lower incentive lies
between the bottom of the grid and the incentive at `k`. That limits how far any effort can gain on another, and so
which efforts each provider could still choose. The mean of each provider's most rewarding such effort bounds every
schedule in the branch, whatever the outcome table and the utility.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incentive_env.engine.kernel import TIE, average_by_effort, charge, post, respond, reward, settle, tally
from incentive_env.engine.state import COST_FACTOR, EXPECTED, Markets
from incentive_env.support.compiler.entry import entry, inlined
from incentive_env.support.compiler.lanes import LANES, if_at_least, larger, load, splat, store, total

MAX_SCHEDULES = 300_000_000
MAX_RESPONSES = 10**13  # schedules x providers x efforts

# Each effort is held against this many rivals, evenly spread. Fewer rivals loosen a bound but never break it.
_RIVALS = 8
# More than rounding can move a value or a bound, relative to its size.
_ROUNDING = 1e-13


class GridTooLargeError(ValueError):
    """The grid holds too many schedules for the exact optimum."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best schedule and its reward, with each outcome's range over all schedules that are nearly as good."""

    schedule: np.ndarray
    reward: float
    lowest: np.ndarray
    highest: np.ndarray


class _Search(NamedTuple):
    rivals: np.ndarray  # (rivals,) efforts
    swing: np.ndarray  # (outcomes, types, efforts, rivals) see `_swing`
    margin: float  # in utility
    payoff: np.ndarray  # (types, outcomes) the most that each outcome can earn the principal
    effort_payoff: np.ndarray  # (types, efforts+)
    least_worth: np.ndarray  # (types, efforts+)
    values: np.ndarray  # (efforts, LANES) to the block in hand
    bounds: np.ndarray  # (outcomes, indices) of the branches not yet taken, else -inf
    found: np.ndarray  # (3, outcomes) indices: the winner, the lowest and the highest


def check_grid(points: int, outcomes: int, providers: int, efforts: int) -> None:
    """Refuse a grid that is too large to search."""
    schedules = math.comb(points + outcomes - 1, outcomes)
    most = min(MAX_SCHEDULES, MAX_RESPONSES // (providers * efforts))
    if schedules > most:
        raise GridTooLargeError(
            f"the grid holds about 10^{math.log10(schedules):.1f} schedules, and the exact optimum takes at most "
            f"{most:,} in this market: use fewer outcomes, a coarser resolution or a narrower incentive_range"
        )


def find_optimum(markets: Markets, tolerance: float) -> Optimum:
    """The optimum of a batch of one, whose indices and scratch this overwrites."""
    rules, scratch = markets.rules, markets.scratch
    _, efforts, outcomes = rules.outcome_probs.shape
    check_grid(len(rules.incentives), outcomes, rules.providers, efforts)
    rivals = np.linspace(0, efforts - 1, min(efforts, _RIVALS)).round().astype(np.int64)
    search = _Search(
        rivals=rivals,
        swing=_swing(markets.tail[0, :, :efforts, :outcomes], rivals),
        margin=TIE + _ROUNDING * float(np.abs(markets.utility).max()),
        payoff=np.zeros_like(scratch.felt),
        effort_payoff=np.zeros_like(scratch.worth),
        least_worth=np.zeros_like(scratch.worth),
        values=np.zeros((efforts, LANES)),
        bounds=np.zeros((outcomes, len(rules.incentives))),
        found=np.zeros((3, outcomes), np.int64),
    )
    best = _explore(markets, search, -np.inf, 0.0)
    winner_reward = _explore(markets, search, best, tolerance + TIE)
    schedule, lowest, highest = rules.incentives[search.found]
    return Optimum(schedule, winner_reward, lowest, highest)


def _swing(tail: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The most that an effort gains on a rival when the utility of outcomes below each one drops by up to 1.

    Utility still rises with the outcome, so the extreme drops are whole ones for all outcomes below some cut.
    """
    gain_at_cut = tail[:, :, None, :] - tail[:, None, rivals, :]
    return np.ascontiguousarray(np.maximum.accumulate(gain_at_cut, axis=3).transpose(3, 0, 1, 2))


@inlined
def _bound(markets: Markets, search: _Search, fixed: int) -> float:
    """No schedule that shares the posted one's incentives from outcome `fixed` up earns more than this."""
    rules, scratch, costs = markets.rules, markets.scratch, markets.costs
    cheapest = rules.incentives[0] if rules.signed_payment else min(scratch.schedule[fixed], 0.0)
    average_by_effort(markets, 0, scratch.felt, scratch.worth)
    for kind in range(len(scratch.felt)):
        for outcome in range(len(scratch.schedule)):
            incentive = cheapest if outcome < fixed else scratch.schedule[outcome]
            search.payoff[kind, outcome] = reward(rules, rules.outcome_values[outcome], charge(rules, incentive))
            if outcome < fixed:
                scratch.felt[kind, outcome] = markets.utility[0, kind, 0]
    average_by_effort(markets, 0, search.payoff, search.effort_payoff)
    average_by_effort(markets, 0, scratch.felt, search.least_worth)

    payoffs = splat(0.0)
    for block in range(costs.shape[1]):
        kind = rules.block_types[block]
        drop = scratch.felt[kind, fixed] - markets.utility[0, kind, 0]
        assured = splat(-np.inf)
        for effort in range(costs.shape[2]):
            cost = markets.traits[0, COST_FACTOR] * load(costs, (0, block, costs.shape[2] - 1 - effort, 0))
            store(search.values, (effort, 0), scratch.worth[kind, effort] - cost)
            assured = larger(search.least_worth[kind, effort] - cost, assured)
        most = if_at_least(assured, rules.outside_option + search.margin, -np.inf, 0.0)  # a decline earns 0
        for effort in range(costs.shape[2]):
            to_beat = splat(rules.outside_option)
            for rival in range(len(search.rivals)):
                rival_value = load(search.values, (search.rivals[rival], 0))
                to_beat = larger(rival_value - drop * search.swing[fixed, kind, effort, rival], to_beat)
            value = load(search.values, (effort, 0)) + search.margin
            most = if_at_least(value, to_beat, larger(search.effort_payoff[kind, effort], most), most)
        payoffs = payoffs + most
    return total(payoffs) / rules.providers + _ROUNDING * (rules.outcome_weight + rules.cost_weight)


@inlined
def _branch_out(markets: Markets, search: _Search, outcome: int) -> None:
    """Bound each index that `outcome` can take. At outcome 0 a schedule is whole, and its bound is its reward."""
    indices = markets.posted[0]
    top = indices[outcome + 1] if outcome + 1 < len(indices) else search.bounds.shape[1] - 1
    search.bounds[outcome] = -np.inf
    for index in range(top + 1):
        indices[: outcome + 1] = index
        post(markets, 0)
        if outcome > 0:
            search.bounds[outcome, index] = _bound(markets, search, outcome)
        else:
            respond(markets, 0)
            tally(markets, 0)
            search.bounds[0, index] = settle(markets, EXPECTED)[0]


@inlined
def _wins_tie(indices: np.ndarray, holder: np.ndarray, zero_index: int) -> bool:
    """Whether `indices` has less incentive in all than `holder`, or as much and comes first."""
    excess = first_difference = 0
    for outcome in range(len(indices)):
        excess += abs(indices[outcome] - zero_index) - abs(holder[outcome] - zero_index)
        if first_difference == 0:
            first_difference = indices[outcome] - holder[outcome]
    return excess < 0 or (excess == 0 and first_difference < 0)


@entry
def _explore(markets: Markets, search: _Search, best: float, tolerance: float) -> float:
    """Go through the branches, the most promising first.

    With no `tolerance`, return the best reward. Otherwise `best` is that reward: visit every schedule within
    `tolerance` of it, fill `search.found`, and return the reward of the schedule that wins the tie.
    """
    indices, found = markets.posted[0], search.found
    outcome, entering, winner_reward = len(indices) - 1, True, -np.inf
    found[1], found[2] = search.bounds.shape[1], -1
    while outcome < len(indices):
        if entering:
            _branch_out(markets, search, outcome)
        bounds, index = search.bounds[outcome], 0
        for other in range(len(bounds)):
            if bounds[other] > bounds[index]:
                index = other
        bound, bounds[index], indices[outcome] = bounds[index], -np.inf, index
        entering = False
        if bound == -np.inf or bound < best - tolerance:
            outcome += 1
        elif outcome > 0:
            outcome, entering = outcome - 1, True
        elif tolerance == 0:
            best = winner_reward = bound
        else:
            wins = bound >= best - TIE and (
                winner_reward == -np.inf or _wins_tie(indices, found[0], markets.rules.zero_index)
            )
            winner_reward = bound if wins else winner_reward
            for k in range(len(indices)):
                found[0, k] = indices[k] if wins else found[0, k]
                found[1, k], found[2, k] = min(found[1, k], indices[k]), max(found[2, k], indices[k])
    return winner_reward
