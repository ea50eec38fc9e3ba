"""Several accounts of the rounds, weighed by how well each foresaw them. Where they disagree, forecasts widen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from incentive_env.agents.advice.belief.account import Account, Sums
from incentive_env.agents.advice.belief.evidence import Evidence, Log
from incentive_env.agents.advice.belief.premises import PREMISES, Exposure
from incentive_env.agents.advice.belief.timing import Timing, find_timing
from incentive_env.agents.surrogate.fit import one_thread

_TEMPERATURE = 2.0  # No account is true, so the evidence for one over another is taken at less than its face value.
_LEAST_WEIGHT = 0.03  # against the best account's
_MOST_SUMS = 128  # at once, where their covariances are not wanted


@dataclass(frozen=True)
class Outlook:
    """Schedules are in the scheme's own unit here."""

    log: Log  # the rounds since the last shift
    shifts: int  # that came before them
    unit: float  # the largest incentive in play
    in_money: bool
    timing: Timing
    evidence: Evidence
    exposure: Exposure
    noise: np.ndarray

    @classmethod
    def of(cls, log: Log, unit: float, in_money: bool) -> Self:
        shifts = 0
        with one_thread():
            while (finding := find_timing(log, unit)).rows_before_shift:
                log, shifts = log.rows(slice(finding.rows_before_shift, None)), shifts + 1
        timing = finding.timing
        if not timing.lag.weight and not timing.drift:  # Order then says nothing, and fewer rows are quicker to fit.
            log = log.by_schedule()[0]
        evidence = Evidence.of(log, unit)
        return cls(log, shifts, unit, in_money, timing, evidence, timing.lag.exposure(evidence), timing.noise(evidence))

    def rows(self, kept: np.ndarray) -> Self:
        """As if only some rows' outcomes had been seen."""
        evidence, exposure, noise = self.evidence.rows(kept), self.exposure.rows(kept), self.noise[kept][:, kept]
        return replace(self, log=self.log.rows(kept), evidence=evidence, exposure=exposure, noise=noise)

    @cached_property
    def accounts(self) -> dict[Account, float]:
        """Those that count, with their weights, the likeliest first."""
        with one_thread():
            accounts = [Account(self.evidence, self.exposure, self.noise, premise) for premise in PREMISES]
        scores = np.array(
            [each.log_evidence / _TEMPERATURE + PREMISES[each.premise][self.in_money] for each in accounts]
        )
        weights = np.exp(scores - scores.max())
        kept = np.argsort(-weights)[: (weights >= _LEAST_WEIGHT).sum()]
        return {accounts[index]: float(weights[index] / weights[kept].sum()) for index in kept}

    def sums(self, schedules: np.ndarray, weights: np.ndarray) -> Sums:
        """The law of each schedule's shares times its `weights`, which are schedules x sums x shares, flattened."""
        with one_thread():
            laws = [account.sums(schedules / self.unit, weights) for account in self.accounts]
        odds = np.array(list(self.accounts.values()))
        means = odds @ [law.means for law in laws]
        covariances = [law.covariance + np.outer(law.means - means, law.means - means) for law in laws]
        return Sums(means, np.tensordot(odds, covariances, 1))

    def each(self, schedules: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and deviations of those sums, as schedules x sums, for any number of schedules."""
        step = max(_MOST_SUMS // weights.shape[1], 1)
        laws = [self.sums(schedules[at : at + step], weights[at : at + step]) for at in range(0, len(weights), step)]
        means, deviations = np.hstack([(law.means, law.deviations) for law in laws]).reshape(2, *weights.shape[:2])
        return means, deviations
