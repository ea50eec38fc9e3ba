"""Every kind of market goes through configs, sweeps, `--resume` and `--load`, with an optimum or without."""

import tomllib

import pytest
from train_helpers import numbers, rows

from incentive_env.agents import evaluate
from incentive_env.agents.runs import monitor
from incentive_env.agents.runs import run as running
from incentive_env.agents.runs.cli import default_workers
from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.runs.plan import make_plan
from incentive_env.engine import optimum

SHORT = 'agents = ["tabular"]\nseeds = 1\nepisodes = 2\n[env]\nhorizon = 12\n'
WORKFORCE, CONTRACTS = 'id = "IncentiveWorkforce-v0"\n', 'id = "IncentiveContracts-v0"\n'


def regret_from_python(table):
    arguments = tomllib.loads(table)
    nones = ("arrivals", "utility", "outcome_values", "outcome_probs")
    arguments = {key: None if value is False and key in nones else value for key, value in arguments.items()}
    return evaluate("tabular", arguments.pop("id", None), episodes=2, horizon=12, **arguments).regret


def regrets(folder):
    return [float(row["regret"]) for row in rows(folder / "results.csv")]


@pytest.mark.parametrize(
    "table",
    [
        WORKFORCE + "turnout = false\nrungs = 3\npace = 0.5",
        WORKFORCE + "turnout = false\nfatigue = false",
        WORKFORCE + "costs = [[0, 0.1], [0, 0.3]]\noutcomes = 3\nmonotone = false",
        CONTRACTS,
        CONTRACTS + 'arrivals = false\nmonotone = true\nties = "lowest"\nutility = false',
        CONTRACTS + "outcome_probs = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]\nresolution = 0.1",
        CONTRACTS + "outcome_values = [0, 1, 5]\nresolution = 0.1",
        CONTRACTS + "costs = [[0, 0.1, 0.3]]",
        CONTRACTS + "outcome_values = false\noutcome_probs = false\noutcomes = 3\nresolution = 0.1",
        'outcome_values = [0, 40, 90]\nincentive_range = [-10, 50]\nresolution = 5\nutility = "linear"\narrivals = 3',
        'id = "IncentiveQuality-v0"\nquality_edges = [0.5, 1.5]',
    ],
    ids=lambda table: table.replace('id = "Incentive', "").replace("\n", " ")[:40],
)
def test_a_market_is_the_same_by_every_route(run, tmp_path, table):
    assert run("--out a", SHORT + table)[0] == 0
    assert regrets(tmp_path / "a") == [regret_from_python(table)]
    before = numbers(tmp_path / "a")
    (tmp_path / "a/jobs/tabular-seed0.npz").unlink()
    routes = {"a": "--resume", "b": "--config a/config.toml", "c": "--load a"}
    for out, flags in (routes | {"d": "--load a/agents/tabular-seed0.npz --episodes 2"}).items():
        status, printed = run(f"{flags} --out {out}")
        assert (status, numbers(tmp_path / out)) == (0, before), printed
    assert run("--resume --out d")[0] == run("--resume --out a", SHORT + table)[0] == 0


@pytest.mark.parametrize(
    ("table", "key", "values"),
    [
        (WORKFORCE, "turnout", ["false", "[0.5, 1]"]),
        (CONTRACTS, "arrivals", ["false", "2"]),
        (CONTRACTS, "monotone", ["false", "true"]),
        ("", "outside_option", ["false", "0"]),
    ],
)
def test_a_sweep_may_turn_an_argument_off(run, tmp_path, table, key, values):
    assert run("--out a", f"{SHORT}{table}[sweep]\n{key} = [{', '.join(values)}]")[0] == 0
    tables = [table if (key, value) == ("outside_option", "false") else f"{table}{key} = {value}" for value in values]
    assert regrets(tmp_path / "a") == list(map(regret_from_python, tables))
    run("--config a/config.toml --out b"), run("--load a --out c")
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b") == numbers(tmp_path / "c")


@pytest.mark.parametrize(
    ("first", "change", "whole"),
    [
        (WORKFORCE + "rungs = 3", "turnout = false", WORKFORCE + "rungs = 3\n"),
        (WORKFORCE + "rungs = 3", "turnout = false\nfatigue = false", WORKFORCE),
        (CONTRACTS, "costs = [[0, 0.1], [0, 0.2]]", CONTRACTS),
        ("sensitivity = 5", 'utility = "linear"', ""),
    ],
)
def test_a_loaded_runs_arguments_give_way_to_new_ones(run, tmp_path, first, change, whole):
    run("--out a", SHORT + first)
    status, printed = run("--load a --out b", f"[env]\n{change}")
    assert status == 0, printed
    assert regrets(tmp_path / "b") == [regret_from_python(whole + change)]


def test_a_ladder_with_shifts_gives_rewards_and_no_oracle(run, tmp_path):
    config = f"seeds = 1\nepisodes = 2\n[env]\nhorizon = 12\n{WORKFORCE}"
    shifting = RunConfig.parse(tomllib.loads(config + "shift_rate = 0.1"))
    assert make_plan(shifting, tmp_path).config.agents == ["none", "fixed", "tabular", "ppo"]
    run("--out a --agent oracle myopic", config)
    status, printed = run("--load a --out b", "[env]\nshift_rate = 0.1", draws=True)
    (row,) = rows(tmp_path / "b/results.csv")
    assert (status, row["agent"], row["regret"], float(row["reward"]) > 0) == (0, "myopic", "", True)
    assert "a ladder and a shift_rate above 0" in printed
    assert {path.stem for path in tmp_path.glob("b/*.pdf")} == {"learning_curves", "figure2", "episode"}
    assert "oracle needs the exact optimum" in run("--load a --agent oracle", "[env]\nshift_rate = 0.1")[1]


LARGE = "seeds = 2\nepisodes = 3\n[env]\nhorizon = 12\noutcomes = 14\n"


def test_past_the_limit_of_the_search_a_run_goes_on_with_rewards(run, tmp_path, monkeypatch):
    monkeypatch.setattr(optimum, "MAX_WORK", 1)
    assert "oracle" not in make_plan(RunConfig.parse(tomllib.loads(LARGE)), tmp_path).config.agents
    status, printed = run("--agent oracle", LARGE)
    assert (status, "oracle needs the exact optimum" in printed, (tmp_path / "runs").exists()) == (2, True, False)
    status, printed = run("--out a --agent none tabular --steps 20", LARGE, draws=True)
    assert (status, "too large for the exact optimum" in printed) == (0, True)
    assert {(row["regret"], row["score"]) for row in rows(tmp_path / "a/episodes.csv")} == {("", "")}

    # As after an upgrade that solves more.
    before = numbers(tmp_path / "a")
    monkeypatch.setattr(optimum, "MAX_WORK", 10**10)
    (tmp_path / "a/jobs/tabular-seed1.npz").unlink()
    run("--resume --out a")
    assert numbers(tmp_path / "a") == before


def test_a_large_grid_that_the_search_can_solve_has_an_oracle_and_shows_progress(run, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "_SECONDS_BETWEEN_LINES", -1)
    printed = run("--out a --agent oracle", LARGE)[1]
    assert [row["score"] for row in rows(tmp_path / "a/results.csv")] == ["1.0"] * 2
    assert "test markets: 2 of 3" in printed


def test_playing_a_yardstick_once_gives_what_each_seed_would(run, tmp_path, monkeypatch):
    flags = f"--seeds 2 --agent {' '.join(running.SAME_FOR_EVERY_SEED)}"
    run(f"--out a {flags}", SHORT + WORKFORCE)
    monkeypatch.setattr(running, "SAME_FOR_EVERY_SEED", ())
    run(f"--out b {flags}", SHORT + WORKFORCE), run("--load a --out c")
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b") == numbers(tmp_path / "c")


def test_trainings_share_cores_only_where_one_would_be_left_to_run_alone():
    assert [default_workers(2, trainings) for trainings in range(6)] == [2, 2, 2, 3, 2, 2]
    assert (default_workers(1, 3), default_workers(64, 100)) == (1, 8)
