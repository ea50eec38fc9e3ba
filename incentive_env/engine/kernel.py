"""What Python calls. Every environment, `Market` and the optimum run the same dynamics, which are written once.

They are in `chance`, `hidden`, `responses` and `rounds`, each of which builds on those before it.
Nothing in them checks bounds: `Arguments` and `Batch` check every input first. `state` gives each array's shape.
"""

import math

import numpy as np

from incentive_env.engine import pieces
from incentive_env.engine.hidden import (
    draw_costs,
    draw_market,
    maybe_shift,
    move_ladders,
    tabulate,
    utility,
)
from incentive_env.engine.responses import drivers, note_earnings
from incentive_env.engine.rounds import decode, expect, observe, play_round, settle
from incentive_env.engine.state import (
    ASSESSED_REWARD,
    COUNTS,
    GRID_STEPS,
    MEAN_EFFORT,
    OFFSET_SHIFT,
    REST,
    RESTART,
    REWARD,
    SHIFTS,
    SLOT,
    STEP,
    STEPS,
    Markets,
    Orders,
)
from incentive_env.model.ladders import FATIGUE, TURNOUT
from incentive_env.support.compiler.entry import entry, inlined
from incentive_env.support.compiler.lanes import LANES, if_at_least, load, splat, total


@entry
def populate(markets: Markets, key: np.ndarray) -> None:
    """Fill what all markets share: the tables, and providers drawn from `key[0]` if there is one."""
    tabulate(markets, 0)
    if len(key) > 0:
        draw_costs(markets.rules, key[0], markets.costs[0])


@entry
def play(markets: Markets, orders: Orders, thread: int) -> int:
    """Carry out the `orders`, and return -1. Or play nothing, and return a market whose action is bad.

    Thread 0 offers the work, and returns when all is done. Any others that call this help while there is work.
    """
    if thread == 0:
        invalid = _first_invalid(markets, orders)
        if invalid >= 0:
            return invalid
        pieces.offer(orders.board)
    while True:
        piece = pieces.take(orders.board, thread)
        if piece < 0:
            return -1
        first = piece * orders.piece_size
        _play_piece(markets, orders, first, min(first + orders.piece_size, len(orders.tasks)))
        pieces.hand_in(orders.board)


@entry
def assess(markets: Markets, table: np.ndarray, found: np.ndarray) -> None:
    """Write what `expect` gives for each schedule of `table`. The responses to the last one stay in the scratch."""
    scratch = markets.scratch
    for row in range(len(table)):
        for outcome in range(table.shape[1]):
            incentive = scratch.schedule[0, outcome] = table[row, outcome]
            for kind in range(len(scratch.felt)):
                scratch.felt[kind, outcome] = utility(markets.rules, kind, incentive, markets.traits[0, OFFSET_SHIFT])
        found[row, TURNOUT], found[row, FATIGUE], found[row, ASSESSED_REWARD] = expect(markets)


@inlined
def _play_piece(markets: Markets, orders: Orders, first: int, end: int) -> None:
    """Play a step in each market; or start an episode, in which one unrewarded round fills the window.

    The markets go through each stage together. Within a market, each result waits for the one before it, and this way
    the CPU has the next market to get on with.
    """
    acts_late = len(markets.imposed) > 0  # Providers who are agents have seen the schedule in force, not the action.
    for market in range(first, end):
        if orders.tasks[market] == RESTART:
            _clear(markets, market)
            draw_market(markets, market)
        elif orders.tasks[market] == STEP:
            markets.clock[market, STEPS] += 1
            if not acts_late:
                decode(markets, market, orders.actions)
    for market in range(first, end):
        if orders.tasks[market] != REST:
            play_round(markets, market)
        if orders.tasks[market] == STEP:
            note_earnings(markets, market)
            _move_on(markets, market)
    for market in range(first, end):
        if orders.tasks[market] != REST:
            settle(markets, market)
            for _ in range(1 if orders.tasks[market] == STEP else markets.window.shape[1] - 1):
                observe(markets, market)
        if orders.tasks[market] == RESTART:
            markets.results[REWARD, market] = 0.0
    if acts_late and orders.tasks[0] == STEP:
        decode(markets, 0, orders.actions)


@inlined
def _move_on(markets: Markets, market: int) -> None:
    if markets.rules.pace > 0:
        content, mean_effort = drivers(markets, market, markets.results[MEAN_EFFORT, market])
        move_ladders(markets, market, content, mean_effort)
    if markets.rules.shift_rate > 0:
        maybe_shift(markets, market)


@inlined
def _clear(markets: Markets, market: int) -> None:
    markets.clock[market, STEPS] = markets.clock[market, SHIFTS] = markets.clock[market, SLOT] = 0
    for outcome in range(markets.posted.shape[1]):
        markets.posted[market, outcome] = markets.rules.zero_index
    window = markets.window[market]
    for slot in range(len(window)):
        for outcome in range(window.shape[2]):
            window[slot, COUNTS, outcome] = window[slot, GRID_STEPS, outcome] = 0


@inlined
def _first_invalid(markets: Markets, orders: Orders) -> int:
    """The first market that is to step by an action that has NaN or is no move, or else -1."""
    outcomes, actions = markets.posted.shape[1], orders.actions
    if markets.rules.adjusts:
        for market in range(len(orders.tasks)):
            is_move = 0 <= actions[market] <= 2 * outcomes and actions[market] == np.rint(actions[market])
            if not is_move and orders.tasks[market] == STEP:
                return market
        return -1
    nans = splat(0.0)
    for group in range(len(actions) // LANES):  # One quick pass clears a whole batch.
        nans = nans + if_at_least(load(actions, group * LANES), -np.inf, 0.0, 1.0)
    for index in range(len(orders.tasks) * outcomes if total(nans) > 0 else 0):
        if math.isnan(actions[index]) and orders.tasks[index // outcomes] == STEP:
            return index // outcomes
    return -1
