import runpy

import pytest
from train_helpers import QUICK, ROOT, rows

write_page = runpy.run_path(str(ROOT / "benchmarks/results_page.py"))["main"]


def test_the_results_page_takes_its_figures_from_a_finished_run(run, tmp_path):
    sweep = '[sweep]\nenv = ["IncentiveWorkforce-v0", "IncentiveContracts-v0"]'
    run("--out a --episodes 5 --steps 20 --agent none tabular", QUICK + sweep)
    page, before = tmp_path / "page.md", (ROOT / "docs/results.md").read_text("utf-8")
    page.write_text(before, "utf-8")
    write_page(tmp_path / "a", page)
    text = page.read_text("utf-8")
    score = [float(rows(tmp_path / "a/summary.csv")[1][f"score{end}"]) for end in ("", "_low", "_high")]
    worst = min(float(row["score"]) for row in rows(tmp_path / "a/results.csv")[-2:])
    assert text.count("| agent | Workforce | Contracts |") == 2
    assert "| `none` | 0.000 | 0.000 |\n| `tabular` | {:.3f} [{:.3f}, {:.3f}] |".format(*score) in text
    assert f" s, {worst:.3f} |\n\n<!-- end -->" in text
    assert "2 seeds and the same 5 test markets" in text
    assert (text[:100], text[-100:]) == (before[:100], before[-100:])

    sheet = tmp_path / "a/results.csv"
    sheet.write_text("".join(sheet.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(SystemExit, match="has not finished tabular on IncentiveContracts-v0"):
        write_page(tmp_path / "a", page)
