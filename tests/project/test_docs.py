"""The docs' code runs, and what they list is what there is."""

import doctest
import importlib
import re
import runpy
import tomllib

import numpy as np
import pytest
from source_tree import MODULES, ROOT

from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.runs.plan import make_plan
from incentive_env.model.arguments import Arguments

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """A page's code, less the blocks that `make test-plugins` runs, in the environments that they need."""
    found = re.findall(rf"(<!-- needs: [^\n]*-->\s*)?```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return [code for needs, code in found if not needs]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_python_blocks_run_in_order(page):
    names = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)
    assert len(names) > 2


@pages_with("toml")
def test_toml_blocks_are_valid_configs(page):
    for text in blocks(page, "toml"):
        config = tomllib.loads(text)
        config.setdefault("agents", list(config.get("agent", ["none"])))
        assert make_plan(RunConfig.parse(config), ROOT).entries


@pytest.mark.parametrize("name", [name for name, path in MODULES.items() if ">>> " in path.read_text("utf-8")])
def test_every_docstring_example_runs(name):
    results = doctest.testmod(importlib.import_module(name))
    assert (results.failed, results.attempted) == (0, MODULES[name].read_text("utf-8").count(">>> "))


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []


@pytest.mark.parametrize(("model", "page"), [(Arguments, "environments.md"), (RunConfig, "training.md")])
def test_every_setting_is_in_the_docs(model, page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in model.model_fields if not re.search(rf"`\[?{name}[`\].]", text)] == []


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name))


def test_the_example_agent_learns(capsys):
    runpy.run_path(str(ROOT / "examples/own_agent.py"), run_name="__main__")
    assert float(re.search(r"score=([\d.]+)", capsys.readouterr().out)[1]) > 0.9


def test_learning_providers_close_in_on_their_best_responses(capsys):
    example("learning_providers.py")["main"]()
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().out)]
    assert shares[0] < 30 < 85 < shares[-1]


@pytest.mark.parametrize("study", sorted(path.stem for path in (ROOT / "examples/studies").glob("*.py")))
def test_each_study_prints_what_its_page_quotes(study, tmp_path, capsys):
    example(f"studies/{study}.py")["main"]()
    (page,) = [text for path in PAGES if f"python examples/studies/{study}.py" in (text := path.read_text("utf-8"))]
    if f"images/{study}.png" in page:
        assert (tmp_path / f"{study}.png").read_bytes().startswith(b"\x89PNG")
    assert capsys.readouterr().out in re.findall(r"^```\w*\n(.+?)^```", page, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("effort_cost", [0.03, 0.1, 0.25, 0.35, 0.4])
def test_the_moral_hazard_optimum_matches_the_closed_form_to_within_the_grid(effort_cost):
    study = example("studies/moral_hazard.py")
    wages, profit = study["closed_form"](effort_cost)
    best = study["market"](effort_cost).optimum(tolerance=0.001)
    assert -1e-12 <= profit - best.reward <= 0.001
    assert np.clip(wages, best.lowest, best.highest) == pytest.approx(wages, abs=0.001)
    np.testing.assert_allclose(best.schedule, wages, atol=0.004)
