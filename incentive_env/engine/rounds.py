"""One round, in the order that it is played: decode, respond, draw outcomes, reward, observe."""

import numpy as np

from incentive_env.engine.chance import ARRIVAL, LUCK, step_key, uniform, uniform_at
from incentive_env.engine.hidden import present
from incentive_env.engine.responses import charge, drivers, impose_efforts, post, respond, reward
from incentive_env.engine.state import (
    COUNTS,
    DRAWN,
    EXPECTED,
    EXPECTED_REWARD,
    GRID_STEPS,
    INCENTIVE_COST,
    MAX_PIECE,
    MEAN_EFFORT,
    PERFORMANCE,
    REWARD,
    SLOT,
    STEPS,
    Markets,
)
from incentive_env.model import schedules
from incentive_env.model.observations import MEAN_SCHEDULE, MEAN_SHARES, PARTS, SCHEDULE, SHARES
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.lanes import (
    LANES,
    Lanes,
    add_in_order,
    count_below,
    counted,
    larger,
    load,
    no_counts,
    rounded,
    smaller,
    splat,
    store,
    total,
)

# Times an outcome's number, this stays below one step of the grid, and makes equal entries differ.
_TIE_BREAK = 2.0**-20


@inlined
def decode(markets: Markets, market: int, actions: np.ndarray) -> None:
    """Put an action in force: a move, or a schedule that is clipped, rounded to the grid and perhaps sorted."""
    rules, posted, wanted, places = markets.rules, markets.posted, markets.scratch.wanted, markets.scratch.places
    outcomes, top = posted.shape[1], len(rules.incentives) - 1
    if rules.adjusts:
        schedules.adjust(posted, market, int(actions[market]), top, rules.monotone)
        return
    for group in range(len(wanted) // LANES):
        action = load(actions, market * outcomes + group * LANES)
        clipped = smaller(larger(action, rules.incentives[0]), rules.incentives[top])
        index = rounded(clipped * rules.steps_per_unit) + rules.zero_index
        store(wanted, group * LANES, index + load(rules.counting, group * LANES) * _TIE_BREAK)
    for group in range(len(wanted) // LANES):
        place = load(rules.counting, group * LANES)
        if rules.monotone:  # An entry's place in order is the number of entries below it.
            own, below = load(wanted, group * LANES), no_counts()
            for other in range(outcomes):
                below = count_below(below, wanted[other], own)
            place = counted(below)
        store(places, group * LANES, place)
    for outcome in range(outcomes):
        posted[market, places[outcome]] = int(wanted[outcome])


@inlined
def play_round(markets: Markets, market: int) -> None:
    """Play one round under the schedule in force, as far as its outcomes."""
    rules = markets.rules
    post(markets, market)
    respond(markets, market)
    if markets.clock[market, STEPS] > 0:
        impose_efforts(markets, market)
    markets.turned_out[market] = present(markets, market)
    draws_luck = not rules.draws_arrivals
    if draws_luck and rules.hashes_blocks:
        key, draws_luck = step_key(markets, market, LUCK), False
        for block in range(len(rules.block_types)):
            store(markets.scratch.luck, block * LANES, uniform_at(key + load(rules.seat_strides, block * LANES)))
    markets.results[MEAN_EFFORT, market] = _tally(markets, market, draws_luck)
    if rules.draws_arrivals:
        _draw_arrivals(markets, market)


@inlined
def _tally(markets: Markets, market: int, draws_luck: bool) -> float:
    """Count the providers who reach each outcome, and those expected to. Returns the mean effort."""
    effort_sum = 0.0
    for group in range(markets.tail.shape[3] // LANES):
        if draws_luck and group == 0:  # Each call is compiled for its own case.
            effort_sum = _tally_group(markets, market, 0, True)
        else:
            effort_sum = _tally_group(markets, market, group * LANES, False)
    return effort_sum / markets.rules.providers


@inlined
def _tally_group(markets: Markets, market: int, first: int, draws_luck: bool) -> float:
    """A provider reaches every outcome whose tail chance is above its luck. This counts eight, from `first` on.

    Where the CPU hashes one number at a time, it is quickest to draw each luck here, while other parts of it count.
    """
    rules, scratch, own = markets.rules, markets.scratch, min(market, len(markets.tail) - 1)
    key, drawn, expected, effort_sum = step_key(markets, market, LUCK), no_counts(), splat(0.0), 0.0
    for block in range(len(rules.block_types)):
        tails = markets.tail[own, rules.block_types[block]]
        block_expected, block_effort = splat(0.0), 0.0  # so that the CPU can work on several blocks at once
        for seat in range(block * LANES, rules.block_ends[block]):
            if draws_luck:
                scratch.luck[seat] = uniform_at(key + rules.seat_strides[seat])
            effort = scratch.efforts[seat]
            tail = load(tails, (effort, first))
            drawn = count_below(drawn, scratch.luck[seat], tail)
            block_expected = block_expected + tail
            block_effort += rules.effort_values[effort]
        expected, effort_sum = expected + block_expected, effort_sum + block_effort
    store(scratch.reached[market % MAX_PIECE], (DRAWN, first), counted(drawn))
    store(scratch.reached[market % MAX_PIECE], (EXPECTED, first), expected)
    return effort_sum


@inlined
def _draw_arrivals(markets: Markets, market: int) -> None:
    """Count outcomes among providers drawn at random, in place of all."""
    rules, scratch, own = markets.rules, markets.scratch, min(market, len(markets.tail) - 1)
    who, luck = step_key(markets, market, ARRIVAL), step_key(markets, market, LUCK)
    for group in range(markets.tail.shape[3] // LANES):
        drawn = no_counts()
        for arrival in range(rules.round_size):
            seat = rules.seats[int(uniform(who, arrival) * rules.providers)]
            tail = load(markets.tail, (own, rules.block_types[seat // LANES], scratch.efforts[seat], group * LANES))
            drawn = count_below(drawn, uniform(luck, arrival), tail)
        store(scratch.reached[market % MAX_PIECE], (DRAWN, group * LANES), counted(drawn))


@inlined
def _counts(markets: Markets, market: int, row: int, first: int) -> Lanes:
    """The providers at each of eight outcomes, `DRAWN` or `EXPECTED`."""
    reached = markets.scratch.reached[market % MAX_PIECE, row]
    return load(reached, first) - load(reached, first + 1)


@inlined
def _earnings(markets: Markets, market: int, row: int) -> tuple[float, float, float]:
    """The reward, performance and incentive cost of the `DRAWN` outcomes, or of the `EXPECTED` ones."""
    rules, schedule = markets.rules, markets.scratch.schedule[market % MAX_PIECE]
    performance = incentive_cost = 0.0
    for group in range(len(schedule) // LANES):
        first = group * LANES
        counts = _counts(markets, market, row, first)
        performance = add_in_order(performance, counts * load(rules.padded_values, first))
        incentive_cost = add_in_order(incentive_cost, counts * charge(rules, load(schedule, first)))
    providers = rules.round_size if row == DRAWN else rules.providers
    performance, incentive_cost = performance / providers, incentive_cost / providers
    return reward(rules, performance, incentive_cost), performance, incentive_cost


@inlined
def settle(markets: Markets, market: int) -> None:
    results = markets.results
    drawn, expected = _earnings(markets, market, DRAWN), _earnings(markets, market, EXPECTED)
    results[REWARD, market], results[PERFORMANCE, market], results[INCENTIVE_COST, market] = drawn
    results[EXPECTED_REWARD, market] = expected[0]


@inlined
def observe(markets: Markets, market: int) -> None:
    """Add the round to the window, and write the observation."""
    rules, scratch, history = markets.rules, markets.scratch, markets.history[market]
    schedule, window, slot = scratch.schedule[market % MAX_PIECE], markets.window[market], markets.clock[market, SLOT]
    length, outcomes = len(window) - 1, markets.posted.shape[1]
    per_provider, per_step, per_round = 1 / rules.round_size, 1 / rules.steps_per_unit, 1 / length
    points = splat(0.0)
    for group in range(window.shape[2] // LANES):
        first = group * LANES
        counts = _counts(markets, market, DRAWN, first)
        count_sums = _slide(window, slot, COUNTS, first, counts)
        steps = rounded(load(schedule, first) * rules.steps_per_unit)
        step_sums = _slide(window, slot, GRID_STEPS, first, steps)
        store(scratch.seen, (SHARES, first), counts * per_provider)
        store(scratch.seen, (MEAN_SHARES, first), count_sums * (per_provider * per_round))
        store(scratch.seen, (MEAN_SCHEDULE, first), step_sums * (per_step * per_round))
        points = points + count_sums * load(rules.counting, first)
    for outcome in range(outcomes):
        history[SCHEDULE * outcomes + outcome] = markets.schedules[market, outcome] = schedule[outcome]
        history[SHARES * outcomes + outcome] = scratch.seen[SHARES, outcome]
        history[MEAN_SHARES * outcomes + outcome] = scratch.seen[MEAN_SHARES, outcome]
        history[MEAN_SCHEDULE * outcomes + outcome] = scratch.seen[MEAN_SCHEDULE, outcome]
    most_points = rules.round_size * length * (outcomes - 1)
    history[PARTS * outcomes] = total(points) / most_points
    if rules.observes_level:
        level = int(total(points)) * rules.performance_levels // most_points
        markets.performance_level[market] = min(level, rules.performance_levels - 1)
    markets.clock[market, SLOT] = slot + 1 if slot + 1 < length else 0


@inlined
def _slide(window: np.ndarray, slot: int, row: int, first: int, new: Lanes) -> Lanes:
    """Put `new` in the place of the window's oldest round, and return the window's sums."""
    sums = load(window, (len(window) - 1, row, first)) + new - load(window, (slot, row, first))
    store(window, (slot, row, first), new)
    store(window, (len(window) - 1, row, first), sums)
    return sums


@inlined
def expect(markets: Markets) -> tuple[float, float, float]:
    """In a batch of one, the two ladders' drivers and the expected reward under the schedule in the scratch."""
    respond(markets, 0)
    mean_effort = _tally(markets, 0, False)
    content, effort = drivers(markets, 0, mean_effort) if markets.rules.pace > 0 else (0.0, 0.0)
    return content, effort, _earnings(markets, 0, EXPECTED)[0]
