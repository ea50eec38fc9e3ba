"""Record the tabular learner as a Minari dataset, learn a policy from the dataset alone, and score the policy."""

import argparse
import math
import os
import tempfile
from collections.abc import Callable

import minari
import numpy as np
from sklearn.linear_model import Ridge

from incentive_env.agents import evaluate
from incentive_env.agents.offline import record

ENV = "incentive_env:IncentiveStandards-v0"
DATASET = "incentive/standards/tabular-v0"
HORIZON = 1000
MODES = {"action_mode": "schedule", "observation_mode": "history"}  # not the ones that the tabular learner would pick


def clone_best_steps(dataset: minari.MinariDataset) -> Callable[[np.ndarray], np.ndarray]:
    """Filtered behaviour cloning: imitate the tenth of the steps that earned the most."""
    episodes = list(dataset)
    # An episode has one more observation than actions: the last one.
    observations = np.concatenate([episode.observations[:-1] for episode in episodes])
    actions = np.concatenate([episode.actions for episode in episodes])
    rewards = np.concatenate([episode.rewards for episode in episodes])
    best = rewards >= np.quantile(rewards, 0.9)
    # An observation holds the last schedule, and a weak penalty lets the clone copy that instead of the best ones.
    model = Ridge(alpha=best.sum()).fit(observations[best], actions[best])
    return lambda observation: model.coef_ @ observation + model.intercept_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000, help="steps to record")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=20, help="held-out markets to score on")
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="tune on validation")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder  # Leave this out to keep the dataset, in ~/.minari.
        episodes = math.ceil(options.steps / HORIZON)
        record("tabular", DATASET, ENV, episodes=episodes, seed=options.seed, **MODES)
        dataset = minari.load_dataset(DATASET)
        print(f"{dataset.total_steps:,} steps of {dataset.recover_environment().spec.id}")
        act = clone_best_steps(dataset)
    print(evaluate(act, ENV, episodes=options.episodes, split=options.split))


if __name__ == "__main__":
    main()
