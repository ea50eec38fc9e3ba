"""Histories as people save them give the same rounds, or one line with the row and the fix."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incentive_env.agents import Advisor, read_history

SCHEME = {"outcomes": ["<80%", "80-90%", ">90%"], "columns": {"round": "Week", "outcome": "Band", "incentive": "Bonus"}}
HEADER = "Week,Courier,Band,Bonus\n"
ROWS = "2,a,<80%,$0\n2,b,80-90%,$7\n2,c,>90%,$20\n2,d,>90%,$20\n1,a,<80%,$0\n1,b,80-90%,$5\n1,c,>90%,$10\n"
PER_ROUND = "incentive_0,incentive_1,count_0,count_1,declined\n"


@pytest.fixture
def read(tmp_path):
    def read(text, scheme=SCHEME, **changes):
        (tmp_path / "rounds.csv").write_text(text, "utf-8")
        return read_history(tmp_path / "rounds.csv", scheme | changes)

    return read


def one_row_each(labels, pay=None):
    """A file with a row per round, whose counts number the rows."""
    rows = (f'"{label}";0;"{pay[row] if pay else 1}";{row};1\n' for row, label in enumerate(labels))
    return "round;incentive_0;incentive_1;count_0;count_1\n" + "".join(rows)


def test_rows_of_providers_become_rounds(read):
    history = read(HEADER + ROWS + "1,d, Declined ,\n")
    assert history.schedules.tolist() == [[0, 5, 10], [0, 7, 20]]
    assert history.counts.tolist() == [[1, 1, 1, 1], [1, 1, 2, 0]]
    assert history.last_label == "2"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCouriers' bonuses\n\n" + (HEADER + ROWS).replace("\n", "\r\n") + ",,,\n",
        (HEADER.upper() + ROWS).replace(",", ";").replace("80-90%", " 80 – 90 %"),
        (HEADER + ROWS).replace(",", "\t").replace("$", "USD "),
    ],
)
def test_ordinary_files_give_the_clean_files_rounds(read, text):
    np.testing.assert_equal(read(text)[:2], read(HEADER + ROWS)[:2])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(1, 4), min_size=3, max_size=3), min_size=1, max_size=5), st.randoms())
def test_a_frame_of_providers_in_any_order_gives_the_rounds_that_it_was_made_of(counts, random):
    schedules = [[0, week, 2.5 * week] for week in range(len(counts))]
    rows = [
        (pd.Timestamp(2025, 12, 20) + pd.Timedelta(weeks=week), SCHEME["outcomes"][band], schedules[week][band])
        for week, row in enumerate(counts)
        for band in np.repeat(range(3), row)
    ]
    random.shuffle(rows)
    history = read_history(pd.DataFrame(rows, columns=["Week", "Band", "Bonus"]), SCHEME)
    assert history.schedules.tolist() == schedules
    assert history.counts[:, :-1].tolist() == counts


DAYS = [datetime.datetime(2025, 11, 24) + datetime.timedelta(weeks=5 * week) for week in range(5)]
FORMS = ["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%b %d, %Y", "%A %d %B %Y", "%d-%b-%y", "%Y%m%d", "%Y-%m"]
FORMS += ["%d-%b", "%b %d"]
FORMS += ["%b-%y", "%B %Y", "%m.%Y", "%G-W%V", "week of %m/%d/%Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"]


@pytest.mark.parametrize(
    "labels",
    [
        *([day.strftime(form) for day in DAYS] for form in FORMS),
        ["2", "9", "10", "999", "1,000"],
        ["KW 8", "KW 9", "kw 10", "KW11", "KW 12"],
        ["Round 5", "Round 10", "Round 50", "Round 100", "Round 200"],
        ["KW 51/2025", "KW 52/2025", "KW 1/2026", "KW 2/2026", "KW 10/2026"],
        ["2025 H1", "2025 H2", "2026 H1", "2026 H2", "2027 H1"],
        ["Q3 2025", "Q4 2025", "Q1 2026", "Q2 2026", "Q3 2026"],
        [f"1/5/2026 {clock}" for clock in ("12:30 am", "9:00 am", "11:00 am", "12:15 pm", "1:00 pm")],
        [f"03/0{day}/2026" for day in range(1, 6)],  # either way round, the order is the same
    ],
    ids=lambda labels: labels[0],
)
def test_rounds_go_in_the_order_of_their_numbers_or_dates(read, labels):
    shuffled = [3, 0, 4, 2, 1]
    history = read(one_row_each([labels[place] for place in shuffled]), {})
    assert history.counts[:, 0].tolist() == np.argsort(shuffled).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        [f"KW {week}" for week in range(1, 13)],
        [f"W{week:02}" for week in (*range(30, 53), *range(1, 21))],
        [f"M{month}" for month in (*range(4, 13), 1, 2, 3)],
        ["W51", "W52", "W01"],
        ["W52", "W01", "W02"],
        ["51", "52", "1", "2"],
        ["1. Woche", "2. Woche", "5. Woche"],
        ["2025-W52", "2026-W01", "2026-W12"],
        ["Q3 2025", "Q4 2025", "Q1 2026"],
        ["FY25 Q3", "FY25 Q4", "FY26 Q1"],
        ["Q3 25", "Q4 25", "Q1 26"],
    ],
    ids=lambda labels: labels[0],
)
def test_numbered_labels_may_come_oldest_or_newest_first(read, labels):
    rows = list(range(len(labels)))
    assert read(one_row_each(labels), {}).counts[:, 0].tolist() == rows
    assert read(one_row_each(labels[::-1]), {}).counts[:, 0].tolist() == rows[::-1]
    by_provider = "".join(f"{label},{who},{who},0\n" for who in (0, 1) for label in labels[::-1])
    assert read("round,who,outcome,incentive\n" + by_provider, {}).last_label == labels[-1]


def test_a_frames_week_numbers_may_run_over_a_new_year():
    frame = pd.DataFrame({"week": [51, 52, 1], "incentive_0": 0, "incentive_1": 1, "count_0": [1, 2, 3], "count_1": 1})
    assert read_history(frame).counts[:, 0].tolist() == [1, 2, 3]
    assert read_history(frame[1:]).counts[:, 0].tolist() == [2, 3]


@pytest.mark.parametrize(
    "labels", ["W01,W02,W51,W52", "W52,W51,W02,W01", "W01,W52", "W40,W03,W45,W08", "R2,R1,R7,R6", "Q1 26,Q4 25"]
)
def test_numbered_labels_whose_order_is_in_doubt_are_refused(read, labels):
    with pytest.raises(ValueError, match=r"line \d: the round .* before or after .*with their year"):
        read(one_row_each(labels.split(",")), {})


def test_an_odd_label_does_not_hide_that_the_others_count_down(read):
    with pytest.raises(ValueError, match="line 5: 'pilot' is not a number or a date"):
        read(one_row_each(["KW 3", "KW 2", "KW 1", "pilot"]), {})


def test_other_labels_keep_the_files_order(read):
    for labels in (["spring", "autumn", "pilot"], ["pilot", "1", "2"], ["Jan 19-25", "Feb 2-8", "Feb 9-15"]):
        assert read(one_row_each(labels), {}).counts[:, 0].tolist() == [0, 1, 2]


def test_a_date_that_reads_two_ways_is_settled_by_the_scheme(read):
    text = one_row_each(["01/02/2026", "02/01/2026"])
    with pytest.raises(ValueError, match=r"line 2: the date '01/02/2026' can be read two ways.*dates = "):
        read(text, {})
    assert read(text, {"dates": "month first"}).counts[:, 0].tolist() == [0, 1]
    assert read(text, {"dates": "day first"}).counts[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "-$5.00", "$ -"],
        ["1.200,50 €", "−5,00 €", "0,00 €"],
        ["CHF 1'200.50", "(CHF 5)", "0"],
        ["1 200,5", "-5", "0"],
        ["1.2005E+03", "$-5", "0"],
    ],
    ids=lambda cells: cells[0],
)
def test_money_as_people_write_it(read, cells):
    assert read(one_row_each("123", cells), {}).schedules[:, 1].tolist() == [1200.5, -5, 0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "1.200"], "line 3: the mark in '1.200' could stand for thousands or for decimals"),
        (["$5", "€5"], "line 3: 'incentive_1' mixes"),
        (["1.5", "1,5"], "is no number if .* marks decimals, as it does elsewhere"),
        (["5", "5%"], "line 3: 'incentive_1' holds '5%'"),
        (["5", "5k"], "line 3: 'incentive_1' holds '5k'"),
        (["5", "nan"], "line 3: 'incentive_1' holds 'nan'"),
        (["5", "1e999"], "line 3: 'incentive_1' holds '1e999'"),
    ],
)
def test_an_amount_in_doubt_is_named(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(one_row_each("12", cells), {})


def test_an_outcome_that_nobody_reached_takes_its_pay_from_rounds_that_agree(read):
    history = read(HEADER + ROWS + "3,a,<80%,$0\n3,b,80-90%,$5\n4,a,>90%,$20\n")
    assert history.schedules[2:].tolist() == [[0, 5, 10], [0, 7, 20]]


@pytest.mark.parametrize(("row", "cause"), [("3,a,80-90%,$6\n", "no round matches"), ("3,a,<80%,$0\n", "differ there")])
def test_otherwise_the_message_says_how_to_supply_it(read, row, cause):
    with pytest.raises(ValueError, match=rf'line 9: nobody reached .*{cause}.*\[schedules\], as "3" = \['):
        read(HEADER + ROWS + row)
    assert read(HEADER + ROWS + row, schedules={"3": [0, 6, 9]}).schedules[2].tolist() == [0, 6, 9]
    with pytest.raises(ValueError, match="line 9: the round '3' paid"):
        read(HEADER + ROWS + row, schedules={"3": [1, 2, 3]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "\n1,d,80-95%,$5\n", "line 10: 'Band' holds the unknown outcome '80-95%': write one of"),
        (
            HEADER + ROWS + "1,d,>90%,$11\n",
            r"line 9: '>90%' is paid \$11, but \$10 on line 8 in the same round: correct",
        ),
        (HEADER + ROWS + "1,d,>90%,\n", "line 9: 'Bonus' is empty"),
        (HEADER + ROWS + "Total,,,$62\n", "line 9: 'Total' is no round: delete the row"),
        (HEADER + ROWS + "2,All couriers,,$47\n", "line 9: 'Band' is empty: delete the row if it is a total"),
        ("round," + PER_ROUND + "1,0,0,1,2,0\nTOTAL:,0,0,1,2,0\n", "line 3: 'TOTAL:' is no round: delete the row"),
        (HEADER + ROWS + ",d,>90%,$10\n", "line 9: 'Week' is empty"),
        (HEADER + ROWS + "l,d,>90%,$10\n", "line 9: 'l' is not a number or a date like the other"),
        (HEADER.replace("Bonus", "Bonus paid") + ROWS, "no column 'Bonus', only .*'Bonus paid': say which"),
        ("name,age\nAl,3\n", r"line 1 \(name, age\) has no header of either form"),
        ("0.1,0.2,7,3\n", "no header"),
        (PER_ROUND + "0,0,1,2,0\n\n0,0,1,-2,0\n", "line 4: the count at outcome 1 is negative"),
        (PER_ROUND + "0,0,1,2,0\n0.2,0.1,1,2,0\n", "line 3: schedule must never fall"),
        (PER_ROUND + "0,0,1,2,0\n0,0,1,2\n", "line 3: 'declined' is empty"),
        ("incentive_0,incentive_1,count_0\n0,0,1\n", "count_1 is missing"),
        ("incentive_0,incentive_2,count_0,count_2\n0,0,1,1\n", "incentive_1 is missing"),
        ("incentive_0,incentive_1,count_0,count_1,count_1\n0,0,1,1,1\n", "'count_1' twice"),
        ("left,incentive_0,incentive_1,count_0,count_1\n1,0,0,1,1\n", "unknown column 'left'"),
        ("incentive_0,incentive_1,incentive_2,count_0,count_1,count_2\n0,0,0,1,1,1\n", "line 2: schedule must be 2"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(read, text, message):
    advisor = Advisor(outcomes=2)
    with pytest.raises(ValueError, match=rf"rounds\.csv.*{message}"):
        advisor.tell_history(read(text))
    assert advisor.rounds == 0


def test_numbered_outcomes_need_no_scheme_and_named_ones_do(read):
    assert read("round,outcome,incentive\n1,2,0.3\n1,1,0\n", {}).schedules.tolist() == [[0, 0.3]]
    with pytest.raises(ValueError, match="list them in the scheme, worst first"):
        read("round,outcome,incentive\n1,good,0.3\n1,bad,0\n", {})


def test_a_large_file_of_plain_numbers_is_read_as_a_small_one_is(read):
    rounds = np.random.default_rng(0).permutation(70_000)
    text = "round," + PER_ROUND + "".join(f"{number},0,0.{number % 9},{number},1,0\n" for number in rounds)
    plain, titled = read(text, {}), read("Rounds\n" + text, {})
    assert plain.counts[:, 0].tolist() == sorted(rounds)
    np.testing.assert_equal(plain[:2], titled[:2])
    assert plain.places.of(0) == f"line {rounds.argmin() + 2}"
    with pytest.raises(ValueError, match="line 70002: 'count_0' holds 'x'"):
        read(text + "70000,0,0,x,1,0\n", {})
