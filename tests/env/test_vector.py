import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st
from naive_market import market_arguments, own_terms, with_ladders

from incentive_env import IncentiveVectorEnv, Market
from incentive_env.engine import build

STANDARDS = "incentive_env:IncentiveStandards-v0"


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        assert_same(list(ours.values()), [theirs[key] for key in ours])
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    elif ours is not None:
        assert (ours.dtype, ours.shape, ours.tobytes()) == (theirs.dtype, theirs.shape, theirs.tobytes())


def hold_equal_to_sync(env_id, mode, seed, arguments):
    native = gymnasium.make_vec(env_id, 3, autoreset_mode=mode, **arguments)
    sync = gymnasium.make_vec(env_id, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **arguments)
    assert isinstance(native, IncentiveVectorEnv)
    assert (native.action_space, native.observation_space) == (sync.action_space, sync.observation_space)
    assert_same(native.reset(seed=seed), sync.reset(seed=seed))
    native.action_space.seed(0)
    for step in range(14):
        actions = native.action_space.sample()
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        # One partial reset sets the markets' episodes out of step.
        mask = (result[3] & (mode is AutoresetMode.DISABLED)) | np.array([False, step == 1, False])
        if mask.any():
            assert_same(native.reset(options={"reset_mask": mask}), sync.reset(options={"reset_mask": mask}))
    assert_same(native.reset(), sync.reset())


@given(
    market_arguments() | own_terms() | with_ladders(own_terms()), st.sampled_from(AutoresetMode), st.integers(0, 2**64)
)
def test_any_market_equals_sync_vector_env_bit_for_bit(arguments, mode, seed):
    hold_equal_to_sync(STANDARDS, mode, seed, arguments)


@pytest.mark.parametrize("limit", [3, 100, -1])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", ["Standards", "Quality", "Drift", "Workforce", "Contracts"])
def test_each_preset_equals_sync_vector_env_under_a_time_limit(name, mode, limit):
    arguments = {"horizon": 5, "max_episode_steps": limit}
    hold_equal_to_sync(f"incentive_env:Incentive{name}-v0", mode, [4, 9, 2**63], arguments)


def test_seed_s_gives_the_markets_s_and_onwards():
    envs = IncentiveVectorEnv(3)
    envs.reset(seed=10)
    for offset, market in enumerate(envs.markets):
        np.testing.assert_array_equal(market.costs, Market(seed=10 + offset).costs)


def test_the_autoreset_mode_belongs_to_the_instance():
    same, usual = IncentiveVectorEnv(2, autoreset_mode="SameStep"), IncentiveVectorEnv(2)
    assert (same.autoreset_mode, same.metadata["autoreset_mode"]) == (AutoresetMode.SAME_STEP,) * 2
    assert usual.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


def test_one_bad_action_stops_the_whole_step_and_its_autoresets():
    envs, actions = IncentiveVectorEnv(3, horizon=2), np.zeros((3, 7))
    envs.reset(seed=0), envs.step(actions), envs.reset(options={"reset_mask": np.arange(3) == 2}), envs.step(actions)
    twin, bad = copy.deepcopy(envs), actions.copy()
    bad[2, 3] = np.nan
    for wrong, message in ((bad, "in market 2"), (actions[0], r"shape \(3, 7\)")):
        with pytest.raises(ValueError, match=message):
            envs.step(wrong)
    assert_same(envs.step(actions), twin.step(actions))


def test_a_partial_reset_leaves_the_options_alone():
    envs = IncentiveVectorEnv(2)
    options = {"reset_mask": np.array([True, False])}
    with pytest.raises(ResetNeeded):
        envs.reset(options=options)
    envs.reset()
    envs.reset(options=options)[1]["_performance"][:] = True
    assert options["reset_mask"].tolist() == [True, False]


def test_with_autoreset_disabled_an_ended_market_must_be_reset():
    envs = IncentiveVectorEnv(2, autoreset_mode=AutoresetMode.DISABLED, horizon=1)
    envs.reset(), envs.step(np.zeros((2, 7)))
    with pytest.raises(ResetNeeded, match="reset_mask"):
        envs.step(np.zeros((2, 7)))


def test_editing_results_changes_nothing_and_a_pickle_goes_on_alike():
    envs, actions = IncentiveVectorEnv(4, preset="drift", horizon=3), np.full((7, 4), 0.3).T
    envs.reset(seed=0), envs.step(actions)
    twin = pickle.loads(pickle.dumps(envs))
    for _ in range(8):
        *arrays, infos = result = envs.step(actions)
        assert_same(result, twin.step(actions))
        for array in (*arrays, *infos.values()):
            array[:] = 0


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: IncentiveVectorEnv(0), "num_envs"),
        (lambda: IncentiveVectorEnv(True), "num_envs"),
        (lambda: IncentiveVectorEnv(10**9), "num_envs"),
        (lambda: IncentiveVectorEnv(10**5, providers=10**5), "past the limit of 4 GiB"),
        (lambda: IncentiveVectorEnv(2, autoreset_mode="next"), "autoreset_mode"),
        (lambda: IncentiveVectorEnv(2, max_episode_steps=0), "max_episode_steps"),
        (lambda: IncentiveVectorEnv(2).reset(seed=[1]), "seed"),
        (lambda: IncentiveVectorEnv(2).reset(seed=-1), "seed"),
        (lambda: IncentiveVectorEnv(2).reset(options={"reset_mask": [0, 1]}), "reset_mask"),
    ],
)
def test_a_wrong_argument_names_itself(call, name):
    with pytest.raises(ValueError, match=name):
        call()


@pytest.mark.parametrize("arguments", [{}, {"preset": "quality", "providers": 37}, {"outcomes": 11}])
def test_both_ways_of_drawing_luck_give_the_same_bits(monkeypatch, arguments):
    """Which is used depends on the CPU."""
    results = []
    for by_block in (False, True):
        monkeypatch.setattr(build, "multiplies_words_at_once", lambda by_block=by_block: by_block)
        envs = IncentiveVectorEnv(3, **arguments)
        envs.action_space.seed(0)
        results.append([envs.reset(seed=0), *(envs.step(envs.action_space.sample()) for _ in range(5))])
    assert_same(*results)
