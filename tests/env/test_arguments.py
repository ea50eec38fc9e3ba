import json

import numpy as np
import pytest
from hypothesis import given
from naive_market import market_arguments

from incentive_env import IncentiveEnv, Market
from incentive_env.model.arguments import Arguments

COSTS = [[0.0, 0.1, 0.3], [0.05, 0.2, 0.6]]
PROBS = [[0.7, 0.3], [0.45, 0.55], [0.1, 0.9]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"provider": 5}, "unknown argument 'provider' .did you mean 'providers'"),
        ({"providers": True}, "providers must be a whole number"),
        ({"providers": 2.5}, "providers must be a whole number"),
        ({"providers": "100"}, "providers must be a whole number"),
        ({"providers": 10**9}, "providers must be a whole number from 1 to 10,000,000"),
        ({"providers": 10**7, "efforts": 1000}, "past the limit of 4 GiB"),
        ({"outcomes": 1}, "outcomes must be a whole number from 2"),
        ({"window": 10**9}, "window must"),
        ({"cost_weight": -1}, "cost_weight must be a number from 0"),
        ({"sensitivity": [10, 0]}, "sensitivity must"),
        ({"sensitivity": [10, True]}, "sensitivity must"),
        ({"sensitivity": []}, "sensitivity must"),
        ({"cost_scale": [1, 0]}, r"cost_scale is reversed: write \[0, 1\]"),
        ({"cost_curvature": [0, 1]}, "cost_curvature must lie within"),
        ({"fixed_cost_share": [0, 0.5, 1]}, "fixed_cost_share must be a range"),
        ({"resolution": 0.3}, "incentive_range must end on multiples of resolution"),
        ({"resolution": 5}, "incentive_range must end on multiples of resolution"),
        ({"resolution": 0.0005}, "4,001 points, past the limit of 2,001: use a resolution of 0.001"),
        ({"outcome_values": [0, 10, 5]}, "outcome_values must never fall, but 10 is followed by 5"),
        ({"outcome_values": [0, 1], "outcomes": 3}, "outcomes must agree"),
        ({"utility": "square"}, "utility must be 'linear'"),
        ({"utility": "linear", "sensitivity": 3}, "utility leaves no use for sensitivity"),
        ({"monotone": "no"}, "monotone must be True or False"),
        ({"ties": "agent"}, "ties must be 'lowest' or 'principal'"),
        ({"arrivals": 0}, "arrivals must be a whole number from 1"),
        ({"quality_edges": [3]}, "quality_edges has no use without quality_models"),
        ({"preset": "quality", "quality_edges": [3, 3]}, "quality_edges must rise"),
        ({"preset": "quality", "quality_edges": [3], "standard": 5}, "quality_edges leaves no use for standard"),
        ({"preset": "quality", "quality_edges": [[3], [4]]}, "quality_models has 4, quality_edges has 2"),
        ({"turnout": [1, 0.2]}, "turnout is reversed"),
        ({"turnout": [0.2, 2]}, r"turnout must lie within \[0, 1\]"),
        ({"fatigue": [0, 2]}, "fatigue must lie within"),
        ({"rungs": 5}, "rungs has no use without a ladder"),
        ({"preset": "workforce", "turnout": False, "fatigue": False, "pace": 0.1}, "pace has no use without a ladder"),
        ({"preset": "workforce", "rungs": 21}, "rungs must be a whole number from 2 to 20"),
        ({"preset": "workforce", "pace": 0.6}, "pace must be a number from"),
        ({"preset": "workforce", "pace": 0}, "pace must be a number from"),
        ({"incentive_range": [0.1, 1]}, "incentive_range must hold 0"),
        ({"incentive_range": 0}, "incentive_range must hold 0 and another"),
        ({"incentive_range": [-0.25, 1]}, "incentive_range must end on multiples"),
        (
            {"incentive_range": [-2, 1]},
            "incentive_range reaches 2, but the default sigmoid .* utility=.linear., or a sensitivity",
        ),
        ({"payment": "net"}, "payment must be 'absolute' or 'signed'"),
        ({"render_mode": "ansi"}, "render_mode must be"),
        ({"utility": [0, 1, 1]}, "utility must .* each above the one before"),
        ({"costs": [[0, 1], [0]]}, "costs .* ragged"),
        ({"costs": [[0, 1], [2, 1]]}, "costs must not fall .* row 1"),
        ({"costs": [[0, np.nan]]}, r"costs must be finite.* at \[0, 1\]"),
        ({"costs": "missing.csv"}, "costs names a file that cannot be read"),
        ({"outcome_probs": [[70, 30], [10, 90]]}, "outcome_probs .* not percentages"),
        ({"outcome_probs": [[0.3, 0.3, 0.3], [0, 0, 1]]}, "outcome_probs .* row 0 .* sums to 0.9"),
        ({"outcome_probs": [[1.1, -0.1], [0, 1]]}, "outcome_probs must not be negative"),
        ({"provider_types": [0, 1]}, "provider_types must be from 0 to 0"),
        ({"provider_types": [0.5]}, "provider_types must hold whole numbers"),
        ({"cost_drift": True}, "cost_drift must be a range .* or False"),
        ({"cost_drift": [0, 1]}, "cost_drift must lie within"),
        ({"effectiveness_drift": [0.5, 2]}, "effectiveness_drift must lie within"),
        ({"shift_rate": 0.1}, "shift_rate has no trait to shift"),
        ({"costs": COSTS, "providers": 3}, "providers must agree, but costs gives 2, providers gives 3"),
        ({"costs": COSTS, "outcome_probs": PROBS[:2]}, "efforts must agree"),
        ({"costs": COSTS, "cost_scale": 1}, "costs leaves no use for cost_scale"),
        ({"costs": COSTS, "population_seed": 0}, "costs leaves no use for population_seed"),
        ({"outcome_probs": PROBS, "concentration": 20}, "no use for concentration"),
        ({"utility": [0, 1], "offset": 0}, "utility leaves no use for offset"),
        ({"sensitivity": [1, 2], "offset": [0, 0, 0]}, "sensitivity has 2, offset has 3"),
        ({"standard": 4}, "standard has no use without quality_models"),
        ({"quality_models": ["naive-0.02"]}, "quality_models names neither a bundled model"),
        ({"quality_models": [3]}, "quality_models must list"),
        ({"preset": "quality", "evaluations": [1, 50]}, "evaluations reach 50"),
        ({"preset": "quality", "evaluations": [4, 2]}, "evaluations must be"),
        ({"preset": "quality", "efforts": 41}, "efforts is 41"),
        ({"preset": "quality", "standard": 1}, "standard must be above baseline"),
    ],
)
def test_a_wrong_argument_names_itself_in_one_line(arguments, message):
    with pytest.raises(ValueError, match=message) as error:
        IncentiveEnv(**arguments)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("wrong", [np.nan, np.inf, True, "wrong", {"a": 1}, [[[[1]]]], np.full(2, np.nan), 10**400])
@pytest.mark.parametrize("name", Arguments.model_fields)
def test_no_argument_takes_nonsense(name, wrong):
    if (name, str(wrong)) == ("population_seed", str(10**400)):
        wrong = -1
    if name == "monotone" and wrong is True:
        wrong = 1
    with pytest.raises(ValueError, match=name):
        Arguments.parse({name: wrong})


@given(market_arguments())
def test_the_json_form_and_the_resolved_form_give_the_same_market(arguments):
    market = Market(seed=0, **arguments)
    resolved = json.loads(json.dumps(market.arguments.resolved(), default=np.ndarray.tolist))
    twin = Market(seed=0, **resolved)
    np.testing.assert_array_equal(twin.costs, market.costs)
    np.testing.assert_array_equal(twin.outcome_probs, market.outcome_probs)
    assert twin.optimum().reward == market.optimum().reward


def test_arguments_that_hold_tables_can_be_compared():
    def parsed(**changes):
        return Arguments.parse({"costs": COSTS, "outcome_probs": PROBS} | changes)

    assert parsed() == parsed(costs=np.array(COSTS), window=5)
    assert parsed() != parsed(costs=np.multiply(COSTS, 2))
    assert parsed() != parsed(outcome_probs=[PROBS, PROBS])
    assert parsed() != Arguments.parse({})


def test_numpy_numbers_are_numbers():
    arguments = {"providers": np.int32(3), "resolution": np.float32(0.1), "incentive_range": np.float32([-0.3, 0.7])}
    market = Market(seed=np.uint64(1), cost_weight=np.array(1), cost_drift=np.False_, **arguments)
    assert market.arguments.incentives.tolist() == [level / 10 for level in range(-3, 8)]


def test_tables_can_name_csv_files_as_spreadsheets_save_them(tmp_path):
    (tmp_path / "costs.csv").write_bytes(
        "\ufeffCosts\r\n\r\nname;low;mid;high\r\nA;0;0,1;0,3\r\nB;0,05;0,2;0,6\r\n".encode()
    )
    (tmp_path / "probs.csv").write_text("effort,fail,pass\nlow,0.7,0.3\nmid,0.45,0.55\nhigh,0.1,0.9\n")
    market = Market(costs=tmp_path / "costs.csv", outcome_probs=str(tmp_path / "probs.csv"))
    assert market.costs.tolist() == COSTS
    np.testing.assert_allclose(market.outcome_probs, PROBS)


def test_a_fault_in_a_file_names_its_line(tmp_path):
    (tmp_path / "costs.csv").write_text("low,high\n0.1,0.2\n\n0.5,0.4\n")
    with pytest.raises(ValueError, match=r"line 4 of .*costs\.csv"):
        Market(costs=tmp_path / "costs.csv")
