"""The market as a PettingZoo game, in which providers may learn too. It needs the `[multiagent]` extra."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from incentive_env.batch import Single
from incentive_env.engine import build
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments
from incentive_env.model.describing import described, takes_arguments
from incentive_env.render import RENDER_METADATA, checked_render_mode, frame
from incentive_env.support.checks import named, whole_number

PRINCIPAL = "principal"
MAX_PROVIDER_AGENTS = 1_000_000


@takes_arguments
class IncentiveParallelEnv(ParallelEnv):
    """The agents are `"principal"` and `"provider_0"`, `"provider_1"` and so on.

    In each step the providers work under the schedule in force, which is zero at first. A provider sees its cost of
    each effort and then that schedule, picks an effort's index, and earns the utility of its incentive less its cost.
    With an `outside_option`, one more action declines and earns that. A provider whom `turnout` keeps away earns that
    too, or else the utility of no incentive, whatever its action.

    The principal sees and earns what it does in `IncentiveEnv`, and its action is the schedule for the next step.

    `best_responders` lists the indices of providers who are no agents, and respond at their best; `"all"` lists all.
    """

    metadata = RENDER_METADATA | {"name": "incentive_v0", "is_parallelizable": True}

    def __init__(
        self, best_responders: Sequence[int] | str = (), render_mode: str | None = None, **arguments: Any
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.arguments = Arguments.parse(arguments)
        self._providers = _provider_agents(best_responders, self.arguments.providers)
        if self.arguments.arrivals and len(self._providers):
            raise ValueError(
                "arrivals cannot go with providers who are agents: pass arrivals=None or best_responders='all'"
            )
        self._names = [f"provider_{index}" for index in self._providers]
        self.possible_agents = [PRINCIPAL, *self._names]
        self.agents: list[str] = []

        self._batch = Single(self.arguments, providers_are_agents=True)
        self._seats = self._batch.markets.rules.seats[self._providers]
        self._choices = self.arguments.efforts + (self.arguments.outside_option is not None)
        self._generator = np.random.default_rng()
        # A provider's spaces are made when they are asked for: Gymnasium takes longer to make one than we do to step.
        self._action_spaces = {PRINCIPAL: self._batch.action_space}
        self._observation_spaces = {PRINCIPAL: self._batch.observation_space}
        self._provider_bounds = _provider_bounds(self.arguments)
        self._known = frozenset(self.possible_agents)

    @property
    def market(self) -> Market:
        """The market that the next step will face: ground truth, for evaluation only."""
        return self._batch.market(0)

    @property
    def action_spaces(self) -> dict[str, spaces.Space]:
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    @property
    def observation_spaces(self) -> dict[str, spaces.Space]:
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    def action_space(self, agent: str) -> spaces.Space:
        if self._checked_agent(agent) not in self._action_spaces:
            self._action_spaces[agent] = spaces.Discrete(self._choices)
        return self._action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space:
        if self._checked_agent(agent) not in self._observation_spaces:
            self._observation_spaces[agent] = spaces.Box(*self._provider_bounds, dtype=np.float32)
        return self._observation_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._generator = np.random.default_rng(named("seed", whole_number, seed, 0))
        self._batch.start(self._generator)
        self.agents = list(self.possible_agents)
        self._costs = build.cost_table(self._batch.markets)[self._providers]
        observation, *_, info = self._batch.result()
        return self._observations(observation), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise ResetNeeded("call reset() before step()")
        markets, efforts = self._batch.markets, self._checked_efforts(actions)
        markets.imposed[self._seats] = efforts
        self._batch.step(actions[PRINCIPAL])
        observation, reward, _, truncated, info = self._batch.result()
        agents, earnings = self.agents, markets.scratch.earned[self._seats].tolist()
        if truncated:
            self.agents = []
        rewards = dict(zip(agents, [reward, *earnings], strict=True))
        endings = dict.fromkeys(agents, False), dict.fromkeys(agents, truncated)
        return self._observations(observation), rewards, *endings, self._infos(info)

    def __repr__(self) -> str:
        return described(self, self.arguments, provider_agents=len(self._names))

    def render(self) -> np.ndarray | None:
        return frame(self._batch, 0) if self.render_mode else None

    def _observations(self, principals: Any) -> dict[str, Any]:
        markets, efforts = self._batch.markets, self.arguments.efforts
        seen = np.empty((len(self._names), efforts + self.arguments.outcomes), np.float32)
        seen[:, :efforts] = build.cost_factor(markets) * self._costs
        seen[:, efforts:] = markets.rules.incentives[markets.posted[0]]
        return dict(zip(self.possible_agents, [principals, *seen], strict=True))

    def _infos(self, principals: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return {PRINCIPAL: principals} | {name: {} for name in self._names}

    def _checked_agent(self, agent: str) -> str:
        if agent not in self._known:
            raise ValueError(f"there is no agent {agent!r}: the agents are {reprlib.repr(self.possible_agents)}")
        return agent

    def _checked_efforts(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, Mapping) or actions.keys() != self._known:
            given = actions.keys() if isinstance(actions, Mapping) else set()
            missing, unknown = (reprlib.repr(sorted(s, key=str)) for s in (self._known - given, given - self._known))
            raise ValueError(
                f"actions must be a dict with an entry for each agent; missing {missing}, unknown {unknown}"
            )
        chosen = [actions[name] for name in self._names]
        plain = all(issubclass(kind, int | np.integer) and kind is not bool for kind in set(map(type, chosen)))
        if not plain or min(chosen, default=0) < 0 or max(chosen, default=0) >= self._choices:
            chosen = [named(f"{n}'s action", whole_number, actions[n], 0, self._choices - 1) for n in self._names]
        return np.array(chosen, np.int64)


def _provider_bounds(arguments: Arguments) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that a provider can observe."""
    costs = arguments.cost_scale if arguments.costs is None else arguments.costs
    ends = np.outer([np.min(costs), np.max(costs)], np.outer(arguments.cost_drift or 1, arguments.fatigue or 1))
    bounds = [[min(ends.min(), 0), -arguments.grid.bound], [max(ends.max(), 1), arguments.grid.bound]]
    low, high = np.repeat(bounds, (arguments.efforts, arguments.outcomes), axis=1).astype(np.float32)
    return low, high


def _provider_agents(best_responders: Any, providers: int) -> np.ndarray:
    """The indices of the providers who are agents."""
    if isinstance(best_responders, str) and best_responders == "all":
        return np.zeros(0, np.int64)
    if isinstance(best_responders, str) or not np.iterable(best_responders):
        raise ValueError(f"best_responders must list providers' indices, or be 'all', not {best_responders!r}")
    is_agent = np.ones(providers, bool)
    is_agent[[named("each of best_responders", whole_number, one, 0, providers - 1) for one in best_responders]] = False
    if is_agent.sum() > MAX_PROVIDER_AGENTS:
        raise ValueError(f"at most {MAX_PROVIDER_AGENTS:,} providers can be agents: list others in best_responders")
    return np.flatnonzero(is_agent)


parallel_env = IncentiveParallelEnv
