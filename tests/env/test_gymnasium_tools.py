"""Gymnasium's own tools on the envs. The video wrappers need MoviePy, so tests/plugins has theirs."""

import multiprocessing

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_array_equal

from incentive_env import IncentiveVectorEnv

ENV = "incentive_env:IncentiveDrift-v0"
HORIZON = 6
MARKETS = 3
SMALL = {"providers": 20, "horizon": HORIZON, "shift_rate": 0.3}


def single(**arguments):
    return gymnasium.make(ENV, **SMALL | arguments)


def native(mode=AutoresetMode.NEXT_STEP, **arguments):
    envs = gymnasium.make_vec(ENV, MARKETS, autoreset_mode=mode, **SMALL | arguments)
    assert isinstance(envs, IncentiveVectorEnv)
    return envs


def gymnasiums(kind, mode=AutoresetMode.NEXT_STEP, **vector_kwargs):
    return gymnasium.make_vec(ENV, MARKETS, kind, vector_kwargs | {"autoreset_mode": mode}, **SMALL)


def run(env, steps):
    """What reset and each step return. The schedules depend on nothing but the action space's shape."""
    schedules = np.random.default_rng(0).uniform(-0.9, 0.9, (steps, *env.action_space.shape)).astype(np.float32)
    return [env.reset(seed=7), *(env.step(schedule) for schedule in schedules)]


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        # "t" is an episode's duration by the clock.
        assert ours.keys() == theirs.keys()
        for key in theirs.keys() - {"t"}:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple) or getattr(theirs, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("context", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_async_vector_env_equals_the_native_one(context):
    # The parent runs the compiled step first: a fork must survive that.
    expected = run(native(), 2 * HORIZON + 3)
    workers = gymnasiums("async", context=context)
    try:
        assert_same(run(workers, 2 * HORIZON + 3), expected)
    finally:
        workers.close()


def test_episode_statistics_sum_the_rewards():
    _, *steps = run(wrappers.RecordEpisodeStatistics(single()), HORIZON)
    assert ["episode" in info for *_, info in steps] == [False] * (HORIZON - 1) + [True]
    assert steps[-1][4]["episode"]["l"] == HORIZON
    assert steps[-1][4]["episode"]["r"] == pytest.approx(sum(step[1] for step in steps))


def test_normalised_observations_are_z_scores_of_those_so_far():
    raw = np.array([result[0] for result in run(single(horizon=200), 200)])
    last = run(wrappers.NormalizeObservation(single(horizon=200)), 200)[-1][0]
    assert_allclose(last, (raw[-1] - raw.mean(axis=0)) / raw.std(axis=0), atol=0.01)


def test_normalised_rewards_are_divided_by_their_spread():
    raw = np.array([step[1] for step in run(single(horizon=200), 200)[1:]])
    last = run(wrappers.NormalizeReward(single(horizon=200), gamma=0), 200)[-1][1]
    assert last == pytest.approx(raw[-1] / raw.std(), rel=0.01)


@pytest.mark.parametrize("observation_mode", ["history", "level"])
def test_frame_stack_holds_the_last_observations(observation_mode):
    raw = [result[0] for result in run(single(observation_mode=observation_mode), HORIZON)]
    stacked = wrappers.FrameStackObservation(single(observation_mode=observation_mode), 3)
    padded = raw[:1] * 2 + raw
    for step, (observation, *_) in enumerate(run(stacked, HORIZON)):
        assert observation in stacked.observation_space
        assert_array_equal(observation, padded[step : step + 3])


def test_flattening_a_level_makes_it_one_hot():
    levels = [result[0] for result in run(single(observation_mode="level"), HORIZON)]
    flat = [result[0] for result in run(wrappers.FlattenObservation(single(observation_mode="level")), HORIZON)]
    assert_array_equal(flat, np.eye(5)[levels])


def test_a_time_limit_cuts_the_episode_short():
    assert [step[3] for step in run(single(max_episode_steps=3), 3)[1:]] == [False, False, True]


def test_frames_are_collected_for_every_step():
    env = single(render_mode="rgb_array_list")
    run(env, 2)
    first, second, third = env.render()
    assert first.dtype == np.uint8
    assert first.shape == second.shape == third.shape == (*first.shape[:2], 3)
    assert (second != third).any()


VECTOR_WRAPPERS = {
    "RecordEpisodeStatistics": {},
    "DictInfoToList": {},
    "NormalizeObservation": {},
    "NormalizeReward": {},
    "FlattenObservation": {},
    "RescaleObservation": {"min_obs": np.float32(-2), "max_obs": np.float32(2)},
    "DtypeObservation": {"dtype": np.float64},
    "TransformObservation": {"func": np.square},
    "ClipAction": {},
    "RescaleAction": {"min_action": np.float32(-2), "max_action": np.float32(2)},
    "ClipReward": {"min_reward": 0.0, "max_reward": 0.2},
}


# DtypeObservation makes Box compare float32 bounds with the limits of float64.
@pytest.mark.filterwarnings("ignore:overflow encountered in cast:RuntimeWarning:gymnasium.spaces.box")
@pytest.mark.parametrize("name", VECTOR_WRAPPERS)
def test_a_vector_wrapper_acts_on_the_native_env_as_on_gymnasiums_own(name):
    wrapper, settings = getattr(wrappers.vector, name), VECTOR_WRAPPERS[name]
    ours, theirs = (run(wrapper(envs, **settings), 2 * HORIZON + 3) for envs in (native(), gymnasiums("sync")))
    assert_same(ours, theirs)


@pytest.mark.parametrize("name", ["RecordEpisodeStatistics", "DictInfoToList", "NormalizeReward", "ClipAction"])
def test_a_vector_wrapper_follows_same_step_resets(name):
    wrapper, mode = getattr(wrappers.vector, name), AutoresetMode.SAME_STEP
    ours, theirs = (run(wrapper(envs), 2 * HORIZON + 3) for envs in (native(mode), gymnasiums("sync", mode)))
    assert_same(ours, theirs)


def test_vector_statistics_sum_each_markets_rewards_in_every_episode():
    _, *steps = run(wrappers.vector.RecordEpisodeStatistics(native()), 2 * HORIZON + 1)
    for episode in (steps[:HORIZON], steps[HORIZON + 1 :]):  # The step between them is the reset.
        statistics = episode[-1][4]["episode"]
        assert_array_equal(statistics["l"], HORIZON)
        assert_allclose(statistics["r"], sum(step[1] for step in episode))
