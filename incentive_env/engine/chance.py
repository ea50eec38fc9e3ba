"""Chance: a hash of the episode's key, of what is drawn and of when, so that no action can change it."""

from typing import Any

import numpy as np

from incentive_env.engine.state import STEPS, Markets
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.lanes import as_float

# What is drawn.
PROVIDERS, LUCK, SHIFT, LADDER, ARRIVAL = range(5)

STRIDE = 0x9E3779B97F4A7C15  # from one state of a SplitMix64 generator to the next


@inlined
def _mix(state: Any) -> Any:
    """The output of SplitMix64 in one state, or in each of eight."""
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _state(key: np.uint64, index: int) -> np.uint64:
    return key + np.uint64(index + 1) * np.uint64(STRIDE)


@inlined
def branch(key: np.uint64, index: int) -> np.uint64:
    """Output `index` of the generator that `key` seeds."""
    return _mix(_state(key, index))


@inlined
def uniform_at(state: Any) -> Any:
    return as_float(_mix(state) >> np.uint64(11)) * 2.0**-53


@inlined
def uniform(key: np.uint64, index: int) -> float:
    """Output `index`, as a number in [0, 1)."""
    return uniform_at(_state(key, index))


@inlined
def between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


@inlined
def step_key(markets: Markets, market: int, drawn: int) -> np.uint64:
    """The key to one kind of chance in this step."""
    return branch(branch(markets.keys[market], drawn), markets.clock[market, STEPS])
