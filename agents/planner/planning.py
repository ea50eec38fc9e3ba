"""Planning in the model: policy iteration over a short list of schedules, and a random search that renews the list.

Each state is planned for as if it were known, and a belief then averages the states' values (QMDP).
Schedules are rows of grid indices.
"""

import numpy as np

from incentive_env.agents.planner.model import Forecast, Model
from incentive_env.agents.planner.providers import OUTCOMES
from incentive_env.model.schedules import Grid

_MOST_ITERATIONS = 20
_VARIANTS = 24  # tried in each state, in each generation


def action_values(model: Model, schedules: np.ndarray, forecast: Forecast) -> np.ndarray:
    """Schedules x states: what is earned by playing a schedule once, and the best ones ever after."""
    classes, successors, discount = model.shape[0], model.successors(), _discount(model)
    states, size = np.arange(len(successors)), len(successors) // classes
    payoffs = model.problem.payoffs(model.problem.incentives[schedules])
    rewards = (forecast.shares.reshape(len(schedules), len(states), -1)[..., :-1] @ payoffs[..., None])[..., 0]
    chances = forecast.chances.reshape(len(schedules), len(states), -1)
    policy = rewards.argmax(axis=0)
    for _ in range(_MOST_ITERATIONS):
        flows = np.zeros((len(states), size))  # Classes are solved apart.
        np.add.at(flows, (states[:, None], successors % size), chances[policy, states])
        system = np.eye(size) - discount * flows.reshape(classes, size, size)
        values = np.linalg.solve(system, rewards[policy, states].reshape(classes, size, 1)).ravel()
        earned = rewards + discount * np.einsum("ksm,sm->ks", chances, values[successors])
        policy, before = earned.argmax(axis=0), policy
        if (policy == before).all():
            break
    return earned


def search(model: Model, schedules: np.ndarray, generations: int, rng: np.random.Generator) -> np.ndarray:
    """The distinct schedules that are best in some state, among `schedules` and what grows from them."""
    problem = model.problem
    earned = action_values(model, schedules, model.forecast(schedules))
    best, values = schedules[earned.argmax(axis=0)].reshape(*model.shape, -1), earned.max(axis=0)
    # A move's chance is linear in its driver, so the future puts a price on each driver.
    gains = (values[model.successors()[:, :-1]] - values[:, None]).reshape(*model.shape, -1)
    prices = _discount(model) * (gains * np.diff(model.move_ends())[..., 0]).reshape(*model.shape, 2, 2).sum(axis=-1)
    for _ in range(generations):
        tried = np.concatenate([best[None], varied(problem.grid, np.stack([best] * _VARIANTS), rng)])
        responses = model.respond(tried)
        rewards = (responses[..., OUTCOMES] * problem.payoffs(problem.incentives[tried])).sum(axis=-1)
        worth = model.present[:, None] * rewards + (responses @ model.driver_weights * prices).sum(axis=-1)
        best = np.take_along_axis(tried, worth.argmax(axis=0)[None, ..., None], axis=0)[0]
    return np.unique(best.reshape(-1, problem.outcomes), axis=0)


def varied(grid: Grid, schedules: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each schedule with one or two runs of outcomes moved up or down, more often by a little than by a lot."""
    each, outcomes = (*schedules.shape[:-1], 1), np.arange(grid.outcomes)
    for chance in (1, 0.5):
        one, other = rng.integers(grid.outcomes, size=(2, *each))
        run = (np.minimum(one, other) <= outcomes) & (outcomes <= np.maximum(one, other)) & (rng.random(each) < chance)
        steps = np.rint(max(grid.top / 4, 1) ** rng.random(each) ** 2).astype(np.int64) * rng.choice([-1, 1], each)
        schedules = schedules + run * steps
    return grid.ordered(np.clip(schedules, 0, grid.top))


def scattered(grid: Grid, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random schedules of every size and steepness. The first is the zero schedule."""
    size, tilt = np.exp(rng.uniform(-3, 0, (count, 1))), rng.random((count, 1))
    shapes = rng.uniform(-0.5, 1, (count, 1)) * (1 - tilt) + tilt * rng.uniform(-1, 1, (count, grid.outcomes))
    shapes[0] = 0
    rising = np.arange(count)[:, None] % 2 == 0  # Rising schedules are the likelier to be good, even where any may be.
    return grid.ordered(grid.indices_of(grid.largest * size * np.where(rising, np.sort(shapes), shapes)))


def _discount(model: Model) -> float:
    return 1 - 1 / model.problem.horizon
