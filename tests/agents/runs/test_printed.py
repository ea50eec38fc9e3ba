"""What a run says of itself, on the screen and in its LaTeX table."""

from contextlib import contextmanager

from train_helpers import rows

from incentive_env.agents.runs import run as running
from incentive_env.agents.runs.monitor import Monitor

BRIEF = "--seeds 1 --episodes 1 --out out"


def test_only_an_agent_that_learns_as_it_plays_is_cold(run, tmp_path):
    _, printed = run(f"--agent own_agents:Labelled {BRIEF}", "[env]\nhorizon=5")
    assert ("cold" in printed, "perf.: performance" in printed, "Results, pictures" in printed) == (False, True, True)
    assert rows(tmp_path / "out/summary.csv")[0]["started_cold"].lower() == "false"


def test_a_run_with_no_results_does_not_point_to_them(run):
    status, printed = run(f"--agent own_agents:Broken {BRIEF}", "[env]\nhorizon=5")
    assert (status, "1 job(s) failed" in printed, "Results, pictures" in printed) == (2, True, False)


def test_a_market_is_named_with_all_that_was_changed_in_it(run, tmp_path):
    _, printed = run(f"--agent none {BRIEF}", "[env]\nhorizon=5\n[sweep]\ncost_scale=[[0, 2]]")
    name = "IncentiveStandards-v0, cost_scale=[0, 2], horizon=5: 1 seed(s), 1 test market(s)"
    table = (tmp_path / "out/summary.tex").read_text()
    assert (name in printed, table.splitlines()[0]) == (True, f"% {name}.")
    assert "score & regret per episode & reward per step" in table


def test_the_progress_of_drawing_follows_from_the_pictures(run, monkeypatch):
    shown, pictures_of = [], running.pictures_of

    @contextmanager
    def stage(_, description, total):
        yield lambda done: shown.append((description, done / total))

    monkeypatch.setattr(Monitor, "stage", stage)
    monkeypatch.setattr(running, "pictures_of", lambda *given: list(pictures_of(*given))[:2])
    run(f"--agent none {BRIEF}", "[sweep]\nhorizon=[5, 6]")
    assert [share for description, share in shown if "Drawing" in description] == [0.25, 0.5, 0.75, 1]
