"""Several threads in a vector env, and Ctrl-C in a long call."""

import _thread
import copy
import gc
import multiprocessing
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from incentive_env import IncentiveVectorEnv, Market
from incentive_env.engine import crew, kernel
from incentive_env.model.presets import IDS


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(crew, "usable_cores", lambda: 8)


def helpers():
    return {thread for thread in threading.enumerate() if thread.name == crew.HELPER_NAME}


def started(threads, env_id=IDS["drift"], num_envs=150, **arguments):
    envs = gymnasium.make_vec(env_id, num_envs, threads=threads, horizon=4, **arguments)
    envs.reset(seed=3)
    return envs


def played(envs, steps=10):
    """The bytes of all that some steps return."""
    envs.action_space.seed(0)
    return pickle.dumps([envs.step(envs.action_space.sample()) for _ in range(steps)])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("env_id", IDS.values())
def test_any_number_of_threads_gives_the_same_bits(env_id, mode):
    one, *others = (played(started(threads, env_id, autoreset_mode=mode)) for threads in (1, 2, 3))
    assert others == [one, one]


def test_each_market_of_a_large_batch_plays_as_it_does_alone():
    envs = started(2, IDS["workforce"], 70, providers=9, outcomes=11)
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 70, 11))
    observations, rewards, *_ = list(map(envs.step, actions))[-1]
    env = gymnasium.make(IDS["workforce"], providers=9, outcomes=11)
    for index in range(70):
        env.reset(seed=3 + index)
        observation, reward, *_ = list(map(env.step, actions[:, index]))[-1]
        assert (observation.tolist(), reward) == (observations[index].tolist(), rewards[index])


def test_a_helper_takes_its_share():
    envs = started(2, num_envs=600)
    helpers_scratch = envs._batch._crew._helpers[0]._arguments[0].scratch
    for _ in range(10_000):
        if helpers_scratch.schedule.any():
            return
        envs.step(np.ones((600, 7)))
    pytest.fail("the helper played no market")


def test_threads_start_only_when_asked_for_and_end_on_close():
    before = helpers()
    played(started(1))
    played(started(3, num_envs=1))
    assert helpers() <= before
    envs = started(3)
    assert len(helpers() - before) == 2
    envs.close()
    assert helpers() <= before


def test_the_helpers_of_an_env_that_is_idle_or_dropped_end_and_come_back(monkeypatch):
    monkeypatch.setattr(crew, "_HELPERS_PATIENCE", 0.02)
    before, envs = helpers(), started(2)
    started(2)
    gc.collect()
    for thread in helpers() - before:
        thread.join(60)
    assert helpers() <= before
    assert played(envs) == played(started(1))


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_has_threads_of_its_own(copier):
    envs = started(2)
    played(envs, 2)
    twin, expected = copier(envs), played(envs)
    envs.close()
    before = helpers()
    assert played(twin) == expected
    assert len(helpers() - before) == 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize("method", {"fork"} & set(multiprocessing.get_all_start_methods()))
def test_a_forked_env_goes_on_with_new_threads(method):
    envs, context = started(2), multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=lambda: results.put((played(envs), len(helpers()))), daemon=True)
    child.start()
    assert results.get(timeout=60) == (played(envs), 1)
    child.join()


def test_a_bad_action_plays_nothing_on_any_thread():
    envs, actions = started(2), np.zeros((150, 7))
    actions[149, 6] = np.nan
    with pytest.raises(ValueError, match="in market 149"):
        envs.step(actions)
    assert played(envs) == played(started(1))


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", None, True, 10**6])
def test_a_bad_number_of_threads_is_refused_by_name(threads):
    with pytest.raises(ValueError, match="threads"):
        IncentiveVectorEnv(2, threads=threads)


def test_long_calls_give_the_same_bits(monkeypatch):
    def results():
        return played(started(2, population_seed=1)), Market(seed=1).costs.tolist()

    expected = results()
    monkeypatch.setattr(crew, "_LONG_WORK", 0)
    assert results() == expected


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("call", [played, lambda envs: envs.reset()], ids=["step", "reset"])
def test_ctrl_c_gets_through_a_long_call_and_then_a_reset_is_needed(monkeypatch, threads, call):
    monkeypatch.setattr(crew, "_LONG_WORK", 0)
    envs, caught, play = started(threads), threading.Event(), kernel.play

    def stuck(markets, orders, thread):
        if thread == 0 and not caught.is_set():
            _thread.interrupt_main()
            assert caught.wait(60)
        return play(markets, orders, thread)

    monkeypatch.setattr(kernel, "play", stuck)
    with pytest.raises(KeyboardInterrupt):
        call(envs)
    caught.set()
    with pytest.raises(ResetNeeded):
        played(envs)
    envs.reset(seed=3)
    assert played(envs) == played(started(1))
