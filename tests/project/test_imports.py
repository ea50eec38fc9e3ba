"""Imports run one way, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest
from train_helpers import ROOT

LAYERS = {"rom": "incentive_env.rom", "incentive_env": "incentive_env", "agents": "incentive_env.agents"}
MODULES = {
    f"{package}.{path.stem}".removesuffix(".__init__"): path
    for folder, package in LAYERS.items()
    for path in (ROOT / folder).glob("*.py")
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_layer_imports_one_above_it():
    rank = {name: list(LAYERS).index(path.parent.name) for name, path in MODULES.items()}
    upward = [
        (name, other) for name, path in MODULES.items() for other in imports(path) if rank.get(other, 0) > rank[name]
    ]
    assert len(MODULES) > 40
    assert upward == []


def test_no_import_runs_in_a_circle():
    graph = {name: set(imports(path)) & MODULES.keys() for name, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    "work",
    [
        "env = gymnasium.make('incentive_env:IncentiveQuality-v0'); env.reset(); env.step([0] * 7)",
        "from incentive_env.agents import evaluate; evaluate('tabular', episodes=1, horizon=5)",
    ],
)
def test_the_env_needs_no_heavy_library(work):
    heavy = {"torch", "stable_baselines3", "sklearn", "matplotlib", "pandas", "ray", "pettingzoo", "scipy.stats"}
    code = f"import gymnasium, sys; {work}; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_without_the_train_extra_ppo_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from incentive_env.agents.runs.cli import main; main([])"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert "[train] extra" in ended.stderr
