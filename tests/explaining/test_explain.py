import inspect
import pydoc

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_market import NaiveMarket, market_arguments, own_terms, with_ladders

from incentive_env import IncentiveEnv, IncentiveVectorEnv, Market
from incentive_env.model.arguments import Arguments
from incentive_env.multiagent import parallel_env

BY_HAND = {
    "preset": "contracts",
    "costs": [[0, 0.1], [0, 0.3], [0.2, 0.9], [0, 0.7]],
    "outside_option": 0,
}


@given(market_arguments(6) | with_ladders(own_terms()), st.integers(0, 2**64 - 1))
def test_an_explanation_agrees_with_the_naive_model(arguments, seed):
    market = Market(seed=seed, **arguments)
    naive = NaiveMarket(arguments, market.costs, market.traits)
    schedule = (grid := naive.grid())[seed % len(grid)]
    ((efforts,), (reward,)), seen = naive.play(schedule, market.state["turnout"]), market.explain(schedule)
    shares, earned = np.zeros((len(efforts), naive.outcomes)), []
    for provider, (kind, effort) in enumerate(zip(naive.kinds, efforts, strict=True)):
        if effort < 0:
            earned.append(arguments.get("outside_option", naive.utility(kind, 0.0)))
        else:
            shares[provider] = naive.probs[kind % len(naive.probs), effort]
            earned.append(shares[provider] @ naive.utility(kind, schedule) - market.costs[provider, effort])
    shares, paid = shares.mean(axis=0), schedule if arguments["payment"] == "signed" else abs(schedule)
    np.testing.assert_allclose(seen.shares, shares, atol=1e-12)
    np.testing.assert_allclose(
        [seen.declined, *seen.effort_shares],
        np.bincount(efforts + 1, minlength=market.costs.shape[1] + 1) / len(efforts),
    )
    totals = seen.performance, seen.incentive_cost, seen.reward, seen.provider_utility
    assert totals == pytest.approx((shares @ naive.values, shares @ paid, reward, np.mean(earned)), abs=1e-8)


def test_it_prints_as_a_table():
    seen = Market(**BY_HAND).explain([0, 0.5])
    assert [line.split() for line in repr(seen).splitlines() if line] == [
        ["outcome", "worth", "incentive", "share"],
        ["0", "0.3", "0", "35.0%"],
        ["1", "1", "0.5", "40.0%"],
        ["effort", "share"],
        ["0", "25.0%"],
        ["1", "50.0%"],
        ["per", "provider", "expected"],
        ["declined", "0.25"],
        ["performance", "0.505"],
        ["incentive_cost", "0.2"],
        ["reward", "0.305"],
        ["provider_utility", "0.1"],
    ]
    assert "<tr><td>1</td><td>1</td><td>0.5</td><td>40.0%</td></tr>" in seen._repr_html_()
    assert len(repr(Market(outcomes=500).explain(np.zeros(500))).splitlines()) < 50


def test_the_picture_holds_the_schedule_and_the_optimums():
    market = Market(seed=0, preset="workforce", outcomes=3).in_state(0, 4)
    figure = market.plot([0, 0, 0.5])
    best = market.long_run_optimum().schedules[0, 4].tolist()
    assert [line.get_ydata().tolist() for line in figure.axes[0].lines[:2]] == [[0, 0, 0.5], best]
    assert [bar.get_height() for bar in figure.axes[2].patches[:3]] == market.explain([0, 0, 0.5]).shares.tolist()
    assert Market(**BY_HAND).plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("kind", [Market, IncentiveEnv, IncentiveVectorEnv, parallel_env])
def test_help_and_the_signature_list_every_argument_with_its_meaning(kind):
    parameters, text = inspect.signature(kind).parameters, pydoc.render_doc(kind)
    for name, field in Arguments.model_fields.items():
        assert parameters[name].default == field.default
        assert len(field.description) > 20
        assert field.description in text


def test_envs_and_markets_print_as_what_they_are():
    env = gymnasium.make("incentive_env:IncentiveContracts-v0", horizon=9, costs=np.zeros((30, 2)))
    sizes = "providers=30, outcomes=2, efforts=2"
    assert repr(env) == str(env) == f"IncentiveEnv(preset='contracts', {sizes}, horizon=9, costs=<30 x 2 table>)"
    assert repr(IncentiveVectorEnv(3)) == "IncentiveVectorEnv(preset='standards', num_envs=3)"
    assert repr(parallel_env([0], providers=4)).endswith("(preset='standards', providers=4, provider_agents=3)")
    market = Market(preset="workforce", fatigue=False).in_state(2, 0)
    assert repr(market) == "Market(preset='workforce', fatigue=False, state={'turnout': 2, 'fatigue': 0})"
