"""Train sb3-contrib's RecurrentPPO on the Drift market, where no fixed schedule serves, and score it."""

import argparse

import torch
from sb3_contrib import RecurrentPPO

from incentive_env.agents import evaluate
from incentive_env.agents.vec_env import SB3VecEnv

ENV = "incentive_env:IncentiveDrift-v0"


def train(steps: int, seed: int) -> RecurrentPPO:
    model = RecurrentPPO(
        "MlpLstmPolicy",
        # Short episodes let the LSTM often practise starting from an empty memory.
        SB3VecEnv(ENV, num_envs=128, infos=False, max_episode_steps=100),
        n_steps=16,
        batch_size=512,
        n_epochs=4,
        gamma=0.6,  # A schedule pays off at once, and what it reveals of the market within a few steps.
        learning_rate=lambda remaining: 3e-3 * max(remaining, 0),
        policy_kwargs={"log_std_init": -2.0, "lstm_hidden_size": 32, "net_arch": [64]},
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000, help="steps to train for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=20, help="held-out markets to score on")
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="tune on validation")
    options = parser.parse_args()
    torch.set_num_threads(1)  # More threads only slow a network this small.
    model = train(options.steps, options.seed)
    # `evaluate` carries the LSTM's state through each market, and clears it for the next.
    print(evaluate(model, ENV, episodes=options.episodes, split=options.split))


if __name__ == "__main__":
    main()
