import numpy as np
import pytest

from incentive_env.agents import evaluate, load_agent, save_agent, train


def play(agent, reward_of, steps):
    for _ in range(steps):
        action = agent.act(None)
        agent.learn(None, action, reward_of(action), None)


@pytest.mark.parametrize("diagonal", [True, False])
def test_it_finds_the_top_of_a_bowl(diagonal):
    agent, top = train("cmaes", outcomes=3, settings={"diagonal": diagonal}), np.array([-0.4, 0.1, 0.3])
    play(agent, lambda action: -((action - top) ** 2).sum(), 400)
    np.testing.assert_allclose(agent.mean, top, atol=0.02)


def test_a_drop_in_reward_restarts_the_search_halfway_to_zero():
    agent, top = train("cmaes", outcomes=2), np.array([-0.4, 0.6])
    play(agent, lambda action: -((action - top) ** 2).sum(), 200)
    np.testing.assert_allclose(agent.mean, top, atol=0.01)
    play(agent, lambda action: -1.0, agent.population)
    np.testing.assert_allclose(agent.mean, top / 2, atol=0.01)


def test_restarts_help_under_drift():
    never = train("cmaes", "IncentiveDrift-v0", outcomes=4, settings={"restart_drop": 1e9})
    scores = [
        evaluate(agent, "IncentiveDrift-v0", episodes=16, split="validation", outcomes=4).score
        for agent in ("cmaes", never)
    ]
    assert scores[0] > scores[1]


@pytest.mark.parametrize("arguments", [{}, {"outcomes": 2}, {"incentive_range": (0, 1)}])
def test_it_learns_a_market(arguments):
    assert evaluate("cmaes", episodes=3, split="validation", **arguments).final_score > 0.85


def test_a_long_run_on_a_flat_reward_stays_finite():
    agent = train("cmaes", outcomes=2)
    play(agent, lambda action: 0.0, 20_000)
    assert np.isfinite(agent.act(None)).all()


@pytest.mark.parametrize(("outcomes", "population"), [(2, 200), (7, 100), (7, 500)])
def test_a_large_population_finds_the_top_too(outcomes, population):
    agent, top = train("cmaes", outcomes=outcomes, settings={"population": population}), np.linspace(0, 0.1, outcomes)
    with np.errstate(invalid="raise"):
        play(agent, lambda action: -((action - top) ** 2).sum(), 15 * population)
    np.testing.assert_allclose(agent.mean, top, atol=0.01)


def test_a_saved_agent_keeps_its_mean(tmp_path):
    agent = train("cmaes", steps=100)
    save_agent(agent, tmp_path / "agent.npz")
    assert agent.mean.any()
    np.testing.assert_array_equal(load_agent(tmp_path / "agent.npz").mean, agent.mean)
