"""The best multiple of one schedule, for any number of providers: linear contracts, and thresholds.

As the multiple grows, each provider moves along the upper envelope of its efforts' values, which are lines in it.
Between two such *switches* nobody moves and only the pay changes, so the best multiple is a switch or an end. One sweep
over all the switches bounds the reward at each, and the kernel then decides among those that the bounds leave in doubt.
"""

from typing import NamedTuple

import numpy as np

from incentive_env.contracts.setting import Contract, Setting
from incentive_env.model.rewards import charge

# Switches this close, relative to the largest multiple, may be one that rounding has parted.
_TOGETHER = 1e-9
_SMALLEST_SCALE = 1e-5  # of the largest multiple: a switch near 0 is rounded as one of this size is


class _Switches(NamedTuple):
    multiples: np.ndarray
    types: np.ndarray
    before: np.ndarray  # efforts
    after: np.ndarray


def best_multiple(setting: Setting, shape: np.ndarray, best: Contract) -> Contract:
    """The best contract among `best` and the multiples of `shape`, from 0 up, that stay within the range."""
    low, high = setting.arguments.incentives[[0, -1]]
    largest = min([*(high / shape[shape > 0]), *(low / shape[shape < 0])], default=0)
    if largest <= 0:
        return best
    multiples, bounds = _bounded_multiples(setting, shape, largest)
    # Where pay falls as the multiple grows, the best may lie just beside a switch at which a provider still takes part.
    nudges = (0, -_TOGETHER * largest, _TOGETHER * largest) if shape.min() < 0 else (0,)
    for place in np.argsort(-bounds, kind="stable"):
        if bounds[place] < best.reward - setting.tolerance:
            break
        for nudge in nudges:
            found = setting.outcome((max(multiples[place] + nudge, 0) * shape).clip(low, high))
            if not nudge or not np.array_equal(found.efforts, best.efforts):
                best = setting.better(best, found)
    return best


def _bounded_multiples(setting: Setting, shape: np.ndarray, largest: float) -> tuple[np.ndarray, np.ndarray]:
    """Every multiple that may be the best, and at least what each earns."""
    arguments, costs = setting.arguments, setting.costs
    gains, prices = setting.probs @ shape, arguments.cost_weight * setting.probs @ charge(arguments, shape)
    worths = arguments.outcome_weight * setting.probs @ arguments.values
    if arguments.outside_option is not None:  # Declining is one more effort.
        gains, prices, worths = (np.pad(each, ((0, 0), (0, 1))) for each in (gains, prices, worths))
        costs = np.column_stack([costs, np.full(len(costs), -arguments.outside_option)])
    # Efforts of equal gain may tie throughout, so each is credited with the best of them.
    twins = np.abs(gains[:, :, None] - gains[:, None]) <= _TOGETHER * np.abs(shape).max()
    worths, prices = np.where(twins, worths[:, None], -np.inf).max(2), np.where(twins, prices[:, None], np.inf).min(2)
    first = costs.argmin(axis=1)
    at, types, before, after = _switches(gains, costs, setting.types, first, largest)
    worth_jumps, price_jumps = (each[types, after] - each[types, before] for each in (worths, prices))
    multiples = np.unique(np.append(at, largest).clip(0, largest))
    passed, reached = (np.searchsorted(at, multiples + side * _TOGETHER * largest) for side in (-1, 1))
    worth = worths[setting.types, first].sum() + _sums_before(worth_jumps)[passed]
    price = prices[setting.types, first].sum() + _sums_before(price_jumps)[passed]
    # At a switch the provider takes whichever side is better for the principal.
    welcome = _sums_before(np.maximum(worth_jumps - at * price_jumps, 0))
    bounds = (worth - multiples * price + welcome[reached] - welcome[passed]) / arguments.providers
    return multiples, bounds + _TOGETHER * arguments.stakes


def _switches(gains: np.ndarray, costs: np.ndarray, types: np.ndarray, first: np.ndarray, largest: float) -> _Switches:
    """Every provider's switches up to `largest`, in order. Where several lines meet, it takes each in turn."""
    found, efforts = [], first
    while len(efforts):
        rows = np.arange(len(efforts))
        steeper, dearer = gains[types] - gains[types, efforts, None], costs - costs[rows, efforts, None]
        meets = np.divide(dearer, steeper, out=np.full_like(dearer, np.inf), where=steeper > 0)
        soonest = meets.min(axis=1)
        # The margin follows the switch, since a wide range must not merge switches that are truly apart.
        together = soonest + _TOGETHER / 4 * np.maximum(np.abs(soonest), _SMALLEST_SCALE * largest)
        after = np.where(meets <= together[:, None], steeper, np.inf).argmin(axis=1)
        moves = soonest <= largest * (1 + _TOGETHER)
        found.append((meets[rows, after][moves], types[moves], efforts[moves], after[moves]))
        efforts, costs, types = after[moves], costs[moves], types[moves]
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = columns[0].argsort(kind="stable")
    return _Switches(*(column[order] for column in columns))


def _sums_before(values: np.ndarray) -> np.ndarray:
    return np.append(0, values.cumsum())
