"""A run's settings, from a TOML file and from flags."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from incentive_env.agents.evaluation.api import DEFAULT_EPISODES, MAX_EPISODES
from incentive_env.agents.seeds import Split
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import count, one_line, optional

FORMAT_VERSION = 1
MAX_SEEDS = 10_000
DEFAULT_AGENTS = ("none", "fixed", "oracle", "tabular", "ppo")

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class RunConfig(BaseModel):
    """Everything that decides a run's numbers; docs/training.md explains each setting."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Annotated[int, count(1)] = FORMAT_VERSION
    agents: Annotated[Names, Field(min_length=1)] | None = None
    steps: Annotated[int | None, optional(count(0))] = None
    seeds: Annotated[int, count(1, MAX_SEEDS)] = 3
    episodes: Annotated[int, count(1, MAX_EPISODES)] = DEFAULT_EPISODES
    split: Split = "test"
    load: str | None = None
    env: dict[str, Any] = {}
    agent: dict[str, dict[str, Any]] = {}
    # Keyed by "env" for ids, "steps", an env argument's name, or "AGENT.setting".
    sweep: dict[str, list[Any]] = {}

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        if isinstance(version := document.get("version"), int) and version > FORMAT_VERSION:
            raise ValueError(f"the config has version {version}, newer than this release's: upgrade incentive-env")
        if misplaced := document.keys() & Arguments.model_fields.keys():
            raise ValueError(f"{min(misplaced)} is an argument of the env: put it under [env]")
        if isinstance(document.get("env"), str):
            raise ValueError(f'env is a table: write id = "{document["env"]}" under [env]')
        tables = document.get("agent", {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise ValueError("agent holds a table for each agent, such as [agent.ppo]; `agents` lists those to run")
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise ValueError(one_line(error, "config key", cls.model_fields)) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            config = cls.parse(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return config.changed(load=str(path.parent / config.load)) if config.load else config

    @property
    def agent_names(self) -> list[str]:
        """The agents to run, each once."""
        return list(dict.fromkeys(name if ":" in name else name.lower() for name in self.agents or DEFAULT_AGENTS))

    @property
    def market_keys(self) -> list[str]:
        """The sweep's keys that change the market, not an agent."""
        return [key for key in self.sweep if "." not in key and key != "steps"]

    def changed(self, **changes: Any) -> Self:
        return self.parse(self.model_dump(exclude_unset=True) | changes)

    def with_flags(self, env: str | None, steps: int | None, **flags: Any) -> Self:
        """A flag takes the place of whatever the config says on the same matter."""
        changes = {name: value for name, value in flags.items() if value is not None}
        sweep = dict(self.sweep)
        left_out = set(self.agents or ()) - set(changes.get("agents", self.agents or ()))
        tables = {name: dict(table) for name, table in self.agent.items() if ":" not in name or name not in left_out}
        if env is not None:
            changes["env"] = self.env | {"id": env}
            sweep.pop("env", None)
        if steps is not None:
            changes["steps"] = steps
            sweep = {key: values for key, values in sweep.items() if key.rpartition(".")[2] != "steps"}
            for table in tables.values():
                table.pop("steps", None)
        return self.changed(**changes, agent=tables, sweep=sweep)

    @field_validator("sweep", mode="before")
    @classmethod
    def _flatten_sweep(cls, table: Any) -> dict[str, list[Any]]:
        if not isinstance(table, dict):
            raise ValueError("must be a table of lists")
        sweep = {}
        for path, values in flattened(table).items():
            key = "env" if path in ("id", "env.id") else path.removeprefix("env.").removeprefix("agent.")
            if not isinstance(values, list) or not values:
                raise ValueError(f"must give a list of values for {path}, not {values!r}")
            if key in sweep or len({_identity(value) for value in values}) < len(values):
                raise ValueError(f"lists {path}, or one of its values, twice")
            sweep[key] = values
        return sweep


def _identity(value: Any) -> Any:
    """Equal for values that mean the same, such as 1 and 1.0. Python's own equality would take false for 0."""
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, dict):
        return frozenset((key, _identity(entry)) for key, entry in value.items())
    return isinstance(value, bool), value


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def comparable(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` flattened, with its values as a JSON file would give them back."""
    return flattened(json.loads(json.dumps(table, default=str)))
