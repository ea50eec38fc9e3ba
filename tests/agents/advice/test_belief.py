"""On logged rounds, forecasts hold the truth, and the advice is no worse than what was tried."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from source_tree import ROOT

from incentive_env import IncentiveEnv, Market
from incentive_env.agents import Advisor

HISTORIES = runpy.run_path(str(ROOT / "benchmarks/advice_histories.py"))
KINDS, Kind, Scheme, kept = (HISTORIES[name] for name in ("KINDS", "Kind", "Scheme", "kept"))
SEEDS = range(2000, 2005)  # neither those of the tuning nor those of the published figures


def advised(kind, seed=SEEDS[0]):
    scheme = Scheme(KINDS.get(kind) if isinstance(kind, str) else kind, seed)
    advisor = Advisor(outcomes=scheme.outcomes, **scheme.kind.rules)
    advisor.tell_many(scheme.schedules, scheme.counts)
    return scheme, advisor


def holds(scheme, forecast):
    return forecast.reward_interval[0] <= scheme.reward(forecast.schedule) <= forecast.reward_interval[1]


@pytest.mark.parametrize(
    "kind",
    [
        "12 random schedules",
        "an outside option",
        "shirkers do fairly well",
        "choice with noise",
        "work for nothing",
        "half respond a round late",
    ],
)
def test_intervals_hold_at_the_advice_and_at_no_pay_and_the_advice_keeps_up_with_the_log(kind):
    held, widths, gains = [], [], []
    for seed in SEEDS:
        scheme, advisor = advised(kind, seed)
        best = advisor.predict(advisor.best())
        held.append((holds(scheme, best), holds(scheme, advisor.predict(0 * best.schedule))))
        widths.append(np.ptp(best.reward_interval))
        gains.append(scheme.reward(best.schedule) - max(map(scheme.reward, scheme.schedules)))
    assert np.mean(held, axis=0).min() >= 0.8
    assert np.median(widths) <= 0.15
    assert np.sort(gains)[1] > -0.02


def test_bonuses_alone_earn_no_fine_and_say_nothing_of_who_would_leave_under_one():
    scheme, advisor = advised("24 rounds of bonuses")
    assert min(advisor.best().min(), advisor.ask().min()) == 0
    assert advisor.predict([-1] * 6 + [0]).share_intervals[-1, 1] > 0.5
    assert advisor.predict(scheme.schedules[0]).share_intervals[-1, 1] < 0.01


def test_an_interval_widens_away_from_the_evidence():
    scheme, advisor = advised("one schedule, never changed")
    widths = [np.ptp(advisor.predict(factor * scheme.schedules[0]).reward_interval) for factor in (1, 0.8, 0.5, 0)]
    assert (np.diff(widths) > 0).all()
    assert widths[0] < 0.05 < 0.3 < widths[-1]


def test_intervals_hold_in_a_live_loop_among_few_providers():
    env, held = IncentiveEnv(providers=8), []
    widths = []
    for seed in range(5):
        advisor = Advisor(seed=seed, incentive_range=(-1, 1))
        env.reset(seed=seed)
        for step in range(60):
            schedule = advisor.ask()
            observation, *_, info = env.step(schedule)
            if step % 20 == 19:
                low, high = advisor.predict(schedule).reward_interval
                held.append(low <= info["expected_reward"] <= high)
                widths.append(high - low)
            advisor.tell(schedule, np.rint(observation[:7] * 8))
    assert np.mean(held) >= 0.8
    assert np.median(widths) < 0.15


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("4 schedules, 6 rounds each", set()),
        ("habits fade slowly", {"lags"}),
        (Kind(kept(2, 20, 0, 0.3), shocks=0.3), {"swings"}),
        (Kind(kept(1, 30, 0, 0.3), first_costs=0.6), {"drifts"}),
    ],
)
def test_it_finds_what_the_order_of_rounds_shows(kind, expected):
    findings = advised(kind)[1].findings
    assert {name for name in ("lags", "swings", "drifts") if getattr(findings, name)} == expected


def test_rounds_from_before_a_shift_are_set_aside():
    advisor = Advisor(outcomes=2)
    advisor.tell_many([[0, 0.2]] * 30, [[20, 80]] * 22 + [[60, 40]] * 8)
    assert (advisor.shifts, advisor.findings.rounds) == (1, 8)
    assert advisor.predict([0, 0.2]).shares[1] == pytest.approx(0.4, abs=0.01)


def test_a_budget_that_binds_is_kept_and_used():
    free = KINDS["money"]
    for seed in SEEDS:
        scheme, advisor = advised(replace(free, rules=free.rules | {"budget": 500}), seed)
        assert scheme.spend(advised(free, seed)[1].best()) > 600
        for schedule in (advisor.best(), advisor.ask()):
            assert advisor.predict(schedule).spend <= 500
            assert 200 < scheme.spend(schedule) < 550


def test_the_unit_of_money_changes_nothing():
    scheme, dollars = advised("money, with a budget")
    rules = {name: 100 * np.array(value) for name, value in scheme.kind.rules.items()}
    cents = Advisor(**rules)
    cents.tell_many(100 * scheme.schedules, scheme.counts)
    assert cents.best().tolist() == (100 * dollars.best()).tolist()
    assert cents.predict(cents.best()).reward == pytest.approx(100 * dollars.predict(dollars.best()).reward)


def test_two_well_tried_schedules_differ_as_their_means_do():
    advisor = Advisor(outcome_values=(0, 100), cost_weight=0)
    advisor.tell_many([[0, 10], [0, 20]], [[6000, 4000], [5000, 5000]])
    gain, error = advisor.compare([0, 20], [0, 10]), 100 * np.sqrt((0.24 + 0.25) / 10_000)
    assert gain.reward == pytest.approx(10, abs=0.1)
    assert np.ptp(gain.interval) == pytest.approx(2 * 1.645 * error, rel=0.1)
    assert gain.chance > 0.99


def test_the_check_forecasts_each_schedule_as_an_advisor_without_its_rounds_would():
    scheme, advisor = advised("money")
    trials = advisor.check()
    assert [trial.rounds for trial in trials] == [8, 8, 8]
    others = Advisor(**scheme.kind.rules)
    others.tell_many(scheme.schedules[8:], scheme.counts[8:])
    shares = scheme.counts[:8].sum(axis=0) / scheme.counts[:8].sum()
    assert trials[0].earned == pytest.approx(shares[:-1] @ (scheme.values - scheme.schedules[0]))
    assert trials[0].forecast == pytest.approx(others.predict(scheme.schedules[0]).reward, abs=0.5)
    assert all(trial.held for trial in trials)


def test_the_check_fails_a_schedule_that_the_others_cannot_explain():
    advisor, bonuses = Advisor(outcomes=2), [0.1, 0.2, 0.3, 0.4, 0.5]
    advisor.tell_many([[0, bonus] for bonus in bonuses], [[1000 - top, top] for top in (400, 500, 100, 700, 800)])
    assert not advisor.check()[2].held


@pytest.mark.parametrize("oddity", [{}, {"outside_option": 0.3}, {"choice_noise": 0.06}, {"providers": 1000}], ids=str)
def test_the_fitted_market_gives_the_logged_shares(oddity):
    scheme, advisor = advised(Kind(kept(4, 20, -0.2, 0.4), **oddity))
    market = Market(**advisor.market_arguments())
    assert market.arguments.round_size == scheme.kind.providers
    for schedule, counts in zip(scheme.schedules[::20], scheme.counts.reshape(4, 20, -1).sum(axis=1), strict=True):
        efforts = market.respond(schedule)
        reached = np.append(market.outcome_probs[efforts[efforts >= 0]].sum(axis=0), (efforts < 0).sum())
        assert np.abs(reached / len(efforts) - counts / counts.sum()).sum() / 2 < 0.05
        assert market.expected_reward(schedule) == pytest.approx(scheme.reward(schedule), abs=0.03)
