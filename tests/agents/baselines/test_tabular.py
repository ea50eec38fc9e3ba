from collections import Counter

import numpy as np
import pytest

from incentive_env.agents import evaluate, train
from incentive_env.agents.baselines.tabular import softmax

SMALL = {"outcomes": 2, "incentive_range": [0, 0.2]}


def test_softmax_on_literal_numbers():
    np.testing.assert_allclose(softmax(np.array([1.0, 2.0, 3.0]), 1), [0.09003057, 0.24472847, 0.66524096], atol=1e-8)
    np.testing.assert_allclose(softmax(np.array([900, 900.001]), 0.001), [0.26894142, 0.73105858], atol=1e-8)


@pytest.mark.parametrize(("recency", "unseen"), [(1, 0.5), (0, 0.75)])
def test_the_update_on_literal_numbers(recency, unseen):
    agent = train("tabular", settings={"recency": recency}, **SMALL)
    agent.learn(0, 0, 1.0, 0)
    assert agent.q == {(0, (0, 0)): pytest.approx(0.3)}
    agent.learn(0, 0, 0.5, 3)
    agent.learn(3, 0, 0.0, 3)
    assert agent.q == {(0, (0, 0)): pytest.approx(0.36), (3, (0, 0)): pytest.approx(0.7 * unseen)}


def test_it_picks_among_distinct_neighbours_by_softmax():
    agent = train("tabular", settings={"temperature": 1}, **SMALL)
    agent.q = {(2, (1, 1)): np.log(2), (2, (0, 1)): np.log(5), (2, (2, 2)): 100, (1, (0, 0)): 100}
    moves = Counter()
    for _ in range(8000):
        agent.reset(2)
        moves[agent.act(2)] += 1
    assert {move: count / 8000 for move, count in moves.items()} == pytest.approx(
        {0: 1 / 8, 1: 2 / 8, 3: 5 / 8}, abs=0.02
    )


def test_it_plays_alike_in_every_mode():
    usual = evaluate("tabular", episodes=2, horizon=200)
    other = evaluate("tabular", episodes=2, horizon=200, action_mode="schedule", observation_mode="history")
    np.testing.assert_array_equal(usual.schedule_curve, other.schedule_curve)


def test_it_reproduces_the_papers_figure_2():
    result = evaluate("tabular", episodes=10, split="validation")
    assert result.performance_curve[0] < 0.5
    assert result.final_performance >= 0.92
    assert result.final_score >= 0.9
    assert result.schedule_curve[-1, 0] < -0.3 < 0 < result.schedule_curve[-1, -1]
