"""Each market gets the agent as it was trained, wherever the agent keeps its memory."""

import abc
import enum
import functools
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import ModuleType
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
import torch

from incentive_env.agents import Agent, Policy, evaluate, train

BRIEF = {"episodes": 3, "horizon": 6}
SEEN = []
STEPS = 0


def notes_module():
    module = ModuleType("notes")
    exec("seen = []\ndef note(): seen.append(0)", vars(module))
    return module


NOTES = notes_module()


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


def remembering_elsewhere(base, method):
    """Classes that count their steps anywhere but in the object."""
    seen = []

    class InClosure(base):
        def count(self):
            seen.append(0)
            return len(seen)

    class InGlobal(base):
        def count(self):
            SEEN.append(0)
            return self.total

        @property
        def total(self):
            return len(SEEN)

    class InRebound(base):
        def count(self):
            global STEPS
            STEPS += 1
            return STEPS

    class InClassNumber(base):
        steps = 0

        def count(self):
            InClassNumber.steps += 1
            return self.steps

    class InClassList(base):
        history: ClassVar[list] = []

        def count(self):
            self.history.append(0)
            return len(InClassList.history)

    class InBase(InClassList):
        def count(self):
            return super().count()

    class InNewMember(base):
        @classmethod
        def count(cls):
            cls.steps = getattr(cls, "steps", 0) + 1
            return cls.steps

    class InDefault(base):
        @staticmethod
        def count(seen=[]):  # noqa: B006
            seen.append(0)
            return len(seen)

    class InOtherClass(base):
        def count(self):
            ClassKeeper.seen.append(0)
            return len(ClassKeeper.seen)

    class InModule(base):
        def count(self):
            NOTES.note()
            return len(NOTES.seen)

    class InHeldMethod(InGlobal):
        def __init__(self, *given):
            super().__init__(*given)
            self.count = self.count

    kinds = [kind for kind in locals().values() if isinstance(kind, type) and kind is not base]
    for kind in kinds:
        setattr(kind, method, lambda self, seen: np.tile(schedule(self.count()), (*np.shape(seen)[:-1], 1)))
    return kinds


@pytest.mark.parametrize(("base", "method"), [(object, "__call__"), (Agent, "act"), (Policy, "act_in_all")])
def test_memory_outside_the_object_stays_within_a_market_too(base, method):
    right = evaluate(Counting, **BRIEF)
    for kind in remembering_elsewhere(base, method):
        agent = kind() if base is object else train(kind)
        before = dict(vars(kind))
        for _ in range(2):
            np.testing.assert_array_equal(evaluate(agent, **BRIEF).regrets, right.regrets, kind.__name__)
        assert {name: vars(kind)[name] for name in vars(kind) if name != "__slotnames__"} == before
    assert (SEEN, STEPS, ClassKeeper.seen, NOTES.seen) == ([], 0, [], [])


def test_what_a_class_learned_in_training_reaches_every_market():
    class Historian(Agent):
        history = []  # noqa: RUF012

        def act(self, observation):
            return schedule(len(type(self).history))

        def learn(self, *step):
            self.history.append(step)

    result = evaluate(train(Historian, steps=2), episodes=3, horizon=3)
    np.testing.assert_allclose(result.schedule_curve[:, -1], [0.2, 0.3, 0.4])
    assert len(Historian.history) == 2


def test_a_class_is_put_back_after_an_error_and_between_threads():
    class Failing(Agent):
        history = []  # noqa: RUF012

        def act(self, observation):
            self.history.append(0)
            time.sleep(0)  # Another thread may run.
            return schedule(len(self.history)) if len(self.history) < 7 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        evaluate(Failing, episodes=1, horizon=9)
    with ThreadPoolExecutor(2) as pool:
        regrets = set(pool.map(lambda _: evaluate(Failing, **BRIEF).regret, range(6)))
    assert (regrets, Failing.history) == ({evaluate(Counting, **BRIEF).regret}, [])


def test_memory_outside_the_object_that_cannot_be_copied_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "notes", notes_module())
    lock, seen = threading.Lock(), []

    class Locking(Counting):
        def learn(self, *step):
            with lock:
                pass

    class Noting(Locking):
        def reset(self, observation):
            seen.append(0)

    class Importing(Counting):
        def learn(self, *step):
            import notes

            notes.note()

    assert evaluate(Locking, **BRIEF).regret == evaluate(Counting, **BRIEF).regret
    for kind in (Noting, Importing):
        with pytest.raises(ValueError, match="Keep that in an attribute"):
            evaluate(kind, **BRIEF)


def test_ordinary_classes_work_as_they_did():
    class Mood(enum.Enum):
        KIND = 2

    class Pair(NamedTuple):
        mood: Mood
        size: int = 1

    @dataclass(slots=True)
    class Plan:
        pair: Pair
        extra: list = field(default_factory=list)

    class Planning(Agent, abc.ABC):
        @functools.cached_property
        def plan(self):
            return Plan(Pair(Mood.KIND)._replace(size=3))

        def act(self, observation):
            assert isinstance(self, Planning)
            assert self.plan == Plan(Pair(Mood.KIND, 3), [])
            Planning.calls = getattr(Planning, "calls", 0) + 1  # This is refused unless all could be copied.
            return schedule(self.plan.pair.mood.value)

    assert evaluate(Planning, **BRIEF).regret == evaluate(lambda observation: schedule(2), **BRIEF).regret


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
