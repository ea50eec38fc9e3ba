"""The surrogate without an env: `Advisor`, its CSV files and the example that reads them."""

import copy
import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incentive_env import Market
from incentive_env.agents import Advisor, read_history
from incentive_env.support.storage import save_arrays

EXAMPLES = Path(__file__).parents[3] / "examples"
HEADER = "incentive_0,incentive_1,count_0,count_1,declined\n"


def counts_of(market, schedule, rng):
    """A round among a varying number of providers, drawn afresh from the market's."""
    efforts = rng.choice(market.respond(schedule), rng.integers(40, 120))
    shares = market.outcome_probs
    return [*rng.multinomial(1, shares[efforts[efforts >= 0]]).sum(axis=0), (efforts < 0).sum()]


def run(advisor, market, rounds, seed=0):
    rng, offers = np.random.default_rng(seed), []
    for _ in range(rounds):
        offers.append(advisor.ask())
        advisor.tell(offers[-1], counts_of(market, offers[-1], rng))
    return np.array(offers)


def saved(advisor):
    file = io.BytesIO()
    advisor.save(file)
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def test_it_comes_near_the_optimum_and_its_intervals_hold_the_truth():
    held, losses = [], []
    for seed in range(12):
        advisor, market = Advisor(outcomes=5, seed=seed), Market(seed, outcomes=5, outside_option=0.1)
        for part in range(8):
            run(advisor, market, 5, (seed, part))
            low, high = advisor.predict(advisor.ask()).reward_interval
            held.append(low <= market.expected_reward(advisor.ask()) <= high)
        losses.append(market.optimum().reward - market.expected_reward(advisor.best()))
    assert 0.75 <= np.mean(held) <= 0.99
    assert np.mean(losses) < 0.02


def test_it_learns_from_rounds_off_the_grid_that_it_did_not_choose():
    rng, market, advisor = np.random.default_rng(0), Market(1, outcomes=4), Advisor(outcomes=4)
    schedules = np.sort(rng.uniform(-0.4, 0.4, (50, 4)))
    advisor.tell_many(schedules, [counts_of(market, schedule, rng) for schedule in schedules])
    np.testing.assert_array_equal(saved(advisor)["schedules"], schedules)
    assert market.expected_reward(advisor.best()) > market.optimum().reward - 0.03


def test_a_forecast_of_a_much_played_schedule_is_its_mean_with_the_sampling_error():
    rng, advisor, schedule = np.random.default_rng(0), Advisor(outcomes=3), np.array([-0.2, 0, 0.3])
    counts = rng.multinomial(200, [0.2, 0.3, 0.4, 0.1], 300)
    advisor.tell_many([schedule] * len(counts), counts)
    rewards, forecast = counts @ [-0.1, 0.5, 0.85, 0] / 200, advisor.predict(schedule)
    np.testing.assert_allclose(forecast.shares, counts.mean(axis=0) / 200, atol=1e-3)
    assert forecast.reward == pytest.approx(rewards.mean(), abs=1e-3)
    assert forecast.reward_deviation == pytest.approx(rewards.std() / np.sqrt(len(counts)), rel=0.3)
    assert np.diff(forecast.reward_interval)[0] == pytest.approx(2 * 1.6449 * forecast.reward_deviation, rel=1e-3)


def test_it_notices_a_shift_and_recovers():
    advisor, dearer = Advisor(outcomes=4), Market(2, outcomes=4, cost_scale=(0.5, 1.5))
    run(advisor, Market(2, outcomes=4, cost_scale=(0, 0.1)), 60)
    assert advisor.shifts == 0
    run(advisor, dearer, 60)
    assert advisor.shifts == 1
    assert dearer.expected_reward(advisor.best()) > dearer.optimum().reward - 0.03


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("rounds", [0, 3, 70])
def test_a_saved_advisor_goes_on_exactly(tmp_path, rounds, asked):
    advisor, market = Advisor(outcomes=4, seed=2**63 + 5, cost_weight=0.7), Market(0, outcomes=4)
    run(advisor, market, rounds)
    if asked:
        advisor.ask()
    advisor.save(tmp_path / "advisor.npz")
    loaded, shifted = Advisor.load(tmp_path / "advisor.npz"), Market(0, outcomes=4, cost_scale=(1, 2))
    np.testing.assert_array_equal(run(loaded, shifted, 30), run(advisor, shifted, 30))
    np.testing.assert_equal(saved(loaded), saved(advisor))


def test_looking_and_editing_what_it_returns_change_nothing():
    advisor, market = Advisor(outcomes=4), Market(0, outcomes=4)
    run(advisor, market, 10)
    twin = copy.deepcopy(advisor)
    advisor.plot()
    advisor.predict(advisor.best()).shares[:] = 0
    np.testing.assert_equal(saved(advisor), saved(twin))
    advisor.ask()[:] = 1
    np.testing.assert_array_equal(run(advisor, market, 10), run(twin, market, 10))


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    arrays, path = saved(Advisor()), tmp_path / "advisor.npz"
    kind, version = str(arrays.pop("format")), int(arrays.pop("version"))
    save_arrays(path, kind, version + 1, arrays)
    with pytest.raises(ValueError, match="newer"):
        Advisor.load(path)
    for damage in ({"start": np.zeros(3)}, {"start": arrays["start"] * np.nan}, {"counts": np.ones((2, 8))}):
        save_arrays(path, kind, version, arrays | damage)
        with pytest.raises(ValueError, match="damaged"):
            Advisor.load(path)


@pytest.mark.parametrize(
    ("schedule", "counts", "message"),
    [
        ([0, 0, 0], [1, -2, 3], "the count at outcome 1 is negative"),
        ([0, 0, 0], [1, 2, 3, -1], "the number who declined is negative"),
        ([0, 0.2, 0.1], [1, 2, 3], "never fall, but goes from 0.2 at outcome 1 to 0.1"),
        ([0, 0], [1, 2, 3], "schedule must be 3 incentives"),
        ([0, 0, 0], [1, 2], "counts must be 3 numbers"),
        ([0, 0, 0], [0.2, 0.3, 0.5], "not a share"),
        ([0, 0, 0], [0, 0, 0], "needs a provider"),
        ([0, 0, 0], [1, np.nan, 3], "counts must be finite"),
        ([0, 0, 0], [True, 2, 3], "counts must be"),
        ([0, 0, 50], [1, 2, 3], r"within \[-1, 1\]"),
    ],
)
def test_a_bad_round_is_named_and_changes_nothing(schedule, counts, message):
    advisor = Advisor(outcomes=3)
    advisor.tell([0, 0, 0.1], [5, 5, 5])
    before = saved(advisor)
    with pytest.raises(ValueError, match=message):
        advisor.tell(schedule, counts)
    with pytest.raises(ValueError, match=f"row 1 .*{message}"):
        advisor.tell_many([[0, 0, 0], schedule], [[1, 1, 1], counts])
    np.testing.assert_equal(saved(advisor), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Advisor(outcome=3), "did you mean 'outcomes'"),
        (lambda: Advisor(sensitivity=3), "unknown argument 'sensitivity'"),
        (lambda: Advisor(outcomes=101), "outcomes must be at most 100"),
        (lambda: Advisor(seed=-1), "seed must be"),
        (lambda: Advisor().predict(np.zeros(7), 90), "confidence must be"),
        (lambda: Advisor().plot({}), "schedules must be"),
        (lambda: Advisor(outcomes=2).tell([0, 0], [1, 2, 3], declined=3), "already ends with"),
        (lambda: Advisor(outcomes=2).tell_many([[0, 0]], []), "1 rows and counts has 0"),
        (lambda: Advisor().tell_history("rounds.csv"), "read_history"),
    ],
)
def test_a_wrong_argument_names_itself(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_every_way_of_telling_agrees(tmp_path):
    path = tmp_path / "rounds.csv"
    path.write_text("Declined;Round;Count 2;Count 1;Incentive 1;Incentive 2\r\n3;1;9;4;-0,15;0,1\r\n", "utf-8-sig")
    advisors = [Advisor(outcomes=2) for _ in range(4)]
    advisors[0].tell([-0.15, 0.1], [4, 9, 3])
    advisors[1].tell((-0.15, np.float32(0.1)), np.array([4, 9]), declined=3)
    advisors[2].tell_many(pd.DataFrame([[-0.15, 0.1]]), pd.DataFrame([[4, 9, 3]]))
    advisors[3].tell_history(read_history(path))
    for advisor in advisors[1:]:
        np.testing.assert_equal(saved(advisor), saved(advisors[0]))


@pytest.mark.parametrize("text", ["", "\n", HEADER])
def test_an_empty_history_gives_the_opening_schedule(tmp_path, text):
    (tmp_path / "rounds.csv").write_text(text)
    advisor = Advisor(outcomes=2)
    advisor.tell_history(read_history(tmp_path / "rounds.csv"))
    advisor.tell_many([], [])
    np.testing.assert_array_equal(advisor.ask(), Advisor(outcomes=2).ask())
    assert advisor.ask()[1] > advisor.ask()[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "0,0,1,2,0\n\n0,0,1,-2,0\n", "line 4: the count at outcome 1 is negative"),
        (HEADER + "0,0,1,2,0\n0.2,0.1,1,2,0\n", "line 3: schedule must never fall"),
        (HEADER + "0,0,1,2,0\n0,0,1,2\n", "line 3 ends in column 4"),
        ("incentive_0,incentive_1,count_0\n0,0,1\n", "count_1 is missing"),
        ("incentive_0,incentive_2,count_0,count_2\n0,0,1,1\n", "incentive_1 is missing"),
        ("incentive_0,incentive_1,count_0,count_1,count_1\n0,0,1,1,1\n", "'count_1' twice"),
        ("incentive_0,incentive_1,count_0,count_1,left\n0,0,1,1,1\n", "unknown column 'left'"),
        ("0.1,0.2,7,3\n", "no header"),
        ("incentive_0,incentive_1,incentive_2,count_0,count_1,count_2\n0,0,0,1,1,1\n", "line 2: schedule must be 2"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(tmp_path, text, message):
    (tmp_path / "rounds.csv").write_text(text)
    advisor = Advisor(outcomes=2)
    with pytest.raises(ValueError, match=rf"rounds\.csv.*{message}"):
        advisor.tell_history(read_history(tmp_path / "rounds.csv"))
    np.testing.assert_equal(saved(advisor), saved(Advisor(outcomes=2)))


_round = st.tuples(
    st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(sorted),
    st.lists(st.integers(0, 3) | st.integers(0, 10**12), min_size=4, max_size=4).filter(any),
)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(_round, max_size=8), st.sampled_from([(-1, 1), (0, 0.1), (-0.3, 0)]))
def test_any_valid_history_gives_sound_advice(rounds, incentive_range):
    advisor = Advisor(outcomes=3, incentive_range=incentive_range)
    for schedule, counts in rounds:
        advisor.tell(schedule, counts)
    offer = advisor.ask()
    forecast = advisor.predict(offer)
    assert incentive_range[0] <= offer[0] <= offer[1] <= offer[2] <= incentive_range[1]
    np.testing.assert_array_equal(offer, offer.round(1))
    assert forecast.shares.min() >= 0
    assert forecast.shares.sum() == pytest.approx(1)
    assert forecast.reward == pytest.approx(forecast.shares[:3] @ ([0, 0.5, 1] - 0.5 * abs(offer)))
    assert forecast.reward_interval[0] - 1e-12 <= forecast.reward <= forecast.reward_interval[1] + 1e-12


def test_names_in_a_picture_stay_text():
    name = r"_pay $5 or $\broken{"
    figure = Advisor().plot({name: np.zeros(7)})
    figure.savefig(io.BytesIO(), format="png")
    assert [label.get_text() for label in figure.axes[2].get_yticklabels()] == [name]


def test_the_example_prints_the_advisors_offer(monkeypatch, capsys, tmp_path):
    advisor, sample = Advisor(outcomes=5, incentive_range=(0, 1)), EXAMPLES / "past_rounds.csv"
    advisor.tell_history(read_history(sample))
    monkeypatch.setattr(sys, "argv", ["next_schedule.py", str(sample), "--incentive-range", "0", "1"])
    runpy.run_path(str(EXAMPLES / "next_schedule.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [float(word) for word in lines[1].removeprefix("Offer next:").split()] == advisor.ask().tolist()
    assert f"expected reward {advisor.predict(advisor.ask()).reward:.3f}, 90% interval" in lines[2]
    monkeypatch.setattr(sys, "argv", ["next_schedule.py", str(tmp_path / "missing.csv")])
    with pytest.raises(SystemExit, match=r"error: .*missing\.csv"):
        runpy.run_path(str(EXAMPLES / "next_schedule.py"), run_name="__main__")
