"""The most that any schedule in a box can earn. A *box* gives each outcome a lowest and a highest index on the grid.

The box limits how far any effort can gain on another, and so which efforts each provider could still choose. The mean
of each provider's most rewarding such effort bounds every schedule in the box, whatever the outcome table and the
utility. A box that holds one schedule is worth what the kernel says that the schedule earns.

With ladders, what a schedule *earns* also counts where it leads: each driver has a price, and since a driver is a mean
over providers, each provider's share of that price joins its payoff.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.engine.hidden import cost_factor, present
from incentive_env.engine.responses import average_by_effort, charge, contentment, post, reward
from incentive_env.engine.rounds import expect
from incentive_env.engine.state import COST_FACTOR, Markets
from incentive_env.model.ladders import FATIGUE, TURNOUT
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.lanes import LANES, Lanes, if_at_least, larger, load, smaller, splat, store, total

LOW, HIGH = range(2)  # the rows of a box

# Each effort is held against this many rivals, evenly spread. Fewer rivals loosen a bound but never break it.
_RIVALS = 8
# More than rounding can move an expected utility, and a cost, relative to its size.
_UTILITY_ROUNDING, _COST_ROUNDING = 1e-13, 1e-15


class Bounding(NamedTuple):
    """What working out a bound needs, beside the market."""

    prices: np.ndarray  # (2,) of turnout's driver and of fatigue's
    rivals: np.ndarray  # (rivals,) efforts
    margin: float  # in utility
    least_felt: np.ndarray  # (types, outcomes) the utility of the box's lowest incentives
    least_worth: np.ndarray  # (types, efforts+)
    leads: np.ndarray  # (types, rivals, efforts+) the most by which an effort's expected utility can pass a rival's
    costs: np.ndarray  # (rivals, LANES) of each rival, to the block in hand


def bounding_for(markets: Markets) -> Bounding:
    scratch, efforts = markets.scratch, markets.costs.shape[2]
    rivals = np.linspace(0, efforts - 1, min(efforts, _RIVALS)).round().astype(np.int64)
    factor = markets.traits[0, COST_FACTOR] * markets.rules.fatigue[-1]
    dearest = factor * np.abs(markets.costs).max(initial=0, where=np.isfinite(markets.costs))
    return Bounding(
        prices=np.zeros(2),
        rivals=rivals,
        margin=markets.rules.tie + float(_UTILITY_ROUNDING * np.abs(markets.utility).max() + _COST_ROUNDING * dearest),
        least_felt=np.zeros_like(scratch.felt),
        least_worth=np.zeros_like(scratch.worth),
        leads=np.zeros((len(scratch.worth), len(rivals), scratch.worth.shape[1])),
        costs=np.zeros((len(rivals), LANES)),
    )


@inlined
def bound(markets: Markets, bounding: Bounding, box: np.ndarray) -> float:
    """The bound of `box`, in a batch of one whose schedule and scratch this overwrites."""
    is_one_schedule = True
    for outcome in range(box.shape[1]):
        markets.posted[0, outcome] = box[HIGH, outcome]
        is_one_schedule &= box[LOW, outcome] == box[HIGH, outcome]
    post(markets, 0)
    if is_one_schedule:
        content, effort, expected = expect(markets)
        return expected + bounding.prices[TURNOUT] * content + bounding.prices[FATIGUE] * effort
    _tabulate_extremes(markets, bounding, box)
    _tabulate_leads(markets, bounding)
    payoffs = splat(0.0)
    for block in range(markets.costs.shape[1]):
        if markets.rules.seated[block * LANES] < present(markets, 0):
            payoffs = payoffs + _best_payoffs(markets, bounding, block)
    return total(payoffs) / markets.rules.providers


@inlined
def _tabulate_extremes(markets: Markets, bounding: Bounding, box: np.ndarray) -> None:
    """For each effort: the most and the least expected utility, and the most that it can earn the principal."""
    rules, scratch = markets.rules, markets.scratch
    for outcome in range(box.shape[1]):
        low, high = rules.incentives[box[LOW, outcome]], rules.incentives[box[HIGH, outcome]]
        cheapest = low if rules.signed_payment else min(max(low, 0.0), high)
        for kind in range(len(scratch.felt)):
            scratch.payoff[kind, outcome] = reward(rules, rules.outcome_values[outcome], charge(rules, cheapest))
            bounding.least_felt[kind, outcome] = markets.utility[0, kind, box[LOW, outcome]]
    average_by_effort(markets, 0, scratch.felt, scratch.worth)
    average_by_effort(markets, 0, bounding.least_felt, bounding.least_worth)
    average_by_effort(markets, 0, scratch.payoff, scratch.effort_payoff)


@inlined
def _tabulate_leads(markets: Markets, bounding: Bounding) -> None:
    """An effort leads by most where the outcomes that it makes likelier are paid most, and the others least."""
    felt, leads = markets.scratch.felt, bounding.leads
    for kind in range(len(leads)):
        for rival in range(leads.shape[1]):
            for group in range(leads.shape[2] // LANES):
                lead = splat(0.0)
                for outcome in range(felt.shape[1]):
                    rivals_chance = markets.chance[0, kind, outcome, bounding.rivals[rival]]
                    likelier = load(markets.chance, (0, kind, outcome, group * LANES)) - rivals_chance
                    lead = lead + larger(likelier * felt[kind, outcome], likelier * bounding.least_felt[kind, outcome])
                store(leads, (kind, rival, group * LANES), lead)


@inlined
def _best_payoffs(markets: Markets, bounding: Bounding, block: int) -> Lanes:
    """The most that each provider of a block can earn the principal."""
    rules, scratch, costs, margin = markets.rules, markets.scratch, markets.costs, bounding.margin
    kind, factor, top = rules.block_types[block], cost_factor(markets, 0), costs.shape[2] - 1
    per_provider = rules.providers / present(markets, 0)
    content_price, effort_price = bounding.prices[TURNOUT] * per_provider, bounding.prices[FATIGUE] * per_provider
    least_content = contentment(markets, 0, kind)
    for rival in range(len(bounding.rivals)):
        store(bounding.costs, (rival, 0), factor * load(costs, (0, block, top - bounding.rivals[rival], 0)))
    assured = splat(-np.inf)  # the value that a provider gets at the least
    for effort in range(top + 1):
        assured = larger(
            bounding.least_worth[kind, effort] - factor * load(costs, (0, block, top - effort, 0)), assured
        )
    most = if_at_least(assured, rules.outside_option + margin, -np.inf, 0.0)  # Declining earns the principal 0.
    for effort in range(top + 1):
        cost = factor * load(costs, (0, block, top - effort, 0))
        value = scratch.worth[kind, effort] - cost + margin
        too_costly = splat(scratch.worth[kind, effort] - rules.outside_option)
        for rival in range(len(bounding.rivals)):
            too_costly = smaller(load(bounding.costs, (rival, 0)) + bounding.leads[kind, rival, effort], too_costly)
        hoped = value if content_price > 0 else assured - margin
        payoff = scratch.effort_payoff[kind, effort] + effort_price * rules.effort_values[effort]
        payoffs = if_at_least(hoped, least_content, payoff + content_price, payoff)
        most = if_at_least(too_costly + margin, cost, larger(payoffs, most), most)
    return if_at_least(load(rules.seat_order, (block * LANES,)), present(markets, 0), 0.0, most)
