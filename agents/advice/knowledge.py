"""All that an advisor knows, and how it takes in a round. It checks no input, but for what it reads back."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from incentive_env.agents.advice.belief.evidence import Log
from incentive_env.agents.advice.scheme import Extent, Scheme
from incentive_env.agents.surrogate.learner import Learner

_LEARNER = "learner."
_REACH, _REACH_IN_MONEY = 5, 2  # how many times the largest pay on record the model's unit may be


@dataclasses.dataclass
class Tally:
    """The plain numbers among what it knows."""

    seed: int
    rounds: int = 0
    shifts: int = 0  # that the learner noticed. The log holds only the rounds since the last.
    providers: float = 0  # in the last round
    is_followed: bool = True  # whether the last round, if any, played the offer


class Knowledge:
    """While each offer is played and told in turn, the next comes from the surrogate's learner, built for that."""

    def __init__(self, scheme: Scheme, seed: int) -> None:
        self.scheme, self.tally, self.extent = scheme, Tally(seed), Extent()
        self.problem = scheme.problem(self.extent)
        self.log = Log.empty(self.problem.outcomes)
        self.offer: np.ndarray | None = None  # what was asked for since the last round
        self.learner: Learner | None = None

    @property
    def is_live(self) -> bool:
        """Whether the next offer is the learner's. It knows nothing of budgets."""
        return self.tally.is_followed and self.scheme.budget is None

    @property
    def unit(self) -> float:
        """The incentive that is 1 to the model: the range's largest, unless that is far from the pay on record."""
        largest, paid = self.problem.grid.largest, max(self.extent.deepest, self.extent.highest)
        reach = _REACH_IN_MONEY if self.scheme.in_money else _REACH
        return min(max(largest, paid), reach * paid) or largest

    def new_learner(self) -> Learner:
        """One that has been told of the rounds that the log still holds singly."""
        learner = Learner(self.problem, self.tally.seed)
        for schedule, counts, *_ in zip(*self.log.rows(self.log.rounds == 1), strict=True):
            learner.tell(schedule, counts)
        return learner

    def add(self, schedules: np.ndarray, counts: np.ndarray) -> None:
        if not len(counts):
            return
        extent = self.extent.including(schedules)
        problem = self.problem if extent == self.extent else self.scheme.problem(extent)
        if problem != self.problem or len(counts) > 1:
            self.problem, self.learner = problem, None
        self.extent, schedules, tally = extent, self.problem.grid.snapped(schedules), self.tally

        tally.is_followed = self.offer is not None and np.array_equal(schedules, [self.offer])
        if self.is_live and self.learner is None:
            self.learner = self.new_learner()
        if self.learner is not None:
            shifts = self.learner.memory.shifts
            self.learner.tell(schedules[0], counts[0])
            # Under schedules that it did not choose, it can take its own mistakes for a shift.
            if tally.is_followed and self.learner.memory.shifts > shifts:
                self.log, tally.shifts = Log.empty(problem.outcomes), tally.shifts + 1
        self.log = self.log.followed_by(Log.of(schedules, counts, tally.rounds))
        tally.rounds, tally.providers, self.offer = tally.rounds + len(counts), float(counts[-1].sum()), None

    def arrays(self) -> dict[str, Any]:
        """Version 2 of the format."""
        learned = self.learner.state() if self.learner else {}
        description = {
            "scheme": self.scheme.model_dump(exclude_defaults=True),
            "tally": dataclasses.asdict(self.tally),
            "extent": self.extent,
            "offer": None if self.offer is None else self.offer.tolist(),
            "learner": list(learned),
        }
        own = {"description": json.dumps(description), **self.log._asdict()}
        return own | {_LEARNER + name: array for name, array in learned.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        if "rules" in arrays:
            return cls._from_version_1(arrays)
        description = json.loads(str(arrays["description"]))
        known = cls(Scheme.parse(description["scheme"]), 0)
        known.tally, known.extent = Tally(**description["tally"]), Extent(*description["extent"])
        known.problem = known.scheme.problem(known.extent)
        known._take_log(Log(*(np.array(arrays[name], np.float64) for name in Log._fields)))
        if description["offer"] is not None:
            known.offer = known.problem.grid.checked(description["offer"])[0]
        if description["learner"]:
            known.learner = Learner(known.problem, 0)
            known.learner.restore({name: arrays[_LEARNER + name] for name in description["learner"]})
        return known

    @classmethod
    def _from_version_1(cls, arrays: Mapping[str, Any]) -> Self:
        """That was the rules and a learner, whose memory pools the rounds by schedule."""
        known = cls(Scheme.parse(json.loads(str(arrays["rules"]))), int(arrays["seed"]))
        known.learner = Learner(known.problem, 0)
        known.learner.restore(arrays)
        grid, providers = known.problem.grid, float(arrays["providers"])
        schedules, counts = grid.snapped(arrays["schedules"] * grid.largest), np.array(arrays["counts"], np.float64)
        rounds = np.maximum(np.rint(counts.sum(axis=1) / providers), 1)
        log = Log(schedules, counts, rounds, arrays["last_rounds"] - 1.0)
        known._take_log(log.rows(np.argsort(log.times)))
        known.extent, tally = known.extent.including(schedules), known.tally
        tally.rounds, tally.shifts = int(arrays["rounds"]), int(arrays["shifts"])
        tally.providers = round(providers) if tally.rounds else 0
        tally.is_followed = bool(arrays["offer_rounds"]) or not tally.rounds
        return known

    def _take_log(self, log: Log) -> None:
        """Compiled code checks no bounds, so every shape is checked here."""
        for name, part, empty in zip(Log._fields, log, self.log, strict=True):
            shape = (log.rounds.size, *empty.shape[1:])
            if part.shape != shape or not np.isfinite(part).all():
                raise ValueError(f"{name} must be finite numbers of shape {shape}")
        if (log.counts < 0).any() or not log.counts.any(axis=1).all() or (log.rounds < 1).any():
            raise ValueError("every row of its log must count some providers and rounds")
        self.log = log


def stored_names() -> list[str]:
    """The arrays that a file of either version may hold."""
    learners = list(Learner(Scheme().problem(Extent()), 0).state())
    return ["description", *Log._fields, *(_LEARNER + name for name in learners), "rules", *learners]
