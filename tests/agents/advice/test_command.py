"""`incentive-advise`: its three files, its page and its mistakes."""

import json
import re
import shlex
import tomllib
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from source_tree import ROOT

from incentive_env import Market
from incentive_env.agents import Advisor, read_history, read_scheme
from incentive_env.agents.advice.cli import main
from incentive_env.agents.advice.report.advice import Advice
from incentive_env.agents.advice.report.page import draw_page, page_as_pdf
from incentive_env.agents.advice.report.words import Words
from incentive_env.agents.runs.cli import main as train

WELDERS, SCHEME = ROOT / "examples/advice/welders.csv", ROOT / "examples/advice/welders.toml"
SALES_PAY = [[0, 25, 50, 75], [0, 25, 75, 150], [0, 0, 100, 200], [0, 40, 80, 120]]
# For each schedule, three rounds of 30 providers.
SALES_COUNTS = np.array(
    [
        [[7, 11, 11, 1], [4, 11, 7, 8], [9, 10, 8, 3]],
        [[5, 6, 14, 5], [3, 13, 11, 3], [4, 13, 5, 8]],
        [[4, 5, 7, 14], [6, 5, 9, 10], [10, 3, 12, 5]],
        [[2, 11, 13, 4], [10, 3, 10, 7], [2, 13, 12, 3]],
    ]
)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(advisor):
    return [text.get_text() for text in draw_page(Advice.of(advisor)).texts]


def sales_advisor(budget=2000):
    """Four schedules with 90 results each, which leave the advice's lead over the last in doubt."""
    rules = {"outcome_values": [200, 450, 700, 1000], "incentive_range": [0, 250], "resolution": 10}
    advisor = Advisor(unit="€", budget=budget, **rules)
    advisor.tell_many(np.repeat(SALES_PAY, 3, axis=0), SALES_COUNTS.reshape(-1, 4))
    return advisor


def test_it_writes_the_advisors_advice_and_prints_what_the_docs_quote(tmp_path, capsys):
    main([str(WELDERS), "--scheme", str(SCHEME)])
    docs = (ROOT / "docs/advice.md").read_text("utf-8")
    assert "\n".join(capsys.readouterr().out.splitlines()[2:7]) in docs
    assert SCHEME.read_text() in docs
    advisor = Advisor(**read_scheme(SCHEME))
    advisor.tell_history(pd.read_csv(WELDERS))
    document = json.loads((tmp_path / "advice/advice.json").read_text())
    assert document["version"] == 1
    offers = ((document, advisor.best()), (document["next"], advisor.ask()), (document["current"], [0, 10, 20, 25]))
    for entry, schedule in offers:
        forecast = advisor.predict(schedule)
        assert entry["schedule"] == list(schedule)
        assert (entry["reward"], *entry["reward_interval"]) == (forecast.reward, *forecast.reward_interval)
        assert entry["spend"] == forecast.spend <= 800
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "advice/advice.pdf").read_bytes())) == 1

    config = tomllib.loads((tmp_path / "advice/market.toml").read_text())
    assert config["env"] == {"id": "IncentiveStandards-v0", **advisor.market_arguments()}
    opened = {"tomllib": tomllib, "Market": Market}
    exec(re.search(r"```py\n(.*?)```", docs, re.DOTALL)[1], opened)
    comment = (tmp_path / "advice/market.toml").read_text().split("\n\n")[0]
    assert "one market among the many that fit" in comment
    for title, schedule in (("Today", advisor.current), ("Advice", advisor.best())):
        here, page = opened["market"].expected_reward(schedule), advisor.predict(schedule).reward
        assert re.search(rf"{title} .*: \${here:.2f} here, \${page:.2f} ", comment)
    train(shlex.split("--config advice/market.toml --agent none oracle --seeds 1 --episodes 1 --jobs 1 --out run"))
    assert pd.read_csv(tmp_path / "run/results.csv").set_index("agent")["score"].to_dict() == {"none": 0, "oracle": 1}


def test_a_row_per_round_needs_no_scheme(tmp_path):
    main([str(ROOT / "examples/past_rounds.csv"), "--out", "deep/down"])
    document = json.loads((tmp_path / "deep/down/advice.json").read_text())
    assert document["current"]["schedule"] == [-0.2, -0.2, 0, 0.2, 0.4]
    assert min(document["schedule"]) >= -0.5


def test_a_history_with_no_rounds_gets_an_opening_offer_and_no_market(tmp_path, capsys):
    (tmp_path / "rounds.csv").write_text("incentive_0,incentive_1,count_0,count_1\n")
    main(["rounds.csv"])
    assert capsys.readouterr().out.startswith("There are no rounds on record.")
    assert json.loads((tmp_path / "advice/advice.json").read_text())["current"] is None
    assert not (tmp_path / "advice/market.toml").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["missing.csv"], "missing.csv: No such file"),
        ({}, [str(WELDERS)], "either form"),
        ({"s.toml": "budjet = 5"}, [str(WELDERS), "--scheme", "s.toml"], "s.toml: unknown key 'budjet' (did you mean"),
        ({"s.toml": "budget = "}, [str(WELDERS), "--scheme", "s.toml"], "s.toml: Invalid value"),
        ({"r.csv": "Week,Grade,Bonus\n1,Fine,$5\n"}, ["r.csv", "--scheme", str(SCHEME)], "line 2: 'Grade' holds the"),
        ({"market.toml": "mine"}, [str(WELDERS), "--scheme", str(SCHEME), "--out", "."], "would be lost"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(tmp_path, capsys, files, arguments, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_the_page_says_first_whether_the_records_can_tell():
    advisor = Advisor(**read_scheme(SCHEME))
    advisor.tell_history(read_history(WELDERS, SCHEME))
    page = page_of(advisor)
    assert page[0].startswith("The advice should earn you $")
    assert page[page.index("Good") :][:3] == ["Good", "$100", "$20"]

    advisor = Advisor(**read_scheme(SCHEME))
    advisor.tell([0, 0, 10, 30], [3, 2, 2, 3])
    assert page_of(advisor)[0].startswith("The records cannot tell")


def test_the_market_agrees_with_the_page_and_with_the_records():
    advisor = sales_advisor()
    market = Market(**advisor.market_arguments())
    for schedule in (advisor.best(), advisor.ask(), advisor.current):
        assert market.expected_reward(schedule) == pytest.approx(advisor.predict(schedule).reward, abs=10)
    assert market.expected_reward(advisor.best()) > market.expected_reward(advisor.current)
    for schedule, counts in zip(SALES_PAY, SALES_COUNTS.sum(axis=1), strict=True):
        assert np.abs(market.outcome_probs[market.respond(schedule)].mean(axis=0) - counts / 90).sum() / 2 < 0.05


def test_the_page_explains_what_would_puzzle_a_manager():
    page = " ".join(page_of(sales_advisor()))
    assert page.startswith("The records cannot tell the advice from today's schedule. That is, either might earn")
    assert "try it for a few rounds" in page
    assert "breaks the budget" not in page
    assert "Earns you, per provider" in page
    assert "The budget of €2,000 caps the expected payout" in page
    assert "below the worst outcome's worth (€200) because people may leave" in page
    assert "caps the expected" not in " ".join(page_of(sales_advisor(budget=1e5)))


def test_the_page_says_at_the_top_that_today_breaks_the_budget():
    top = " ".join(page_of(sales_advisor(budget=1000))).partition("Pay for")[0]
    assert re.search(r"breaks the budget: about €1,\d+ a round, against €1,000.*90% interval", top)
    assert "try it for a few rounds" not in top


def test_a_next_offer_that_looks_better_than_the_advice_is_explained():
    advice = Advice.of(sales_advisor())
    for lead in (1, -1):
        doubt = 2 * advice.best.reward_deviation
        bolder = replace(advice.best, schedule=np.ones(4), reward=advice.best.reward + lead, reward_deviation=doubt)
        assert ("higher forecast than the advice" in Words(replace(advice, next=bolder)).summary()) == (lead > 0)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_odd_names_stay_text_and_nothing_overlaps_or_leaves_the_page():
    names = [r"$\broken{$ & <b>", "=SUM(A1)", "优秀 😀", "a very long name\nthat goes on and on and on", *"abcdefgh"]
    advisor = Advisor(outcomes=names, outcome_values=np.arange(12) * 1e5, unit="CHF", budget=1e5, payment="signed")
    advisor.tell_many(np.outer([1, 2], np.arange(-1, 11)) * 12345.5, [[3] * 12 + [2]] * 2)
    advice = Advice.of(advisor)
    assert page_as_pdf(advice).startswith(b"%PDF")
    figure = draw_page(advice)
    assert set(names[:3]) <= {text.get_text() for text in figure.texts}
    boxes = [text.get_window_extent() for text in figure.texts if text.get_text()]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
