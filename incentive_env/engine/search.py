"""Branch and bound over boxes of schedules: halve a box, drop a half that cannot matter, and go on with the better.

One loop serves three goals, and differs only in which boxes matter. It stops after a given number of boxes and can be
called again, so that Python can count the work, and Ctrl-C gets through.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.engine.bounds import HIGH, LOW, Bounding, bound
from incentive_env.engine.state import Markets
from incentive_env.support.compiler.entry import entry, inlined

# The goals: the most that a schedule earns; among those that earn enough, the mildest; and the range of those.
BEST, MILDEST, RANGE = range(3)
# Entries of Search.marks.
FLOOR, WINNER_EARNS, NEARLY, HULL_EARNS, ROUNDING = range(5)
# Entries of Search.counts.
STACKED, BOUNDED = range(2)


class Search(NamedTuple):
    bounding: Bounding
    boxes: np.ndarray  # (capacity, 2, outcomes) a stack
    bounds: np.ndarray  # (capacity,)
    counts: np.ndarray  # (2,) the boxes on the stack, and how many of them, from the bottom, have their bound
    marks: np.ndarray  # (5,) see below
    winner: np.ndarray  # (outcomes,) the indices of the best schedule so far, or of the mildest
    hull: np.ndarray  # (2, outcomes) a box; see below
    leverage: np.ndarray  # (outcomes, points) how much moving an incentive matters, summed from the grid's bottom

    # A box matters only if its bound reaches the FLOOR. Under BEST it must pass the winner by more than ROUNDING,
    # and `hull` takes in every box that is dropped within NEARLY of the winner; HULL_EARNS is their highest bound.
    # Under RANGE, `hull` is the range so far.


@inlined
def _widen(hull: np.ndarray, box: np.ndarray) -> None:
    for outcome in range(hull.shape[1]):
        hull[LOW, outcome] = min(hull[LOW, outcome], box[LOW, outcome])
        hull[HIGH, outcome] = max(hull[HIGH, outcome], box[HIGH, outcome])


@inlined
def _note_near_miss(search: Search, box: np.ndarray, earns: float) -> None:
    marks = search.marks
    if earns >= marks[WINNER_EARNS] - marks[NEARLY]:
        if marks[HULL_EARNS] < marks[WINNER_EARNS] - marks[NEARLY]:  # A better winner has left all of it behind.
            for outcome in range(box.shape[1]):
                search.hull[LOW, outcome], search.hull[HIGH, outcome] = box[LOW, outcome], box[HIGH, outcome]
        _widen(search.hull, box)
        marks[HULL_EARNS] = max(marks[HULL_EARNS], earns)


@inlined
def _could_be_milder(box: np.ndarray, winner: np.ndarray, zero: int) -> bool:
    """Whether the box's mildest schedule has less incentive in all than `winner`, or as much and comes first."""
    excess = first_difference = 0
    for outcome in range(len(winner)):
        index = min(max(zero, box[LOW, outcome]), box[HIGH, outcome])
        excess += abs(index - zero) - abs(winner[outcome] - zero)
        if first_difference == 0:
            first_difference = index - winner[outcome]
    return excess < 0 or (excess == 0 and first_difference < 0)


@inlined
def _is_within(box: np.ndarray, hull: np.ndarray) -> bool:
    within = True
    for outcome in range(box.shape[1]):
        within &= hull[LOW, outcome] <= box[LOW, outcome] and box[HIGH, outcome] <= hull[HIGH, outcome]
    return within


@inlined
def _matters(search: Search, box: np.ndarray, earns: float, is_one_schedule: bool, goal: int, zero: int) -> bool:
    if goal == BEST:
        return earns > search.marks[FLOOR]
    # Rounding may leave a box's bound just below what a schedule in it earns.
    if earns + search.marks[ROUNDING] * (not is_one_schedule) < search.marks[FLOOR]:
        return False
    if goal == MILDEST:
        return _could_be_milder(box, search.winner, zero)
    return not _is_within(box, search.hull)


@inlined
def _cut_along_hull(box: np.ndarray, hull: np.ndarray, outcome: int, index: int) -> tuple[int, int]:
    """An outcome and an index at which the hull's edge cuts the box; or those given, if the box lies outside it."""
    cut = outcome, index
    for k in range(box.shape[1]):
        if box[HIGH, k] < hull[LOW, k] or box[LOW, k] > hull[HIGH, k]:
            return outcome, index
        if box[LOW, k] < hull[LOW, k]:
            cut = k, hull[LOW, k] - 1
        elif box[HIGH, k] > hull[HIGH, k]:
            cut = k, hull[HIGH, k]
    return cut


@inlined
def _cut_in_half(box: np.ndarray, leverage: np.ndarray) -> tuple[int, int]:
    """The outcome whose range matters most, and the index that halves it; or outcome -1, if the box is one schedule."""
    chosen, most = -1, -1.0
    for outcome in range(box.shape[1]):
        matters = leverage[outcome, box[HIGH, outcome]] - leverage[outcome, box[LOW, outcome]]
        if box[LOW, outcome] < box[HIGH, outcome] and matters >= most:
            chosen, most = outcome, matters
    if chosen < 0:
        return -1, -1
    index = box[LOW, chosen]
    while index + 1 < box[HIGH, chosen] and leverage[chosen, index + 1] < leverage[chosen, box[LOW, chosen]] + most / 2:
        index += 1
    return chosen, index


@inlined
def _split(lower: np.ndarray, upper: np.ndarray, cut: int, index: int, monotone: bool) -> None:
    """Leave in `lower` its schedules whose entry `cut` is at most `index`, and put the others in `upper`."""
    for outcome in range(lower.shape[1]):
        upper[LOW, outcome], upper[HIGH, outcome] = lower[LOW, outcome], lower[HIGH, outcome]
        if outcome == cut or (monotone and outcome < cut):
            lower[HIGH, outcome] = min(lower[HIGH, outcome], index)
        if outcome == cut or (monotone and outcome > cut):
            upper[LOW, outcome] = max(upper[LOW, outcome], index + 1)


@inlined
def _put_better_on_top(search: Search, top: int, goal: int, zero: int) -> None:
    boxes, bounds = search.boxes, search.bounds
    # Where bounds tie, and wherever the mildest is sought, go towards no incentive.
    milder_below = 0
    for outcome in range(boxes.shape[2]):
        for place, sign in ((top, 1), (top - 1, -1)):
            milder_below += sign * max(boxes[place, LOW, outcome] - zero, zero - boxes[place, HIGH, outcome], 0)
    lead = bounds[top - 1] - bounds[top]
    by_mildness = milder_below != 0 and (goal == MILDEST or abs(lead) <= search.marks[ROUNDING])
    if milder_below > 0 if by_mildness else lead > 0:
        bounds[top], bounds[top - 1] = bounds[top - 1], bounds[top]
        for end in range(2):
            for k in range(boxes.shape[2]):
                boxes[top, end, k], boxes[top - 1, end, k] = boxes[top - 1, end, k], boxes[top, end, k]


@inlined
def _take(search: Search, box: np.ndarray, earns: float, goal: int) -> None:
    """Take in a schedule that matters."""
    if goal == RANGE:
        _widen(search.hull, box)
        return
    for outcome in range(box.shape[1]):
        search.winner[outcome] = box[LOW, outcome]
    search.marks[WINNER_EARNS] = earns
    if goal == BEST:
        search.marks[FLOOR] = earns + search.marks[ROUNDING]
        _note_near_miss(search, box, earns)


@entry
def explore(markets: Markets, search: Search, goal: int, most: int) -> int:
    """Work through the stack until it is empty or full, or about `most` boxes are bounded. Returns how many were."""
    boxes, bounds, counts, zero = search.boxes, search.bounds, search.counts, markets.rules.zero_index
    done = 0
    while 0 < counts[STACKED] < len(boxes) and done < most:
        top, fresh = counts[STACKED] - 1, counts[STACKED] - counts[BOUNDED]
        for place in range(counts[BOUNDED], counts[STACKED]):
            bounds[place] = bound(markets, search.bounding, boxes[place])
        done += fresh
        if fresh == 2:
            _put_better_on_top(search, top, goal, zero)
        box, earns = boxes[top], bounds[top]
        counts[STACKED] = counts[BOUNDED] = top
        outcome, index = _cut_in_half(box, search.leverage)
        if not _matters(search, box, earns, outcome < 0, goal, zero):
            if goal == BEST:
                _note_near_miss(search, box, earns)
        elif outcome < 0:
            _take(search, box, earns, goal)
        else:
            if goal == RANGE:
                outcome, index = _cut_along_hull(box, search.hull, outcome, index)
            _split(box, boxes[top + 1], outcome, index, markets.rules.monotone)
            counts[STACKED] = top + 2
    return done
