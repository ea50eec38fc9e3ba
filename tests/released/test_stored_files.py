"""What users saved with a release opens whole."""

import io
import json
import shutil
import sys

import numpy as np
import pytest
from released_agents import Advised, Stubborn
from released_cases import STORED
from train_helpers import rows

from incentive_env.agents import Advisor, evaluate, load_agent
from incentive_env.agents.runs.cli import main
from incentive_env.rom import QualityROM

ANSWERS = json.loads((STORED / "answers.json").read_text())
RELEASED = {row["agent"]: row for row in rows(STORED / "run/results.csv")}
# These go on learning as they play, by methods that may improve. What they had learned must still open.
ONLINE = ("surrogate",)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_scores_as_released(folder, agents):
    scores = {row["agent"]: float(row["score"]) for row in rows(folder / "results.csv")}
    for agent in agents:
        gain = scores[agent] - float(RELEASED[agent]["score"])
        assert gain > -0.1 if agent in ONLINE else abs(gain) <= 1e-9, agent


def test_a_run_of_all_eleven_agents_loads_and_scores_the_same(stored):
    main(["--load", str(stored / "run"), "--out", str(stored / "again"), "--jobs", "1"])
    assert len(RELEASED) == 11
    assert_scores_as_released(stored / "again", RELEASED)


def test_a_run_resumes_with_the_jobs_that_it_has(stored):
    (stored / "run/jobs/tabular-seed0.npz").unlink()
    main(["--resume", "--out", str(stored / "run"), "--jobs", "1"])
    assert_scores_as_released(stored / "run", RELEASED)
    times = {row["agent"]: row["train_seconds"] for row in rows(stored / "run/results.csv")}
    assert [
        agent for agent in RELEASED if agent != "tabular" and times[agent] != RELEASED[agent]["train_seconds"]
    ] == []
    assert not (stored / "run/replaced").exists()


@pytest.mark.parametrize("config", ["config.toml", "run/config.toml"])
def test_a_config_gives_the_same_numbers(stored, config):
    agents = ["none", "oracle", "tabular", "cmaes"]
    main(["--config", str(stored / config), "--agent", *agents, "--out", str(stored / "again"), "--jobs", "1"])
    assert_scores_as_released(stored / "again", agents)


@pytest.mark.parametrize("name", RELEASED)
def test_each_agent_keeps_all_that_it_learned(name):
    path = STORED / f"run/agents/{name}-seed0.npz"
    state = load_agent(path).state()
    with np.load(path) as saved:
        assert str(saved["format"]) == "trained agent"
        for key in saved:
            if key.startswith("state."):
                np.testing.assert_array_equal(state[key.removeprefix("state.")], saved[key], err_msg=key)


def test_a_users_own_agents():
    played = evaluate(load_agent(STORED / "stubborn.npz", Stubborn), "IncentiveStandards-v0", episodes=2, horizon=30)
    assert played.regrets == pytest.approx(ANSWERS["own_agents"]["Stubborn"], abs=1e-9)
    advisor = load_agent(STORED / "advised.npz", Advised).advisor
    advisor.tell(advisor.ask(), [0, 0, 0, 0, 10, 30, 60])
    assert advisor.rounds == 7
    assert advisor.rules["incentive_range"] == (-1, 1)


def test_an_advisor():
    advisor, answers = Advisor.load(STORED / "advisor.npz"), ANSWERS["advisor"]
    assert advisor.rounds == answers["rounds"]
    assert {name: np.array(advisor.rules[name]).tolist() for name in answers["rules"]} == answers["rules"]
    assert advisor.predict([0, 0.05, 0.25]).reward == pytest.approx(answers["reward"], abs=0.02)
    assert advisor.current.tolist() == [-0.2, 0, 0.1]
    assert (advisor.findings.rounds, len(advisor.findings.tried)) == (4, 3)
    advisor.save(file := io.BytesIO())
    assert Advisor.load(file).predict([0, 0, 0.3]).reward == advisor.predict([0, 0, 0.3]).reward


def test_a_quality_model():
    model = QualityROM.load(STORED / "quality.npz")
    np.testing.assert_allclose(model.mean, ANSWERS["quality"]["mean"], atol=1e-9)
    np.testing.assert_allclose(model.sample(3, seed=1), ANSWERS["quality"]["sample"], atol=1e-9)


@pytest.mark.parametrize("name", ["ppo", "td3"])
def test_a_model_that_stable_baselines3_saved(name):
    import stable_baselines3

    # It pickled the learning rate's function as the bytecode of Python 3.11.
    schedules = {} if sys.version_info[:2] == (3, 11) else {"learning_rate": 0.0, "lr_schedule": None}
    model = getattr(stable_baselines3, name.upper()).load(STORED / f"{name}-model.zip", custom_objects=schedules)
    action = model.predict(np.full(29, 0.25, np.float32), deterministic=True)[0]
    np.testing.assert_allclose(action, ANSWERS["models"][name], atol=1e-5)
