"""Opening a run imports and unpickles only what the user names, or trusts."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from train_helpers import OWN_AGENTS, QUICK, ROOT, numbers

from incentive_env.agents.runs import cli

TELLS = "open('imported', 'w').close()\n"
OPENINGS = ["--load a", "--load a/agents/*-seed0.npz", "--resume --out a", "--config a/config.toml"]


@pytest.fixture
def theirs(run, tmp_path):
    """Makes the run `a` from a config beside a module that tells when it is imported."""

    def make(config):
        (tmp_path / "study").mkdir()
        (tmp_path / "study/theirs.py").write_text(TELLS + OWN_AGENTS + "from torch import nn\nclass Bent(nn.Tanh): ...")
        (tmp_path / "study/run.toml").write_text(f"seeds = 1\nepisodes = 1\nsteps = 0\n{config}\n[env]\nhorizon = 3")
        assert run("--config study/run.toml --out a")[0] == 0
        (tmp_path / "imported").unlink()

    return make


@pytest.mark.parametrize(
    "config",
    ['agents = "theirs:Labelled"', 'agents = "ppo"\n[agent.ppo.policy_kwargs]\nactivation_fn = "theirs:Bent"'],
    ids=["agent", "setting"],
)
def test_what_only_the_run_names_needs_trust(run, theirs, tmp_path, config):
    theirs(config)
    (saved,) = tmp_path.glob("a/agents/*.npz")
    openings = [flags.replace("a/agents/*-seed0.npz", str(saved)) for flags in OPENINGS]
    for flags in openings:
        status, printed = run(flags)
        assert (status, "--trust" in printed, (tmp_path / "imported").exists()) == (2, True, False), flags
    assert [run(f"{flags} --trust")[0] for flags in openings] == [0] * 4
    assert (tmp_path / "imported").exists()


def test_naming_an_agent_opens_it_but_not_the_runs_folders(run, theirs, tmp_path):
    theirs('agents = ["theirs:Labelled", "none"]')
    assert "No module named 'theirs'" in run("--load a --agent theirs:Labelled")[1]
    assert run("--load a --agent none")[0] == run("--config a/config.toml --agent none")[0] == 0
    assert not (tmp_path / "imported").exists()
    assert run("--resume --out a --config study/run.toml")[0] == 0
    assert run("--load a --config study/run.toml --out b")[0] == 0
    assert numbers(tmp_path / "a") == numbers(tmp_path / "b")


def test_an_unused_table_imports_nothing(run, tmp_path):
    (tmp_path / "theirs.py").write_text(TELLS + OWN_AGENTS)
    table = '\n[agent."theirs:Labelled"]\n'
    assert run("--out a", QUICK + table)[0] == 0
    with (tmp_path / "a/config.toml").open("a") as file:
        file.write(table)
    assert run("--resume --out a")[0] == 0
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize("flags", ["--load .", "--resume --out .", "--config config.toml --agent missing:Agent"])
def test_no_folder_of_a_run_can_supply_a_module(run, tmp_path, monkeypatch, flags):
    run("--out a --agent none", QUICK)
    record = json.loads((tmp_path / "a/run.json").read_text())
    (tmp_path / "a/run.json").write_text(json.dumps(record | {"code_folders": [str(tmp_path / "a/inputs")]}))
    monkeypatch.chdir(tmp_path / "a")
    before, seen, make_plan = list(sys.path), [], cli.make_plan
    monkeypatch.setattr(cli, "make_plan", lambda *given: seen.append(list(sys.path)) or make_plan(*given))
    run(flags)
    assert seen == [before]


@pytest.mark.parametrize("name", ["own_agents:Labelled", "incentive_env.agents:Agent", "tabular"])
def test_a_pickle_is_not_read_unasked(run, tmp_path, name):
    class Tells:
        def __reduce__(self):
            return exec, (TELLS,)

    run("--out a --agent tabular", QUICK)
    arrays = dict(np.load(tmp_path / "a/agents/tabular-seed0.npz"))
    pickles = dict.fromkeys(("settings", "attributes", "state.pickle"), np.frombuffer(pickle.dumps(Tells()), np.uint8))
    description = json.loads(str(arrays["description"]))
    description |= {"agent": name, "arrays": description["arrays"] + list(pickles)}
    np.savez(tmp_path / "agent.npz", **arrays | pickles | {"description": json.dumps(description)})
    assert run("--load agent.npz --episodes 1", "[env]\nhorizon = 3")[0] == (0 if name == "tabular" else 2)
    assert not (tmp_path / "imported").exists()


def test_workers_import_nothing_from_the_current_folder(tmp_path):
    (tmp_path / "run.toml").write_text(QUICK)
    (tmp_path / "pickle.py").write_text(TELLS)
    command = [sys.executable, ROOT / "train.py", "--config", "run.toml", "--agent", "none", "--jobs", "2"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, (tmp_path / "imported").exists()) == (0, False), ended.stderr
