"""Each variant's held-out episodes. Their optima are worked out once, for all its jobs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from incentive_env.agents.base import ignore
from incentive_env.agents.episodes import Episode, held_out, obstacle_of
from incentive_env.agents.reporting.entries import Variant
from incentive_env.agents.seeds import Split

CURVE_EPISODES = 4

Stage = Callable[[str, int], AbstractContextManager[Callable[[float], None]]]  # as `Monitor.stage`


def unseen(description: str, total: int) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(ignore)


class HeldOut:
    def __init__(self, split: Split, count: int, stage: Stage) -> None:
        self._split, self._count, self._stage = split, count, stage
        self._episodes: dict[tuple[Variant, Split, int], list[Episode]] = {}
        self._obstacles: dict[Variant, str] = {}

    def scored(self, variant: Variant) -> list[Episode]:
        return self._solved(variant, self._split, self._count, self._obstacles.get(variant, ""))

    def for_curves(self, variant: Variant) -> list[Episode]:
        """Validation markets, for learning curves. They have no regrets if the scored ones have none."""
        return self._solved(variant, "validation", CURVE_EPISODES, obstacle_of(self.scored(variant)))

    def go_without_regrets(self, variant: Variant) -> None:
        """A run that began with a lower limit on the search has results without regrets, and the rest must match."""
        self._obstacles[variant] = "the run's finished jobs have no regrets"

    def _solved(self, variant: Variant, split: Split, count: int, obstacle: str) -> list[Episode]:
        if (key := (variant, split, count)) not in self._episodes:
            with self._stage(f"Finding the optimum of {variant.title}'s {split} markets", count) as progress:
                self._episodes[key] = held_out(variant.arguments, split, count, progress, obstacle)
        return self._episodes[key]
