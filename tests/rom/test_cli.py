import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from incentive_env.rom import QualityROM, cli, validation
from incentive_env.rom.cases import CASES
from incentive_env.rom.fitting import fit as fitting
from incentive_env.support.command import UserError

PATHS = np.sort(np.random.default_rng(0).normal(size=(60, 5)))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def coarse(monkeypatch):
    """Eight cases in seconds. Accuracy is tested in test_model.py."""
    monkeypatch.setattr(fitting, "_COMPONENTS", (2,))
    monkeypatch.setattr(fitting, "_TUNING_STEPS", 0)
    monkeypatch.setattr(fitting, "_TUNING_PATHS", 200)
    monkeypatch.setattr(fitting, "_MENDING_PATHS", 1000)
    monkeypatch.setattr(validation, "_SAMPLED_PATHS", 1000)


def test_fit_reads_a_spreadsheet_and_keeps_earlier_outputs(capsys):
    name = r"a $\oops$ [b]"
    pd.DataFrame(PATHS).to_csv(f"{name}.csv", sep=";", decimal=",", encoding="utf-8-sig")
    cli.main(["fit", f"{name}.csv"])
    output = capsys.readouterr().out
    assert "12 held-out paths" in output
    assert f"{name}.npz" in output
    np.testing.assert_array_equal(QualityROM.load(f"{name}.npz").sample(5, 0), QualityROM.fit(PATHS).sample(5, 0))
    assert imread(f"{name}.png").std() > 0
    Path(f"{name}.npz").write_text("earlier")
    with pytest.raises(SystemExit):
        cli.main(["fit", f"{name}.csv"])
    assert "--overwrite" in capsys.readouterr().err
    assert Path(f"{name}.npz").read_text() == "earlier"
    cli.main(["fit", f"{name}.csv", "--overwrite"])
    assert QualityROM.load(f"{name}.npz").efforts == 5


@pytest.mark.usefixtures("coarse")
def test_fit_simulates_a_new_case():
    cli.main(["fit", "--searcher", "naive", "--length-scale", "0.002", "--paths", "4000", "--efforts", "2"])
    np.testing.assert_allclose(QualityROM.load("naive-0.002.npz").mean, [2, 2 + np.pi**-0.5], atol=0.05)


@pytest.mark.usefixtures("coarse")
def test_reproduce_writes_every_case_and_figure():
    cli.main(["reproduce", "--paths", "500", "--out", "paper"])
    rows = list(csv.DictReader(Path("paper/results.csv").read_text().splitlines()))
    assert [(row["searcher"], float(row["length_scale"])) for row in rows] == list(CASES)
    for row in rows:
        assert float(row["figure_3_at_40"]) == pytest.approx(float(row["paper_figure_3_at_40"]), abs=0.12)
    assert all(imread(f"paper/figure-{number}.png").std() > 0 for number in range(1, 9))


@pytest.mark.usefixtures("coarse")
def test_bundle_rebuilds_the_shipped_cases():
    cli.main(["bundle", "--paths", "1000", "--out", "models"])
    for case in CASES:
        np.testing.assert_allclose(
            QualityROM.load(f"models/{case.name}.npz").mean, QualityROM.bundled(*case).mean, atol=0.12
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit", "give a file of paths"),
        ("fit missing.csv", "missing.csv: No such file"),
        ("fit falls.csv", "line 32 falls from 2.5 to 1.5 at effort 2"),
        ("fit falls.csv --searcher naive", "--searcher is for a simulated case"),
        ("fit falls.csv --out falls.csv --overwrite", "--out must name a .npz"),
        ("fit falls.csv --out falls.csv/model.npz", "not a folder"),
        ("fit falls.csv --energy 90", "--energy must"),
        ("fit --searcher wise --length-scale 0.1", "searcher must"),
        ("fit --searcher naive --length-scale nan", "length_scale must"),
        ("fit --searcher naive --length-scale 0.1 --paths 9000000", "past the limit"),
        ("reproduce --paths many", "--paths"),
        ("reproduse", "No such command"),
        ("bundle", "--overwrite"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(arguments, message, capsys):
    Path("falls.csv").write_text("a,b\n" + "1.5,2.5\n" * 30 + "2.5,1.5\n")
    with pytest.raises(SystemExit, match="2"):
        cli.main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(Path().iterdir()) == [Path("falls.csv")]


@pytest.mark.parametrize("stage", ["simulate_quality", "validate"])
def test_a_fault_inside_the_program_is_not_blamed_on_the_user(stage, monkeypatch):
    def fail(*arguments, **options):
        raise ValueError("a fault of ours")

    monkeypatch.setattr(cli, stage, fail)
    with pytest.raises(ValueError, match="a fault of ours") as fault:
        cli.app(["fit", "--searcher", "naive", "--length-scale", "0.1", "--paths", "30"], standalone_mode=False)
    assert not isinstance(fault.value, UserError)
