"""The surrogate's loop over rounds: when it fits, when it plans, and what it does at a shift. It checks no input."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate_fit import Fit, one_thread
from incentive_env.agents.surrogate_memory import Memory
from incentive_env.agents.surrogate_model import Belief, first_belief, loosened
from incentive_env.agents.surrogate_plan import plan, unit_of
from incentive_env.agents.surrogate_shifts import SUMS, has_shifted, surprise

H = dict(hold=2, longest=40, slow=300., doubt=5.0)


class Learner:
    """All that it does follows from `state()`: its chance comes from the seed and the number of rounds."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed
        self.memory = Memory.empty(problem.outcomes)
        self.prior = first_belief(problem.outcomes)
        self.start = self.prior.mean  # where the next fit begins its search
        self.alarm_sums = np.zeros(SUMS)
        self.offer = np.zeros(problem.outcomes)
        self.offer_rounds = 0  # for how many more rounds the offer stands
        self.just_planned = False
        self._fit: Fit | None = None

    @property
    def fit(self) -> Fit:
        """The posterior after every round so far. Asking for it changes nothing that the learner goes on to do."""
        if self._fit is None:
            with one_thread():
                self._fit = Fit(self.memory, self.prior, self.start)
        return self._fit

    def ask(self) -> np.ndarray:
        if not self.offer_rounds:
            self.offer, self.just_planned = self.next_offer(), True
            # One more round says little once there are many, so an offer stands for longer.
            row = self.memory.row_of(self.offer / unit_of(self.problem))
            played = 0 if row is None else self.memory.counts[row].sum() / self.memory.providers
            self.offer_rounds = int(min(1 + played / H["hold"] + self.memory.stretch / H["slow"], H["longest"]))
        return self.offer

    def next_offer(self) -> np.ndarray:
        """What `ask` would return, without making it the standing offer."""
        return self.offer if self.offer_rounds else self.planned(explore=True)

    def best(self) -> np.ndarray:
        return self.planned(explore=False)

    def planned(self, explore: bool) -> np.ndarray:
        fit, rng = self.fit, np.random.default_rng((self.seed, self.memory.rounds))
        with one_thread():
            return plan(self.problem, fit, self.memory, rng, explore)

    def tell(self, schedule: np.ndarray, counts: np.ndarray) -> None:
        """Take in a round. `counts` has those who declined last."""
        scaled, memory = schedule / unit_of(self.problem), self.memory
        row = memory.row_of(scaled)
        shifted = False
        if memory.stretch:
            rise, change = surprise(counts, *self._expected(scaled, row))
            if row is None:
                rise, change = min(max(rise, -3.5), 3.5), min(change, 3.5)
            shifted = has_shifted(self.alarm_sums, rise, change, memory.dispersion)
            if row is not None and not shifted:
                memory.note_repeat(rise)
        if shifted:
            self.begin_stretch()
            memory.shifts += 1
        elif row is None or self.just_planned:
            self.start = self.fit.parameters
        memory.add(scaled, counts)
        stands = self.offer_rounds and (schedule == self.offer).all()
        self.offer_rounds, self.just_planned, self._fit = self.offer_rounds - 1 if stands else 0, False, None

    def begin_stretch(self) -> None:
        """Keep a loosened belief about providers, and no rounds."""
        if self.memory.stretch:
            self.prior = loosened(self.fit.belief, self.problem.outcomes)
        self.memory.forget()
        self.start, self.alarm_sums = self.prior.mean, np.zeros(SUMS)
        self.offer_rounds, self.just_planned, self._fit = 0, False, None

    def state(self) -> dict[str, Any]:
        own = {name: np.array(getattr(self, name)) for name in _OWN}
        return own | dataclasses.asdict(self.memory) | dataclasses.asdict(self.prior)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        plain = {name: np.array(value) if np.ndim(value) else np.array(value).item() for name, value in state.items()}
        vars(self).update({name: plain[name] for name in _OWN}, _fit=None)
        self.memory = Memory(**{field.name: plain[field.name] for field in dataclasses.fields(Memory)})
        self.prior = Belief(plain["mean"], plain["covariance"])

    def _expected(self, scaled: np.ndarray, row: int | None) -> tuple[np.ndarray, float]:
        """The shares that a schedule should give, and how many providers' evidence that is worth."""
        if row is not None:
            total = self.memory.counts[row].sum()
            return self.memory.counts[row] / total, total
        shares = self.fit.shares(scaled[None])[0]
        variances = self.fit.deviations(scaled[None], np.eye(len(shares))[None])[0] ** 2
        return shares, 1 / (H["doubt"] * (variances / (shares + 0.01)).max())


_OWN = ("seed", "start", "alarm_sums", "offer", "offer_rounds", "just_planned")
