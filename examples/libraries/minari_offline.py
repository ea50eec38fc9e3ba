"""Record the tabular learner as a Minari dataset, learn a policy from the dataset alone, and score the policy."""

import math
import os
import tempfile
from collections.abc import Callable

import minari
import numpy as np
from sklearn.linear_model import Ridge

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


def train(steps: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder  # Leave this out to keep the dataset, in ~/.minari.
        record("tabular", DATASET, ENV, episodes=math.ceil(steps / HORIZON), seed=seed, **MODES)
        dataset = minari.load_dataset(DATASET)
        print(f"{dataset.total_steps:,} steps of {dataset.recover_environment().spec.id}")
        return clone_best_steps(dataset)


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=50_000)
