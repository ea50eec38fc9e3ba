"""From models of quality against effort to tables of outcomes."""

import reprlib
from collections.abc import Sequence
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from incentive_env.model.fields import located
from incentive_env.model.tables import outcome_edges
from incentive_env.rom.cases import CASES
from incentive_env.rom.model import QualityROM
from incentive_env.support.checks import real_array

Model = str | QualityROM  # a bundled model's name, or a user's own model

_BUNDLED = {case.name: case for case in CASES}
_DEFAULT_EFFORTS = 7


@cache
def _bundled(name: str) -> QualityROM:
    return QualityROM.bundled(*_BUNDLED[name])


def _loaded(model: Model) -> QualityROM:
    return _bundled(model) if isinstance(model, str) else model


def checked_models(value: Any, info: ValidationInfo) -> tuple[Model, ...] | None:
    if value is None:
        return None
    entries = value.tolist() if isinstance(value, np.ndarray) else value
    entries = entries if isinstance(entries, list | tuple) else [entries]
    if not entries or not all(isinstance(entry, str | PathLike | QualityROM) for entry in entries):
        raise ValueError(
            f"must list a QualityROM, a path or a bundled name per provider type, not {reprlib.repr(value)}"
        )
    return tuple(_checked_model(entry, info) for entry in entries)


def _checked_model(entry: str | PathLike[str] | QualityROM, info: ValidationInfo) -> Model:
    if isinstance(entry, str) and entry.lower() in _BUNDLED:
        return entry.lower()
    try:
        model = entry if isinstance(entry, QualityROM) else QualityROM.load(located(entry, info))
    except OSError as error:
        raise ValueError(f"names neither a bundled model ({', '.join(_BUNDLED)}) nor a file: {error}") from None
    except ValueError as error:
        raise ValueError(f"names a file that cannot be read: {error}") from None
    # A bundled model has the same defaults however it is passed.
    return next((name for name in _BUNDLED if np.array_equal(_bundled(name).qualities, model.qualities)), model)


def checked_evaluations(value: Any) -> tuple[int, ...]:
    counts = real_array(value, "a list of numbers of evaluations", (1,))
    if len(counts) < 2 or counts[0] < 1 or (counts != counts.round()).any() or (np.diff(counts) <= 0).any():
        raise ValueError(f"must be at least 2 whole numbers, rising from 1 or more, not {reprlib.repr(value)}")
    return tuple(map(int, counts))


def checked_edges(value: Any) -> np.ndarray:
    edges = real_array(value, "the qualities that part the outcomes, or a row of them per provider type", (1, 2))
    if (np.diff(edges) <= 0).any():
        raise ValueError(f"must rise from each quality to the next, not {reprlib.repr(edges.tolist())}")
    return edges


def settled_evaluations(models: Sequence[Model], given: tuple[int, ...] | None, efforts: int | None) -> tuple[int, ...]:
    """The evaluations that each effort stands for: those given, or else a geometric spread over the shortest model."""
    length = min(_loaded(model).efforts for model in models)
    if given is not None:
        if given[-1] > length:
            raise ValueError(f"evaluations reach {given[-1]}, but one of quality_models stops at {length}")
        return given
    efforts = efforts or max(min(_DEFAULT_EFFORTS, length), 2)
    if efforts > length:
        raise ValueError(f"efforts is {efforts}, but one of quality_models has only {length} evaluation(s)")
    spread, order = np.ceil(np.geomspace(1, length, efforts) - 1e-9).astype(int), np.arange(efforts)
    return tuple((np.maximum.accumulate(spread - order) + order).tolist())  # each at least one above the last


def even_edges(models: Sequence[Model], baseline: Any, standard: Any, outcomes: int) -> np.ndarray:
    """Types x (outcomes - 1): where the nearest outcome changes, if they lie evenly from baseline to standard."""
    own = [model.mean for model in models if not isinstance(model, str)]
    ends = np.array(
        [
            (_bundled(model).mean[0], _bundled(_BUNDLED[model]._replace(searcher="skillful").name).mean[-1])
            if isinstance(model, str)
            else (min(mean[0] for mean in own), max(mean[-1] for mean in own))
            for model in models
        ]
    )
    for column, given in enumerate((baseline, standard)):
        if given is not None:
            ends[:, column] = given
    for low, high in ends:
        if high <= low:
            raise ValueError(f"standard must be above baseline, but they are {high:g} and {low:g}")
    return np.array([low + (high - low) * outcome_edges(outcomes) for low, high in ends])


def quality_table(models: Sequence[Model], evaluations: Sequence[int], edges: np.ndarray) -> np.ndarray:
    """Types x efforts x outcomes: the chance that quality falls between each two of a type's `edges`."""
    below = [_loaded(model).probability_below(evaluations, own) for model, own in zip(models, edges, strict=True)]
    return np.diff(below, prepend=0, append=1)
