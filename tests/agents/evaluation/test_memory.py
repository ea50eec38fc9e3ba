"""Each market gets the agent as it was trained, wherever the agent keeps its memory."""

import functools
import itertools
import threading

import numpy as np
import pytest
import torch

from incentive_env.agents import Agent, Policy, evaluate, train

BRIEF = {"episodes": 3, "horizon": 6}
SEEN = []


def schedule(steps):
    return np.r_[np.zeros(6), 0.1 * steps]


class Counting(Agent):
    steps = 0

    def act(self, observation):
        self.steps += 1
        return schedule(self.steps)


class Keeper:
    def __init__(self):
        self.seen = []

    def __call__(self, observation):
        self.seen.append(observation)
        return schedule(len(self.seen))


class ClassKeeper(Keeper):
    seen = []  # noqa: RUF012

    def __init__(self):
        pass


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.step = torch.nn.Parameter(torch.ones(()))
        self.hidden = 0 * self.step  # Torch cannot deep-copy a tensor that has a history.

    def forward(self, observation):
        self.hidden = self.hidden + self.step
        return schedule(self.hidden.item())


class KeepingPolicy(Policy):
    def __init__(self, problem, seed):
        super().__init__(problem, seed)
        self.seen = []

    def act_in_all(self, observations):
        self.seen.extend(observations)
        return np.tile(schedule(len(self.seen)), (len(observations), 1))


class Delegating(Agent):
    def __init__(self, problem, seed):
        super().__init__(problem, seed)
        self.act = with_nonlocal()


def with_nonlocal():
    steps = 0

    def act(observation):
        nonlocal steps
        steps += 1
        return schedule(steps)

    return act


def with_global(observation):
    SEEN.append(observation)
    return schedule(len(SEEN))


def with_default(observation, seen=[]):  # noqa: B006
    seen.append(observation)
    return schedule(len(seen))


def with_builtin_method():
    seen = []
    append = seen.append
    return lambda observation: append(observation) or schedule(len(seen))


def with_iterator(steps):
    return lambda observation: schedule(next(steps))


@pytest.mark.parametrize(
    "make",
    [
        Keeper,
        ClassKeeper,
        Recurrent,
        with_nonlocal,
        with_builtin_method,
        lambda: Keeper().__call__,
        lambda: with_global,
        lambda: lambda observation: with_global(observation),
        lambda: with_default,
        lambda: functools.partial(with_default, seen=[]),
        lambda: with_iterator(itertools.count(1)),
        lambda: torch.no_grad()(with_nonlocal()),
        lambda: train(KeepingPolicy),
        lambda: train(Delegating),
    ],
)
def test_memory_stays_within_a_market(make):
    agent, right = make(), evaluate(Counting, **BRIEF)
    for _ in range(2):
        np.testing.assert_array_equal(evaluate(agent, **BRIEF).regrets, right.regrets)


def locked(agent):
    agent.lock = threading.Lock()
    return agent


@pytest.mark.parametrize(
    "make",
    [
        lambda: locked(Keeper()),
        lambda: locked(Recurrent()),
        lambda: locked(train(KeepingPolicy)),
        lambda: with_iterator(step for step in range(1, 99)),
    ],
)
def test_what_changes_and_cannot_be_copied_is_refused(make):
    with pytest.raises(ValueError, match="changes as it plays, and cannot be copied"):
        evaluate(make(), **BRIEF)


def test_a_callable_whose_methods_remember_elsewhere_is_refused():
    seen, rng = [], np.random.default_rng(0)

    class InClosure:
        def __call__(self, observation):
            seen.append(observation)
            return schedule(len(seen))

    class InClass:
        steps = 0

        def act(self, observation):
            InClass.steps += 1
            return schedule(self.steps)

    class Random:
        def __call__(self, observation):
            return schedule(rng.integers(1, 3))

    for agent in (InClosure(), InClass().act):
        with pytest.raises(ValueError, match="Keep that in an attribute"):
            evaluate(agent, **BRIEF)
    assert evaluate(Random(), **BRIEF).score > 0


def test_what_cannot_be_copied_is_scored_if_it_does_not_change():
    lock, posted = threading.Lock(), schedule(2)

    def act(observation):
        with lock:
            return posted

    assert evaluate(act, **BRIEF).regret == evaluate(lambda observation: posted, **BRIEF).regret


def test_a_cache_is_not_taken_for_memory():
    cached, lock = functools.cache(schedule), threading.Lock()

    class Cached:
        def __call__(self, observation):
            return cached(2)

    right = evaluate(lambda observation: schedule(2), **BRIEF).regret
    for agent in (Cached(), lambda observation: lock and cached(2.0)):
        assert evaluate(agent, **BRIEF).regret == right


def test_a_markets_regret_does_not_depend_on_how_many_markets_a_random_policy_plays():
    class Noisy(Policy):
        def act_in_all(self, observations):
            return self.rng.uniform(-1, 1, (len(observations), 7))

    few, many = (evaluate(Noisy, episodes=episodes, horizon=6).regrets for episodes in (2, 5))
    np.testing.assert_array_equal(few, many[:2])
