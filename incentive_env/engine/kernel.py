"""The market's dynamics, written once. Every environment, `Market` and the optimum run these functions.

After Hermoso and Lopes Cardoso (2013): under a schedule I, a provider takes the effort j with the highest value

    sum over outcomes k of p(k | j) * u(I[k])  -  cost[j],

and the effort gives a random outcome. An action goes one way: decode, respond, draw outcomes, reward, observe, move on.

Nothing here checks bounds: `Arguments` and `Batch` check every input first. `state.py` gives each array's shape.
"""

import math

import numpy as np

from incentive_env.engine.state import (
    ASSESSED_REWARD,
    AT_BEST,
    COST_FACTOR,
    DRAWN,
    EFFECTIVENESS,
    EXPECTED,
    EXPECTED_REWARD,
    INCENTIVE_COST,
    MEAN_EFFORT,
    NO_OUTSIDE_OPTION,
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
from incentive_env.model.ladders import FATIGUE, TURNOUT, move_chances
from incentive_env.model.observations import MEAN_SCHEDULE, MEAN_SHARES, PARTS, SCHEDULE, SHARES
from incentive_env.support.compiler.entry import entry, inlined
from incentive_env.support.compiler.lanes import LANES, Lanes, if_at_least, larger, load, prefetch, splat, store, total

TIE = 1e-12

charge, reward = inlined(rewards.charge), inlined(rewards.reward)
_move_chances = inlined(move_chances)

# ---- Chance: a hash of the episode's key, of what is drawn and of when, so that no action can change it.

_PROVIDERS, _LUCK, _SHIFT, _LADDER, _ARRIVAL = range(5)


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
    if rules.linear_utility:
        return incentive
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
def _step_key(markets: Markets, market: int, drawn: int) -> np.uint64:
    """The key to one kind of chance in this step."""
    return _branch(_branch(markets.keys[market], drawn), markets.clock[market, STEPS])


@inlined
def _maybe_shift(markets: Markets, market: int) -> None:
    rules, key = markets.rules, _step_key(markets, market, _SHIFT)
    if _uniform(key, 0) < rules.shift_rate:
        _draw_trait(markets, market, rules.drifting[int(_uniform(key, 1) * len(rules.drifting))], _uniform(key, 2))
        _tabulate(markets, market)
        markets.clock[market, SHIFTS] += 1


@inlined
def cost_factor(markets: Markets, market: int) -> float:
    return markets.traits[market, COST_FACTOR] * markets.rules.fatigue[markets.rungs[market, FATIGUE]]


@inlined
def present(markets: Markets, market: int) -> int:
    """The providers with an index below this are present."""
    return markets.rules.present[markets.rungs[market, TURNOUT]]


@inlined
def _move_ladders(markets: Markets, market: int, drivers: tuple[float, float]) -> None:
    """One draw decides. Each ladder has a stretch of length `pace` in it, and goes up at one end, down at the other."""
    rules, draw = markets.rules, _uniform(_step_key(markets, market, _LADDER), 0)
    ladder = TURNOUT if draw < rules.pace else FATIGUE
    rungs, place = len(rules.present) if ladder == TURNOUT else len(rules.fatigue), draw - ladder * rules.pace
    if rungs > 1 and place < rules.pace:
        up, down = _move_chances(rules.pace, markets.rungs[market, ladder], rungs, drivers[ladder])
        markets.rungs[market, ladder] += int(place < up) - int(rules.pace - place <= down)


# ---- One round, in the order that it is played.


@inlined
def _decode(markets: Markets, market: int, actions: np.ndarray) -> None:
    rules, posted = markets.rules, markets.posted
    outcomes, top = posted.shape[1], len(rules.incentives) - 1
    if rules.adjusts:
        schedules.adjust(posted, market, int(actions[market, 0]), top, rules.monotone)
        return
    for outcome in range(outcomes):
        clipped = min(max(actions[market, outcome], rules.incentives[0]), rules.incentives[top])
        index = int(np.rint(clipped * rules.steps_per_unit)) + rules.zero_index
        for earlier in range(outcome if rules.monotone else 0):  # an insertion sort with no branch to mispredict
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
    rules, scratch, costs = markets.rules, markets.scratch, markets.costs
    population, efforts = min(market, len(costs) - 1), costs.shape[2]
    factor, first_absent = cost_factor(markets, market), present(markets, market)
    average_by_effort(markets, market, scratch.felt, scratch.worth)
    if rules.principal_wins_ties:
        _tabulate_payoffs(markets, market)
    for block in range(costs.shape[1]):
        kind = np.uint64(rules.block_types[block])
        best, chosen, index = splat(-np.inf), splat(0.0), splat(efforts)
        for down in range(efforts):  # from the top, so that the lowest of tied efforts is the last to be chosen
            effort, index = np.uint64(efforts - 1 - down), index - 1.0
            value = scratch.worth[kind, effort] - factor * load(costs, (population, block, down, 0))
            prefetch(costs, (population, block, down, 0))  # A large batch's costs fit in no cache.
            chosen = if_at_least(value, best - rules.tie, index, chosen)
            best = larger(value, best)
        if rules.principal_wins_ties:
            chosen = _principals_choice(markets, market, block, best)
        best = if_at_least(load(rules.seat_order, (block * LANES,)), first_absent, -np.inf, best)
        least = rules.outside_option - rules.tie
        store(scratch.efforts, (block * LANES,), if_at_least(best, least, chosen, efforts))
        store(scratch.values, (block * LANES,), if_at_least(best, least, best, -np.inf))


@inlined
def _tabulate_payoffs(markets: Markets, market: int) -> None:
    rules, scratch = markets.rules, markets.scratch
    for outcome in range(len(scratch.schedule)):
        payoff = reward(rules, rules.outcome_values[outcome], charge(rules, scratch.schedule[outcome]))
        for kind in range(len(scratch.payoff)):
            scratch.payoff[kind, outcome] = payoff
    average_by_effort(markets, market, scratch.payoff, scratch.effort_payoff)


@inlined
def _principals_choice(markets: Markets, market: int, block: int, best: Lanes) -> Lanes:
    """Among the efforts whose value ties with `best`, the lowest of those that earn the principal most."""
    rules, scratch, costs = markets.rules, markets.scratch, markets.costs
    kind, population, factor = rules.block_types[block], min(market, len(costs) - 1), cost_factor(markets, market)
    most, chosen = splat(-np.inf), splat(0.0)
    for down in range(costs.shape[2]):
        effort = costs.shape[2] - 1 - down
        value = scratch.worth[kind, effort] - factor * load(costs, (population, block, down, 0))
        payoff = if_at_least(value, best - rules.tie, scratch.effort_payoff[kind, effort], -np.inf)
        chosen = if_at_least(payoff, most - rules.tie, effort, chosen)
        most = larger(payoff, most)
    return chosen


@inlined
def _cost(markets: Markets, seat: int, effort: int) -> float:
    """In a batch of one, what an effort costs the provider in a seat."""
    return cost_factor(markets, 0) * markets.costs[0, seat // LANES, -1 - effort, seat % LANES]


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
def _impose_efforts(markets: Markets, market: int) -> None:
    """Where providers are agents, those who are present take the efforts that they chose."""
    rules, scratch = markets.rules, markets.scratch
    for seat in range(len(markets.imposed)):
        effort, block = markets.imposed[seat], seat // LANES
        if effort != AT_BEST and rules.seated[seat] < present(markets, market):
            scratch.efforts[seat], scratch.values[seat] = effort, -np.inf
            if effort < markets.costs.shape[2]:
                scratch.values[seat] = scratch.worth[rules.block_types[block], effort] - _cost(markets, seat, effort)


@inlined
def _draw_luck(markets: Markets, market: int) -> None:
    key = _step_key(markets, market, _LUCK)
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
def _draw_arrivals(markets: Markets, market: int) -> None:
    """Count outcomes among providers drawn at random, in place of all."""
    rules, scratch, own = markets.rules, markets.scratch, min(market, len(markets.tail) - 1)
    who, luck = _step_key(markets, market, _ARRIVAL), _step_key(markets, market, _LUCK)
    for group in range(markets.tail.shape[3] // LANES):
        drawn = splat(0.0)
        for arrival in range(rules.round_size):
            seat = rules.seats[int(_uniform(who, arrival) * rules.providers)]
            tail = load(markets.tail, (own, rules.block_types[seat // LANES], scratch.efforts[seat], group * LANES))
            drawn = if_at_least(_uniform(luck, arrival), tail, drawn, drawn + 1.0)
        store(scratch.reached, (DRAWN, group * LANES), drawn)


@inlined
def contentment(markets: Markets, market: int, kind: int) -> float:
    """The least value at which a provider is content: its pay then makes up for its cost."""
    own = min(market, len(markets.utility) - 1)
    return markets.utility[own, kind, markets.rules.zero_index] - markets.rules.tie


@inlined
def _drivers(markets: Markets, market: int, mean_effort: float) -> tuple[float, float]:
    """Over the providers who are present: the share who are content, and their mean effort."""
    rules, content = markets.rules, splat(0.0)
    for block in range(len(rules.block_types)):
        least = contentment(markets, market, rules.block_types[block])
        content = content + if_at_least(load(markets.scratch.values, (block * LANES,)), least, 1.0, 0.0)
    return total(content) / present(markets, market), mean_effort * rules.providers / present(markets, market)


@inlined
def settle(markets: Markets, row: int) -> tuple[float, float, float]:
    """The reward, performance and incentive cost of the `DRAWN` outcomes, or of the `EXPECTED` ones."""
    rules, scratch = markets.rules, markets.scratch
    performance = incentive_cost = 0.0
    for outcome in range(len(scratch.schedule)):
        count = scratch.reached[row, outcome] - scratch.reached[row, outcome + 1]
        performance += count * rules.outcome_values[outcome]
        incentive_cost += count * charge(rules, scratch.schedule[outcome])
    providers = rules.round_size if row == DRAWN else rules.providers
    performance, incentive_cost = performance / providers, incentive_cost / providers
    return reward(rules, performance, incentive_cost), performance, incentive_cost


@inlined
def _observe(markets: Markets, market: int) -> None:
    """Add the round to the window, and write both kinds of observation."""
    rules, window, history = markets.rules, markets.window, markets.history
    length, outcomes, slot = window.shape[1] - 1, window.shape[2], np.uint64(markets.clock[market, SLOT])
    per_provider, per_step, per_round = 1 / rules.round_size, 1 / rules.steps_per_unit, 1 / length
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
    most_points = rules.round_size * length * (outcomes - 1)
    history[market, PARTS * outcomes] = points / most_points
    level = np.uint64(points * rules.performance_levels) // np.uint64(most_points)
    markets.performance_level[market] = min(np.int64(level), rules.performance_levels - 1)
    markets.clock[market, SLOT] = np.int64(slot) + 1 if np.int64(slot) + 1 < length else 0


@inlined
def expect(markets: Markets) -> tuple[float, float, float]:
    """In a batch of one, the two ladders' drivers and the expected reward under the schedule in the scratch."""
    respond(markets, 0)
    mean_effort = tally(markets, 0)
    content, effort = _drivers(markets, 0, mean_effort) if markets.rules.pace > 0 else (0.0, 0.0)
    return content, effort, settle(markets, EXPECTED)[0]


@inlined
def _play(markets: Markets, market: int) -> None:
    """Play one round under the schedule in force."""
    post(markets, market)
    respond(markets, market)
    if markets.clock[market, STEPS] > 0:
        _impose_efforts(markets, market)
    if not markets.rules.draws_arrivals:
        _draw_luck(markets, market)
    results, markets.turned_out[market] = markets.results, present(markets, market)
    results[MEAN_EFFORT, market] = tally(markets, market)
    if markets.rules.draws_arrivals:
        _draw_arrivals(markets, market)
    results[REWARD, market], results[PERFORMANCE, market], results[INCENTIVE_COST, market] = settle(markets, DRAWN)
    results[EXPECTED_REWARD, market] = settle(markets, EXPECTED)[0]


@inlined
def _note_earnings(markets: Markets, market: int) -> None:
    """Where providers are agents, note what each earned: the utility of its incentive, less its cost."""
    rules, scratch = markets.rules, markets.scratch
    for seat in range(len(scratch.earned)):
        kind, effort = rules.block_types[seat // LANES], scratch.efforts[seat]
        scratch.earned[seat] = idle_earnings(markets, kind)
        for outcome in range(len(scratch.schedule)):
            if scratch.luck[seat] < markets.tail[market, kind, effort, outcome]:
                scratch.earned[seat] = scratch.felt[kind, outcome] - _cost(markets, seat, effort)


@inlined
def _advance(markets: Markets, market: int) -> None:
    markets.clock[market, STEPS] += 1
    _play(markets, market)
    _note_earnings(markets, market)
    _observe(markets, market)
    if markets.rules.pace > 0:
        _move_ladders(markets, market, _drivers(markets, market, markets.results[MEAN_EFFORT, market]))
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
        key = _step_key(markets, market, _LADDER)
        markets.rungs[market, TURNOUT] = int(_uniform(key, TURNOUT) * len(rules.present))
        markets.rungs[market, FATIGUE] = int(_uniform(key, FATIGUE) * len(rules.fatigue))
        if rules.draws_costs:
            _draw_costs(rules, markets.keys[market], markets.costs[market])
        for trait in rules.drifting:
            _draw_trait(markets, market, trait, _uniform(_step_key(markets, market, _SHIFT), trait))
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
def assess(markets: Markets, table: np.ndarray, found: np.ndarray) -> None:
    """Write what `expect` gives for each schedule of `table`. The responses to the last one stay in the scratch."""
    scratch = markets.scratch
    for row in range(len(table)):
        for outcome in range(table.shape[1]):
            incentive = scratch.schedule[outcome] = table[row, outcome]
            for kind in range(len(scratch.felt)):
                scratch.felt[kind, outcome] = _utility(markets.rules, kind, incentive, markets.traits[0, OFFSET_SHIFT])
        found[row, TURNOUT], found[row, FATIGUE], found[row, ASSESSED_REWARD] = expect(markets)
