"""Train Stable-Baselines3's PPO on the Standards market, and score it."""

from stable_baselines3 import PPO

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


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=100_000)
