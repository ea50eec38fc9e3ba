import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from incentive_env.support.cells import read_cells
from incentive_env.support.spreadsheet import read_table

PATHS = np.sort(np.random.default_rng(0).normal(2, 1, (30, 6)))
NAMES = [f"effort {e}" for e in range(1, 7)]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv")

    return read_text


@pytest.mark.parametrize("columns", [None, NAMES, range(1, 7), [1, 2, 4, 7, 12, 22]])
@pytest.mark.parametrize("index", [None, "path", "labels", "from one"])
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"sep": "\t"}])
def test_a_frame_that_pandas_saves_gives_its_numbers(read, columns, index, style):
    frame = pd.DataFrame(PATHS, columns=columns)
    if index == "path":
        frame.index.name = "path"
    elif index == "labels":
        frame.index = [f"team {i}" for i in range(30)]
    elif index == "from one":
        frame.index += 1
    table = read("\ufeff" + frame.to_csv(**style))
    np.testing.assert_array_equal(table.values, PATHS)
    assert table.header == [str(name) for name in frame.columns]


def test_a_first_row_that_counts_is_data_below_a_header(read):
    values = np.vstack([np.arange(6), PATHS])
    table = read(pd.DataFrame(values, columns=NAMES).to_csv(index=False, float_format="%.17g"))
    np.testing.assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "values", "header", "lines"),
    [
        ("0,1", [[0, 1]], None, [1]),
        ("1,0\n0,1\n", [[1, 0], [0, 1]], None, [1, 2]),
        ("0.0,1.0\n0.5,0.5\n", [[0, 1], [0.5, 0.5]], None, [1, 2]),
        ("low,high\n0.0,1\n1,2\n2,3\n", [[0, 1], [1, 2], [2, 3]], ["low", "high"], [2, 3, 4]),
        (",0,1\n0,0,1\n1,2,3\n", [[0, 1], [2, 3]], ["0", "1"], [2, 3]),
        (",Unnamed: 0,a\n0,0,1.5\n1,1,2.5\n", [[1.5], [2.5]], ["a"], [2, 3]),
        ("Costs, May\n\na;b;c\n;;\n0,5;1;2\n", [[0.5, 1, 2]], ["a", "b", "c"], [5]),
        ("Costs,,\n,,\n,a,b,\n,3,4,\n", [[3, 4]], ["a", "b"], [4]),
        ("Costs\n0.5,2\n0.1,3\n", [[0.5, 2], [0.1, 3]], None, [2, 3]),
        ('"id" "a" "b"\n"1" 0.5 2\n"2" 3 4\n', [[0.5, 2], [3, 4]], ["a", "b"], [2, 3]),
        ("# a b\n1e-1 2\n3 4\n", [[0.1, 2], [3, 4]], ["a", "b"], [2, 3]),
        ('"0,5","−1,25"\n', [[0.5, -1.25]], None, [1]),
        ("low,0.9,0.1\nhigh,0.3,0.7\n", [[0.9, 0.1], [0.3, 0.7]], None, [1, 2]),
        ("firm,a,b,notes\nAnn,0.1,0.2,new; small\nBo,0.3,0.4,\n", [[0.1, 0.2], [0.3, 0.4]], ["a", "b"], [2, 3]),
        ('a,b,why\n0.1,0.2,"two\nlines"\n0.3,0.4\n', [[0.1, 0.2], [0.3, 0.4]], ["a", "b"], [2, 4]),
        ("a,notes,b,id\n0.1,,0.2,7\n0.3,2024,0.4,9\n", [[0.1, 0.2], [0.3, 0.4]], ["a", "b"], [2, 3]),
        ("a,b\n0.1,0.2,new\n0.3,0.4,old\n", [[0.1, 0.2], [0.3, 0.4]], ["a", "b"], [2, 3]),
        (",,a,b\n7,3,0.1,0.2\n7,5,0.3,0.4\n", [[0.1, 0.2], [0.3, 0.4]], ["a", "b"], [2, 3]),
        ("Costs\nYear,2024\na,b,c\n5,6,7\n", [[5, 6, 7]], ["a", "b", "c"], [4]),
        ("poor,average,good\n0.1,0.2,0.3\n", [[0.1, 0.2, 0.3]], ["poor", "average", "good"], [2]),
        ("a;b\n1,125;2,250\n", [[1.125, 2.25]], ["a", "b"], [2]),
        (",0.0,1.0\n0.0,0.5,2\n", [[0.5, 2]], ["0.0", "1.0"], [2]),
        ("provider,0,0.5,1\nAnn,0,0.1,0.3\n", [[0, 0.1, 0.3]], ["0", "0.5", "1"], [2]),
        ("provider,1,2,4\nAnn,0,1,3\nBo,0,2,5\n", [[0, 1, 3], [0, 2, 5]], ["1", "2", "4"], [2, 3]),
        (",0,0.5,1\nAnn,0,0.1,0.3\n", [[0, 0.1, 0.3]], ["0", "0.5", "1"], [2]),
        ("no,yes\n0,1\n1,0\n", [[0, 1], [1, 0]], ["no", "yes"], [2, 3]),
        ("no,yes\n0.8,0.2\n0.1,0.9\n", [[0.8, 0.2], [0.1, 0.9]], ["no", "yes"], [2, 3]),
        ("No.,a,b\n1,0,2\n2,0,3\n", [[0, 2], [0, 3]], ["a", "b"], [2, 3]),
        ("effort,a,b\n0,1,0\n0.5,0.4,0.6\n1,0,1\n", [[1, 0], [0.4, 0.6], [0, 1]], ["a", "b"], [2, 3, 4]),
        ("id,a\n7.0,2\n3.0,4\n", [[2], [4]], ["a"], [2, 3]),
        ("a,b\n", np.empty((0, 2)), ["a", "b"], []),
        (",a,b\n", np.empty((0, 2)), ["a", "b"], []),
    ],
)
def test_small_tables(read, text, values, header, lines):
    table = read(text)
    np.testing.assert_array_equal(table.values, np.array(values, dtype=float), strict=True)
    assert (table.header, table.lines) == (header, lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("0,1\n0.5,0.5\n", "line 1 .* could be a header or data"),
        ("0,0.5,0.7\n1,0.1,0.2\n2,0.3,0.4\n", "could be labels or data"),
        ("0,0.5,1\n0,0.1,0.3\n", "line 1 .* could be a header or data"),
        ("firm,0,0.33,0.67,1\nAnn,0,0.1,0.2,0.3\n", "line 1 .* could be a header or data"),
        ("1,2,4\n0.1,0.2,0.3\n", "line 1 .* could be a header or data"),
        ("firm,a,b\n1,2.5,3.5\n2,3.5,4.5\n", "could be labels or data"),
        ("effort,a,b\n0.1,0.5,0.5\n0.7,0.2,0.8\n", "'effort' .* could be labels or data"),
        ("id,a,b\n1,0.5,2\n2,,2\n", "line 3 has an empty cell"),
        ("a,b,c\n1.5,2,\n1.5,3,\n", "line 2 ends in column 2"),
        ("a,b,c\n1.5,2,5 kg\n1.5,3,6 kg\n", "line 2 holds '5 kg'"),
        ("a,b,c\n1.5,oops,3\n", "column 2 .* holds words"),
        ("a,b\ntbd,tbd\n1.5,2\n", "line 2 holds 'tbd'"),
        ("low,high\n1,3.5\n2,4.5\n3,5.5\n", "'low' .* could be labels or data"),
        ("firm,low,high\n103,10,20\n101,15,25\n102,12,30\n", "'firm' .* could be labels or data"),
        ("firm,10,20,40\nAnn,100,200,400\nBo,120,260,410\n", "line 1 .* could be a header or data"),
        ("cost,cost,cost\n0,1,2\n0.1,0.2,0.4\n", "line 2 .* could be a header or data"),
        ("firm,a,b,Total\nAnn,1,2,3\n", "the column 'Total' is a summary"),
        ("a,b,c,all\n1,2,4,7\n1,3,5,9\n", "the last column is the sum"),
        ("a,b\n1.5,2\n1,3\n2,4\n4.5,9\n", "line 5 is the sum"),
        ("id,a,b\nAnn,3,4\nBo,5,9\n,8,13\n", "line 4 has no label"),
        ('a,b\n1,"2\n3,4\n', "line 2 opens a quotation mark"),
        pytest.param("a,b\n" + "5,6\n" * 300 + "5,6,7\n", "line 302 has 3 cells", id="a late long row"),
        ("a,b\n0,0.1,0.2\n0,0.3,0.4\n", "column 3 has no name"),
        ("O.1,0.2,0.3\n0,0.2,0.5\n1,0.3,0.6\n", "line 1 holds 'O.1'"),
        ("a,b\n1.5,2\n\n3,nan\n", "line 4 holds nan"),
        ("1.5,oops,3\n1.5,2,3\n", "line 1 holds 'oops'"),
        ("oops,2.5,3\n1.5,2,3\n", "line 1 holds 'oops'"),
        (",2.5,3\n1.5,2,3\n", "line 1 has an empty cell"),
        ("NA,NA\n1.5,2\n", "line 1 holds 'NA'"),
        ("50%,50%\n10%,90%\n", "line 1 holds '50%'"),
        ("1.5,2,3\n1.5,2\n", "line 2 ends in column 2"),
        ('"1,234",5\n', "decimals or thousands"),
        ("1.234;0,5\n", "decimals or thousands"),
        ("id,a,b\n1,0.5,2\nTotal,0.5,2\n", "line 3 is a summary"),
    ],
)
def test_faults_and_doubts_name_their_cause(read, text, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(text)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 25), st.integers(2, 6), st.sampled_from([0, 1, 6]), st.booleans(), st.integers(0, 99))
def test_pandas_labels_are_never_read_as_data(tmp_path_factory, rows, columns, decimals, index, seed):
    values = np.random.default_rng(seed).uniform(3, 9, (rows, columns)).round(decimals)
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    pd.DataFrame(values).to_csv(path, index=index, float_format="%.9g")
    try:
        outcome = read_table(path).values.tolist()
    except ValueError as error:
        outcome = "doubt" if "could be" in str(error) and not index else error
    assert outcome in (values.tolist(), "doubt")


@st.composite
def sheets(draw):
    """A table that follows the rules, as text, with its numbers. Small whole numbers make every pattern likely."""
    rows, columns = draw(st.integers(1, 6)), draw(st.integers(2, 5))
    numbers = draw(st.sampled_from([st.integers(0, 3), st.integers(-9, 400), st.floats(-9, 9)]))
    values = draw(st.lists(st.lists(numbers, min_size=columns, max_size=columns), min_size=rows, max_size=rows))
    separator = draw(st.sampled_from(",;\t"))
    mark = draw(st.sampled_from(".,")) if separator == ";" else "."
    header, body = NAMES[:columns], [[str(value).replace(".", mark) for value in row] for row in values]
    headed = draw(st.booleans())
    labels = draw(st.sampled_from([None, "firm", "id", ""] if headed else [None, "firm"]))
    if labels is not None:
        header = [labels, *header]
        body = [[f"firm {i}" if labels == "firm" else str(i), *row] for i, row in enumerate(body)]
    if headed and draw(st.booleans()):
        header = [*header, "notes"]
        body = [[*row, draw(st.sampled_from(["", "new, small", "a; b", "12", 'two\n"lines"']))] for row in body]
    grid = [*draw(st.sampled_from([[], [["Costs"]], [["Costs, May"], []]])), *[header] * headed, *body]
    grid.insert(draw(st.integers(0, len(grid))), [])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))).writerows(
        grid
    )
    return text.getvalue(), values


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(sheets())
def test_a_table_that_follows_the_rules_never_gains_or_loses_a_row_or_column(tmp_path_factory, sheet):
    text, values = sheet
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    path.write_bytes(text.encode())
    try:
        outcome = read_table(path).values.tolist()
    except ValueError as error:
        outcome = "question" if re.search("could be .* or data|is the sum of", str(error)) else error
    event("asked" if outcome == "question" else "read")
    assert outcome in (values, "question")


def test_cells_are_text_under_their_lines(tmp_path):
    (tmp_path / "log.csv").write_text("Log, June\n\n;week;pay \n;06/22;$5\n;;\n;06/29; $5 \n;NA\n")
    cells = read_cells(tmp_path / "log.csv")
    assert cells.to_dict("split") == {
        "index": [3, 4, 6, 7],
        "columns": [2, 3],
        "data": [["week", "pay"], ["06/22", "$5"], ["06/29", "$5"], ["NA", ""]],
    }
    assert (cells.dtypes == "category").all()


def test_a_column_whose_cells_all_differ_is_read_like_any_other(tmp_path):
    (tmp_path / "log.csv").write_text("".join(f"order {row} ,late\n" for row in range(300)))
    cells = read_cells(tmp_path / "log.csv")
    assert cells.to_numpy().tolist() == [[f"order {row}", "late"] for row in range(300)]
    assert cells.index.tolist() == list(range(1, 301))
    assert (cells.dtypes == "category").all()


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "table.csv").write_bytes("a,b\n1,2\n".encode("utf-16"))
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read_table(tmp_path / "table.csv")


def test_npy(tmp_path):
    path = tmp_path / "table.npy"
    np.save(path, PATHS)
    np.testing.assert_array_equal(read_table(path).values, PATHS)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)
    np.save(path, np.array([[{}]]))
    with pytest.raises(ValueError, match=r"not a \.npy file of numbers"):
        read_table(path)
    np.save(path, PATHS[0])
    with pytest.raises(ValueError, match="2-d"):
        read_table(path)
