"""Playing held-out markets, by the protocol: each from a copy of the agent as it was trained."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import gymnasium
import numpy as np

from incentive_env.agents.base import Agent, Policy, ignore, play_episode
from incentive_env.agents.baselines.yardsticks import Yardstick, check_can_play
from incentive_env.agents.episodes import Episode, final_steps
from incentive_env.agents.evaluation.adapters import Model
from incentive_env.agents.evaluation.copies import Copier
from incentive_env.agents.evaluation.parts import Snapshot
from incentive_env.agents.evaluation.scores import Evaluation, share_of
from incentive_env.agents.markets import market_name
from incentive_env.agents.seeds import play_seed
from incentive_env.engine.build import market_bytes
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.vector import IncentiveVectorEnv

AVERAGED_RUNS = 10  # as in Hermoso and Lopes Cardoso's Figure 2

_CURVE_POINTS = 2000
_GROUP_BYTES = 2**27  # what the markets that a policy plays at once may take, with their traces


class Step(NamedTuple):
    """One step in one market, or in several, with a row for each."""

    number: int
    action: Any
    observation: Any
    reward: Any
    info: dict[str, Any]
    rungs: Any = 0  # of the ladders, as the step faced them


Note = Callable[[Step], None]
Wrap = Callable[[gymnasium.Env], gymnasium.Env]


def play(
    agent: Agent,
    arguments: Arguments,
    episodes: Sequence[Episode],
    progress: Callable[[int], None] = ignore,
    wrap: Wrap | None = None,
) -> Evaluation:
    """Score `agent` on `episodes`, which leaves it as it was. `progress` is told how many are done."""
    check_can_play(type(agent), arguments, episodes)
    final, kept = final_steps(arguments.horizon), _kept_steps(arguments.horizon)
    by_market, regret_curves, performance_curves, schedule_curves = [], _Spread(len(kept)), [], []
    for episode, (trace, column) in zip(episodes, _traces(Players(agent, wrap), arguments, episodes), strict=True):
        rungs, schedules = trace.rungs[:, column], trace.schedules[:, column]
        regrets = episode.regrets(trace.expected_rewards[:, column], rungs, schedules)
        performances = trace.performances[:, column]
        by_market.append(
            {
                "regrets": regrets.sum(),
                "zero_regrets": episode.zero_regret,
                "final_regrets": regrets[final].sum(),
                "final_zero_regrets": episode.final_zero_regret,
                "rewards": trace.rewards[:, column].mean(),
                "performances": performances.mean(),
                "final_performances": performances[final].mean(),
                "incentive_costs": trace.incentive_costs[:, column].mean(),
            }
        )
        regret_curves.add(regrets.cumsum()[kept])
        if len(by_market) == 1:
            first_rungs = rungs[kept].astype(np.int64)
        if len(by_market) <= AVERAGED_RUNS:
            performance_curves.append(performances[kept])
            schedule_curves.append(schedules[kept // trace.stride])
        progress(len(by_market))
    return Evaluation(
        market=market_name(arguments),
        market_seeds=np.array([episode.seed for episode in episodes], np.uint64),
        steps=kept + 1,
        regret_curve=regret_curves.mean,
        regret_curve_deviation=regret_curves.deviation,
        performance_curve=np.mean(performance_curves, axis=0),
        schedule_curve=np.mean(schedule_curves, axis=0),
        first_schedules=schedule_curves[0],
        first_rungs=first_rungs,
        **{name: np.array([figures[name] for figures in by_market]) for name in by_market[0]},
    )


class _Spread:
    """The mean and the standard deviation of curves that come one at a time, by Welford's method."""

    def __init__(self, points: int) -> None:
        self.count, self.mean, self.squares = 0, np.zeros(points), np.zeros(points)

    def add(self, curve: np.ndarray) -> None:
        self.count += 1
        surprise = curve - self.mean
        self.mean += surprise / self.count
        self.squares += surprise * (curve - self.mean)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(share_of(self.squares, self.count - 1))


class Players:
    """The copies of an agent, and of its wrappers, that play one market each."""

    def __init__(self, agent: Agent, wrap: Wrap | None) -> None:
        self.agent, self.wrap, self.copier = agent, wrap, Copier(agent)

    @contextmanager
    def new(self, seed: int) -> Iterator[Any]:
        """The copy for the market with this seed, with chance of its own."""
        with self.copier.fresh() as player:
            player.rng = np.random.default_rng(play_seed(self.agent.seed, seed))
            player.trained_on = None  # It tells how providers respond.
            yield player

    def play(self, env: gymnasium.Env, seed: int, note: Note) -> None:
        """Play one market. `note` is told of each step as `env` saw it, beneath the user's wrappers."""
        watched = _Watched(env, note)
        with self.new(seed) as player, wrapped(watched, self.wrap) as outer:
            if isinstance(player, Yardstick):
                player.face(watched.inner, seed)
            for _ in play_episode(player, outer, seed, learns=not isinstance(player, Policy)):
                pass
        horizon = self.agent.problem.horizon
        if watched.steps != horizon:
            raise ValueError(f"wrap ended an episode after {watched.steps:,} of {horizon:,} steps: set horizon instead")


@contextmanager
def wrapped(env: gymnasium.Env, wrap: Wrap | None) -> Iterator[gymnasium.Env]:
    """`env` behind the user's wrappers. Statistics that `wrap` holds are copied, as an agent's memory is."""
    if wrap is None:
        yield env
        return
    with Copier(wrap).fresh() as own_wrap:
        outer = own_wrap(env) if callable(own_wrap) else None
        if not isinstance(outer, gymnasium.Env) or outer.unwrapped is not env.unwrapped:
            raise ValueError("wrap must be a function that takes an env, and returns that same env behind wrappers")
        yield outer


class _Watched(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, note: Note) -> None:
        super().__init__(env)
        self.note, self.steps = note, 0
        self.inner = cast(IncentiveEnv, env.unwrapped)
        self.has_ladders = self.inner.arguments.has_ladders

    def step(self, action: Any) -> Any:
        rungs = self.inner.rungs if self.has_ladders else 0
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.note(Step(self.steps, action, observation, reward, info, rungs))
        self.steps += 1
        return observation, reward, terminated, truncated, info


class _Trace:
    """Each step's figures (steps, markets) and rungs, and the schedules (strides, markets, outcomes)."""

    def __init__(self, arguments: Arguments, markets: int) -> None:
        self.has_ladders = arguments.has_ladders
        # With ladders, a step's regret depends on its schedule. Otherwise only the curves need any.
        self.stride = 1 if self.has_ladders else math.ceil(arguments.horizon / _CURVE_POINTS)
        self.rungs = np.zeros((arguments.horizon, markets, 2), np.int16)
        figures = np.empty((4, arguments.horizon, markets))
        self.rewards, self.expected_rewards, self.performances, self.incentive_costs = figures
        self.schedules = np.empty((math.ceil(arguments.horizon / self.stride), markets, arguments.outcomes))

    def add(self, step: Step) -> None:
        self.rewards[step.number] = step.reward
        self.expected_rewards[step.number] = step.info["expected_reward"]
        self.performances[step.number] = step.info["performance"]
        self.incentive_costs[step.number] = step.info["incentive_cost"]
        self.schedules[step.number // self.stride] = step.info["schedule"]
        if self.has_ladders:
            self.rungs[step.number] = step.rungs


def _kept_steps(horizon: int) -> np.ndarray:
    """The steps that curves keep: the last of each stride."""
    stride = math.ceil(horizon / _CURVE_POINTS)
    return np.minimum(np.arange(0, horizon, stride) + stride, horizon) - 1


def _traces(players: Players, arguments: Arguments, episodes: Sequence[Episode]) -> Iterator[tuple[_Trace, int]]:
    """For each episode, the trace of its play and its column there."""
    seeds = [episode.seed for episode in episodes]
    if isinstance(players.agent, Policy) and players.wrap is None:
        schedules = arguments.horizon if arguments.has_ladders else _CURVE_POINTS
        trace_bytes = 8 * (5 * arguments.horizon + schedules * arguments.outcomes)
        size = max(_GROUP_BYTES // (market_bytes(arguments) + trace_bytes), 1)
        while seeds and (trace := _play_together(players, arguments, seeds[:size])):
            yield from ((trace, column) for column in range(len(seeds[:size])))
            seeds = seeds[size:]
    env = IncentiveEnv.of(arguments)
    for seed in seeds:
        trace = _Trace(arguments, 1)
        players.play(env, seed, trace.add)
        yield trace, 0


def _play_together(players: Players, arguments: Arguments, seeds: list[int]) -> _Trace | None:
    """None if the policy remembers anything or draws from `rng`, for then one market's play would bear on another's."""
    trace, envs = _Trace(arguments, len(seeds)), IncentiveVectorEnv.of(arguments, len(seeds))
    observations, _ = envs.reset(seed=list(seeds))
    with players.new(seeds[0]) as policy:
        # A recurrent model's own memory has a row for each market.
        snapshot = Snapshot(lambda: [policy.model if isinstance(policy, Model) else policy])
        policy.start_all()
        for step in range(arguments.horizon):
            actions, rungs = policy.act_in_all(observations), envs.rungs if trace.has_ladders else 0
            observations, rewards, _, _, infos = envs.step(actions)
            trace.add(Step(step, actions, observations, rewards, infos, rungs))
            if step in (0, arguments.horizon - 1) and snapshot.has_changed():
                return None
    return trace
