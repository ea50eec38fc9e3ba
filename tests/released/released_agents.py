"""A user's own agents, whose saved files hold pickles of our classes."""

import numpy as np

from incentive_env.agents import Advisor, Agent


class Stubborn(Agent):
    """Raises its stakes while it trains, and then never again."""

    def __init__(self, problem, seed, slope: tuple = (-1, 0.3)):
        super().__init__(problem, seed)
        self.notes = {"problem": problem, "slope": slope, "rewards": []}

    def act(self, observation):
        stakes = min(len(self.notes["rewards"]), 6) / 10
        return stakes * np.linspace(*self.notes["slope"], self.notes["problem"].outcomes)

    def learn(self, observation, action, reward, next_observation):
        self.notes["rewards"].append(reward)


class Advised(Agent):
    def __init__(self, problem, seed):
        super().__init__(problem, seed)
        self.advisor = Advisor(outcomes=problem.outcomes, incentive_range=problem.incentive_range)

    def act(self, observation):
        return self.advisor.ask()

    def learn(self, observation, action, reward, next_observation):
        shares = next_observation[: self.problem.outcomes]
        self.advisor.tell(action, np.rint(shares * self.problem.providers))
