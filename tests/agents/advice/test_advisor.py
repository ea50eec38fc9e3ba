"""`Advisor`'s calls: in a live loop, with wrong input, and saved."""

import copy
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incentive_env import Market
from incentive_env.agents import Advisor, read_history
from incentive_env.support.storage import save_arrays

FINES = {"incentive_range": (-1, 1)}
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
    for seed in range(8):
        advisor, market = Advisor(outcomes=5, seed=seed, **FINES), Market(seed, outcomes=5, outside_option=0.1)
        for part in range(4):
            run(advisor, market, 10, (seed, part))
            low, high = advisor.predict(advisor.ask()).reward_interval
            held.append(low <= market.expected_reward(advisor.ask()) <= high)
        losses.append(market.optimum().reward - market.expected_reward(advisor.best()))
    assert np.mean(held) >= 0.8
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
    advisor, dearer = Advisor(outcomes=4, **FINES), Market(2, outcomes=4, cost_scale=(0.5, 1.5))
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
    advisor = Advisor()
    advisor.tell(advisor.ask(), np.ones(7))
    arrays, path = saved(advisor), tmp_path / "advisor.npz"
    kind, version = str(arrays.pop("format")), int(arrays.pop("version"))
    save_arrays(path, kind, version + 1, arrays)
    with pytest.raises(ValueError, match="newer"):
        Advisor.load(path)
    for damage in (
        {"learner.start": np.zeros(3)},
        {"times": [np.nan]},
        {"counts": np.ones((2, 8))},
        {"description": "{}"},
    ):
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
        (lambda: Advisor(budget=-1), "budget must be"),
        (lambda: Advisor(outcomes=["a", "a"]), "names that differ"),
        (lambda: Advisor(outcomes=["a", "b"], outcome_values=(0, 1, 2)), "number of outcomes must agree"),
        (lambda: Advisor(columns={"rund": "Week"}), "did you mean 'round'"),
        (lambda: Advisor(outcome_values=(0, 9)).best(), "give incentive_range"),
        (lambda: Advisor().market_arguments(), "no rounds"),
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


_round = st.tuples(
    st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(sorted),
    st.lists(st.integers(0, 3) | st.integers(0, 10**12), min_size=4, max_size=4).filter(any),
)


@settings(max_examples=40, deadline=None, derandomize=True)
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


def test_the_picture_shows_todays_schedule_beside_the_advice():
    advisor = Advisor(outcomes=["poor", "$good$"])
    advisor.tell([0, 0.3], [5, 9])
    offered, _, earned = advisor.plot().axes
    assert [label.get_text() for label in earned.get_yticklabels()] == [
        "today",
        "advice",
        "offer next",
        "no incentives",
    ]
    assert offered.lines[0].get_ydata().tolist() == [0, 0.3]
    assert [label.get_text() for label in offered.get_xticklabels()] == ["poor", "$good$"]


def test_an_advisor_and_a_forecast_print_as_what_they_are():
    advisor = Advisor(outcome_values=(0, 50), incentive_range=(0, 20), budget=1500)
    advisor.tell([0, 10], [10**6, 10**6])
    assert repr(advisor) == "Advisor(2 outcomes, pay from 0 to 20 in steps of 1, a budget of 1,500, 1 round)"
    assert repr(advisor.predict([0, 10])).startswith("Forecast(schedule [0, 10]: reward 20 (20 to 20), spend 10,0")


def test_tables_with_our_names_are_read_by_those_names():
    frame = pd.DataFrame(
        {"declined": [7, 3], "count_1": [20, 9], "count_0": [1, 4], "round": [2, 1], "incentive_1": [0.3, 0.1]}
    ).assign(incentive_0=0)
    by_band = frame.rename(columns={"count_0": "bad", "count_1": "good"})[["declined", "good", "bad"]]
    advisors = [Advisor(outcomes=["bad", "good"]) for _ in range(6)]
    advisors[0].tell_many([[0, 0.1], [0, 0.3]], [[4, 9, 3], [1, 20, 7]])
    advisors[1].tell_history(frame)
    advisors[2].tell_many(frame, frame)
    advisors[3].tell_many(frame[["incentive_1", "incentive_0"]][::-1], frame[["declined", "count_0", "count_1"]][::-1])
    advisors[4].tell_many(frame.set_index("round")[["incentive_0", "incentive_1"]], by_band)
    for row in (1, 0):
        advisors[5].tell(frame.loc[row, ["incentive_1", "incentive_0"]], by_band.loc[row])
    for advisor in advisors[1:]:
        np.testing.assert_equal(saved(advisor), saved(advisors[0]))
    with pytest.raises(ValueError, match="unknown column 'left'"):
        advisors[0].tell_many(frame, frame.rename(columns={"declined": "left"}))


@pytest.mark.parametrize(
    ("rules", "schedule", "grid"),
    [
        ({}, [0, 0.3], ((0, 1), 0.1)),
        ({}, [np.float32(-0.2), 0.3], ((-0.2, 1), 0.1)),
        ({}, [-0.25, 0.3], ((-0.25, 1), 0.05)),
        ({}, [-0.257, 0.3], ((-0.25, 1), 0.01)),
        ({"resolution": 0.1}, [-0.25, 0.3], ((-0.2, 1), 0.1)),
        ({"incentive_range": (-1, 1)}, [0, 0.257], ((-1, 1), 0.1)),
        ({"outcome_values": (0, 99)}, [0, 50], ((0, 50), 2.5)),
        ({"outcome_values": (0, 99)}, [-15, 80], ((-15, 80), 5)),
        ({"outcome_values": (0, 99)}, [0, 47], ((0, 47), 1)),
        ({"outcome_values": (0, 9)}, [0, 0.4], ((0, 0.4), 0.02)),
        ({"outcome_values": (0, 99), "incentive_range": (0, 2000)}, [0, 50], ((0, 2000), 100)),
    ],
)
def test_the_rounds_set_a_range_and_a_step_that_were_not_given(rules, schedule, grid):
    advisor = Advisor(outcomes=2, **rules)
    advisor.tell(schedule, [5, 9])
    assert (advisor.rules["incentive_range"], advisor.rules["resolution"]) == grid
    assert advisor.rules["cost_weight"] == (1 if "outcome_values" in rules else 0.5)
    assert Advisor(**advisor.rules).rules == advisor.rules


def test_spend_is_a_rounds_total_pay_for_as_many_providers_as_the_last_had():
    for payment, pay in (("absolute", [0, 0, 30]), ("signed", [-10, 0, 30])):
        advisor = Advisor(outcome_values=(0, 50, 90), payment=payment)
        advisor.tell([-10, 0, 30], [2000, 3000, 4000, 1000])
        advisor.tell([-10, 0, 30], [8, 12, 16, 4])
        forecast = advisor.predict([-10, 0, 30])
        assert forecast.spend == pytest.approx(np.dot([8, 12, 16], pay), rel=0.005)
        assert forecast.spend_interval[0] < np.dot([8, 12, 16], pay) < forecast.spend_interval[1]


def test_a_budget_of_nothing_or_for_unknown_providers_buys_nothing():
    assert not Advisor(outcomes=2, budget=5).ask().any()
    advisor = Advisor(outcomes=2, budget=0)
    advisor.tell_many([[0, 0], [0, 0.2]], [[30, 1], [2, 29]])
    assert not advisor.best().any()


def test_a_long_history_takes_no_more_room_than_a_short_one():
    rng, advisor = np.random.default_rng(0), Advisor(outcomes=2)
    bonuses = rng.integers(4, size=20_000) / 10
    successes = rng.binomial(3, 0.2 + 2 * bonuses)
    advisor.tell_many(np.column_stack([0 * bonuses, bonuses]), np.column_stack([3 - successes, successes]))
    assert len(saved(advisor)["counts"]) == 204
    assert advisor.rounds == advisor.findings.rounds == 20_000
    assert advisor.predict([0, 0.3]).shares[1] == pytest.approx(0.8, abs=0.01)
