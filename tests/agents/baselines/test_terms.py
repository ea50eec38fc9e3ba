"""Every built-in agent that needs no neural network, on markets in their users' own terms."""

import numpy as np
import pytest

from incentive_env.agents import Agent, evaluate, train
from incentive_env.agents.registry import BUILT_IN

AGENTS = [name for name, where in BUILT_IN.items() if not where.startswith("sb3.")]
COSTS = np.outer(np.linspace(0.05, 0.5, 12), [0, 0.4, 1])
# What each market adds to `market`. Those arguments that are money are multiplied with the rest.
TERMS = {
    "linear utility": {"utility": "linear"},
    "a sigmoid": {"sensitivity": 5.0},
    "the field's conventions": {"utility": "linear", "monotone": False, "ties": "principal", "arrivals": 4},
    "an odd grid": {"utility": "linear", "incentive_range": (-0.15, 0.45), "resolution": 0.03},
    "ladders": {"utility": "linear", "turnout": (0.3, 1), "fatigue": (0.5, 2), "rungs": 3},
    "quality edges": {"sensitivity": 5.0, "quality_models": "naive-0.01", "quality_edges": (2.5, 3.5)},
}


def market(terms, money=1):
    given = {"outcome_values": (0, 0.25, 2), "incentive_range": (-1, 1), "resolution": 0.1, "costs": COSTS} | terms
    for name in ("outcome_values", "incentive_range", "resolution", *(["costs"] if "utility" in terms else [])):
        given[name] = money * np.array(given[name])[()]
    if "sensitivity" in terms:  # A sigmoid's utility, and so its costs, are no money.
        given["sensitivity"] /= money
    return given | {"cost_weight": 1, "horizon": 100}


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_scores_the_same_in_any_unit_of_money(name, terms):
    settings = {"episodes": 2} if name == "fixed" else {}
    small, large = (
        evaluate(train(name, steps=100, settings=settings, **market(TERMS[terms], money)), episodes=2).score
        for money in (1, 1000)
    )
    assert large == pytest.approx(small, abs=0.02)
    assert (small == 0) == (name == "none")


OTHER_TERMS = [
    {"monotone": False},
    {"outcome_values": (0, 1, 5)},
    {"arrivals": 3},
    {"incentive_range": (-2, 2), "sensitivity": 5},
]


@pytest.mark.parametrize("other", OTHER_TERMS, ids=lambda other: next(iter(other)))
def test_an_agent_that_may_have_learned_for_some_terms_is_refused_under_others(other):
    class Own(Agent):
        pass

    for kind in (Own, "tabular", "cmaes"):
        with pytest.raises(ValueError, match=f"built for {next(iter(other))}="):
            evaluate(train(kind, outcomes=3), **other)


@pytest.mark.parametrize("other", OTHER_TERMS, ids=lambda other: next(iter(other)))
def test_a_yardstick_that_learned_nothing_plays_under_any(other):
    for name, score in {"none": 0, "oracle": 1, "myopic": 1, "hindsight": 1}.items():
        assert evaluate(train(name, outcomes=3), episodes=1, horizon=3, **other).score == score
