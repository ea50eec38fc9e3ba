"""One rule scores every env, and a market whose optimum is out of reach goes without regret."""

import pickle

import numpy as np
import pytest

from incentive_env import IncentiveEnv, Market
from incentive_env.agents import Evaluation, Policy, evaluate, train
from incentive_env.agents.episodes import held_out, obstacle_of
from incentive_env.agents.evaluation.play import play
from incentive_env.agents.seeds import market_seed
from incentive_env.engine import optimum
from incentive_env.model.arguments import Arguments

WORKFORCE = "IncentiveWorkforce-v0"
SMALL = {"providers": 12, "outcomes": 3, "rungs": 3, "pace": 0.5}


def wavering(observation):
    """Its schedule depends on the last round's luck."""
    return np.array([-0.2, 0, 0.6]) * observation[..., 2:3] + 0.1


class Wavering(Policy):
    def act_in_all(self, observations):
        return wavering(observations)


def by_hand(act, episodes, **arguments):
    """Episodes x steps: each step's regret, and its rungs."""
    env, regrets, rungs = IncentiveEnv(**arguments), [], []
    for index in range(episodes):
        observation, _ = env.reset(seed=market_seed("test", index))
        for _ in range(env.arguments.horizon):
            market = env.market
            observation, *_, info = env.step(act(observation))
            regrets.append(market.regret(info["schedule"]))
            rungs.append(list(market.state.values()))
    return np.reshape(regrets, (episodes, -1)), np.reshape(rungs, (episodes, -1, 2))


@pytest.mark.parametrize(
    "arguments",
    [
        {"preset": "workforce", **SMALL},
        {"preset": "workforce", **SMALL, "turnout": False, "arrivals": 4},
        {"preset": "workforce", **SMALL, "fatigue": False, "monotone": False},
        {"preset": "drift", "outcomes": 3, "shift_rate": 0.2},
    ],
)
@pytest.mark.parametrize("agent", [wavering, Wavering])
def test_regret_is_the_sum_of_the_markets_own_at_each_step(agent, arguments):
    regrets, rungs = by_hand(wavering, 3, horizon=30, **arguments)
    zero_regrets, _ = by_hand(lambda observation: np.zeros(3), 3, horizon=30, **arguments)
    given = {name: value for name, value in arguments.items() if name != "preset"}
    result = evaluate(agent, f"Incentive{arguments['preset'].title()}-v0", episodes=3, horizon=30, **given)
    np.testing.assert_allclose(result.regrets, regrets.sum(axis=1))
    np.testing.assert_allclose(result.zero_regrets, zero_regrets.sum(axis=1))
    assert result.final_score == pytest.approx(1 - regrets[:, -3:].sum() / zero_regrets[:, -3:].sum())
    np.testing.assert_allclose(result.regret_curve_deviation, regrets.cumsum(axis=1).std(axis=0, ddof=1), atol=1e-12)
    np.testing.assert_array_equal(result.first_rungs, rungs[0])


def test_a_long_episode_with_ladders_is_scored_at_every_step_and_drawn_at_some():
    regrets, rungs = by_hand(wavering, 1, preset="workforce", horizon=2003, **SMALL)
    result = evaluate(Wavering, WORKFORCE, episodes=1, horizon=2003, **SMALL)
    np.testing.assert_allclose(result.regret_curve, regrets[0].cumsum()[result.steps - 1])
    np.testing.assert_array_equal(result.first_rungs, rungs[0, result.steps - 1])
    assert len(result.first_schedules) == len(result.steps) == 1002


def test_regret_with_ladders_adds_up_to_the_reward_lost():
    result = evaluate(Wavering, WORKFORCE, episodes=8, horizon=4000, **SMALL)
    best = [Market(int(seed), preset="workforce", **SMALL).long_run_optimum().reward for seed in result.market_seeds]
    gaps = best - result.rewards - result.regrets / 4000
    assert abs(gaps.mean()) < 4 * gaps.std() / 8**0.5 < 0.1 * result.regret / 4000


def test_episodes_can_be_sent_to_a_worker():
    agent = train(Wavering, WORKFORCE, horizon=9, **SMALL)
    episodes = held_out(agent.trained_on, "test", 2)
    sent = pickle.loads(pickle.dumps(episodes))
    assert play(agent, agent.trained_on, sent).regret == play(agent, agent.trained_on, episodes).regret


def test_a_ladder_with_shifts_gives_rewards_alone():
    given = {"episodes": 2, "horizon": 30, "shift_rate": 0.1, **SMALL}
    for agent in ("myopic", "fixed", "hindsight"):
        result = evaluate(agent, WORKFORCE, **given)
        assert (result.has_regrets, np.isnan(result.score), result.reward > 0) == (False, True, True)
    for oracle in ("oracle", train("oracle", WORKFORCE, **SMALL)):
        with pytest.raises(ValueError, match=r"oracle needs the exact optimum.*shift_rate"):
            evaluate(oracle, WORKFORCE, **given)


def test_a_large_grid_has_regrets_if_the_search_ends():
    result = evaluate("oracle", episodes=1, horizon=2, outcomes=13)
    assert (result.has_regrets, result.score) == (True, 1)


@pytest.fixture
def searches(monkeypatch):
    """The markets that were searched. From the second on, the search passes its limit."""
    searched, solver = [], optimum.Solver.__init__

    def limited(self, *given):
        solver(self, *given)
        searched.append(self)
        self._work_left = -1 if len(searched) > 1 else np.inf

    monkeypatch.setattr(optimum.Solver, "__init__", limited)
    return searched


@pytest.mark.parametrize("env", ["IncentiveStandards-v0", WORKFORCE])
def test_one_failed_search_leaves_every_episode_without_regret(env, searches):
    result = evaluate("none", env, episodes=5, horizon=3, outcomes=3)
    assert np.isnan([*result.regrets, *result.zero_regrets]).all()
    assert (len(searches), np.isfinite(result.reward)) == (2, True)


@pytest.mark.parametrize("agent", ["oracle", "myopic"])
def test_those_who_play_an_optimum_refuse_where_the_search_fails(agent, searches):
    with pytest.raises(ValueError, match=f"agent {agent} needs the exact optimum, but the grid holds"):
        evaluate(agent, episodes=5, horizon=3, outcomes=3)
    assert len(searches) == 2


def test_an_obstacle_that_is_known_spares_the_search(searches):
    arguments = Arguments.parse({"outcomes": 3})
    obstacle = obstacle_of(held_out(arguments, "test", 3))
    assert obstacle_of(held_out(arguments, "validation", 3, obstacle=obstacle)) == obstacle != ""
    assert len(searches) == 2


def test_progress_is_told_within_an_episode_too():
    told = []
    episodes = held_out(Arguments.parse({"preset": "drift", "outcomes": 3}), "test", 2, told.append)
    assert (told == sorted(told), told[-1], obstacle_of(episodes)) == (True, 2, "")
    assert any(0 < done < 1 for done in told)


def test_a_result_that_was_stored_without_rungs_or_spread_opens():
    arrays = evaluate("none", episodes=2, horizon=4).arrays()
    del arrays["first_rungs"], arrays["regret_curve_deviation"]
    result = Evaluation(**arrays)
    assert result.first_rungs.tolist() == [[0, 0]] * 4
    assert np.isnan(result.regret_curve_deviation).tolist() == [True] * 4
