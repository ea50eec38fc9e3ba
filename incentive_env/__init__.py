"""Gymnasium environments in which a principal learns what incentives to offer."""

from pathlib import Path

# In a checkout, agents/ and rom/ stand beside this folder; an install puts them inside it.
if not (Path(__file__).parent / "rom").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

import gymnasium

from incentive_env.env import IncentiveEnv
from incentive_env.market import Market
from incentive_env.optimum import GridTooLargeError, Optimum
from incentive_env.presets import IDS
from incentive_env.vector import IncentiveVectorEnv

__all__ = ["GridTooLargeError", "IncentiveEnv", "IncentiveVectorEnv", "Market", "Optimum"]

for _preset, _id in IDS.items():
    gymnasium.register(
        _id,
        entry_point="incentive_env.env:IncentiveEnv",
        vector_entry_point="incentive_env.vector:IncentiveVectorEnv",
        kwargs={"preset": _preset},
        # The env checks its own input and call order, and each wrapper would add a tenth to a step.
        disable_env_checker=True,
        order_enforce=False,
    )
