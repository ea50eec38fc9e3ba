"""What turns a play of an episode into regrets. It follows from the seed alone, so agents share it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from incentive_env.agents.base import ignore
from incentive_env.agents.seeds import Split, market_seed
from incentive_env.engine.optimum import GridTooLargeError, is_always_solved
from incentive_env.env import IncentiveEnv
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments

MAX_SCORED_HORIZON = 10_000_000

SHIFTING_LADDERS = "a market with a ladder and a shift_rate above 0 has no exact optimum"


@dataclass(frozen=True)
class Episode:
    """A held-out episode. This plain kind has no optimum, so its regrets are NaN."""

    seed: int
    obstacle: str = ""  # why it has no optimum
    zero_regret: float = math.nan  # the zero schedule's, which scales the score
    final_zero_regret: float = math.nan

    def regrets(self, expected_rewards: np.ndarray, rungs: np.ndarray, schedules: np.ndarray) -> np.ndarray:
        """Each step's `Market.regret`. The arrays have a row per step; the last two matter only with ladders."""
        return np.full(len(expected_rewards), np.nan)


@dataclass(frozen=True, kw_only=True)
class _WithoutLadders(Episode):
    """Nothing outlasts a round, so the best reward of each stretch between shifts is all that need be kept."""

    lengths: np.ndarray  # in steps
    best_rewards: np.ndarray
    tie: float

    def regrets(self, expected_rewards: np.ndarray, *_: np.ndarray) -> np.ndarray:
        lost = self.best_rewards.repeat(self.lengths) - expected_rewards
        return np.where(lost <= self.tie, 0, lost)


@dataclass(frozen=True, kw_only=True)
class _WithLadders(Episode):
    market: Market  # It keeps its solution.

    def regrets(self, expected_rewards: np.ndarray, rungs: np.ndarray, schedules: np.ndarray) -> np.ndarray:
        regrets, shape = np.empty(len(rungs)), rungs.max(axis=0) + 1
        states = np.ravel_multi_index(tuple(rungs.T), shape)
        for state in np.unique(states):
            steps = np.flatnonzero(states == state)
            regrets[steps] = self.market.in_state(*rungs[steps[0]].tolist()).regret(schedules[steps])
        return regrets


def held_out(
    arguments: Arguments, split: Split, count: int, progress: Callable[[float], None] = ignore, obstacle: str = ""
) -> list[Episode]:
    """The first `count` episodes of a split. If the optimum of one is out of reach, all alike go without regrets.

    `progress` is told how many are solved, parts of one included. An `obstacle` that is known already, such as another
    split's, spares the search.
    """
    check_horizon(arguments)
    seeds, obstacle = [market_seed(split, index) for index in range(count)], known_obstacle(arguments) or obstacle
    if not obstacle:
        env = IncentiveEnv.of(arguments)
        episodes: list[Episode] = []
        try:
            for seed in seeds:
                if arguments.has_ladders:
                    episodes.append(_solve_with_ladders(env, seed))
                else:
                    episodes.append(_solve_without_ladders(env, seed, lambda part: progress(len(episodes) + part)))
                progress(len(episodes))
            return episodes
        except GridTooLargeError as error:
            obstacle = str(error)
    return [Episode(seed, obstacle) for seed in seeds]


def obstacle_of(episodes: Sequence[Episode]) -> str:
    """Why episodes from `held_out` have no regrets, as a clause for users; or "" if they have them."""
    return episodes[0].obstacle if episodes else ""


def known_obstacle(arguments: Arguments) -> str:
    """The same, as far as the arguments alone tell. Whether a grid is too large shows only in the search."""
    return SHIFTING_LADDERS if arguments.has_ladders and arguments.shift_rate > 0 else ""


def has_optimum(arguments: Arguments) -> bool:
    """Whether every episode is sure to have regrets."""
    return is_always_solved(arguments) and not known_obstacle(arguments)


def check_horizon(arguments: Arguments) -> None:
    if arguments.horizon > MAX_SCORED_HORIZON:
        raise ValueError(f"horizon must be at most {MAX_SCORED_HORIZON:,} to be scored, not {arguments.horizon:,}")


def final_steps(horizon: int) -> slice:
    """The last tenth of an episode."""
    return slice(horizon - math.ceil(horizon / 10), None)


def stretches(env: IncentiveEnv, seed: int, stride: int = 1) -> Iterator[tuple[Market, int]]:
    """Each market of an episode, and for how many steps it holds, as seen at every `stride`-th step.

    Only a shift ends a stretch. Rungs depend on the play, so each market is given on the lowest.
    """
    arguments = env.arguments
    env.reset(seed=seed)
    market, start, keep = env.market, 0, _zero_action(env)
    for step in range(1, arguments.horizon if arguments.shift_rate else 1):
        env.step(keep)
        if step % stride == 0 and env.market is not market and env.market.traits != market.traits:
            yield market.in_state(0, 0), step - start
            market, start = env.market, step
    yield market.in_state(0, 0), arguments.horizon - start


def _solve_without_ladders(env: IncentiveEnv, seed: int, progress: Callable[[float], None]) -> Episode:
    arguments, lengths, best_rewards, zero_rewards, steps = env.arguments, [], [], [], 0
    for market, length in stretches(env, seed):
        progress(steps / arguments.horizon)
        steps += length
        lengths.append(length)
        best_rewards.append(market.optimum().reward)
        zero_rewards.append(market.expected_reward(np.zeros(arguments.outcomes)))
    tie = arguments.grid.tie
    episode = _WithoutLadders(seed, lengths=np.array(lengths), best_rewards=np.array(best_rewards), tie=tie)
    return _scaled(episode, episode.regrets(np.repeat(zero_rewards, lengths)))


def _solve_with_ladders(env: IncentiveEnv, seed: int) -> Episode:
    arguments, keep = env.arguments, _zero_action(env)
    env.reset(seed=seed)
    episode = _WithLadders(seed, market=env.market)
    expected_rewards, rungs = np.empty(arguments.horizon), np.empty((arguments.horizon, 2), np.int16)
    for step in range(arguments.horizon):
        rungs[step] = env.rungs
        expected_rewards[step] = env.step(keep)[4]["expected_reward"]
    zeros = np.broadcast_to(0.0, (arguments.horizon, arguments.outcomes))
    return _scaled(episode, episode.regrets(expected_rewards, rungs, zeros))


def _scaled(episode: Episode, zero_regrets: np.ndarray) -> Episode:
    final = zero_regrets[final_steps(len(zero_regrets))]
    return replace(episode, zero_regret=zero_regrets.sum(), final_zero_regret=final.sum())


def _zero_action(env: IncentiveEnv) -> np.ndarray:
    """It keeps the zero schedule in force, in either action mode."""
    return np.zeros(env.action_space.shape or (), np.int64)
