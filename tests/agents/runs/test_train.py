import json
import os
import re
import shutil
import tomllib

import filelock
import numpy as np
import pytest
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from train_helpers import OWN_AGENTS, QUICK, ROOT, numbers, rows

from incentive_env.agents import evaluate, train
from incentive_env.rom import QualityROM

COLUMNS = "env agent seed train_steps train_seconds score final_score regret reward performance final_performance"


def test_a_run_writes_its_sheets_pictures_and_agents(run, tmp_path):
    status, printed = run("--env IncentiveDrift-v0 --agent none tabular ppo --steps 4096 --tensorboard", QUICK, True)
    (folder,) = (tmp_path / "runs").iterdir()
    results, episodes = rows(folder / "results.csv"), rows(folder / "episodes.csv")
    assert status == 0
    assert list(results[0]) == [*COLUMNS.split(), "incentive_cost"]
    assert [(row["agent"], row["seed"]) for row in results] == [
        (a, s) for a in ("none", "tabular", "ppo") for s in "01"
    ]
    assert [int(row["train_steps"]) >= 4096 for row in results] == [False] * 2 + [True] * 4
    assert np.mean([float(row["regret"]) for row in episodes[-3:]]) == pytest.approx(float(results[-1]["regret"]))
    assert f"{float(rows(folder / 'summary.csv')[1]['score']):.3f}" in printed
    assert {path.stem for path in folder.glob("*.png")} == {"learning_curves", "regret", "figure2", "episode"}
    assert len(list(folder.glob("agents/*.npz"))) == 6
    assert "torch" in json.loads((folder / "run.json").read_text())["software"][0]
    logged = EventAccumulator(str(folder / "tensorboard" / "tabular-seed1")).Reload()
    assert len(logged.Scalars("validation/score")) == 10
    assert logged.Scalars("held_out/score")[0].value == pytest.approx(float(results[3]["score"]))

    from_python = train("tabular", "IncentiveDrift-v0", steps=4096, seed=1, horizon=30)
    assert evaluate(from_python, "IncentiveDrift-v0", episodes=3, horizon=30).score == float(results[3]["score"])


def test_the_paired_difference_is_tighter_than_its_parts(run, tmp_path):
    config = '[env]\nhorizon = 5\n[sweep]\n"own_agents:Labelled.bonus" = [0.9, 1.0]'
    run("--out a --seeds 1 --episodes 30 --agent own_agents:Labelled", config)
    (first, second), (lead,) = rows(tmp_path / "a/summary.csv"), rows(tmp_path / "a/differences.csv")
    assert float(lead["score_lead"]) == pytest.approx(float(first["score"]) - float(second["score"]))
    width = float(lead["score_lead_high"]) - float(lead["score_lead_low"])
    assert 0 < width < (float(first["score_high"]) - float(first["score_low"])) / 2


def test_no_run_is_written_over(run, tmp_path):
    assert [run("", QUICK)[0] for _ in range(2)] == [0, 0]
    first, _ = (tmp_path / "runs").iterdir()
    status, printed = run(f"--out {first}", QUICK)
    assert (status, "is not empty" in printed) == (2, True)
    with filelock.FileLock(first / ".lock"):
        assert "another run is writing" in run(f"--out {first} --resume")[1]


def test_the_shipped_market_runs_and_its_resolved_config_stands_alone(run, tmp_path):
    shutil.copytree(ROOT / "examples/own_market", tmp_path / "given")
    status, printed = run("--config given/market.toml --out a --seeds 1 --episodes 2")
    assert status == 0
    assert "seen in training" in printed
    assert "cold" in printed
    shutil.rmtree(tmp_path / "given")
    run("--config a/config.toml --out b")
    assert numbers(tmp_path / "b") == numbers(tmp_path / "a")
    resolved = tomllib.loads((tmp_path / "b/config.toml").read_text())
    assert resolved == tomllib.loads((tmp_path / "a/config.toml").read_text())
    assert (resolved["env"]["cost_weight"], resolved["agent"]["tabular"]["step_size"]) == (0.5, 0.3)
    assert "would undo those of IncentiveDrift-v0" in run("--config a/config.toml --env IncentiveDrift-v0")[1]


def test_a_config_saved_on_windows_names_a_model_beside_itself(run, tmp_path):
    paths = np.maximum.accumulate(np.random.default_rng(0).normal(size=(100, 8)), axis=1)
    QualityROM.fit(paths).save(tmp_path / "study/mine.npz")
    config = QUICK + 'id = "incentive_env:IncentiveQuality-v0"\nquality_models = ["mine.npz"]\ncost_weight = 1\n'
    (tmp_path / "study/run.toml").write_bytes(config.replace("\n", "\r\n").encode("utf-8-sig"))
    run("--config study/run.toml --out a")
    arguments = {"quality_models": [tmp_path / "study/mine.npz"], "cost_weight": 1.0, "horizon": 30}
    assert float(rows(tmp_path / "a/results.csv")[2]["score"]) == evaluate("tabular", episodes=3, **arguments).score
    QualityROM.fit(paths * 2).save(tmp_path / "study/mine.npz")
    assert "changed config: env.quality_models" in run("--config study/run.toml --out a --resume")[1]


def test_a_sweep_crosses_its_lists_and_adds_a_column_for_each(run, tmp_path):
    sweep = '[sweep]\nenv = ["IncentiveStandards-v0", "IncentiveDrift-v0"]\nproviders = [5, 9]\n'
    run("--out a --seeds 1", QUICK + sweep + "agent.tabular.temperature = [0.001, 1]")
    results = rows(tmp_path / "a/results.csv")
    assert [(row["env"][9:-3], row["providers"], row["tabular.temperature"]) for row in results] == [
        (env, providers, heat) for env in ("Standards", "Drift") for providers in "59" for heat in ("", "0.001", "1")
    ]
    arguments = {"env": "IncentiveDrift-v0", "providers": 9, "horizon": 30}
    hot = train("tabular", settings={"temperature": 1}, **arguments)
    assert float(results[-1]["regret"]) == evaluate(hot, episodes=3, **arguments).regret
    run("--config a/config.toml --out b"), run("--load a --out c")
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b") == numbers(tmp_path / "c")


def test_saved_agents_score_the_same_or_move_to_another_market(run, tmp_path):
    run("--out a --steps 2048 --agent fixed tabular ppo own_agents:Labelled", QUICK)
    run("--load a --out same --trust")
    assert numbers(tmp_path / "same") == numbers(tmp_path / "a")
    assert run("--load a --out same --resume --trust")[0] == 0
    run("--load a/agents/tabular-seed1.npz --env IncentiveDrift-v0 --episodes 1 --out moved")
    trained = train("tabular", steps=2048, seed=1, horizon=30)
    (row,) = rows(tmp_path / "moved/results.csv")
    assert float(row["score"]) == evaluate(trained, "IncentiveDrift-v0", episodes=1).score
    assert "built for outcomes=7" in run("--load a --trust", "[env]\noutcomes = 3")[1]


def test_a_users_defaults_and_global_chance_survive_loading_and_the_resolved_config(run, tmp_path):
    assert run("--out a --steps 20 --agent none own_agents:Restless", QUICK)[0] == 0
    run("--load a --out b --trust"), run("--config a/config.toml --out c --trust")
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b") == numbers(tmp_path / "c")


def test_loading_keeps_the_runs_market_until_another_is_named(run, tmp_path):
    def market(name):
        env = tomllib.loads((tmp_path / name / "config.toml").read_text())["env"]
        return env["id"], env["providers"], env["horizon"]

    run("--out a --env IncentiveDrift-v0 --agent none tabular", QUICK + "providers = 9")
    run("--load a --out b --env IncentiveDrift-v0"), run("--load a --out c", "episodes = 3")
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b") == numbers(tmp_path / "c")
    run("--load a --out d", "[env]\nhorizon = 4"), run("--load a --out e --env IncentiveStandards-v0")
    assert (market("d"), market("e")) == (("IncentiveDrift-v0", 9, 4), ("IncentiveStandards-v0", 100, 1000))
    assert "keeps its saved settings" in run("--load a", "[agent.tabular]\ntemperature = 1")[1]
    assert "saved settings" in run("--load a/agents/tabular-seed0.npz", "[sweep]\nsteps = [1, 2]")[1]
    assert "--seeds cannot go" in run("--load a/agents/tabular-seed0.npz --seeds 3")[1]


def test_one_agents_file_is_scored_on_its_own_market(run, tmp_path):
    run("--out a --env IncentiveDrift-v0 --seeds 1", QUICK + "costs = [[0, 0.1, 0.2], [0, 0.2, 0.5]]")
    shutil.move(tmp_path / "a/agents/tabular-seed0.npz", tmp_path / "loose.npz")
    run("--load loose.npz --episodes 3 --out b")
    assert rows(tmp_path / "b/results.csv")[0]["regret"] == rows(tmp_path / "a/results.csv")[1]["regret"]
    assert run("--resume --out b")[0] == 0

    released = ROOT / "tests/released/aa3906a/run"
    run(f"--load {released}/agents/tabular-seed0.npz --episodes 2 --out c")
    expected = float(rows(released / "results.csv")[3]["score"])
    assert float(rows(tmp_path / "c/results.csv")[0]["score"]) == pytest.approx(expected, abs=1e-9)
    shutil.copy(released / "agents/tabular-seed0.npz", tmp_path / "loose.npz")
    assert "name the market" in run("--load loose.npz")[1]


def test_a_sweeps_agents_load_on_one_of_its_envs(run, tmp_path):
    sweep = '[sweep]\nenv = ["IncentiveStandards-v0", "IncentiveDrift-v0"]\nsteps = [0, 9]'
    run("--out a --seeds 1", QUICK + sweep), run("--load a --out b --env IncentiveDrift-v0")
    first, again = ([(r["agent"], r["steps"], r["regret"]) for r in rows(tmp_path / n / "results.csv")] for n in "ab")
    assert [row[:2] for row in again] == [("fixed", ""), ("tabular", "0"), ("tabular", "9")]
    assert again == first[3:]
    assert "its own file" in run("--load a --env IncentiveQuality-v0")[1]


def test_false_turns_an_optional_argument_off(run, tmp_path):
    run("--out a --seeds 1", QUICK + 'id = "IncentiveQuality-v0"\nquality_models = false')
    run("--config a/config.toml --out b")
    run("--out c --seeds 1", QUICK + "[sweep]\noutside_option = [false, 0.4]")
    a, b, c = ([row["regret"] for row in rows(tmp_path / name / "results.csv")] for name in "abc")
    assert a == b == c[:2] != c[2:]


def test_an_agent_beside_its_config_is_found_again_and_redone_once_it_is_edited(run, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/run.toml").write_text(QUICK.replace('"fixed"', '"beside:Labelled"'))
    (tmp_path / "study/beside.py").write_text(OWN_AGENTS)
    flags = ["--config study/run.toml --out a", "--resume --out a", "--load a", "--config a/config.toml"]
    assert [run(f"{each} --trust")[0] for each in flags] == [0] * 4
    before = numbers(tmp_path / "a")
    (tmp_path / "study/beside.py").write_text(OWN_AGENTS.replace("bonus=0.1", "bonus=0.25"))
    (tmp_path / "a/jobs/tabular-seed1.npz").write_bytes(b"cut")
    printed = run("--resume --out a --trust")[1]
    assert (printed.count("code has changed"), printed.count("damaged"), printed.count("Redoing")) == (2, 1, 3)
    assert [new == old for new, old in zip(numbers(tmp_path / "a")[:4], before, strict=False)] == [0, 0, 1, 1]
    assert len(list((tmp_path / "a/replaced").rglob("*.npz"))) == 6


def test_a_failing_agent_fails_alone_and_resume_does_the_rest(run, tmp_path):
    status, printed = run("--out a --agent own_agents:Broken tabular", QUICK)
    assert (status, "2 job(s) failed" in printed) == (2, True)
    assert [row["agent"] for row in rows(tmp_path / "a/results.csv")] == ["tabular"] * 2
    assert all("in act" in path.read_text() for path in (tmp_path / "a/failures").iterdir())
    assert "changed config: episodes was 3, and is now 4" in run("--out a --resume --trust --episodes 4")[1]
    (tmp_path / "mended").touch()
    status, printed = run("--out a --resume --trust")
    assert (status, "tabular-seed" in printed) == (0, False)
    assert len(rows(tmp_path / "a/results.csv")) == 4
    assert not list((tmp_path / "a/failures").iterdir())


def test_a_full_disk_leaves_no_half_written_file(run, tmp_path, monkeypatch):
    real, calls = os.fsync, iter(range(100))

    def fills_up(descriptor):
        if next(calls) >= 7:
            raise OSError(28, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fills_up)
        assert re.search(r"a/\w[\w/-]+\.(npz|csv): No space left", run("--out a", QUICK)[1])
    assert not list((tmp_path / "a").rglob("*.partial"))
    run("--out a --resume"), run("--out b", QUICK)
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_long_legend_leaves_room_for_the_curves(run, tmp_path):
    sweep = f'[sweep]\n"own_agents:Labelled.label" = {json.dumps([f"{k} " + "W" * 95 for k in range(12)])}'
    assert run("--out a --seeds 1 --agent own_agents:Labelled", QUICK + sweep, draws=True)[0] == 0
    assert imread(tmp_path / "a/regret.png").shape[0] > 1.5 * imread(tmp_path / "a/figure2.png").shape[0]


def test_users_text_stays_text(run, tmp_path):
    labels = ["=SUM(A1)", "$\\bad{ [/red] ../x$"]
    sweep = f'[sweep]\n"own_agents:Labelled.label" = {json.dumps(labels)}'
    status, printed = run("--out a --seeds 1 --agent own_agents:Labelled", QUICK + sweep, draws=True)
    assert (status, labels[1] in printed) == (0, True)
    assert [row["own_agents:Labelled.label"] for row in rows(tmp_path / "a/results.csv")] == ["'=SUM(A1)", labels[1]]
    assert len(list((tmp_path / "a/jobs").iterdir())) == 2


@pytest.mark.parametrize(
    ("flags", "config", "message"),
    [
        ("--agent none pop", None, "unknown agent 'pop' (did you mean 'ppo'?); choose from none,"),
        ("--agent missing:Agent", None, "No module named 'missing'"),
        ("--agent own_agents:np", None, "must be a subclass"),
        ("--agent own_agents:Absent", None, "own_agents.py has no 'Absent'"),
        ("--agent own_agents:Labelled", '[agent."own_agents:Labeled"]\nbonus = 1', "unknown agent table"),
        ("--agent own_agents:Labelled", '[agent."own_agent:Labelled"]\nbonus = 1', "unknown agent table"),
        ("", '[env]\ncosts = "~nobody-here/costs.csv"', "costs names a file that cannot be read"),
        ("--env Drift", None, "unknown env 'Drift'"),
        ("--seeds 0", None, "seeds must be a whole number"),
        ("--seeds many", None, "--seeds"),
        ("--config missing.toml", None, "No such file"),
        ("--resume", None, "--resume needs"),
        ("--load missing", None, "is neither"),
        ("--ray local", None, "--jobs cannot go with --ray"),
        ("", "[env\n", "run.toml: Expected"),
        ("", "version = 2", "upgrade"),
        ("", "seed = 1", "did you mean 'seeds'"),
        ("", "providers = 5", "put it under [env]"),
        ("", 'agent = "ppo"', "`agents` lists those to run"),
        ("", "[env]\nproviders = true", "providers must be a whole number"),
        ("", "[env]\nproviders = 10_000_000\nefforts = 900", "past the limit"),
        ("", "[agent.tabulr]\ntemperature = 1", "did you mean 'tabular'"),
        ("", "[agent.tabular]\ntemprature = 1", "did you mean 'temperature'"),
        ("", "[agent.ppo]\ngama = 1", "did you mean 'gamma'"),
        (
            "--agent dqn",
            '[env]\naction_mode = "schedule"',
            "dqn cannot use action_mode 'schedule', only 'adjust'; agents",
        ),
        ("", "[sweep]\nproviders = 5", "must give a list"),
        ("", "[sweep]\nproviders = [5, 5]", "twice"),
        ("", "[sweep]\nproviders = [5, -1]", "providers must"),
        ("", "[sweep]\nsac.gamma = [0.5]", "belongs to none of this run's agents"),
        ("", "[env]\nwindow = 2\n[sweep]\nwindow = [3]", "both swept and set"),
        ("", f"[sweep]\nwindow = {list(range(1, 400))}\nlevels = {list(range(1, 400))}", "past the limit of 100,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_one_line_and_nothing_starts(run, tmp_path, flags, config, message):
    status, printed = run(flags, config)
    assert (status, printed.count("\n")) == (2, 1)
    assert message in printed
    assert not (tmp_path / "runs").exists()
