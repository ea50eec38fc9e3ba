"""What a report is about: markets, the agents on each, and the names that they go by."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from incentive_env.agents.markets import market_name
from incentive_env.agents.registry import BUILT_IN, Recipe
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import IDS

Labels = dict[str, str]  # the value of each swept key, as the results show it


@dataclass(frozen=True, eq=False)
class Variant:
    """One of the markets that a run's sweep crosses; without a sweep, its only one."""

    labels: Labels
    arguments: Arguments

    @property
    def env_id(self) -> str:
        return IDS[self.arguments.preset]

    @property
    def title(self) -> str:
        return ", ".join([self.env_id, *(f"{key}={label}" for key, label in self.labels.items() if key != "env")])

    @property
    def description(self) -> str:
        """The title, and then all else in which the market differs from its id's."""
        _, *changes = re.split(r", (?=\w+=)", market_name(self.arguments))
        return ", ".join([self.title, *(each for each in changes if each.partition("=")[0] not in self.labels)])


@dataclass(frozen=True, eq=False)
class Entry:
    """One agent, with one choice of settings, on one variant: a row of the report, and a job for each seed."""

    variant: Variant
    agent: str
    labels: Labels
    recipe: Recipe
    seeds: int
    classes: tuple[str, ...]  # the user's own that its settings name
    saved: tuple[Path, ...] = ()  # for each seed, the agent to load instead of training one

    @property
    def title(self) -> str:
        settings = (f"{key.removeprefix(f'{self.agent}.')}={label}" for key, label in self.labels.items())
        return ", ".join([self.agent, *settings])

    @property
    def is_users_own(self) -> bool:
        return self.agent not in BUILT_IN or bool(self.classes)

    @cached_property
    def jobs(self) -> list[str]:
        """The name of each seed's job."""
        return [job_name(self.agent, self.variant.labels | self.labels, seed) for seed in range(self.seeds)]


def job_name(agent: str, labels: Labels, seed: int) -> str:
    return f"{file_name(labels, agent)}-seed{seed}"


def file_name(labels: Labels, *first: str) -> str:
    """Users' text as a file's name that is safe anywhere. Where anything had to change, a hash keeps names apart."""
    text = "-".join([*first, *(f"{key}={label}" for key, label in sorted(labels.items()))])
    safe = re.sub(r"[^a-z0-9_.=-]+", "_", text.lower())[:80]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
