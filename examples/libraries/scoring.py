"""The command line and the scoring that the examples in this folder share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from incentive_env.agents import evaluate


def train_and_score(train: Callable[[int, int], Any], env: str, steps: int) -> None:
    """Call `train(steps, seed)`, and print how the model or function that it returns does on held-out markets."""
    parser = argparse.ArgumentParser(description=sys.modules[train.__module__].__doc__)
    parser.add_argument("--steps", type=int, default=steps, help="steps to learn from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=20, help="held-out markets to score on")
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="tune on validation")
    options = parser.parse_args()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # More threads only slow networks this small.
    policy = train(options.steps, options.seed)
    print(evaluate(policy, env, episodes=options.episodes, split=options.split))
