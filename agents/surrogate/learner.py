"""The surrogate's loop over rounds: when it fits, when it plans, and what it does at a shift. It checks no input."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.fit import Fit, one_thread
from incentive_env.agents.surrogate.memory import Memory
from incentive_env.agents.surrogate.model import Belief, first_belief, loosened, money_belief
from incentive_env.agents.surrogate.offers import plan, rounds_pooled, trial, unit_of
from incentive_env.agents.surrogate.shifts import SUMS, has_shifted, surprise

MAX_OUTCOMES = 100

# One more round says little about a schedule that has had many, or late in a stretch, so such an offer stands longer.
_PLAYS_PER_ROUND, _STRETCH_PER_ROUND, _LONGEST_OFFER = 1.5, 300, 40
_PLAYS_PER_ROUND_AMID_SHIFTS = 0.4  # There it stands longer still, since a shift shows best under a repeated schedule.
_DOUBT = 5  # how much the variance of a forecast is widened before a round can count against it
# From a new schedule, where the forecast may be what is wrong; so it takes three to raise an alarm.
_MOST_SURPRISE = 3.5
_PROBE_ROUNDS, _PROBE_BOLDNESS = 40, 4  # the least wait between probes, and their optimism against the usual
_MONEY_ODDS = 2  # as a logarithm: where a fine is the principal's income, incentives are likely to be money
_OWN = ("seed", "start", "alarm_sums", "offer", "offer_rounds", "just_planned", "last_probe")


def check_outcomes(problem: Problem) -> None:
    if problem.outcomes > MAX_OUTCOMES:
        raise ValueError(f"outcomes must be at most {MAX_OUTCOMES} for the surrogate, not {problem.outcomes:,}")


class Learner:
    """All that it does follows from `state()`: its chance comes from the seed and the number of rounds.

    `population` is the number of providers in all. Without it, each round is taken to hold them all, once each.
    """

    def __init__(self, problem: Problem, seed: int, population: int | None = None) -> None:
        check_outcomes(problem)
        self.problem, self.seed, self.population = problem, seed, population
        self.memory = Memory.empty(problem.outcomes)
        self.prior = first_belief(problem.outcomes)
        self.start = self.prior.mean  # where the next fit begins its search
        self.alarm_sums = np.zeros(SUMS)
        self.offer = np.zeros(problem.outcomes)
        self.offer_rounds = 0  # for how many more rounds the offer stands
        self.just_planned = False
        self.last_probe = 0  # the round of the stretch at which it was made
        self._fit: Fit | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"population": None} | state, _fit=None)  # A pickled fit may be another version's.

    @property
    def fit(self) -> Fit:
        """The posterior after every round so far. Asking for it changes nothing that the learner goes on to do."""
        if self._fit is None:
            with one_thread():
                self._fit = Fit(self.memory, self.prior, self.start, self.population)
        return self._fit

    def ask(self) -> np.ndarray:
        if not self.offer_rounds:
            self.offer, self.just_planned = self.next_offer(), True
            row = self.memory.row_of(self.offer / unit_of(self.problem))
            played = 0 if row is None else self.memory.counts[row].sum() / self.memory.providers
            per_round = _PLAYS_PER_ROUND_AMID_SHIFTS if self.memory.shifts_often else _PLAYS_PER_ROUND
            rounds = 1 + played / per_round + self.memory.stretch / _STRETCH_PER_ROUND
            self.offer_rounds = int(min(rounds, _LONGEST_OFFER))
            if self._probe_is_due():
                self.offer_rounds, self.last_probe = 1, self.memory.stretch
        return self.offer

    def next_offer(self) -> np.ndarray:
        """What `ask` would return, without making it the standing offer."""
        if self.offer_rounds:
            return self.offer
        if (offer := trial(self.problem, self.memory)) is not None:
            return offer
        return self._planned(_PROBE_BOLDNESS if self._probe_is_due() else 1)

    def best(self) -> np.ndarray:
        return self._planned(boldness=0)

    def _probe_is_due(self) -> bool:
        """Where every provider already does its best, a shift that makes them cheaper shows under no usual offer.

        So it makes a bold one now and then, and ever more rarely in a market that holds still. Where an offer lasts
        many rounds, that is too dear until the market has shown that it shifts.
        """
        if rounds_pooled(self.problem) > 1 and not self.memory.shifts:
            return False
        wait = _PROBE_ROUNDS if self.memory.shifts_often else max(_PROBE_ROUNDS, 3 * self.last_probe)
        return self.memory.stretch >= self.last_probe + wait

    def _planned(self, boldness: float) -> np.ndarray:
        fit, rng = self.fit, np.random.default_rng((self.seed, self.memory.rounds))
        with one_thread():
            return plan(self.problem, fit, self.memory, rng, boldness)

    def tell(self, schedule: np.ndarray, counts: np.ndarray) -> None:
        """Take in a round. `counts` has those who declined last."""
        scaled, memory = schedule / unit_of(self.problem), self.memory
        row = memory.row_of(scaled)
        # Checking for a shift changes the memory, so the fit comes first.
        start = self.fit.parameters if row is None or self.just_planned else self.start
        if memory.stretch and self._shows_shift(scaled, counts, row):
            self.begin_stretch()
            memory.shifts += 1
        else:
            self.start = start
        memory.add(scaled, counts)
        if rounds_pooled(self.problem) > 1 and memory.stretch.bit_count() == 1:  # each time that the rounds double
            self._choose_prior()
        stands = self.offer_rounds and schedule.tolist() == self.offer.tolist()
        self.offer_rounds, self.just_planned, self._fit = self.offer_rounds - 1 if stands else 0, False, None

    def begin_stretch(self) -> None:
        """Keep a loosened belief about providers, and no rounds."""
        if self.memory.stretch:
            self.prior = loosened(self.fit.belief, self.problem.outcomes)
        self.memory.forget()
        self.start, self.alarm_sums, self.last_probe = self.prior.mean, np.zeros(SUMS), 0
        self.offer_rounds, self.just_planned, self._fit = 0, False, None

    def state(self) -> dict[str, Any]:
        own = {name: np.array(getattr(self, name)) for name in _OWN}
        return own | dataclasses.asdict(self.memory) | dataclasses.asdict(self.prior)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        plain: dict[str, Any] = {}
        for name, own in self.state().items():  # Compiled code checks no bounds, so every shape is checked here.
            array, shape = np.array(state[name]), np.shape(own)
            if name in ("schedules", "counts", "last_rounds"):
                shape = (np.size(state["last_rounds"]), *shape[1:])
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite numbers of shape {shape}")
            plain[name] = array.astype(np.float64) if array.ndim else array.item()
        vars(self).update({name: plain[name] for name in _OWN}, _fit=None)
        self.memory = Memory(**{field.name: plain[field.name] for field in dataclasses.fields(Memory)})
        self.prior = Belief(plain["mean"], plain["covariance"])

    def _choose_prior(self) -> None:
        """Small rounds lean hard on the prior, so it takes up whichever of its priors explains them best."""
        outcomes, providers = self.problem.outcomes, self.population or self.problem.providers
        of_money = [money_belief(outcomes, providers)]
        if not self.problem.monotone and outcomes > 2:  # Where pay may fall, effort may well show in a middle outcome.
            of_money.append(money_belief(outcomes, providers, any_table=True))
        priors = [*of_money, first_belief(outcomes), self.prior]
        with one_thread():
            fits = [Fit(self.memory, prior, prior.mean, self.population) for prior in priors]
        evidence = np.array([fit.log_evidence for fit in fits])
        evidence[: len(of_money)] += _MONEY_ODDS if self.problem.signed_payment else 0
        best = int(np.argmax(evidence))
        self.prior, self.start = priors[best], fits[best].parameters

    def _shows_shift(self, scaled: np.ndarray, counts: np.ndarray, row: int | None) -> bool:
        rise, change = surprise(counts, *self._expected(scaled, row))
        if row is None:
            rise, change = min(max(rise, -_MOST_SURPRISE), _MOST_SURPRISE), min(change, _MOST_SURPRISE)
        shifted = has_shifted(self.alarm_sums, rise, change, self.memory.dispersion)
        if row is not None and not shifted:
            self.memory.note_repeat(rise)
        return shifted

    def _expected(self, scaled: np.ndarray, row: int | None) -> tuple[np.ndarray, float]:
        """The shares that a schedule should give, and how many providers' evidence that is worth."""
        if row is not None:
            total = self.memory.counts[row].sum()
            return self.memory.counts[row] / total, total
        with one_thread():
            shares = self.fit.shares(scaled[None])[0]
            variances = self.fit.deviations(scaled[None], np.eye(len(shares))[None])[0] ** 2
        return shares, 1 / (_DOUBT * (variances / (shares + 0.01)).max() + 1e-12)
