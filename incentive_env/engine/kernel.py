"""The market's dynamics, written once. Every environment, `Market` and the optimum run these functions.

After Hermoso and Lopes Cardoso (2013): under a schedule I, a provider takes the effort j with the highest value

    sum over outcomes k of p(k | j) * u(I[k])  -  cost[j],

and the effort gives a random outcome. An action goes one way: decode, respond, draw outcomes, reward, observe, shift.

Nothing here checks bounds: `Arguments` and `Batch` check every input first. `state.py` gives each array's shape.
"""

import math
from collections.abc import Sequence

import numpy as np

from incentive_env.engine.state import (
    AT_BEST,
    COST_FACTOR,
    DRAWN,
    EFFECTIVENESS,
    EXPECTED,
    EXPECTED_REWARD,
    INCENTIVE_COST,
    MEAN_EFFORT,
    OFFSET_SHIFT,
    PERFORMANCE,
    REWARD,
    SHIFTS,
    SLOT,
    STEPS,
    Markets,
    Rules,
)
from incentive_env.model import rewards, schedules
from incentive_env.model.observations import MEAN_SCHEDULE, MEAN_SHARES, PARTS, SCHEDULE, SHARES
from incentive_env.support.compiler.entry import entry, inlined
from incentive_env.support.compiler.lanes import LANES, if_at_least, larger, load, prefetch, splat, store

TIE = 1e-12

charge, reward = inlined(rewards.charge), inlined(rewards.reward)

# ---- Chance: a hash of the episode's key, of what is drawn and of when, so that no action can change it.

_PROVIDERS, _LUCK, _SHIFT = range(3)


@inlined
def _branch(key: np.uint64, index: int) -> np.uint64:
    """Output `index` of the SplitMix64 generator that `key` seeds."""
    bits = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _uniform(key: np.uint64, index: int) -> float:
    return float(np.int64(_branch(key, index) >> np.uint64(11))) * 2.0**-53


@inlined
def _between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


# ---- The hidden market: who the providers are, and its traits.


@inlined
def _draw_costs(rules: Rules, key: np.uint64, costs: np.ndarray) -> None:
    ranges = rules.cost_ranges
    for seat in range(len(rules.seated)):
        if rules.seated[seat] >= 0:
            own_key = _branch(_branch(key, _PROVIDERS), rules.seated[seat])
            scale = _between(ranges[0, 0], ranges[0, 1], _uniform(own_key, 0))
            fixed = _between(ranges[1, 0], ranges[1, 1], _uniform(own_key, 1))
            curvature = _between(ranges[2, 0], ranges[2, 1], _uniform(own_key, 2))
            for effort in range(costs.shape[1]):
                variable = rules.effort_values[effort] ** (1 / curvature)
                costs[seat // LANES, -1 - effort, seat % LANES] = scale * (fixed + (1 - fixed) * variable)


@inlined
def _utility(rules: Rules, kind: int, incentive: float, offset_shift: float) -> float:
    points = rules.own_utility.shape[1]
    if points == 0:
        return 1 / (1 + math.exp(rules.sigmoid[kind, 1] + offset_shift - rules.sigmoid[kind, 0] * incentive))
    place = (incentive - rules.incentives[0]) / (rules.incentives[-1] - rules.incentives[0]) * (points - 1)
    below = min(int(place), points - 2)
    return _between(rules.own_utility[kind, below], rules.own_utility[kind, below + 1], place - below)


@inlined
def _tabulate(markets: Markets, market: int) -> None:
    """Work out a market's tables of utility and outcomes from its traits."""
    rules, probs = markets.rules, markets.rules.outcome_probs
    types, efforts, outcomes = probs.shape
    for kind in range(types):
        for index in range(len(rules.incentives)):
            markets.utility[market, kind, index] = _utility(
                rules, kind, rules.incentives[index], markets.traits[market, OFFSET_SHIFT]
            )
        for effort in range(efforts):
            acts_as = markets.traits[market, EFFECTIVENESS] * effort
            below = int(acts_as)
            above, tail = min(below + 1, efforts - 1), 0.0
            for outcome in range(outcomes - 1, -1, -1):
                chance = _between(probs[kind, below, outcome], probs[kind, above, outcome], acts_as - below)
                tail += chance
                markets.chance[market, kind, outcome, effort] = chance
                markets.tail[market, kind, effort, outcome] = min(tail, 1.0) if outcome else 1.0


@inlined
def _draw_trait(markets: Markets, market: int, trait: int, share: float) -> None:
    low, high = markets.rules.drift[trait, 0], markets.rules.drift[trait, 1]
    markets.traits[market, trait] = low * (high / low) ** share if trait == COST_FACTOR else _between(low, high, share)


@inlined
def _shift_key(markets: Markets, market: int) -> np.uint64:
    return _branch(_branch(markets.keys[market], _SHIFT), markets.clock[market, STEPS])


@inlined
def _maybe_shift(markets: Markets, market: int) -> None:
    rules, key = markets.rules, _shift_key(markets, market)
    if _uniform(key, 0) < rules.shift_rate:
        _draw_trait(markets, market, rules.drifting[int(_uniform(key, 1) * len(rules.drifting))], _uniform(key, 2))
        _tabulate(markets, market)
        markets.clock[market, SHIFTS] += 1


# ---- One round, in the order that it is played.


@inlined
def _decode(markets: Markets, market: int, actions: np.ndarray) -> None:
    rules, posted = markets.rules, markets.posted
    outcomes, top = posted.shape[1], len(rules.incentives) - 1
    if rules.adjusts:
        schedules.adjust(posted, market, int(actions[market, 0]), top)
        return
    for outcome in range(outcomes):
        clipped = min(max(actions[market, outcome], rules.incentives[0]), rules.incentives[top])
        index = int(np.rint(clipped * rules.steps_per_unit)) + rules.zero_index
        for earlier in range(outcome):  # an insertion sort with no branch to mispredict
            other = posted[market, earlier]
            posted[market, earlier], index = min(other, index), max(other, index)
        posted[market, outcome] = index


@inlined
def post(markets: Markets, market: int) -> None:
    """Put the market's schedule before its providers."""
    scratch, own = markets.scratch, min(market, len(markets.utility) - 1)
    for outcome in range(len(scratch.schedule)):
        index = np.uint64(markets.posted[market, outcome])
        scratch.schedule[outcome] = markets.rules.incentives[index]
        for kind in range(len(scratch.felt)):
            scratch.felt[kind, outcome] = markets.utility[own, kind, index]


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
    scratch, costs = markets.scratch, markets.costs
    population, efforts = min(market, len(costs) - 1), costs.shape[2]
    cost_factor = markets.traits[market, COST_FACTOR]
    average_by_effort(markets, market, scratch.felt, scratch.worth)
    for block in range(costs.shape[1]):
        kind = np.uint64(markets.rules.block_types[block])
        best, chosen, index = splat(-np.inf), splat(0.0), splat(efforts)
        for down in range(efforts):  # from the top, so that the lowest of tied efforts is the last to be chosen
            effort, index = np.uint64(efforts - 1 - down), index - 1.0
            value = scratch.worth[kind, effort] - cost_factor * load(costs, (population, block, down, 0))
            prefetch(costs, (population, block, down, 0))  # A large batch's costs fit in no cache.
            chosen = if_at_least(value, best - TIE, index, chosen)
            best = larger(value, best)
        store(scratch.efforts, (block * LANES,), if_at_least(best, markets.rules.outside_option - TIE, chosen, efforts))


@inlined
def _draw_luck(markets: Markets, market: int) -> None:
    key = _branch(_branch(markets.keys[market], _LUCK), markets.clock[market, STEPS])
    luck, seated = markets.scratch.luck, markets.rules.seated
    for seat in range(len(luck)):
        luck[seat] = _uniform(key, seated[seat])


@inlined
def tally(markets: Markets, market: int) -> float:
    """Count the providers who reach each outcome, and those expected to. Returns the mean effort.

    A provider reaches every outcome whose tail chance is above its luck.
    """
    rules, scratch, own = markets.rules, markets.scratch, min(market, len(markets.tail) - 1)
    effort_sum = 0.0
    for group in range(markets.tail.shape[3] // LANES):
        drawn, expected, effort_sum = splat(0.0), splat(0.0), 0.0
        for block in range(len(rules.block_types)):
            # Each block has sums of its own, so that the CPU can work on several blocks at once.
            block_drawn, block_expected, block_effort = splat(0.0), splat(0.0), 0.0
            for lane in range(LANES):
                seat = np.uint64(block * LANES + lane)
                effort = np.uint64(scratch.efforts[seat])
                tail = load(markets.tail, (own, rules.block_types[block], effort, group * LANES))
                block_drawn = if_at_least(scratch.luck[seat], tail, block_drawn, block_drawn + 1.0)
                block_expected = block_expected + tail
                block_effort += rules.effort_values[effort]
            drawn, expected, effort_sum = drawn + block_drawn, expected + block_expected, effort_sum + block_effort
        store(scratch.reached, (DRAWN, group * LANES), drawn)
        store(scratch.reached, (EXPECTED, group * LANES), expected)
    return effort_sum / rules.providers


@inlined
def settle(markets: Markets, row: int) -> tuple[float, float, float]:
    """The reward, performance and incentive cost of the `DRAWN` outcomes, or of the `EXPECTED` ones."""
    rules, scratch = markets.rules, markets.scratch
    performance = incentive_cost = 0.0
    for outcome in range(len(scratch.schedule)):
        count = scratch.reached[row, outcome] - scratch.reached[row, outcome + 1]
        performance += count * rules.outcome_values[outcome]
        incentive_cost += count * charge(rules, scratch.schedule[outcome])
    performance, incentive_cost = performance / rules.providers, incentive_cost / rules.providers
    return reward(rules, performance, incentive_cost), performance, incentive_cost


@inlined
def _observe(markets: Markets, market: int) -> None:
    """Add the round to the window, and write both kinds of observation."""
    rules, window, history = markets.rules, markets.window, markets.history
    length, outcomes, slot = window.shape[1] - 1, window.shape[2], np.uint64(markets.clock[market, SLOT])
    per_provider, per_step, per_round = 1 / rules.providers, 1 / rules.steps_per_unit, 1 / length
    points = 0
    for outcome in range(outcomes):
        count = int(markets.scratch.reached[DRAWN, outcome] - markets.scratch.reached[DRAWN, outcome + 1])
        steps = markets.posted[market, outcome] - rules.zero_index
        count_sum = window[market, length, outcome, 0] + count - window[market, slot, outcome, 0]
        steps_sum = window[market, length, outcome, 1] + steps - window[market, slot, outcome, 1]
        window[market, slot, outcome, 0], window[market, slot, outcome, 1] = count, steps
        window[market, length, outcome, 0], window[market, length, outcome, 1] = count_sum, steps_sum
        history[market, SHARES * outcomes + outcome] = count * per_provider
        markets.schedules[market, outcome] = markets.scratch.schedule[outcome]
        history[market, SCHEDULE * outcomes + outcome] = markets.scratch.schedule[outcome]
        history[market, MEAN_SHARES * outcomes + outcome] = count_sum * (per_provider * per_round)
        history[market, MEAN_SCHEDULE * outcomes + outcome] = steps_sum * (per_step * per_round)
        points += count_sum * outcome
    most_points = rules.providers * length * (outcomes - 1)
    history[market, PARTS * outcomes] = points / most_points
    level = np.uint64(points * rules.performance_levels) // np.uint64(most_points)
    markets.performance_level[market] = min(np.int64(level), rules.performance_levels - 1)
    markets.clock[market, SLOT] = np.int64(slot) + 1 if np.int64(slot) + 1 < length else 0


@inlined
def _play(markets: Markets, market: int) -> None:
    """Play one round under the schedule in force."""
    post(markets, market)
    respond(markets, market)
    if markets.clock[market, STEPS] > 0:
        for seat in range(len(markets.imposed)):
            if markets.imposed[seat] != AT_BEST:
                markets.scratch.efforts[seat] = markets.imposed[seat]
    _draw_luck(markets, market)
    results = markets.results
    results[MEAN_EFFORT, market] = tally(markets, market)
    results[REWARD, market], results[PERFORMANCE, market], results[INCENTIVE_COST, market] = settle(markets, DRAWN)
    results[EXPECTED_REWARD, market] = settle(markets, EXPECTED)[0]


@inlined
def _note_earnings(markets: Markets, market: int) -> None:
    """Where providers are agents, note the utility of each seat's incentive, or the outside option if it declined."""
    scratch, earned = markets.scratch, markets.scratch.earned
    for seat in range(len(earned)):
        kind, earned[seat] = markets.rules.block_types[seat // LANES], markets.rules.outside_option
        for outcome in range(len(scratch.schedule)):
            if scratch.luck[seat] < markets.tail[market, kind, scratch.efforts[seat], outcome]:
                earned[seat] = scratch.felt[kind, outcome]


@inlined
def _advance(markets: Markets, market: int) -> None:
    markets.clock[market, STEPS] += 1
    _play(markets, market)
    _note_earnings(markets, market)
    _observe(markets, market)
    if markets.rules.shift_rate > 0:
        _maybe_shift(markets, market)


@inlined
def _first_invalid(markets: Markets, actions: np.ndarray, playing: np.ndarray) -> int:
    """The first playing market whose action has NaN or is no move, or else -1."""
    moves, suspect = 2 * markets.posted.shape[1], markets.rules.adjusts
    for value in actions.flat:  # One long loop clears a whole batch of schedules at once.
        suspect |= math.isnan(value)
    for market in range(len(actions) if suspect else 0):
        invalid = False
        for column in range(actions.shape[1]):
            value = actions[market, column]
            is_move = 0 <= value <= moves and value == np.rint(value)
            invalid |= not is_move if markets.rules.adjusts else math.isnan(value)
        if invalid and playing[market]:
            return market
    return -1


# ---- What Python calls.


@entry
def populate(markets: Markets, key: np.ndarray, draws_costs: bool) -> None:
    """Fill what all markets share: the tables, and providers drawn from `key[0]` if they are the same throughout."""
    _tabulate(markets, 0)
    if draws_costs:
        _draw_costs(markets.rules, key[0], markets.costs[0])


@entry
def reset(markets: Markets, chosen: np.ndarray) -> None:
    """Start an episode in the `chosen` markets, from their keys: one round under the zero schedule fills the window."""
    rules = markets.rules
    for market in chosen:
        markets.clock[market] = 0
        markets.window[market] = 0
        markets.posted[market] = rules.zero_index
        if rules.draws_costs:
            _draw_costs(rules, markets.keys[market], markets.costs[market])
        for trait in rules.drifting:
            _draw_trait(markets, market, trait, _uniform(_shift_key(markets, market), trait))
        if len(rules.drifting):
            _tabulate(markets, market)
        _play(markets, market)
        for _ in range(markets.window.shape[1] - 1):
            _observe(markets, market)
        markets.results[REWARD, market] = 0.0


@entry
def step(markets: Markets, actions: np.ndarray, playing: np.ndarray) -> int:
    """Play an action in each `playing` market and return -1; or play none, and return a market with a bad action."""
    invalid = _first_invalid(markets, actions, playing)
    if invalid < 0:
        for market in range(len(actions)):
            if playing[market]:
                _decode(markets, market, actions)
                _advance(markets, market)
    return invalid


@entry
def step_then_decode(markets: Markets, actions: np.ndarray, playing: np.ndarray) -> int:
    """Step a batch of one under the schedule in force, and only then put the action in force."""
    invalid = _first_invalid(markets, actions, playing)
    if invalid < 0:
        _advance(markets, 0)
        _decode(markets, 0, actions)
    return invalid


@entry
def assess(markets: Markets, table: np.ndarray, earned: np.ndarray) -> None:
    """Write each schedule's expected reward in market 0. The efforts under the last one stay in the scratch."""
    scratch = markets.scratch
    for row in range(len(table)):
        for outcome in range(table.shape[1]):
            incentive = scratch.schedule[outcome] = table[row, outcome]
            for kind in range(len(scratch.felt)):
                scratch.felt[kind, outcome] = _utility(markets.rules, kind, incentive, markets.traits[0, OFFSET_SHIFT])
        respond(markets, 0)
        tally(markets, 0)
        earned[row] = settle(markets, EXPECTED)[0]


def neighbours(levels: Sequence[int], top: int) -> np.ndarray:
    return schedules.Grid(len(levels), (0, 1), 1 / top).moved(levels)
