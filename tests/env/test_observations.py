import numpy as np
from hypothesis import given
from naive_market import market_arguments

from incentive_env import IncentiveEnv
from incentive_env.agents import Problem


@given(market_arguments())
def test_a_parsed_round_agrees_with_what_was_played(arguments):
    env = IncentiveEnv(**arguments | {"observation_mode": "history"})
    problem = Problem.of(env.arguments)
    env.action_space.seed(0)
    rounds, observations = [problem.parse(env.reset(seed=0)[0])] * problem.window, []
    for _ in range(3):
        observation, reward, _, _, info = env.step(env.action_space.sample())
        rounds.append(seen := problem.parse(observation))
        observations.append(observation)
        window = rounds[-problem.window :]
        assert seen.schedule.tolist() == info["schedule"].tolist()
        earned = seen.counts[:-1] @ problem.payoffs(seen.schedule) / seen.counts.sum()
        np.testing.assert_allclose(earned, reward, atol=1e-9)
        np.testing.assert_allclose(seen.mean_shares, np.mean([each.shares for each in window], axis=0), atol=1e-6)
        np.testing.assert_allclose(seen.mean_schedule, np.mean([each.schedule for each in window], axis=0), 1e-6, 1e-6)
        np.testing.assert_allclose(seen.performance, seen.mean_shares @ np.linspace(0, 1, problem.outcomes), atol=1e-6)
    np.testing.assert_array_equal(problem.parse(observations).counts, [each.counts for each in rounds[-3:]])
