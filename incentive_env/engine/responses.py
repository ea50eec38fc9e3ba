"""What providers do under a schedule.

After Hermoso and Lopes Cardoso (2013): under a schedule I, a provider takes the effort j with the highest value

    sum over outcomes k of p(k | j) * u(I[k])  -  cost[j].
"""

import numpy as np

from incentive_env.engine.hidden import cost_factor, present
from incentive_env.engine.state import AT_BEST, MAX_PIECE, NO_OUTSIDE_OPTION, Markets
from incentive_env.model import rewards
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.lanes import LANES, if_at_least, larger, load, prefetch, splat, store, total

charge, reward = inlined(rewards.charge), inlined(rewards.reward)


@inlined
def post(markets: Markets, market: int) -> None:
    """Put the market's schedule before its providers."""
    scratch, own = markets.scratch, min(market, len(markets.utility) - 1)
    for outcome in range(markets.posted.shape[1]):
        scratch.schedule[market % MAX_PIECE, outcome] = markets.rules.incentives[markets.posted[market, outcome]]
    for kind in range(len(scratch.felt)):
        for outcome in range(markets.posted.shape[1]):
            scratch.felt[kind, outcome] = markets.utility[own, kind, markets.posted[market, outcome]]


@inlined
def average_by_effort(markets: Markets, market: int, by_outcome: np.ndarray, by_effort: np.ndarray) -> None:
    """Take the mean of `by_outcome` (types x outcomes) under each effort, into `by_effort` (types x efforts+)."""
    own = min(market, len(markets.chance) - 1)
    for kind in range(len(by_outcome)):
        for group in range(by_effort.shape[1] // LANES):
            mean = splat(0.0)
            for outcome in range(by_outcome.shape[1]):
                mean = mean + load(markets.chance, (own, kind, outcome, group * LANES)) * by_outcome[kind, outcome]
            store(by_effort, (kind, group * LANES), mean)


@inlined
def respond(markets: Markets, market: int) -> None:
    """Let every provider pick an effort, or decline."""
    rules, scratch, costs = markets.rules, markets.scratch, markets.costs[min(market, len(markets.costs) - 1)]
    factor = cost_factor(markets, market)
    average_by_effort(markets, market, scratch.felt, scratch.worth)
    if factor == 1:  # The same, compiled with no multiplying.
        _choose(markets, costs, 1.0)
    else:
        _choose(markets, costs, factor)
    if rules.principal_wins_ties:
        _break_ties(markets, market, costs, factor)
    if rules.outside_option != NO_OUTSIDE_OPTION or present(markets, market) < rules.providers:
        _decline(markets, market)


@inlined
def _choose(markets: Markets, costs: np.ndarray, factor: float) -> None:
    rules, scratch, top = markets.rules, markets.scratch, costs.shape[1] - 1
    for block in range(len(costs)):
        worth, own = scratch.worth[rules.block_types[block]], costs[block]
        best, chosen = worth[top] - factor * load(own, (0, 0)), splat(rules.counting[top])
        prefetch(own, (0, 0))  # A large batch's costs fit in no cache.
        for down in range(1, top + 1):  # from the top, so that the lowest of tied efforts is the last to be chosen
            value = worth[top - down] - factor * load(own, (down, 0))
            prefetch(own, (down, 0))
            chosen = if_at_least(value, best - rules.tie, rules.counting[top - down], chosen)
            best = larger(value, best)
        store(scratch.efforts, block * LANES, chosen)
        store(scratch.values, block * LANES, best)


@inlined
def _break_ties(markets: Markets, market: int, costs: np.ndarray, factor: float) -> None:
    """Among the efforts whose value ties with the best, choose the lowest of those that earn the principal most."""
    rules, scratch, top = markets.rules, markets.scratch, costs.shape[1] - 1
    for outcome in range(markets.posted.shape[1]):
        incentive = scratch.schedule[market % MAX_PIECE, outcome]
        payoff = reward(rules, rules.outcome_values[outcome], charge(rules, incentive))
        for kind in range(len(scratch.payoff)):
            scratch.payoff[kind, outcome] = payoff
    average_by_effort(markets, market, scratch.payoff, scratch.effort_payoff)
    for block in range(len(costs)):
        kind, tied = rules.block_types[block], load(scratch.values, block * LANES) - rules.tie
        most, chosen = splat(-np.inf), splat(0.0)
        for down in range(top + 1):
            value = scratch.worth[kind, top - down] - factor * load(costs, (block, down, 0))
            payoffs = if_at_least(value, tied, scratch.effort_payoff[kind, top - down], -np.inf)
            chosen = if_at_least(payoffs, most - rules.tie, rules.counting[top - down], chosen)
            most = larger(payoffs, most)
        store(scratch.efforts, block * LANES, chosen)


@inlined
def _decline(markets: Markets, market: int) -> None:
    """Take out those who are absent, and those whose best is less than the outside option."""
    rules, scratch, declined = markets.rules, markets.scratch, markets.costs.shape[2]
    first_absent, least = present(markets, market), rules.outside_option - rules.tie
    for block in range(len(rules.block_types)):
        first = block * LANES
        best = if_at_least(load(rules.seat_order, first), first_absent, -np.inf, load(scratch.values, first))
        store(scratch.efforts, first, if_at_least(best, least, load(scratch.efforts, first), declined))
        store(scratch.values, first, if_at_least(best, least, best, -np.inf))


@inlined
def contentment(markets: Markets, market: int, kind: int) -> float:
    """The least value at which a provider is content: its pay then makes up for its cost."""
    own = min(market, len(markets.utility) - 1)
    return markets.utility[own, kind, markets.rules.zero_index] - markets.rules.tie


@inlined
def drivers(markets: Markets, market: int, mean_effort: float) -> tuple[float, float]:
    """Over the providers who are present: the share who are content, and their mean effort."""
    rules, content = markets.rules, splat(0.0)
    for block in range(len(rules.block_types)):
        least = contentment(markets, market, rules.block_types[block])
        content = content + if_at_least(load(markets.scratch.values, block * LANES), least, 1.0, 0.0)
    return total(content) / present(markets, market), mean_effort * rules.providers / present(markets, market)


@inlined
def cost_at_seat(markets: Markets, seat: int, effort: int) -> float:
    """In a batch of one, what an effort costs the provider in a seat."""
    return cost_factor(markets, 0) * markets.costs[0, seat // LANES, markets.costs.shape[2] - 1 - effort, seat % LANES]


@inlined
def idle_earnings(markets: Markets, kind: int) -> float:
    """In a batch of one, what a provider earns who declines or is absent."""
    rules = markets.rules
    return (
        markets.utility[0, kind, rules.zero_index]
        if rules.outside_option == NO_OUTSIDE_OPTION
        else rules.outside_option
    )


@inlined
def impose_efforts(markets: Markets, market: int) -> None:
    """Where providers are agents, those who are present take the efforts that they chose."""
    rules, scratch = markets.rules, markets.scratch
    for seat in range(len(markets.imposed)):
        effort, block = markets.imposed[seat], seat // LANES
        if effort != AT_BEST and rules.seated[seat] < present(markets, market):
            scratch.efforts[seat], scratch.values[seat] = effort, -np.inf
            if effort < markets.costs.shape[2]:
                scratch.values[seat] = scratch.worth[rules.block_types[block], effort] - cost_at_seat(
                    markets, seat, effort
                )


@inlined
def note_earnings(markets: Markets, market: int) -> None:
    """Where providers are agents, note what each earned: the utility of its incentive, less its cost."""
    rules, scratch = markets.rules, markets.scratch
    for seat in range(len(scratch.earned)):
        kind, effort = rules.block_types[seat // LANES], scratch.efforts[seat]
        scratch.earned[seat] = idle_earnings(markets, kind)
        for outcome in range(markets.posted.shape[1]):
            if scratch.luck[seat] < markets.tail[market, kind, effort, outcome]:
                scratch.earned[seat] = scratch.felt[kind, outcome] - cost_at_seat(markets, seat, effort)
