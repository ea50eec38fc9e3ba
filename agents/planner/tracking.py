"""Following the hidden state: the forward filter of a hidden Markov model, and paths drawn backwards through it.

A *belief* is the chance of each state, as classes x turnout x fatigue. A round's *counts* are the providers at each
outcome, and last those at none. What was *played* is a row of the schedules that the tracker was made for.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.support.compiler.jit import jit

MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])  # of turnout and of fatigue

_SWITCH = 1e-4  # the chance in a round that the class is drawn anew; with much more, classes would stand in for fatigue
_DOUBT = 1e-12  # No state is ever ruled out, since the model may be wrong.


class Tracker(NamedTuple):
    """A model's `Forecast` for some schedules, and its counted levels of turnout."""

    log_shares: np.ndarray
    chances: np.ndarray
    counted: np.ndarray


@jit
def observe(tracker: Tracker, beliefs: np.ndarray, played: np.ndarray, counts: np.ndarray) -> None:
    """Take in a round of each market, and turn its belief into one about the next round."""
    for market in range(len(beliefs)):
        _weigh(tracker, beliefs[market], played[market], counts[market])
        _advance(tracker, beliefs[market].copy(), played[market], beliefs[market])


@jit
def follow(tracker: Tracker, played: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """In one market, the belief about each round once it has been seen, and last the belief about the next."""
    beliefs = np.ones((len(played) + 1, *tracker.chances.shape[1:4]))
    for now in range(len(played)):
        _weigh(tracker, beliefs[now], played[now], counts[now])
        _advance(tracker, beliefs[now], played[now], beliefs[now + 1])
    return beliefs


@jit
def draw_path(tracker: Tracker, played: np.ndarray, counts: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """Rounds x (class, turnout, fatigue, move): a market's hidden path, drawn given all its rounds."""
    beliefs, path = follow(tracker, played, counts), np.empty((len(played), 4), np.int64)
    _, classes, levels, fatigues = beliefs.shape
    later_class, rest = divmod(_draw(beliefs[-1].ravel(), luck[-1]), levels * fatigues)
    later_turnout, later_fatigue = divmod(rest, fatigues)
    odds = np.empty((classes, len(MOVES)))
    for now in range(len(played) - 1, -1, -1):
        for kind, move in np.ndindex(odds.shape):
            turnout, fatigue = later_turnout - MOVES[move, 0], later_fatigue - MOVES[move, 1]
            odds[kind, move] = 0.0
            if 0 <= turnout < levels and 0 <= fatigue < fatigues:
                switch = _SWITCH / classes + (1 - _SWITCH) * (kind == later_class)
                chance = tracker.chances[played[now], kind, turnout, fatigue, move]
                odds[kind, move] = (beliefs[now, kind, turnout, fatigue] + _DOUBT**2) * chance * switch
        later_class, move = divmod(_draw(odds.ravel(), luck[now]), len(MOVES))
        later_turnout, later_fatigue = later_turnout - MOVES[move, 0], later_fatigue - MOVES[move, 1]
        path[now, 0], path[now, 1], path[now, 2], path[now, 3] = later_class, later_turnout, later_fatigue, move
    return path


@jit
def _weigh(tracker: Tracker, belief: np.ndarray, played: int, counts: np.ndarray) -> None:
    """Bayes' rule, for multinomial counts. Where levels of turnout were counted, only the nearest is possible."""
    classes, levels, fatigues = belief.shape
    low, high = 0, levels
    if len(tracker.counted):
        low = int(np.argmin(np.abs(tracker.counted - (1 - counts[-1] / counts.sum()))))
        high = low + 1
    fit = np.zeros((classes, high - low, fatigues))
    for kind, level, fatigue in np.ndindex(fit.shape):
        total = 0.0
        for result in range(len(counts)):
            total += counts[result] * tracker.log_shares[played, kind, low + level, fatigue, result]
        fit[kind, level, fatigue] = total
    best = fit.max()
    for kind, level, fatigue in np.ndindex(fit.shape):
        likelihood = np.exp(fit[kind, level, fatigue] - best)
        fit[kind, level, fatigue] = (belief[kind, low + level, fatigue] + _DOUBT) * likelihood
    total = fit.sum()
    belief.fill(0.0)
    for kind, level, fatigue in np.ndindex(fit.shape):
        belief[kind, low + level, fatigue] = fit[kind, level, fatigue] / total


@jit
def _advance(tracker: Tracker, belief: np.ndarray, played: int, after: np.ndarray) -> None:
    classes, levels, fatigues = belief.shape
    after.fill(0.0)
    for turnout, fatigue, move in np.ndindex(levels, fatigues, len(MOVES)):
        to_turnout, to_fatigue = turnout + MOVES[move, 0], fatigue + MOVES[move, 1]
        if 0 <= to_turnout < levels and 0 <= to_fatigue < fatigues:
            moving = 0.0
            for kind in range(classes):
                flow = belief[kind, turnout, fatigue] * tracker.chances[played, kind, turnout, fatigue, move]
                after[kind, to_turnout, to_fatigue] += flow * (1 - _SWITCH)
                moving += flow
            for kind in range(classes if moving else 0):
                after[kind, to_turnout, to_fatigue] += moving * _SWITCH / classes


@jit
def _draw(odds: np.ndarray, luck: float) -> int:
    sums = np.cumsum(odds)
    return int(np.searchsorted(sums, (1 - luck) * sums[-1]))
