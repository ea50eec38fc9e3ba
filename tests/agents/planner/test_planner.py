"""The planner as an agent, on validation markets."""

import io
from dataclasses import replace

import numpy as np
import pytest

from incentive_env import IncentiveEnv, IncentiveVectorEnv
from incentive_env.agents import Training, evaluate, load_agent, save_agent, train
from incentive_env.agents.planner import training
from incentive_env.model.presets import IDS

SMALL = {"outcomes": 3, "efforts": 3, "rungs": 3, "horizon": 200}


def scored(agent, episodes=4, **arguments):
    return evaluate(agent, episodes=episodes, split="validation", **arguments)


@pytest.fixture(scope="module")
def planner():
    return train("planner", IDS["workforce"], steps=30_000, **SMALL)


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(training, "_CLIMBS", 40)
    monkeypatch.setattr(training, "_LAST_GENERATIONS", 3)


def test_it_plans_ahead_and_finds_the_pace(planner):
    assert scored(planner).regret < scored(train("myopic", IDS["workforce"], **SMALL)).regret / 3
    np.testing.assert_allclose(planner.model.present, [0.05, 0.53, 1])
    assert planner.model.move_ends()[1, 1, :2].sum(axis=0) == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("misled", [0, 1])
def test_a_contest_goes_to_the_model_whose_plan_earns_more(planner, misled):
    wrong = replace(planner.model, ladders=planner.model.ladders._replace(pace=np.array([-20.0])))  # Nothing lasts.
    models = [wrong, planner.model] if misled else [planner.model, wrong]
    school = training.School(planner.problem, Training(planner.trained_on, 150_000, 0), np.random.default_rng(0))
    assert school._contest(models, planner.schedules) is planner.model


def test_a_training_with_contests_keeps_within_its_steps(monkeypatch):
    for name, value in {"_CLIMBS": 2, "_GENERATIONS": 0, "_LAST_GENERATIONS": 0, "CLASSES": 2, "MARKETS": 2}.items():
        monkeypatch.setattr(training, name, value)
    assert 300 <= train("planner", IDS["workforce"], steps=330, **SMALL | {"horizon": 5}).trained_steps <= 330


def test_untrained_it_learns_within_an_episode():
    assert scored(train("planner", steps=0, outcomes=3, horizon=200), 2).final_score > 0.9


def test_its_file_holds_plain_arrays_and_plays_alike(planner):
    for agent in (planner, train("planner", IDS["workforce"], steps=0, **SMALL | {"horizon": 15})):
        assert {array.dtype.kind for array in agent.state().values()} <= {"f", "i"}
        save_agent(agent, file := io.BytesIO())
        loaded = load_agent(io.BytesIO(file.getvalue()))
        np.testing.assert_array_equal(scored(loaded, 1).first_schedules, scored(agent, 1).first_schedules)


def test_a_seed_fixes_the_agent_and_it_reads_no_ground_truth(briefly, monkeypatch):
    def trained(seed):
        return train("planner", IDS["workforce"], steps=800, seed=seed, **SMALL).state()

    first, other = trained(1), trained(2)
    monkeypatch.setattr(IncentiveVectorEnv, "_infos", lambda *_: {})
    for name in ("markets", "rungs"):
        monkeypatch.delattr(IncentiveVectorEnv, name)
    np.testing.assert_equal(trained(1), first)
    assert not np.array_equal(other["table"], first["table"])


def test_the_unit_of_money_changes_nothing(briefly):
    def score(unit):
        money = {"outcome_values": [0, unit / 2, unit], "incentive_range": [-unit, unit], "resolution": unit / 10}
        market = SMALL | money | {"sensitivity": 10 / unit}
        return scored(train("planner", IDS["workforce"], steps=2000, **market), 2).score

    assert score(1000) == pytest.approx(score(1), abs=0.02)


@pytest.mark.parametrize(
    ("preset", "arguments"),
    [
        ("standards", {"outcomes": 3, "monotone": False}),
        ("standards", {"outcomes": 3, "outside_option": 0.3}),
        ("standards", {"outcomes": 3, "arrivals": 10}),
        ("quality", {"outcomes": 3}),
        ("contracts", {"arrivals": 20, "providers": 100}),
    ],
    ids=str,
)
def test_it_learns_markets_without_ladders(briefly, preset, arguments):
    assert scored(train("planner", IDS[preset], steps=2000, horizon=40, **arguments), 3).score > 0.7


@pytest.mark.parametrize("steps", [0, 1, 30])
@pytest.mark.parametrize(
    "arguments",
    [{"providers": 1}, {"outside_option": 5}, {"horizon": 1}, {"rungs": 20, "arrivals": 1, "shift_rate": 0.1}],
    ids=str,
)
def test_odd_markets_and_short_trainings_give_a_player(briefly, steps, arguments):
    agent = train("planner", IDS["workforce"], steps=steps, **SMALL | {"horizon": 12} | arguments)
    assert np.isfinite(scored(agent, 1).reward)
    assert steps / 2 <= agent.trained_steps <= steps


def test_it_learns_from_what_was_played_and_not_from_what_it_chose(planner):
    agent, env = planner.moved_to(planner.problem), IncentiveEnv.of(planner.trained_on)
    observation, _ = env.reset(seed=0)
    agent.reset(observation)
    agent.learn(observation, agent.act(observation), 0.0, env.step([-1, 0.9, 1])[0])
    played, _ = agent.player.seen()
    assert agent.player.schedules[played].tolist() == [[10, 10, 10], [0, 19, 20]]


def test_it_plans_anew_when_incentives_cost_more(planner):
    assert scored(planner, 2, cost_weight=4).incentive_cost < scored(planner, 2).incentive_cost / 1.5


def test_too_many_outcomes_are_refused_before_training():
    with pytest.raises(ValueError, match="outcomes must be at most 50 for the planner"):
        train("planner", outcomes=51)
