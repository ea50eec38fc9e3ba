"""Train sb3-contrib's RecurrentPPO on the Drift market, where no fixed schedule serves, and score it."""

from sb3_contrib import RecurrentPPO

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


if __name__ == "__main__":
    from scoring import train_and_score

    train_and_score(train, ENV, steps=200_000)
