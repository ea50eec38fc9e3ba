# ruff: noqa: NPY002  (the global generator is what is tested)
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from incentive_env.agents import evaluate, load_agent, save_agent, train
from incentive_env.agents.base import Training
from incentive_env.model.arguments import Arguments

NAMES = ("ppo", "a2c", "sac", "td3", "dqn")


def states():
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


def draw():
    return random.random(), np.random.rand(), torch.rand(1).item()


def seed_all():
    random.seed(5)
    np.random.seed(5)
    torch.manual_seed(5)


def trained(name, steps=160):
    return train(name, steps=steps, settings={"n_envs": 8} | ({} if name == "a2c" else {"batch_size": 32}))


def weights(agent):
    return agent.model.policy.parameters_to_vector()


@pytest.mark.parametrize("name", NAMES)
def test_the_callers_generators_stay_as_they_were(name, tmp_path):
    before = states()
    save_agent(trained(name), tmp_path / "agent.npz")
    evaluate(load_agent(tmp_path / "agent.npz"), episodes=1, horizon=2)
    with pytest.raises(ValueError, match="epsilon"):
        train(name, settings={"policy_kwargs": {"optimizer_kwargs": {"epsilon": 1}}})
    assert states() == before


@pytest.mark.parametrize("name", NAMES)
def test_trainings_in_threads_equal_one_alone(name):
    alone, before = weights(trained(name)), states()
    with ThreadPoolExecutor(3) as pool:
        for agent in pool.map(trained, [name] * 3):
            np.testing.assert_array_equal(weights(agent), alone)
    assert states() == before


def test_a_callback_draws_from_the_callers_generators_and_may_stop_the_training():
    quiet, meddled, stopped = (trained("a2c", steps=0) for _ in range(3))
    arguments, drawn = Arguments.parse({}), []
    quiet.train(Training(arguments, 400, 0))
    seed_all()
    meddled.train(Training(arguments, 400, 0, lambda _: drawn.append(draw()), lambda *_: drawn.append(draw())))
    np.testing.assert_array_equal(weights(meddled), weights(quiet))
    with pytest.raises(ZeroDivisionError):
        stopped.train(Training(arguments, 400, 0, lambda _: 1 / 0))
    drawn.append(draw())
    seed_all()
    assert drawn == [draw() for _ in drawn]
