"""Where each market and each agent gets its chance: from branches of one `SeedSequence` that never meet."""

from typing import Literal

import numpy as np

Split = Literal["test", "validation"]

_BRANCHES = {"training": 0, "validation": 1, "test": 2, "agent": 3, "play": 4}


def market_seed(split: Split, index: int) -> int:
    """The seed of a held-out market. It is the same for every agent and every seed."""
    return _seed(split, index)


def training_seed(seed: int, index: int) -> int:
    return _seed("training", seed, index)


def agent_seed(seed: int) -> int:
    """An agent's own chance while it is built and trained. It has 32 bits, all that NumPy's legacy seeding takes."""
    return _seed("agent", seed) >> 32


def play_seed(agent: int, market: int) -> int:
    """The chance of an agent with the seed `agent` while it plays the market with the seed `market`."""
    return _seed("play", agent, market)


def _seed(branch: str, *path: int) -> int:
    return int(np.random.SeedSequence(0, spawn_key=(_BRANCHES[branch], *path)).generate_state(1, np.uint64)[0])
