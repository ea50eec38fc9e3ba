"""Playing held-out markets, by the protocol: each from a copy of the agent as it was trained."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from incentive_env.agents.base import Agent, Policy
from incentive_env.agents.baselines.yardsticks import Oracle
from incentive_env.agents.episodes import Episode
from incentive_env.agents.evaluation.scores import Evaluation, shortfall
from incentive_env.agents.seeds import play_seed
from incentive_env.engine.build import market_bytes
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.vector import IncentiveVectorEnv

Player = TypeVar("Player", bound=Agent)

AVERAGED_RUNS = 10  # as in Hermoso and Lopes Cardoso's Figure 2

_CURVE_POINTS = 2000
_GROUP_BYTES = 2**27  # what the markets that a policy plays at once may take, with their traces


def player(agent: Player, episode: Episode) -> Player:
    """The agent that plays a held-out market: a copy, with chance of its own. A policy's copy shares its networks."""
    twin = copy.copy(agent) if isinstance(agent, Policy) else copy.deepcopy(agent)
    twin.rng = np.random.default_rng(play_seed(agent.seed, episode.seed))
    if isinstance(twin, Oracle):
        twin.foresee(episode)
    return twin


def play(
    agent: Agent, arguments: Arguments, episodes: Sequence[Episode], progress: Callable[[int], None] = lambda done: None
) -> Evaluation:
    """Score `agent` on `episodes`, which leaves it as it was. `progress` is told how many are done."""
    horizon, size = arguments.horizon, 1
    if isinstance(agent, Policy):
        size = max(_GROUP_BYTES // (market_bytes(arguments) + _Trace.bytes_per_market(arguments)), 1)
    else:
        env = IncentiveEnv(**arguments.resolved())
    final = slice(horizon - math.ceil(horizon / 10), None)
    totals, regret_curves, first_runs = [], np.zeros(()), list[tuple[np.ndarray, np.ndarray]]()
    for first in range(0, len(episodes), size):
        group = episodes[first : first + size]
        trace = _Trace(arguments, len(group))
        if isinstance(agent, Policy):
            _play_together(player(agent, group[0]), arguments, group, trace)
        else:
            _play_alone(player(agent, group[0]), env, group[0], trace)
        for column, episode in enumerate(group):
            reward, expected, performance, cost = trace.figures[:, :, column].T
            best = episode.best_rewards.repeat(episode.lengths)
            regret, zero_regret = (
                shortfall(best, expected),
                shortfall(best, episode.zero_rewards.repeat(episode.lengths)),
            )
            sums = regret.sum(), zero_regret.sum(), regret[final].sum(), zero_regret[final].sum()
            totals.append((*sums, reward.mean(), performance.mean(), performance[final].mean(), cost.mean()))
            regret_curves = regret_curves + regret.cumsum()[trace.kept]
            if len(first_runs) < AVERAGED_RUNS:
                first_runs.append((performance[trace.kept], trace.schedules[:, column].copy()))
        progress(first + len(group))
    performances, schedules = zip(*first_runs, strict=True)
    curves = (
        trace.kept + 1,
        regret_curves / len(episodes),
        np.mean(performances, 0),
        np.mean(schedules, 0),
        schedules[0],
    )
    seeds = np.array([episode.seed for episode in episodes], np.uint64)
    return Evaluation(*[seeds, *np.array(totals).T, *curves])


class _Trace:
    """Each step's figures in a group of markets, and the schedules at the steps that curves keep."""

    def __init__(self, arguments: Arguments, markets: int) -> None:
        self.stride = math.ceil(arguments.horizon / _CURVE_POINTS)
        self.kept = np.minimum(np.arange(0, arguments.horizon, self.stride) + self.stride, arguments.horizon) - 1
        self.figures = np.empty((arguments.horizon, 4, markets))
        self.schedules = np.empty((len(self.kept), markets, arguments.outcomes))

    @staticmethod
    def bytes_per_market(arguments: Arguments) -> int:
        return 8 * (4 * arguments.horizon + _CURVE_POINTS * arguments.outcomes)

    def add(self, step: int, reward: Any, info: dict[str, Any]) -> None:
        self.figures[step].flat = np.array(
            (reward, info["expected_reward"], info["performance"], info["incentive_cost"])
        )
        self.schedules[step // self.stride] = info["schedule"]


def _play_alone(agent: Agent, env: IncentiveEnv, episode: Episode, trace: _Trace) -> None:
    observation, _ = env.reset(seed=episode.seed)
    agent.reset(observation)
    for step in range(env.arguments.horizon):
        action = agent.act(observation)
        next_observation, reward, _, _, info = env.step(action)
        trace.add(step, reward, info)
        agent.learn(observation, action, reward, next_observation)
        observation = next_observation


def _play_together(policy: Policy, arguments: Arguments, episodes: Sequence[Episode], trace: _Trace) -> None:
    envs = IncentiveVectorEnv(len(episodes), **arguments.resolved())
    observations, _ = envs.reset(seed=[episode.seed for episode in episodes])
    policy.start_all()
    for step in range(arguments.horizon):
        observations, rewards, _, _, infos = envs.step(policy.act_in_all(observations))
        trace.add(step, rewards, infos)
