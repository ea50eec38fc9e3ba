"""What the tests of `train.py` share."""

import csv
from pathlib import Path

ROOT = Path(__file__).parent.parent
QUICK = 'agents = ["fixed", "tabular"]\nseeds = 2\nepisodes = 3\n[env]\nhorizon = 30\n'
OWN_AGENTS = """
import numpy as np, pathlib
from incentive_env.agents import Agent

class Labelled(Agent):
    def __init__(self, problem, seed, label="plain", bonus=0.1):
        self.bonus = bonus
    def act(self, observation):
        return np.r_[np.zeros(6), self.bonus]

class Restless(Agent):
    def __init__(self, problem, seed, ends=(0, 1), gain: int = 0.5):
        self.scale = {(0, 1): gain}[ends]
    def act(self, observation):
        return self.scale * np.random.uniform(-1, 1, 7)

class Broken(Agent):
    def act(self, observation):
        if not pathlib.Path("mended").exists():
            raise KeyError("the agent's own fault")
        return np.zeros(7)
"""


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def numbers(folder):
    """Everything in a run's sheets but the times."""
    names = ("results.csv", "episodes.csv", "summary.csv", "differences.csv")
    names = [name for name in names if name != "differences.csv" or (folder / name).exists()]  # One agent has none.
    return [row | {"train_seconds": None} for name in names for row in rows(folder / name)]
