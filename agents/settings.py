"""An agent's settings: the arguments of its `__init__` that follow `problem` and `seed`."""

import inspect
import typing
from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, ValidationError, create_model

from incentive_env.agents.problem import Problem
from incentive_env.support.checks import one_line

_PREFIX = "setting_"  # keeps a setting's name from clashing with an attribute of pydantic's own


class WithSettings:
    """The part of `Agent` that checks settings against `__init__`, and keeps them for the agent's file."""

    built_with: Mapping[str, Any]

    def __new__(cls, *given: Any, **named: Any) -> Self:
        agent = super().__new__(cls)
        names = [parameter.name for parameter in _parameters(cls)] if given[2:] else []
        settings = dict(zip(names, given[2:], strict=False)) | named
        agent.built_with = {name: value for name, value in settings.items() if name not in ("problem", "seed")}
        return agent

    @classmethod
    def checked_settings(cls, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        """`given` with the plain defaults filled in. A `ValueError` names a setting that `__init__` would not take."""
        try:
            inspect.signature(cls.__init__).bind_partial("self", "problem", "seed")
        except TypeError:
            raise ValueError("its __init__ must start with (self, problem, seed)") from None
        try:
            hints = typing.get_type_hints(cls.__init__, include_extras=True)
        except NameError:  # An annotation that only a type checker can resolve.
            hints = {}
        parameters = _parameters(cls)
        declared = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        config = ConfigDict(
            extra="allow" if any(p.kind is p.VAR_KEYWORD for p in parameters) else "forbid",
            arbitrary_types_allowed=True,
            alias_generator=lambda name: name.removeprefix(_PREFIX),
        )
        schema: dict[str, Any] = {
            _PREFIX + p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default) for p in declared
        }
        try:
            settings = create_model("Settings", __config__=config, **schema).model_validate(dict(given))
        except ValidationError as error:
            raise ValueError(one_line(error, "setting", [p.name for p in declared])) from None
        filled = {name.removeprefix(_PREFIX): value for name, value in settings}
        # Any other default may be a sentinel, such as a dataclass's for a factory, and a copy of it would not do.
        return {name: value for name, value in filled.items() if name in given or isinstance(value, str | int | float)}


def _parameters(kind: type[WithSettings]) -> list[inspect.Parameter]:
    return list(inspect.signature(kind.__init__).parameters.values())[3:]
