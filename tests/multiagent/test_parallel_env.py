import copy
import pickle

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from naive_market import market_arguments, own_terms, with_ladders
from pettingzoo.test import parallel_api_test, parallel_seed_test

from incentive_env import IncentiveEnv
from incentive_env.multiagent import parallel_env

BY_HAND = {
    "costs": [[0.0, 0.1], [0.05, 0.3]],
    "outcome_probs": np.eye(2),
    "utility": [0, 2],
    "incentive_range": [0, 1],
    "outside_option": 0.02,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"preset": "workforce"},
        {"preset": "contracts", "arrivals": None, "providers": 5},
        {"preset": "drift", "action_mode": "adjust", "observation_mode": "level"},
        {"best_responders": [0]} | BY_HAND,
    ],
)
def test_pettingzoos_own_tests_pass(arguments):
    parallel_api_test(parallel_env(horizon=20, **arguments), num_cycles=50)
    parallel_seed_test(lambda: parallel_env(horizon=20, **arguments), num_cycles=50)


@given(market_arguments() | with_ladders(own_terms()), st.integers(0, 2**64), st.sampled_from(["all", [0], []]))
def test_best_responses_give_the_gymnasium_envs_steps(arguments, seed, best_responders):
    if best_responders != "all":
        arguments.pop("arrivals", None)
    game, env = parallel_env(best_responders, **arguments), IncentiveEnv(**arguments)
    observations, _ = game.reset(seed=seed)
    assert data_equivalence(observations["principal"], env.reset(seed=seed)[0], exact=True)
    env.action_space.seed(0)
    in_force = np.zeros(env.action_space.shape, env.action_space.dtype)
    while game.agents:
        market, (observation, reward, _, truncated, info) = env.market, env.step(in_force)
        in_force, best = env.action_space.sample(), market.respond(info["schedule"])
        actions = {"principal": in_force}
        for name in game.agents[1:]:
            index = int(name.removeprefix("provider_"))
            actions[name] = best[index] % game.action_space(name).n
            assert observations[name] in game.observation_space(name)
            np.testing.assert_array_equal(observations[name], np.float32([*market.costs[index], *info["schedule"]]))
        observations, rewards, _, truncations, infos = game.step(actions)
        ours = observations["principal"], rewards["principal"], truncations["principal"], infos["principal"]
        assert data_equivalence(ours, (observation, reward, truncated, info), exact=True)


def test_a_provider_earns_utility_less_cost_under_the_schedule_in_force():
    game = parallel_env(**BY_HAND)
    game.reset(seed=0)

    def rewards(schedule, *efforts):
        return list(game.step(dict(zip(game.agents, [schedule, *efforts], strict=True)))[1].values())

    assert rewards([0.1, 0.4], 1, 0) == pytest.approx([0.5, -0.1, -0.05])
    assert rewards([0.1, 0.4], 0, 1) == pytest.approx([(-0.05 + 0.8) / 2, 0.2, 0.5])
    assert rewards([0, 0], 2, 1) == pytest.approx([0.8 / 2, 0.02, 0.5])


@pytest.mark.parametrize(("outside_option", "earned"), [(0.02, 0.02), (None, 0.5)])
def test_an_absent_providers_action_is_ignored(outside_option, earned):
    game = parallel_env(
        **BY_HAND | {"turnout": 0.5, "fatigue": 2, "outside_option": outside_option, "utility": [0.5, 2]}
    )
    game.reset(seed=0)
    rewards = game.step({"principal": [0, 0], "provider_0": 1, "provider_1": 1})[1]
    assert list(rewards.values()) == pytest.approx([1 / 2, 0.5 - 2 * 0.1, earned])


@pytest.mark.parametrize(("effort", "rungs"), [(0, [0.95, 0.05]), (1, [0.05, 0.95]), (2, [0.05, 0.05])])
def test_the_ladders_follow_the_efforts_that_providers_choose(effort, rungs):
    ladders = {"turnout": [0.9, 1], "fatigue": [1, 2], "rungs": 2, "pace": 0.5, "costs": [[0, 0.1]], "horizon": 3000}
    game, seen = parallel_env(**BY_HAND | ladders), []
    game.reset(seed=0)
    while game.agents:
        game.step({"principal": [0, 0], "provider_0": effort})
        seen.append(list(game.market.state.values()))
    assert np.mean(seen, axis=0) == pytest.approx(rungs, abs=0.03)


def test_providers_earnings_match_the_outcomes_that_the_principal_sees():
    game, schedule = parallel_env(costs=np.zeros((40, 7)), utility=[-1, 1]), np.arange(7) / 10
    game.reset(seed=0)
    actions = {"principal": schedule} | {name: index % 7 for index, name in enumerate(game.agents[1:])}
    game.step(actions)
    observations, rewards, *_ = game.step(actions)
    reached = np.rint(10 * np.array(list(rewards.values())[1:])).astype(int)
    np.testing.assert_allclose(np.bincount(reached, minlength=7) / 40, observations["principal"][:7])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"provider_1": 3}, "provider_1's action must be a whole number from 0 to 2"),
        ({"provider_0": -1}, "provider_0's action"),
        ({"provider_0": 0.5}, "provider_0's action"),
        ({"provider_0": True}, "provider_0's action"),
        ({"provider_9": 0}, "unknown .'provider_9'."),
        ({"principal": [0, np.nan]}, "an action must be"),
    ],
)
def test_a_bad_action_is_refused_and_the_episode_goes_on(change, message):
    game, actions = (
        parallel_env(**BY_HAND),
        {"principal": [0, 0.5], "provider_0": np.array(1), "provider_1": np.int8(0)},
    )
    game.reset(seed=0)
    twins = copy.deepcopy(game), pickle.loads(pickle.dumps(game))
    with pytest.raises(ValueError, match=message):
        game.step(actions | change)
    played = [[one.step(actions) for _ in range(2)] for one in (game, *twins)]
    assert data_equivalence(played[:2], played[1:], exact=True)


def test_wrong_use_is_refused():
    with pytest.raises(ResetNeeded):
        parallel_env().step({})
    with pytest.raises(ValueError, match="arrivals cannot go with providers who are agents"):
        parallel_env(preset="contracts")
    for wrong in ([100], "some", 3, [True]):
        with pytest.raises(ValueError, match="best_responders"):
            parallel_env(wrong)
