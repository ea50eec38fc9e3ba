"""The surrogate's model and its fit, against slow and plain versions of the same mathematics."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from incentive_env.agents.surrogate import model as model
from incentive_env.agents.surrogate.fit import Fit
from incentive_env.agents.surrogate.memory import CAPACITY, Memory
from incentive_env.agents.surrogate.process import FLOOR, Process
from incentive_env.agents.surrogate.shifts import SUMS, has_shifted, surprise


def draw(seed, outcomes, schedules=6):
    rng, belief = np.random.default_rng(seed), model.first_belief(outcomes)
    parameters = rng.multivariate_normal(belief.mean, belief.covariance / 4)
    return parameters, np.sort(rng.uniform(-1.2, 1.2, (schedules, outcomes)) * rng.random((schedules, 1)) ** 2)


@pytest.mark.parametrize(("seed", "outcomes"), [(0, 2), (1, 4), (2, 7), (3, 12)])
def test_shares_equal_those_of_providers_who_each_pick_their_best_effort(seed, outcomes):
    parameters, schedules = draw(seed, outcomes)
    schedules, table = schedules.clip(-1, 1), model.outcome_table(parameters, outcomes)
    # Scales at evenly spaced quantiles, by inverting the hazard band by band.
    hazards, widths = -np.log(1 - (np.arange(20_000) + 0.5) / 20_000), np.array([0.6] * 7 + [1000])
    densities = np.exp(parameters[model.PIECES : model.SHAPE]).reshape(2, 8).repeat(2, axis=0)
    plain = [np.interp(hazards, np.cumsum([0, *(widths * row)]), np.cumsum([0, *widths])) for row in densities]
    scales = np.transpose(plain) ** np.exp(-parameters[model.SHAPE])
    powers = np.exp(parameters[model.POWER] + np.exp(parameters[model.SPREAD]) * model.POWER_SPREAD)
    costs = (scales[:, :, None] * model.EFFORTS ** powers[:, None]).reshape(-1, len(table))
    expected = [
        table[(table @ model.utility(parameters, row) - costs).argmax(axis=1)].mean(axis=0) for row in schedules
    ]
    shares, _ = model.respond(parameters, schedules, False, False)
    np.testing.assert_allclose(shares[:, :-1], expected, atol=2e-4)
    assert not shares[:, -1].any()


@pytest.mark.parametrize("may_decline", [False, True])
@pytest.mark.parametrize(("seed", "outcomes"), [(4, 2), (5, 7), (6, 10)])
def test_derivatives_equal_finite_differences(seed, outcomes, may_decline):
    parameters, schedules = draw(seed, outcomes)
    shares, gradient = model.respond(parameters, schedules, may_decline, True)
    numeric = approx_fprime(parameters, lambda at: model.respond(at, schedules, may_decline, False)[0].ravel(), 1e-7)
    np.testing.assert_allclose(gradient.reshape(numeric.shape), numeric, atol=1e-4)
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_loosening_leaves_the_first_belief_as_it_is():
    first = model.first_belief(5)
    loose = model.loosened(first, 5)
    np.testing.assert_allclose(loose.mean, first.mean)
    np.testing.assert_allclose(loose.covariance, first.covariance)


def test_a_fit_carries_what_it_saw_to_schedules_that_it_did_not():
    truth, schedules = draw(7, 5, 60)
    shares, prior, memory = model.respond(truth, schedules, False, False)[0], model.first_belief(5), Memory.empty(5)
    before = np.abs(Fit(memory, prior, prior.mean).shares(schedules[40:]) - shares[40:]).mean()
    for schedule, row in zip(schedules[:40], shares, strict=False):
        memory.add(schedule, np.rint(row * 100_000))
    assert np.abs(Fit(memory, prior, prior.mean).shares(schedules[40:]) - shares[40:]).mean() < before / 5


def test_a_much_played_schedule_is_forecast_as_seen_even_where_the_model_cannot_express_it():
    memory, prior = Memory.empty(3), model.first_belief(3)
    seen = {(0.0, 0.0, 0.0): (0.1, 0.2, 0.7, 0), (0.0, 0.0, 0.5): (0.5, 0.1, 0.4, 0)}  # The bonus does harm.
    for schedule, shares in seen.items():
        memory.add(np.array(schedule), np.array(shares) * 1e6)
    fitted = Fit(memory, prior, prior.mean).shares(np.array(list(seen)))
    np.testing.assert_allclose(fitted, list(seen.values()), atol=0.003)


def test_deviations_equal_those_of_the_joint_normal_law_of_parameters_and_process():
    truth, schedules = draw(8, 3, 12)
    prior, memory, weights = model.first_belief(3), Memory.empty(3), np.array([0.1, 0.4, 0.9, 0])
    for schedule, row in zip(schedules[:10], model.respond(truth, schedules, False, False)[0], strict=False):
        memory.add(schedule, np.rint(row * 10_000))
    mode = prior.mean
    for _ in range(5):
        mode = Fit(memory, prior, mode).parameters
    fit, process = Fit(memory, prior, mode), Process(schedules, mode, memory.providers, False)
    shares, gradient = model.respond(mode, schedules, False, True)
    rows = (gradient / np.sqrt(shares + FLOOR)[:, :, None]).reshape(48, -1)
    joint = rows @ prior.covariance @ rows.T + np.kron(process.covariances(schedules), np.eye(4))
    seen = joint[:40, :40] + 1.06 / 10_000 * np.eye(40)
    last = joint[44:, 44:] - joint[44:, :40] @ np.linalg.solve(seen, joint[:40, 44:])
    fitted = fit.shares(schedules[-1:])[0]
    by_root = (weights - weights @ fitted) * np.sqrt(fitted + 5e-4)
    assert fit.deviations(schedules[-1:], weights[None, None])[0, 0] == pytest.approx(
        np.sqrt(by_root @ last @ by_root), rel=0.02
    )


def test_the_evidence_favours_the_belief_that_the_rounds_came_from():
    beliefs = [model.first_belief(2), model.money_belief(2, 1000)]
    schedules = np.column_stack([np.zeros(8), np.linspace(0, 1, 8)])
    for source, belief in enumerate(beliefs):
        memory = Memory.empty(2)
        for schedule, row in zip(schedules, model.respond(belief.mean, schedules, False, False)[0], strict=True):
            memory.add(schedule, np.rint(row * 1000))
        assert np.argmax([Fit(memory, prior, prior.mean).log_evidence for prior in beliefs]) == source


def test_memory_is_bounded_and_keeps_what_was_played_most():
    memory, counts = Memory.empty(2), np.array([5.0, 5.0, 0.0])
    for _ in range(50):
        memory.add(np.zeros(2), counts)
    for bonus in np.linspace(0.001, 1, 3 * CAPACITY):
        memory.add(np.array([0, bonus]), counts)
    assert len(memory.schedules) == CAPACITY
    np.testing.assert_array_equal(memory.counts[memory.row_of(np.zeros(2))], 50 * counts)


@pytest.mark.parametrize("providers", [5, 100, 10_000])
def test_the_alarm_is_quiet_on_chance_and_rings_at_a_shift(providers):
    rng, shares, sums = np.random.default_rng(providers), np.array([0.02, 0.08, 0.3, 0.6, 0]), np.zeros(SUMS)

    def rings(actual, rounds):
        draws = rng.multinomial(providers, actual, rounds).astype(float)
        return any(has_shifted(sums, *surprise(counts, shares, 1e6), 1.0) for counts in draws)

    assert not rings(shares, 1000)
    assert rings([0.4, 0.2, 0.2, 0.2, 0], 10)
