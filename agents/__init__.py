"""Principals, and the protocol that trains and scores them."""

from incentive_env.agents.advice.advisor import Advisor
from incentive_env.agents.advice.forecast import Forecast
from incentive_env.agents.advice.records.history import read_history
from incentive_env.agents.advice.scheme import read_scheme
from incentive_env.agents.base import Agent, Policy, Training
from incentive_env.agents.evaluation.api import evaluate, train
from incentive_env.agents.evaluation.scores import Evaluation
from incentive_env.agents.problem import Problem
from incentive_env.agents.saving import load_agent, save_agent

__all__ = [
    "Advisor",
    "Agent",
    "Evaluation",
    "Forecast",
    "Policy",
    "Problem",
    "Training",
    "evaluate",
    "load_agent",
    "read_history",
    "read_scheme",
    "save_agent",
    "train",
]
