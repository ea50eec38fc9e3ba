"""An agent of your own: `python examples/own_agent.py`, or `python train.py --agent examples.own_agent:Climber`."""

import numpy as np

from incentive_env.agents import Agent, Problem, evaluate


class Climber(Agent):
    """Tries a random change, and keeps it if it beats what the schedule in hand has lately earned."""

    def __init__(self, problem: Problem, seed: int, spread: float = 0.07) -> None:
        super().__init__(problem, seed)
        self.spread, self.schedule, self.to_beat = spread, np.zeros(problem.outcomes), -np.inf

    def act(self, observation: np.ndarray) -> np.ndarray:
        return np.sort(self.schedule + self.rng.normal(0, self.spread, self.problem.outcomes))

    def learn(self, observation: np.ndarray, action: np.ndarray, reward: float, next_observation: np.ndarray) -> None:
        self.to_beat -= 0.001  # One lucky round must not stand for ever.
        if reward > self.to_beat:
            self.schedule, self.to_beat = action, reward


if __name__ == "__main__":
    print(evaluate(Climber))
