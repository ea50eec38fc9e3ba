"""What the order of the rounds shows: a response that lags, good and bad rounds, a slow drift, or a sudden shift."""

from itertools import product
from typing import NamedTuple

import numpy as np

from incentive_env.agents.advice.belief.account import Account
from incentive_env.agents.advice.belief.evidence import Evidence, Log
from incentive_env.agents.advice.belief.premises import PREMISES, Lag
from incentive_env.agents.surrogate.model import whitener

_FEWEST_ROUNDS = 6  # Fewer show nothing of the kind.
_SCOUTS = 3  # The best of the first few premises serves for the search.
_SLIGHT_LAG = Lag(0.25)  # Unless this explains the rounds better than none, no other is tried.
_LAGS = [Lag(weight, True, blends) for weight in (0.3, 0.5, 0.7) for blends in (False, True)]
_LAGS += [Lag(0.5, False), Lag(0.5, False, True), Lag(0.75, False), Lag(1, False)]
_LAG_ODDS, _SHIFT_ODDS = 2.5, 2.5  # the logarithm of the evidence that it takes to believe in one

# Variances of a root, each with the logarithm of its prior odds.
_MISFITS = {0.003: 0, 0.015: -0.5, 0.08: -4}
_SHOCKS = {0.0: 0, 0.003: -1, 0.01: -1, 0.03: -1.5, 0.1: -2, 0.4: -3}  # of each round
_DRIFTS = {0.0: 0, 0.06: -0.3, 0.5: -0.3}  # from the first round to the last
_FRESH_REPEATS, _LEAST_LUCK = 10, 0.3  # It starts as if this many repeats had shown fresh providers.
_SHIFT = 0.5  # the variance of a shift's step


class Timing(NamedTuple):
    lag: Lag = Lag()
    shocks: float = 0
    drift: float = 0
    luck: float = 1  # against that of providers who are drawn afresh each round

    def noise(self, evidence: Evidence) -> np.ndarray:
        """The rows' covariance about what their schedules would give now."""
        own = self.luck / evidence.providers + self.shocks / evidence.rounds + 1e-8
        ages = evidence.ages / evidence.ages.max(initial=1)
        trend, wander = np.outer(ages, ages), np.minimum.outer(ages, ages)
        return np.diag(own) + self.drift * (0.8 * trend + 0.2 * wander)


class Finding(NamedTuple):
    timing: Timing
    rows_before_shift: int


def find_timing(log: Log, unit: float) -> Finding:
    if len(log.rounds) < _FEWEST_ROUNDS:
        return Finding(Timing(), 0)
    pooled, evidence = Evidence.of(log.by_schedule()[0], unit), Evidence.of(log, unit)
    scouts = [
        Account(pooled, Lag().exposure(pooled), Timing().noise(pooled), each) for each in list(PREMISES)[:_SCOUTS]
    ]
    scout = max(scouts, key=lambda account: account.log_evidence)

    def under(lag: Lag) -> Account:
        return Account(evidence, lag.exposure(evidence), Timing().noise(evidence), scout.premise, scout.parameters)

    prompt = under(Lag())
    if under(_SLIGHT_LAG).log_evidence > prompt.log_evidence:
        lagging = {lag: under(lag) for lag in _LAGS}
        lag = max(lagging, key=lambda lag: lagging[lag].log_evidence)
        if lagging[lag].log_evidence > prompt.log_evidence + _LAG_ODDS:
            return _changes_over_time(lagging[lag], lag)
    return _changes_over_time(prompt, Lag())


def _changes_over_time(account: Account, lag: Lag) -> Finding:
    """Weigh each timing, with and without a shift after each row, by how well it explains the rows' performance."""
    evidence = account.evidence
    residuals, of_model = _performance_residuals(account)
    before = np.triu(np.ones((len(evidence), len(evidence) - 1)))  # column j marks the rows up to j
    luck, timings, steady, shifted = _luck(evidence), [], [], []
    for misfit, shocks, drift in product(_MISFITS, _SHOCKS, _DRIFTS):
        timings.append(Timing(lag, shocks, drift, luck))
        whiten = whitener(of_model + misfit * account.likeness + timings[-1].noise(evidence))
        white, steps = whiten @ residuals, whiten @ before
        odds = _MISFITS[misfit] + _SHOCKS[shocks] + _DRIFTS[drift]
        steady.append(odds + np.log(whiten.diagonal()).sum() - white @ white / 2)
        widening = 1 + _SHIFT * (steps**2).sum(axis=0)
        shifted.append(steady[-1] + (_SHIFT * (white @ steps) ** 2 / widening - np.log(widening)) / 2)
    # A shift must be clearly likelier than no change, but only likelier than a drift, which is no smaller a claim.
    drifts = np.array([timing.drift > 0 for timing in timings])
    by_row = np.logaddexp.reduce(np.array(shifted)[~drifts], axis=0)
    if np.logaddexp.reduce(by_row) - np.log(len(by_row)) <= np.logaddexp.reduce(steady + _SHIFT_ODDS * ~drifts):
        return Finding(timings[np.argmax(steady)], 0)
    # Where the moment is in doubt, a round too few is kept rather than one too many.
    rows_before = 1 + np.flatnonzero(by_row > by_row.max() - _SHIFT_ODDS)[-1]
    # Rows that pool earlier rounds overlap in time, so they go together.
    pooled_rows = 1 + np.flatnonzero(evidence.rounds > 1).max(initial=-1)
    return Finding(Timing(lag), int(min(max(rows_before, pooled_rows), len(evidence) - 1)))


def _luck(evidence: Evidence) -> float:
    """The same providers, who each keep to their effort, make rounds under one schedule vary less than fresh ones."""
    grades = np.append(np.linspace(0, 1, evidence.schedules.shape[1]), 0)
    offsets = grades - evidence.usual @ grades[:, None]
    usual_roots = np.sqrt(evidence.usual + evidence.floors)
    surprises = ((evidence.roots - 2 * usual_roots) * usual_roots * offsets).sum(axis=1)
    spreads = (evidence.usual * offsets**2).sum(axis=1)
    varies = spreads > 1e-9
    repeats = varies.sum() - len(np.unique(evidence.schedules[varies], axis=0))
    squares = (surprises**2 * evidence.providers)[varies] @ (1 / spreads[varies])
    return float(np.clip((squares + _FRESH_REPEATS) / (repeats + _FRESH_REPEATS), _LEAST_LUCK, 1))


def _performance_residuals(account: Account) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's performance lies from the prior's, were the model linear, and that model's covariance."""
    evidence, prior = account.evidence, account.prior
    roots, gradient = account.modelled_rows(account.parameters)
    shares = (roots / 2) ** 2 / ((roots / 2) ** 2).sum(axis=1, keepdims=True)
    grades = np.append(np.linspace(0, 1, account.outcomes), 0)
    directions = np.sqrt(shares) * (grades - shares @ grades[:, None])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    slopes = (directions[:, None] @ gradient)[:, 0]
    residuals = (directions * (evidence.roots - roots)).sum(axis=1) + slopes @ (account.parameters - prior.mean)
    return residuals, slopes @ prior.covariance @ slopes.T
