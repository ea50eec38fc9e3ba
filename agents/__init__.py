"""Principals, and the protocol that trains and scores them."""

from incentive_env.agents.api import evaluate, train
from incentive_env.agents.base import Agent, Policy, Training
from incentive_env.agents.problem import Problem
from incentive_env.agents.saving import load_agent, save_agent
from incentive_env.agents.scores import Evaluation

__all__ = ["Agent", "Evaluation", "Policy", "Problem", "Training", "evaluate", "load_agent", "save_agent", "train"]
