"""What a run gives a paper: the numbers behind its curves, its pictures, and its tables."""

import re
import shutil
import sys
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from train_helpers import OWN_AGENTS, ROOT, rows

from incentive_env import IncentiveEnv
from incentive_env.agents.evaluation.scores import ratio_interval
from incentive_env.agents.reporting import pictures, sheets, summary
from incentive_env.agents.reporting.curves import MOST_DRAWN, pictures_of
from incentive_env.agents.reporting.latex import escaped
from incentive_env.agents.runs.cli import main
from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.runs.plan import make_plan
from incentive_env.agents.runs.run import _jobs

PICTURES = ("learning_curves", "regret", "figure2", "episode")
OWN = "reported_agents:Labelled"
WORKFORCE = f"""
agents = ["none", "oracle", "tabular", "{OWN}"]
seeds = 2
episodes = 5
steps = 50
[env]
id = "IncentiveWorkforce-v0"
horizon = 40
outcomes = 3
"""


@pytest.fixture(scope="module")
def workforce(tmp_path_factory):
    """A run's folder, and for each file that it drew, the texts in it and its figure."""
    folder, drawn, save = tmp_path_factory.mktemp("report"), [], Figure.savefig
    (folder / "reported_agents.py").write_text(OWN_AGENTS.replace("zeros(6)", "zeros(2)").replace("=0.1", "=0.3"))
    (folder / "run.toml").write_text(WORKFORCE)

    def noted(figure, *arguments, **options):
        drawn.append((options["format"], "\n".join(text.get_text() for text in figure.findobj(Text)), figure))
        save(figure, *arguments, **options)

    with patch.object(Figure, "savefig", noted), patch.object(sys, "path", list(sys.path)):
        main(["--config", str(folder / "run.toml"), "--out", str(folder / "run"), "--jobs", "1"])
    names = [name for name in sorted(PICTURES) for _ in range(2)]
    return folder / "run", {f"{name}.{kind}": rest for name, (kind, *rest) in zip(names, drawn, strict=True)}


def curve(folder, column="value", **wanted):
    return [float(row[column]) for row in rows(folder / "curves.csv") if wanted.items() <= row.items()]


def test_each_picture_has_a_pdf_with_no_title(workforce):
    folder, drawn = workforce
    for name in PICTURES:
        pdf = (folder / f"{name}.pdf").read_bytes()
        assert (pdf.startswith(b"%PDF"), b"/Type3" in pdf) == (True, False)
        assert ["Workforce" in drawn[f"{name}.{kind}"][0] for kind in ("png", "pdf")] == [True, False]
        assert {axes.get_title() for axes in drawn[f"{name}.pdf"][1].axes} == {""}


def test_regret_is_on_linear_axes_and_its_band_is_the_spread_of_all_episodes(workforce):
    folder, drawn = workforce
    axes = drawn["regret.png"][1].axes
    assert {each.get_yscale() for each in axes} == {"linear"}
    regrets = [float(row["regret"]) for row in rows(folder / "episodes.csv") if row["agent"] == "tabular"]
    values, highs = (curve(folder, column, picture="regret", agent="tabular") for column in ("value", "high"))
    assert (values[-1], highs[-1] - values[-1]) == pytest.approx((np.mean(regrets), np.std(regrets, ddof=1)))
    assert axes[0].lines[2].get_ydata().tolist() == values


def test_validation_and_test_scores_have_a_panel_each(workforce):
    folder, drawn = workforce
    left, right = drawn["learning_curves.png"][1].axes
    assert (left.get_ylabel(), len(left.lines), right.get_xlabel()) == ("validation score in training", 2, "test score")
    assert curve(folder, "step", agent="tabular", curve="validation score in training") == list(range(5, 51, 5))
    assert curve(folder, curve="test score") == [float(row["score"]) for row in rows(folder / "summary.csv")]


def test_the_users_agent_is_shown_with_its_rungs_and_the_optimum_on_them(workforce):
    folder, drawn = workforce
    assert all(name in drawn[file][0] for name in (OWN, "tabular") for file in ("episode.pdf", "figure2.pdf"))
    seed = int(rows(folder / "episodes.csv")[0]["market_seed"])
    env = IncentiveEnv(preset="workforce", horizon=40, outcomes=3)

    def played(policy):
        env.reset(seed=seed)
        for _ in range(40):
            state = env.market.state
            best = env.market.long_run_optimum().schedules[state["turnout"], state["fatigue"]]
            yield state["turnout"], state["fatigue"], best[2]
            env.step(policy(best))

    turnout, fatigue, best = np.transpose(list(played(lambda _: [0, 0, 0.3]))).tolist()
    own = {"picture": "episode", "agent": OWN}
    assert len(set(turnout)) > 1
    assert (curve(folder, curve="turnout rung", **own), curve(folder, curve="fatigue rung", **own)) == (
        turnout,
        fatigue,
    )
    assert curve(folder, curve="optimum's incentive", outcome="2", **own) == best
    assert curve(folder, curve="optimum's turnout rung", **own) == [step[0] for step in played(lambda best: best)]


def test_the_pictures_say_what_their_lines_and_numbers_are(workforce):
    _, drawn = workforce
    assert "incentive for\nthe outcome\nworth 0.5" in drawn["episode.pdf"][0]
    assert {axes.get_xlabel() for axes in drawn["episode.pdf"][1].axes} == {"", "step"}
    assert "the best outcome's worth" in drawn["figure2.pdf"][0]
    assert "outcomes=3" in drawn["regret.png"][0]


@pytest.mark.parametrize(("env", "first"), [("IncentiveWorkforce-v0", 51), ("IncentiveStandards-v0", 1)])
def test_with_ladders_only_the_end_of_a_long_episode_is_drawn(env, first):
    config = {"agents": "none", "episodes": 1, "seeds": 1, "env": {"id": env, "horizon": 250, "outcomes": 2}}
    plan = make_plan(RunConfig.parse(config), Path())
    results = {job.name: job.run(id).result for job in _jobs(plan, plan.entries[0].jobs, logs=False)}
    ((variant, group),) = summary.summarise(plan.entries, results).items()
    *_, episode = pictures_of(variant, group, "test")
    axes = pictures._episode(episode, episode.curves).axes[-1]
    assert axes.lines[-1].get_xdata().tolist() == list(range(first, 251))
    assert (axes.get_xlim()[0], "steps 51 to 250" in episode.caption) == (first - 0.5, first > 1)


def test_the_latex_table_holds_the_summary(workforce):
    table = (workforce[0] / "summary.tex").read_text()
    lines = [line for line in table.splitlines() if line.endswith(r"\\")]
    assert [line.count(" & ") for line in lines] == [4] * 5
    assert re.findall(r"\\(\w+)rule", table) == ["top", "mid", "bottom"]
    assert lines[4].startswith(
        rf"reported\_agents:Labelled & 50 & ${float(rows(workforce[0] / 'summary.csv')[3]['score']):.3f}$"
    )


def test_no_text_of_a_users_is_left_for_latex_to_run():
    assert escaped(r"\input{x}^^5c") == r"\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c"
    assert escaped("[1]--\n\n*") == "{[}1]{-}{-}  {*}"
    rng, ours = np.random.default_rng(0), r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[-[*]\}|\\texttt\{\\char34\}"
    for _ in range(200):
        text = "".join(map(chr, rng.integers(128, size=20)))
        assert not re.search(r"[\\{}$&#^_%~\n\r]", re.sub(ours, "", escaped(text)))


def test_resuming_a_released_run_draws_it_all(tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/aa3906a/run", tmp_path / "run")
    main(["--resume", "--out", str(folder), "--jobs", "1"])
    assert {path.name for path in folder.glob("*.p??")} == {
        f"{name}.{kind}" for name in PICTURES for kind in ("png", "pdf")
    }
    assert (folder / "summary.tex").exists()
    # Those results hold no spread over markets, and a band without it would mislead.
    points = [row for row in rows(folder / "curves.csv") if (row["picture"], row["agent"]) == ("regret", "ppo")]
    (result,) = (row for row in rows(folder / "results.csv") if row["agent"] == "ppo")
    assert (float(points[-1]["value"]), points[-1]["high"]) == (pytest.approx(float(result["regret"])), "")


@pytest.fixture(scope="module")
def sweep():
    """The summaries of a sweep in which some jobs have not finished."""
    config = {"agents": "tabular", "episodes": 5, "env": {"horizon": 8}}
    plan = make_plan(RunConfig.parse(config | {"sweep": {"tabular.temperature": list(range(1, 23))}}), Path())
    rng = np.random.default_rng(0)
    wanted = [job for entry in plan.entries for job in rng.choice(entry.jobs, rng.integers(1, 4), replace=False)]
    return summary.summarise(plan.entries, {job.name: job.run(id).result for job in _jobs(plan, wanted, logs=False)})


def test_all_pairs_at_once_equal_one_pair_at_a_time(sweep, monkeypatch):
    monkeypatch.setattr(summary, "_NUMBERS_AT_ONCE", 100)
    (group,) = sweep.values()
    pairs = list(combinations(range(len(group)), 2))
    for (one, other), found in zip(pairs, summary.leads(group, pairs)["score"], strict=True):
        own, theirs, zero = group[one].results, group[other].results, group[0].first.zero_regrets
        gaps = np.array(
            [theirs[seed].evaluation.regrets - own[seed].evaluation.regrets for seed in own if seed in theirs]
        )
        expected = [gaps.mean() / zero.mean(), *ratio_interval(gaps, zero)] if len(gaps) else [np.nan] * 3
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_long_sweep_draws_its_best_and_pairs_each_with_the_best_and_the_next(sweep, monkeypatch):
    ((variant, group),) = sweep.items()
    (regret,) = (picture for picture in pictures_of(variant, group, "test") if picture.name == "regret")
    order = sorted(regret.curves, key=lambda each: each.values[-1])
    assert [each.owner.colour is not None for each in order] == [True] * MOST_DRAWN + [False] * 2
    assert sheets.interval_sheets(sweep, [])["differences.csv"].count(b"\n") == 1 + 22 * 21 // 2
    monkeypatch.setattr(sheets, "MOST_FULLY_PAIRED", 21)
    assert sheets.interval_sheets(sweep, [])["differences.csv"].count(b"\n") == 1 + 21 + 20
