"""Tables of outcomes, costs and utility: the beta table, and checks of a user's own."""

from typing import Any

import numpy as np
from pydantic import ValidationInfo

from incentive_env.model.fields import table_or_file
from incentive_env.support.checks import real_array

# A probability typed with two decimals is off by this much at most; a row may be off by this much for each entry.
_TYPING_ERROR = 0.005
_MOST_TYPING_ERROR = 0.05


def outcome_edges(outcomes: int) -> np.ndarray:
    """The shares of the standard at which the nearest outcome changes."""
    return (np.arange(outcomes - 1) + 0.5) / (outcomes - 1)


def beta_table(efforts: int, outcomes: int, concentration: float) -> np.ndarray:
    """Efforts x outcomes: the chance that a beta draw, whose mode is the effort, is nearest each outcome."""
    from scipy.special import betainc  # slow to import, and no other table needs it

    mode = np.linspace(0, 1, efforts)[:, None]
    edges = np.r_[0, outcome_edges(outcomes), 1]
    return np.diff(betainc(1 + concentration * mode, 1 + concentration * (1 - mode), edges))


def checked_costs(value: Any, info: ValidationInfo) -> np.ndarray | None:
    if value is None:
        return None
    table, place = table_or_file(value, info)
    costs = real_array(table, "a table with a row per provider and a column per effort", (2,))
    if costs.shape[1] < 2:
        raise ValueError("must have a column for each of at least 2 efforts")
    falls = (costs[:, 1:] < costs[:, :-1]).any(axis=1)
    if falls.any():
        raise ValueError(f"must not fall as effort rises, but {place(int(falls.argmax()))} does: put the least first")
    return costs


def checked_outcome_probs(value: Any, info: ValidationInfo) -> np.ndarray | None:
    """The table as it was typed: rows are rescaled where it is used, so that checking it twice changes nothing."""
    if value is None:
        return None
    table, place = table_or_file(value, info)
    probs = real_array(table, "a table of efforts x outcomes, or one such table per provider type", (2, 3))
    efforts, outcomes = probs.shape[-2:]
    if min(efforts, outcomes) < 2:
        raise ValueError(f"must have at least 2 efforts and 2 outcomes, not {efforts} and {outcomes}")
    rows = probs.reshape(-1, outcomes)
    sums, slack = rows.sum(axis=1), min(_TYPING_ERROR * outcomes, _MOST_TYPING_ERROR) + 1e-9
    wrong = (rows < 0).any(axis=1) | (np.abs(sums - 1) > slack)
    if wrong.any():
        row = int(wrong.argmax())
        where = place(row % efforts) + (f" of type {row // efforts}" if probs.ndim == 3 else "")
        if rows[row].min() < 0:
            raise ValueError(f"must not be negative, but {where} holds {rows[row].min():g}")
        hint = ": give probabilities, not percentages" if abs(sums[row] / 100 - 1) <= slack else ""
        raise ValueError(f"must have rows that sum to 1, but {where} sums to {sums[row]:g}{hint}")
    return probs


def checked_outcome_values(value: Any) -> tuple[float, ...]:
    values = real_array(value, "a list of what each outcome is worth", (1,))
    if len(values) < 2:
        raise ValueError("must have at least 2 outcomes")
    falls = np.diff(values) < 0
    if falls.any():
        first, second = values[falls.argmax() :][:2]
        raise ValueError(f"must never fall, but {first:g} is followed by {second:g}: list outcomes from worst to best")
    return tuple(values.tolist())


def checked_utility(value: Any) -> np.ndarray | str | None:
    """None stands for the sigmoid."""
    if isinstance(value, str) and value in ("linear", "sigmoid"):
        return value if value == "linear" else None
    form = "'linear', 'sigmoid', or values at evenly spaced incentives, perhaps in a row per provider type"
    utility = real_array(value, form, (1, 2))
    if utility.shape[-1] < 2 or (np.diff(utility) <= 0).any():
        raise ValueError("must have at least 2 values in a row, each above the one before")
    return utility


def checked_provider_types(value: Any) -> np.ndarray:
    kinds = real_array(value, "a list with a type index per provider", (1,))
    if kinds.min() < 0 or (kinds != kinds.round()).any():
        raise ValueError("must hold whole numbers of 0 or more")
    indices = kinds.astype(np.int64)
    indices.setflags(write=False)
    return indices
