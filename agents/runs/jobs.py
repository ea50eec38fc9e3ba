"""A job trains one agent on one seed and scores it. It takes and returns values only, so it runs anywhere."""

import io
import random
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from incentive_env.agents.base import Agent
from incentive_env.agents.episodes import Episode
from incentive_env.agents.evaluation.leftovers import leaving_no_trace, noting_leftovers
from incentive_env.agents.evaluation.play import play
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import Recipe
from incentive_env.agents.reporting.summary import Result
from incentive_env.agents.runs.tasks import Logged, Notify, Progress
from incentive_env.agents.saving import load_agent, save_agent
from incentive_env.agents.seeds import agent_seed

CURVE_POINTS = 10

_SECONDS_BETWEEN_NEWS = 0.25


@dataclass(frozen=True)
class Job:
    name: str
    recipe: Recipe
    seed: int
    episodes: list[Episode]
    curve_episodes: list[Episode]  # validation markets, for the learning curve
    saved_agent: bytes | None  # to score instead of training one
    trust: bool  # whether the saved agent may import what it names
    logs: bool  # whether anyone wants the figures for TensorBoard

    def run(self, notify: Notify) -> "Finished":
        _make_repeatable(self)
        with threadpool_limits(1), leaving_no_trace(self.recipe.kind):
            return _train_and_score(self, _Watch(self, notify))


class Finished(NamedTuple):
    result: Result
    saved_agent: bytes


def _make_repeatable(job: Job) -> None:
    """One thread, and seeded global generators, make a job's numbers the same wherever and whenever it runs."""
    random.seed(agent_seed(job.seed))
    np.random.seed(agent_seed(job.seed))  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.manual_seed(agent_seed(job.seed))


def _train_and_score(job: Job, watch: "_Watch") -> Finished:
    recipe, seconds = job.recipe, 0.0
    watch.tell("training", 0)
    if job.saved_agent is None:
        start = time.process_time()
        agent = noting_leftovers(recipe.kind, lambda: recipe.train(job.seed, watch.trained, watch.log))
        seconds = time.process_time() - start - watch.seconds_scoring
    else:
        agent = load_agent(io.BytesIO(job.saved_agent), recipe.kind, trust=job.trust)
        agent = agent.moved_to(Problem.of(recipe.arguments))
    saved = io.BytesIO()
    save_agent(agent, saved)
    if recipe.steps and not watch.curve:  # An agent whose own `train` reports no progress.
        watch.trained(agent, agent.trained_steps)
    _make_repeatable(job)  # A loaded agent meets the same generators as one that has just trained.
    evaluation = play(
        agent, recipe.arguments, job.episodes, lambda done: watch.tell("scoring", done / len(job.episodes))
    )
    watch.log(agent.trained_steps, {"held_out/score": evaluation.score, "held_out/reward": evaluation.reward})
    curve = np.array(watch.curve).reshape(-1, 3)
    return Finished(Result(agent.trained_steps, seconds, curve, evaluation), saved.getvalue())


class _Watch:
    """Follows a job: passes its news on, and scores the agent at even intervals of its training."""

    def __init__(self, job: Job, notify: Notify) -> None:
        self.job, self.notify = job, notify
        self.curve: list[tuple[int, float, float]] = []
        self.seconds_scoring = self.last_news = 0.0
        self.points_passed = 0

    def tell(self, activity: str, share: float) -> None:
        if time.monotonic() - self.last_news > _SECONDS_BETWEEN_NEWS:
            self.last_news = time.monotonic()
            self.notify(Progress(self.job.name, activity, share))

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        if self.job.logs:
            self.notify(Logged(self.job.name, step, dict(figures)))

    def trained(self, agent: Agent, steps: int) -> None:
        if not (planned := self.job.recipe.steps):
            return
        self.tell("training", steps / planned)
        if (passed := steps * CURVE_POINTS // planned) > self.points_passed:
            start, self.points_passed = time.process_time(), passed
            evaluation = play(agent, self.job.recipe.arguments, self.job.curve_episodes)
            self.curve.append((steps, evaluation.score, evaluation.reward))
            self.log(steps, {"validation/score": evaluation.score, "validation/reward": evaluation.reward})
            self.seconds_scoring += time.process_time() - start
