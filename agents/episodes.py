"""The yardstick of an episode, which turns a play into regrets. It follows from the seed alone, so agents share it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from incentive_env.agents.seeds import Split, market_seed
from incentive_env.engine.kernel import TIE
from incentive_env.engine.optimum import is_always_solved
from incentive_env.env import IncentiveEnv
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments

MAX_SCORED_HORIZON = 10_000_000


@dataclass(frozen=True)
class Episode:
    """An episode as stretches between shifts. Where the grid is too large for the optimum, its figures are NaN."""

    seed: int
    lengths: np.ndarray  # (stretches,) in steps
    best_rewards: np.ndarray  # (stretches,)
    zero_rewards: np.ndarray  # (stretches,) the zero schedule's expected reward

    def regrets(self, expected_rewards: np.ndarray) -> np.ndarray:
        """Each step's regret, for a play with these expected rewards. A tie with the optimum has none."""
        lost = self.best_rewards.repeat(self.lengths) - expected_rewards
        return np.where(lost <= TIE, 0, lost)

    def zero_regrets(self) -> np.ndarray:
        """Each step's regret under the zero schedule, which scales the score."""
        return self.regrets(self.zero_rewards.repeat(self.lengths))


def has_optimum(arguments: Arguments) -> bool:
    return is_always_solved(arguments)


def check_horizon(arguments: Arguments) -> None:
    if arguments.horizon > MAX_SCORED_HORIZON:
        raise ValueError(f"horizon must be at most {MAX_SCORED_HORIZON:,} to be scored, not {arguments.horizon:,}")


def stretches(env: IncentiveEnv, seed: int, stride: int = 1) -> Iterator[tuple[Market, int]]:
    """Each market of an episode, and for how many steps it holds, as seen at every `stride`-th step."""
    arguments = env.arguments
    env.reset(seed=seed)
    market, start = env.market, 0
    keep = np.zeros(env.action_space.shape or (), np.int64)
    for step in range(1, arguments.horizon if arguments.shift_rate else 1):
        env.step(keep)
        if step % stride == 0 and env.market is not market:
            yield market, step - start
            market, start = env.market, step
    yield market, arguments.horizon - start


def _episode(env: IncentiveEnv, seed: int, solvable: bool) -> Episode:
    lengths, best_rewards, zero_rewards = [], [], []
    for market, length in stretches(env, seed):
        lengths.append(length)
        best_rewards.append(market.optimum().reward if solvable else np.nan)
        zero_rewards.append(market.expected_reward(np.zeros(env.arguments.outcomes)))
    return Episode(seed, np.array(lengths), np.array(best_rewards), np.array(zero_rewards))


def held_out(arguments: Arguments, split: Split, count: int) -> list[Episode]:
    """The first `count` episodes of a split."""
    check_horizon(arguments)
    env, solvable = IncentiveEnv.of(arguments), has_optimum(arguments)
    return [_episode(env, market_seed(split, index), solvable) for index in range(count)]
