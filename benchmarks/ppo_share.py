"""The share of PPO's training time that goes to the env and its adapter, with the default settings on one thread."""

import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from incentive_env.agents import train
from incentive_env.agents.vec_env import SB3VecEnv
from incentive_env.model.presets import IDS

STEPS = 300_000


def env_and_training_seconds(env_id: str, steps: int) -> tuple[float, float]:
    """CPU seconds of one training: inside the adapter's `reset` and `step`, and in all."""
    in_env = 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal in_env
            start = time.process_time()
            result = method(*arguments)
            in_env += time.process_time() - start
            return result

        return call

    with patch.multiple(SB3VecEnv, reset=timed(SB3VecEnv.reset), step=timed(SB3VecEnv.step)):
        start = time.process_time()
        train("ppo", env_id, steps=steps)
        return in_env, time.process_time() - start


def main() -> None:
    for env_id in IDS.values():
        train("ppo", env_id, steps=1)  # Imports, compilation and the quality tables are paid for once.
        with threadpool_limits(1):
            in_env, in_all = env_and_training_seconds(env_id, STEPS)
        print(
            f"{env_id}: {in_env / in_all:.1%} of PPO's training time is in the env and its adapter"
            f" ({in_env:.2f} of {in_all:.2f} CPU seconds for {STEPS:,} steps)"
        )


if __name__ == "__main__":
    main()
