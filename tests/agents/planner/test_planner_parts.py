"""The planner's gradient, filter, plan and regression, each against a plain way to the same answer."""

import itertools

import numpy as np
import pytest

from incentive_env.agents import Problem
from incentive_env.agents.planner import fitting, planning, tracking
from incentive_env.agents.planner.crowd import Crowd
from incentive_env.agents.planner.model import Ladders, Model, counted_turnout
from incentive_env.agents.planner.providers import Providers
from incentive_env.agents.planner.tracking import MOVES
from incentive_env.model.arguments import Arguments


def small_model(counted, seed=0, classes=2, **arguments):
    problem = Problem.of(Arguments.parse({"providers": 12, "outcomes": 3, "horizon": 20, **arguments}))
    model = Model.first_guess(problem, classes, np.random.default_rng(seed))
    model.counted = np.array(counted, float)
    model.providers.keenness[:] -= 1.5  # Softer choices leave finite differences more room.
    return model


def log_likelihoods(model, cases):
    """Of the counts, of turnout's moves and of fatigue's."""
    forecast, at = model.forecast(cases.schedules), (np.arange(len(cases.classes)), cases.classes, ..., cases.fatigue)
    shares, chances = (part[*at, :] for part in forecast)
    found = [fitting.count_weight(model) * (cases.counts * np.log(shares)).sum()]
    for ladder in (slice(0, 2), slice(2, 4)):
        moved, chance = cases.moves[..., ladder], chances[..., ladder]
        stayed = cases.moves.sum(axis=2) - moved.sum(axis=2)
        found.append((moved * np.log(chance + 1e-300)).sum() + (stayed * np.log(1 - chance.sum(axis=2))).sum())
    return np.array(found)


@pytest.mark.parametrize("counted", [[], [0.25, 0.5, 0.75], [0.5]], ids=["hidden", "counted", "one level"])
def test_the_gradient_matches_finite_differences(counted):
    model, rng = small_model(counted), np.random.default_rng(1)
    schedules = planning.scattered(model.problem.grid, 12, rng)[1:]
    counts = rng.multinomial(12, [0.15, 0.15, 0.2, 0.5], (4, 30)).astype(float)
    tracker = model.tracker(model.forecast(schedules))
    cases = fitting.Cases.draw(tracker, schedules, rng.integers(11, size=(4, 30)), counts, rng)
    names, parts = Providers._fields + Ladders._fields, [*model.providers, *model.ladders]
    for name, part, slope in zip(names, parts, fitting.gradient(model, cases), strict=True):
        by_fatigue = name in ("pace", "push") and len(counted) == 1
        step = 0.0005 * np.sign(slope) + 0.0002 * rng.normal(size=part.shape)
        part += step
        above = log_likelihoods(model, cases)
        part -= 2 * step
        rise = (above - log_likelihoods(model, cases)) @ ([0, 0, 1] if by_fatigue else [1, 1, 0]) / 2
        part += step
        assert (slope * step).sum() == pytest.approx(rise, rel=0.02, abs=5e-5), name


@pytest.mark.parametrize("counted", [[], [0.25, 0.75]], ids=["hidden", "counted"])
def test_beliefs_and_drawn_paths_match_a_dense_hidden_markov_model(counted):
    model, rng = small_model(counted), np.random.default_rng(0)
    forecast = model.forecast(np.array([[8, 10, 12], [11, 11, 11]]))
    played, counts = np.array([0, 1, 0]), np.array([[1.0, 1, 1, 9], [2, 1, 0, 9], [2, 3, 4, 3]])
    states = list(np.ndindex(model.shape))
    flows = np.zeros((2, len(states), len(states)))
    for (row, old), (column, new) in itertools.product(enumerate(states), repeat=2):
        for move in np.flatnonzero((np.subtract(new[1:], old[1:]) == MOVES).all(axis=1)):
            flows[:, row, column] = forecast.chances[:, *old, move] * (5e-5 + (1 - 1e-4) * (old[0] == new[0]))
    fits = (forecast.shares[played].reshape(3, len(states), -1) ** counts[:, None]).prod(axis=2)
    if counted:
        fits *= np.array(states)[:, 1] == np.array([0, 0, 1])[:, None]
    joint = np.einsum("a,ab,b,bc,c->abc", fits[0], flows[0], fits[1], flows[1], fits[2])
    joint /= joint.sum()

    tracker, beliefs = model.tracker(forecast), np.ones((1, *model.shape))
    for now in range(3):
        tracking.observe(tracker, beliefs, played[now : now + 1], counts[now : now + 1])
    np.testing.assert_allclose(beliefs.ravel(), joint.sum(axis=(0, 1)) @ flows[0], atol=1e-7)
    np.testing.assert_allclose(tracking.follow(tracker, played, counts)[-1], beliefs[0], atol=1e-12)
    paths = np.array([tracking.draw_path(tracker, played, counts, luck) for luck in rng.random((4000, 4))])
    first, second = (np.ravel_multi_index(paths[:, now, :3].T, model.shape) for now in (0, 1))
    drawn = np.bincount(first * len(states) + second, minlength=len(states) ** 2) / len(paths)
    np.testing.assert_allclose(drawn, joint.sum(axis=2).ravel(), atol=0.025)
    np.testing.assert_array_equal(np.diff(paths[..., 1:3], axis=1), MOVES[paths[:, :-1, 3]])


@pytest.mark.parametrize("seed", range(3))
def test_the_plan_matches_value_iteration_and_the_search_nears_the_best_of_the_whole_grid(seed):
    model = small_model([0.25, 0.5, 1 - 1e-9], seed, resolution=0.25, cost_weight=0.3)
    every = np.array(list(itertools.combinations_with_replacement(range(9), 3)))
    forecast = model.forecast(every)
    payoffs = model.problem.payoffs(model.problem.incentives[every])
    rewards, values = np.einsum("katfo,ko->katf", forecast.shares[..., :-1], payoffs), np.zeros(model.shape)
    for _ in range(400):
        later = np.stack([np.roll(values, -move, (1, 2)) for move in MOVES], axis=-1)
        earned = rewards + 0.95 * (forecast.chances * later).sum(axis=-1)
        values = earned.max(axis=0)
    np.testing.assert_allclose(
        planning.action_values(model, every, forecast), earned.reshape(len(every), -1), atol=1e-6
    )
    found, rng = every[:1], np.random.default_rng(seed)
    for _ in range(4):
        found = planning.search(model, found, 10, rng)
    best = planning.action_values(model, found, model.forecast(found)).max(axis=0)
    np.testing.assert_allclose(best, values.ravel(), rtol=0.01)


def test_a_markets_own_rounds_correct_the_forecast_of_schedules_that_were_not_played():
    model, rng = small_model([1.0], classes=1, providers=20), np.random.default_rng(0)
    schedules = planning.scattered(model.problem.grid, 60, rng)
    truth = model.respond(schedules[:, None, None, None], each=True)[..., rng.integers(48, size=20)]
    shares = model.forecast_from(truth.mean(axis=-1).astype(float)).shares[:, 0, :, 2]
    stays, played = np.tile([0, 0, 0, 0, 50.0], (30, 1, 1)), np.arange(30)
    cases = fitting.Cases(schedules[:30], played, 0 * played, 0 * played + 2, 1000 * shares[:30], stays)
    crowd = Crowd(model, schedules)
    before, after = (np.abs(crowd.forecast(seen).shares[30:, 0, :, 2] - shares[30:]).mean() for seen in (None, cases))
    assert after < before / 3


@pytest.mark.parametrize(
    ("headcounts", "levels"),
    [([2, 2, 6, 10, 6], [0.2, 0.6, 1]), ([10, 10], [1]), ([2, 10, 6], []), ([0, 1, 0], [])],
    ids=["a ladder", "everyone", "a jump", "nobody"],
)
def test_levels_of_turnout_are_counted_only_where_headcounts_move_as_a_ladder_does(headcounts, levels):
    counts = np.array([[[0, present, 10 - present] for present in headcounts]])
    assert counted_turnout(counts).tolist() == levels
