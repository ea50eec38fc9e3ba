import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_market import beta_probs

from incentive_env import Market

SHIFTED = [np.roll([3, 3, 2, 0, 0, 0], shift) / 8 for shift in range(4)]
# From Saig, Talgam-Cohen and Rosenfeld, "Incentivizing Quality Text Generation via Statistical Contracts".
MODEL_COSTS = np.array([1.73, 2.3, 6.1]) * 0.105
PASS_RATES = np.array([0.335, 0.360, 0.530])
SCORES = [[25, 27, 6, 1, 0, 7, 8, 18, 22, 46], [27, 22, 2, 0, 1, 7, 9, 8, 27, 57], [15, 30, 3, 1, 1, 6, 10, 12, 19, 63]]


def one_provider(costs, probs, values=None, **more):
    terms = {"outcome_values": values, "incentive_range": [0, 20]} | more
    return Market(preset="contracts", costs=[costs], outcome_probs=probs, **terms)


def test_three_efforts():
    market = one_provider([0, 1, 2], [[1, 0, 0], [0, 1 / 2, 1 / 2], [0, 1 / 6, 5 / 6]], [0, 1, 7])
    best, linear = market.best_contract(), market.best_contract("linear")
    assert (*best.schedule, best.reward, *best.efforts) == pytest.approx((0, 0, 3, 3.5, 2))
    assert (*linear.schedule, linear.reward, *linear.efforts) == pytest.approx((0, 1 / 4, 7 / 4, 3, 1))


@pytest.mark.parametrize(("kind", "reward"), [("any", 2.951136), ("monotone", 2.8875), ("linear", 2.0125)])
def test_each_restriction_costs_the_principal_something(kind, reward):
    market = one_provider([0, 1, 2, 2.2], SHIFTED, [1, 1.1, 4.9, 5, 5.1, 5.2])
    assert market.best_contract(kind).reward == pytest.approx(reward, abs=5e-7)


@pytest.mark.parametrize("kind", ["any", "monotone", "linear", "threshold"])
def test_a_contract_that_sits_on_a_tie(kind):
    best = one_provider([0, 1 / 6, 1 / 2], [[1, 0], [0.5, 0.5], [0, 1]], [0, 1], ties="lowest").best_contract(kind)
    assert (*best.schedule, best.reward) == pytest.approx((0, 1 / 3, 1 / 3))


def test_the_preset_with_very_many_providers():
    best = Market(seed=0, preset="contracts", providers=400_000).best_contract("threshold")
    assert best.reward == pytest.approx(0.3784, abs=0.001)
    assert best.schedule == pytest.approx([0, 0.35], abs=0.02)


def test_published_contracts_for_language_models():
    passing = one_provider(MODEL_COSTS, np.column_stack([1 - PASS_RATES, PASS_RATES]))
    assert passing.cheapest_contract(2).schedule == pytest.approx([0, 2.353077], abs=5e-7)
    scored = one_provider(MODEL_COSTS, np.divide(SCORES, 160))
    assert scored.cheapest_contract(2, "monotone").schedule == pytest.approx([0] * 9 + [10.64])
    assert scored.cheapest_contract(2, "monotone", "budget").schedule.max() == pytest.approx(6.162333, abs=5e-7)


@st.composite
def instances(draw, most_providers=1):
    """Round numbers make ties common, and beta tables hold chances that HiGHS would drop."""
    rng, money = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 1000, 0.01]))
    providers, efforts, outcomes = (
        draw(st.integers(1, most_providers)),
        draw(st.integers(2, 7)),
        draw(st.integers(2, 6)),
    )
    tables = [
        rng.dirichlet(np.ones(outcomes), (2, efforts)),
        rng.multinomial(4, np.full(outcomes, 1 / outcomes), (2, efforts)) / 4,
        beta_probs(efforts, outcomes, 60),
    ]
    costs = [rng.random((providers, efforts)), rng.integers(5, size=(providers, efforts)) / 4]
    return {
        "preset": "contracts",
        "costs": np.sort(costs[draw(st.integers(0, 1))]) * money,
        "outcome_probs": tables[draw(st.integers(0, 2))],
        "outcome_values": np.sort(rng.integers(draw(st.sampled_from([0, -3])), 9, outcomes)) * money,
        "incentive_range": [draw(st.sampled_from([0, -1])) * money, draw(st.sampled_from([1, 10])) * money],
        "resolution": money,
        "payment": draw(st.sampled_from(["signed", "absolute"])),
        "cost_weight": draw(st.sampled_from([1, 0, 2.5])),
        "outside_option": draw(st.sampled_from([None, 0, 0.5 * money, 4 * money])),
    }


def naive_program(market, effort, monotone, by_budget=False):
    """The least pay or budget for an effort, or None. The variables are the schedule, its charges and the budget."""
    arguments, costs, probs = market.arguments, market.costs[0], np.array(market.outcome_probs, ndmin=3)[0]
    m, unit = arguments.outcomes, arguments.resolution
    pay, charges, budget = np.split(np.eye(2 * m + 1), [m, 2 * m])
    constraints = [((probs - probs[effort]) @ pay, costs - costs[effort]), (pay - charges, 0), (charges - budget, 0)]
    constraints += [(-pay - charges, 0)] * (arguments.payment == "absolute") + [(pay[:-1] - pay[1:], 0)] * monotone
    if arguments.outside_option is not None:
        constraints.append((-probs[[effort]] @ pay, -costs[effort] - arguments.outside_option))
    limits = np.concatenate([np.broadcast_to(limit, len(rows)) for rows, limit in constraints]) / unit
    bounds = [np.divide(arguments.incentive_range, unit)] * m + [(-1, None)] * (m + 1)
    objective = budget[0] if by_budget else probs[effort] @ charges
    result = scipy.optimize.linprog(objective, np.vstack([rows for rows, _ in constraints]), limits, bounds=bounds)
    return result.fun * unit if result.success else None


@pytest.mark.filterwarnings("ignore:incentive_range caps")
@settings(max_examples=120)
@given(instances(), st.sampled_from(["any", "monotone"]))
def test_programs_equal_one_naive_program_for_each_effort(arguments, kind):
    market = Market(**arguments)
    probs, close = np.array(market.outcome_probs, ndmin=3)[0], 1e-5 * arguments["resolution"]
    charged = abs if arguments["payment"] == "absolute" else np.positive
    rewards = [market.expected_reward(np.full(probs.shape[1], arguments["incentive_range"][0]))]
    for effort, row in enumerate(probs):
        pay = naive_program(market, effort, kind == "monotone")
        if pay is None:
            with pytest.raises(ValueError, match=f"no contract .* effort {effort}"):
                market.cheapest_contract(effort, kind)
            continue
        try:
            cheapest = market.cheapest_contract(effort, kind)
        except ValueError:  # The naive program lets an effort fall short by 1e-7, as it may where it ties in cost.
            assert probs[probs > 0].min() < 1e-7
            continue
        values = probs @ cheapest.schedule - market.costs[0]
        assert values[effort] >= values.max() - market.arguments.grid.tie
        rewards.append(cheapest.reward)
        if probs[probs > 0].min() > 1e-7:
            assert row @ charged(cheapest.schedule) == pytest.approx(pay, abs=close)
            assert cheapest.reward == pytest.approx(
                row @ arguments["outcome_values"] - arguments["cost_weight"] * pay, abs=close
            )
            budget = charged(market.cheapest_contract(effort, kind, "budget").schedule).max()
            assert budget == pytest.approx(naive_program(market, effort, kind == "monotone", True), abs=close)
    best = market.best_contract(kind)
    assert best.reward == pytest.approx(max(rewards), abs=close)
    assert market.expected_reward(best.schedule) == pytest.approx(best.reward, abs=1e-6 * close)
    assert kind == "any" or (np.diff(best.schedule) >= 0).all()


@pytest.mark.filterwarnings("ignore:incentive_range caps")
@settings(max_examples=200)
@given(instances(most_providers=12), st.sampled_from(["linear", "threshold"]), st.sampled_from([False, 0.6]))
def test_no_multiple_at_which_two_efforts_meet_beats_the_best_of_a_family(arguments, kind, turnout):
    market = Market(**arguments, turnout=turnout)
    best, (low, high), values = market.best_contract(kind), arguments["incentive_range"], arguments["outcome_values"]
    probs, tried = np.array(market.outcome_probs, ndmin=3)[market.provider_types], []
    for shape in [values] if kind == "linear" else np.triu(np.ones((len(values),) * 2)):
        gains = np.pad(probs @ shape, ((0, 0), (0, 1)))
        costs = np.pad(market.costs, ((0, 0), (0, 1)), constant_values=-(arguments["outside_option"] or 0))
        with np.errstate(all="ignore"):
            meets = ((costs[:, None] - costs[..., None]) / (gains[:, None] - gains[..., None])).ravel()
        multiples = np.r_[
            meets[np.isfinite(meets) & (meets > 0) & (meets < 1e6)], np.linspace(0, high / (shape[-1] or 1), 99)
        ]
        schedules = np.outer(multiples[multiples >= 0], shape)
        tried.append(schedules[(schedules.min(axis=1) >= low) & (schedules.max(axis=1) <= high)])
    assert best.reward >= market.expected_reward(np.vstack(tried)).max() - 1e-7 * arguments["resolution"]
    assert market.expected_reward(best.schedule) == pytest.approx(best.reward, abs=1e-11 * arguments["resolution"])
    assert market.respond(best.schedule).tolist() == best.efforts.tolist()
    if kind == "linear":
        assert np.linalg.matrix_rank([best.schedule, values]) <= 1
    else:
        assert len({0, *best.schedule}) <= 2


def test_the_presets_cap_on_pay_does_not_pass_unnoticed_in_a_textbooks_money():
    textbook = {"costs": [[0, 15]], "outcome_probs": [[0.6, 0.4], [0.2, 0.8]], "outcome_values": [0, 100]}
    with pytest.warns(UserWarning, match="caps pay at its default of 1") as caught:
        assert Market(preset="contracts", **textbook).best_contract().reward == 40
    assert caught[0].filename == __file__
    best = Market(preset="contracts", incentive_range=[0, 1000], **textbook).best_contract()
    assert (*best.schedule, best.reward) == pytest.approx((0, 37.5, 50))


def test_among_equally_good_contracts_the_least_pay_wins():
    market = one_provider([0, 0.1, 0.6], np.eye(3), [0, 1, 1], cost_weight=0)
    for kind in ("any", "monotone", "linear", "threshold"):
        best = market.best_contract(kind)
        assert (best.efforts[0], best.schedule[1]) == pytest.approx((1, 0.1))


def test_a_bound_rules_out_most_of_many_efforts(monkeypatch):
    calls, linprog, efforts = [], scipy.optimize.linprog, np.linspace(0, 1, 300)
    monkeypatch.setattr(scipy.optimize, "linprog", lambda *given, **named: calls.append(1) or linprog(*given, **named))
    market = one_provider(0.6 * efforts**2, beta_probs(300, 12, 4))
    assert market.best_contract().reward >= market.best_contract("threshold").reward - 1e-9
    assert 0 < len(calls) < 60


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Market(providers=1).best_contract(), 'need utility="linear"'),
        (lambda: Market().best_contract("linear"), 'need utility="linear"'),
        (lambda: Market(preset="contracts").best_contract(), "for one provider, but providers is 1,000"),
        (lambda: Market(preset="contracts").cheapest_contract(1), "for one provider"),
        (lambda: one_provider([0, 1], np.eye(2)).best_contract("Linear"), "did you mean 'linear'"),
        (lambda: one_provider([0, 1], np.eye(2)).cheapest_contract(2), "effort must be a whole number from 0 to 1"),
        (lambda: one_provider([0, 1], np.eye(2)).cheapest_contract(1, "linear"), "choose from any, monotone"),
        (lambda: one_provider([0, 1], np.eye(2)).cheapest_contract(1, minimise="risk"), "choose from pay, budget"),
        (lambda: one_provider([0, 21], np.eye(2)).cheapest_contract(1), r"within incentive_range \[0, 20\]"),
    ],
)
def test_what_cannot_be_solved_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("top", [1e6, 1e9])
def test_a_wide_range_does_not_round_a_small_pay_away(top):
    market = one_provider([0, 1], [[1, 0], [0, 1]], [0, 5], incentive_range=[0, top], resolution=top / 10)
    assert market.best_contract().reward == pytest.approx(4)
    assert market.expected_reward([0, 1]) == pytest.approx(4)
    assert market.expected_reward([0, top / 10 + top / 1e6]) == pytest.approx(5 - top / 10 - top / 1e6, abs=1e-6)


def test_a_wide_range_does_not_merge_switches():
    probs = [[1, 0], [0.5, 0.5], [0, 1]]  # The middle effort would take a bonus of 0.4, and the last takes 0.3.
    market = one_provider([0, 0.2, 0.3], probs, [0, 1], incentive_range=[0, 1e9], resolution=1e8)
    for kind in ("linear", "threshold"):
        assert market.best_contract(kind).reward == pytest.approx(0.7)
