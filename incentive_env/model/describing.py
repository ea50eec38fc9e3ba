"""A market's arguments as Python shows them: in `help()`, in signatures, and when an env or a market is printed."""

import inspect
import textwrap
from typing import Any, TypeVar

import numpy as np

from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import PRESETS
from incentive_env.rom import QualityROM

Kind = TypeVar("Kind", bound=type)

_MOST_SHOWN = 12  # numbers in a table


def takes_arguments(kind: Kind) -> Kind:
    """List every argument in the signature and the docstring of a class whose `__init__` ends in `**arguments`."""
    constructor: Any = vars(kind)["__init__"]
    *own, _ = inspect.signature(constructor).parameters.values()
    fields = Arguments.model_fields
    added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=fields[name].default) for name in fields]
    constructor.__signature__ = inspect.Signature([*own, *added])
    meanings = (f"{name}={field.default!r}\n    {field.description}" for name, field in fields.items())
    heading = "## Arguments\n\nThese defaults are those of Standards. Another preset changes some.\n\n"
    kind.__doc__ = f"{inspect.cleandoc(kind.__doc__ or '')}\n\n{heading}" + textwrap.indent("\n".join(meanings), "    ")
    return kind


def described(owner: object, arguments: Arguments, **more: Any) -> str:
    """`owner` as a call, with its preset and the arguments that differ from that preset's."""
    defaults = {name: field.default for name, field in Arguments.model_fields.items()} | PRESETS[arguments.preset]
    changed = {name: value for name, value in arguments.resolved().items() if not _is_default(value, defaults[name])}
    shown = {"preset": arguments.preset} | changed | more
    return f"{type(owner).__name__}({', '.join(f'{name}={_briefly(value)}' for name, value in shown.items())})"


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, tuple) and isinstance(default, float):  # A number stands for a range that holds it alone.
        return set(value) == {default}
    return np.array_equal(value, default)


def _briefly(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= _MOST_SHOWN else f"<{' x '.join(map(str, value.shape))} table>"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_briefly, value))}]" if len(value) <= _MOST_SHOWN else f"<{len(value)} values>"
    return "<QualityROM>" if isinstance(value, QualityROM) else repr(value)
