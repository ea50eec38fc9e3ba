"""Train Stable-Baselines3's PPO on the Standards market, and score it."""

import argparse

import torch
from stable_baselines3 import PPO

from incentive_env.agents import evaluate
from incentive_env.agents.vec_env import SB3VecEnv

ENV = "incentive_env:IncentiveStandards-v0"


def train(steps: int, seed: int) -> PPO:
    model = PPO(
        "MlpPolicy",
        SB3VecEnv(ENV, num_envs=64, infos=False),
        n_steps=32,
        batch_size=512,
        n_epochs=5,
        gamma=0.6,  # A schedule pays off in the step in which it is posted.
        learning_rate=lambda remaining: 1e-3 * max(remaining, 0),
        policy_kwargs={"log_std_init": -2.0},  # Explore about one step of the incentive grid.
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000, help="steps to train for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=20, help="held-out markets to score on")
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="tune on validation")
    options = parser.parse_args()
    torch.set_num_threads(1)  # More threads only slow a network this small.
    model = train(options.steps, options.seed)
    print(evaluate(model, ENV, episodes=options.episodes, split=options.split))


if __name__ == "__main__":
    main()
