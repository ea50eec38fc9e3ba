"""A run among edits, upgrades, kills, locks and faults."""

import hashlib
import io
import json
import os
import signal
import sys
import tomllib
from contextlib import closing
from multiprocessing import active_children
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from train_helpers import QUICK, numbers, rows

from incentive_env.agents.baselines.tabular import Tabular
from incentive_env.agents.runs import run as running
from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.runs.jobs import Finished
from incentive_env.agents.runs.plan import make_plan
from incentive_env.agents.runs.user_code import code_of
from incentive_env.agents.runs.workers import Workers

SPLIT_UP = {
    "split_up.py": """
import importlib
from incentive_env.agents import Agent
from parts import top
from loose.inner import leaf

class Split(Agent):
    def act(self, observation):
        import late
        importlib.import_module("by_name")
        return [0.0] * 7
""",
    "parts/__init__.py": "",
    "parts/top.py": "from . import deep",
    "parts/deep.py": "from .top import *",
    "loose/inner/leaf.py": "",
    "late.py": "",
    "by_name.py": "",
    "parts/unused.py": "",
}


@pytest.fixture
def split_up(run, tmp_path):
    for name, code in SPLIT_UP.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(code)
    assert run("--out a --seeds 1 --agent none split_up:Split own_agents:Labelled", QUICK)[0] == 0


def test_an_edit_to_any_module_that_an_agent_imports_redoes_that_agent_alone(run, split_up, tmp_path):
    for name, code in SPLIT_UP.items():
        (tmp_path / name).write_text(code + "\nEDITED = True")
        printed = run("--resume --out a --trust")[1]
        assert printed.count("Redoing") == printed.count("Redoing split_up") == (name != "parts/unused.py"), name


def test_a_result_that_hashed_the_agents_module_alone_stands_until_an_import_is_edited(run, split_up, tmp_path):
    (path,) = tmp_path.glob("a/jobs/split_up*")
    code = hashlib.sha256((tmp_path / "split_up.py").read_bytes()).hexdigest()
    np.savez(path, **dict(np.load(path)) | {"version": 1, "code": code})
    assert "Redoing" not in run("--resume --out a --trust")[1]
    (tmp_path / "late.py").write_text("EDITED = True")
    assert "Redoing" in run("--resume --out a --trust")[1]


def test_a_class_in_a_built_in_agents_settings_counts_as_its_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bent.py").write_text("SLOPE = 1")
    before = code_of(Tabular, ["bent:Bent"]).hash
    (tmp_path / "bent.py").write_text("SLOPE = 2")
    assert code_of(Tabular, []).hash == "" != before != code_of(Tabular, ["bent:Bent"]).hash


def test_a_run_from_a_release_with_fewer_arguments_and_other_defaults_resumes(run, tmp_path):
    run("--out a", QUICK + "[agent.tabular]\nstep_size = 0.9")
    before = numbers(tmp_path / "a")
    config = tomllib.loads((tmp_path / "a/config.toml").read_text())
    del config["env"]["window"], config["agent"]["tabular"]["recency"]
    (tmp_path / "a/config.toml").write_text(tomli_w.dumps(config))
    record = json.loads((tmp_path / "a/run.json").read_text())
    (tmp_path / "a/run.json").write_text(json.dumps(record | {"config": config}))
    (tmp_path / "a/jobs/tabular-seed1.npz").unlink()
    assert run("--resume --out a")[0] == 0
    assert numbers(tmp_path / "a") == before
    assert "step_size was 0.9" in run("--resume --out a", QUICK)[1]
    assert (
        "env.window was not set" in run("--resume --out a", QUICK + "window = 2\n[agent.tabular]\nstep_size = 0.9")[1]
    )


def test_workers_that_are_killed_between_jobs_cost_no_job():
    plan = make_plan(RunConfig.parse({"agents": "none", "seeds": 2, "episodes": 1, "env": {"horizon": 3}}), Path())
    others, outcomes = set(active_children()), []
    with closing(Workers()) as workers:
        for _, outcome in workers.run(1, running._jobs(plan, plan.entries[0].jobs, logs=False), lambda news: None):
            outcomes.append(type(outcome))
            (worker,) = set(active_children()) - others
            os.kill(worker.pid, signal.SIGKILL)
    assert outcomes == [Finished, Finished]


def test_ctrl_c_during_a_save_fails_no_job(run, tmp_path, monkeypatch):
    def stopped_midway(*_, **__):
        try:
            raise KeyboardInterrupt
        finally:
            raise ValueError("Can't close the ZIP file while there is an open writing handle on it")

    monkeypatch.setattr(np, "savez_compressed", stopped_midway)
    status, printed = run("--out a", QUICK)
    assert (status, "Stopped" in printed, "failed" in printed) == (130, True, False)
    assert not (tmp_path / "a/failures").exists()


def test_a_sheet_that_a_spreadsheet_has_locked_gets_a_neighbour(run, tmp_path, monkeypatch):
    def as_on_windows(source, target, replace=Path.replace):
        if target.name == "results.csv" and target.exists():
            raise PermissionError(13, "Access is denied", str(source), None, str(target))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        status, printed = run("--out a", QUICK)
    assert (status, "results.new.csv" in printed) == (0, True)
    whole = rows(tmp_path / "a/results.new.csv")
    run("--resume --out a")
    assert (len(whole), whole) == (4, rows(tmp_path / "a/results.csv"))
    assert not (tmp_path / "a/results.new.csv").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_text_reaches_a_narrow_output_with_no_warning(run, monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    sweep = '[sweep]\n"own_agents:Labelled.label" = ["漢"]'
    status, _ = run("--out 字 --episodes 6 --agent none oracle own_agents:Labelled", QUICK + sweep, encoding == "ascii")
    printed = sys.stdout.buffer.getvalue()
    assert (status, b"label=\\u6f22" in printed, b"95% intervals" in printed) == (0, True, True)


def test_a_report_with_no_intervals_says_why(run):
    printed = run("--seeds 1 --episodes 1", QUICK)[1]
    assert ("too few markets" in printed, "Brackets" in printed, "nan" in printed) == (True, False, False)


def test_a_value_error_from_inside_the_program_keeps_its_traceback(run, monkeypatch):
    monkeypatch.setattr(running, "summarise", lambda *_: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match="could not be broadcast"):
        run("--agent none", QUICK)
