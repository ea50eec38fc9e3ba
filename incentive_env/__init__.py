"""Gymnasium environments in which a principal learns what incentives to offer."""

import gymnasium

from incentive_env import checkout  # noqa: F401  It must come first: the imports below need `rom`.
from incentive_env.contracts.setting import Contract
from incentive_env.engine.long_run import LongRunOptimum
from incentive_env.engine.optimum import GridTooLargeError, Optimum
from incentive_env.env import IncentiveEnv
from incentive_env.explaining.explanation import Explanation
from incentive_env.market import Market
from incentive_env.model.presets import IDS
from incentive_env.vector import IncentiveVectorEnv

__all__ = [
    "Contract",
    "Explanation",
    "GridTooLargeError",
    "IncentiveEnv",
    "IncentiveVectorEnv",
    "LongRunOptimum",
    "Market",
    "Optimum",
]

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
