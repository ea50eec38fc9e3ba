"""The episodes that pin each released id, played through public names only."""

from itertools import product
from pathlib import Path

import gymnasium
import numpy as np

STORED = Path(__file__).parent / "aa3906a"
SCHEDULE = np.array([-0.5, -0.5, -0.3, -0.1, 0, 0.1, 0.2])
SEED, STEPS = 11, 120

CASES = {
    f"{preset}-{action_mode}-{observation_mode}": {
        "preset": preset,
        "action_mode": action_mode,
        "observation_mode": observation_mode,
    }
    for preset, action_mode, observation_mode in product(
        ["standards", "quality", "drift"], ["schedule", "adjust"], ["history", "level"]
    )
}
CASES["declines"] = {"preset": "drift", "outside_option": 0.3, "payment": "signed", "shift_rate": 0.1, "providers": 13}
CASES["fine-grid"] = {"preset": "standards", "outcomes": 3, "resolution": 1 / 30, "incentive_range": [-0.2, 0.7]}
CASES["own-utility"] = {"preset": "standards", "outcomes": 9, "efforts": 10, "utility": [[0, 0.7, 1], [0, 0.2, 0.9]]}


def actions(space):
    rng = np.random.RandomState(0)  # NumPy promises that this generator's stream never changes.
    if isinstance(space, gymnasium.spaces.Discrete):
        return rng.randint(space.n, size=STEPS)
    return rng.normal(0, 0.5, (STEPS, *space.shape)).astype(np.float32)


def id_and_arguments(case):
    arguments = dict(case)
    return f"incentive_env:Incentive{arguments.pop('preset').title()}-v0", arguments


def play_alone(case):
    env_id, arguments = id_and_arguments(case)
    env = gymnasium.make(env_id, **arguments)
    observation, info = env.reset(seed=SEED)
    rows = [{"observation": observation, "reward": 0.0, **info}]
    for action in actions(env.action_space):
        observation, reward, _, _, info = env.step(action)
        rows.append({"observation": observation, "reward": reward, **info})
    best = env.unwrapped.market.optimum()
    played = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return played | {"best_schedule": best.schedule, "best_reward": np.array(best.reward)}


def play_as_game(case):
    """The rewards of the principal, and of one provider who takes each effort in turn."""
    from incentive_env.multiagent import parallel_env

    game = parallel_env(best_responders=range(1, case.get("providers", 100)), **case)
    game.reset(seed=SEED)
    choices = game.action_space("provider_0").n
    steps = enumerate(actions(game.action_space("principal")))
    rewards = [game.step({"principal": action, "provider_0": int(step % choices)})[1] for step, action in steps]
    return np.array([list(each.values()) for each in rewards])
