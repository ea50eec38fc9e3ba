"""The two questions that a contract theorist asks of a market, checked and handed to the right solver."""

import warnings

import numpy as np

from incentive_env.contracts.families import best_multiple
from incentive_env.contracts.programs import Programs
from incentive_env.contracts.setting import Contract, Setting
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import PRESETS
from incentive_env.support.checks import named, unknown_name, whole_number

_BY_PROGRAM, _BY_SWEEP = ("any", "monotone"), ("linear", "threshold")


def best_contract(setting: Setting, kind: str) -> Contract:
    _check(setting, kind, _BY_PROGRAM + _BY_SWEEP)
    _warn_of_a_forgotten_range(setting.arguments)
    if kind in _BY_PROGRAM:
        return Programs(setting, monotone=kind == "monotone").best()
    arguments = setting.arguments
    best = setting.outcome(np.zeros(arguments.outcomes))
    for shape in [arguments.values] if kind == "linear" else np.tri(arguments.outcomes).T[::-1]:
        best = best_multiple(setting, shape, best)
    return best


def cheapest_contract(setting: Setting, effort: int, kind: str, minimise: str) -> Contract:
    _check(setting, kind, _BY_PROGRAM)
    effort = named("effort", whole_number, effort, 0, setting.arguments.efforts - 1)
    if minimise not in ("pay", "budget"):
        raise ValueError(unknown_name("minimise", minimise, ("pay", "budget")))
    contract = Programs(setting, monotone=kind == "monotone").cheapest(effort, by_budget=minimise == "budget")
    if contract is None:
        low, high = setting.arguments.incentive_range
        raise ValueError(
            f"no contract of kind {kind!r} within incentive_range [{low:g}, {high:g}] calls forth effort {effort}: "
            "widen the range, unless a mix of other efforts gives the same outcomes for less"
        )
    return contract


def _warn_of_a_forgotten_range(arguments: Arguments) -> None:
    """A textbook sets no cap on pay, and in its money the default cap would pass for "effort is not worth buying"."""
    default = PRESETS[arguments.preset].get("incentive_range", Arguments.model_fields["incentive_range"].default)
    if arguments.incentive_range == default and np.ptp(arguments.values) > default[1]:
        warnings.warn(
            f"incentive_range caps pay at its default of {default[1]:g}, though outcomes are worth up to "
            f"{arguments.values[-1]:g}: give a wider range, unless you mean that cap",
            stacklevel=4,
        )


def _check(setting: Setting, kind: str, kinds: tuple[str, ...]) -> None:
    if kind not in kinds:
        raise ValueError(unknown_name("kind", kind, kinds))
    if not isinstance(setting.arguments.utility, str):
        raise ValueError('contracts off the grid need utility="linear": under another utility, use optimum()')
    if kind in _BY_PROGRAM and setting.arguments.providers > 1:
        raise ValueError(
            f"kind {kind!r} is a linear program for one provider, but providers is {setting.arguments.providers:,}: "
            'give costs with one row, or use best_contract("linear"), best_contract("threshold") or optimum()'
        )
