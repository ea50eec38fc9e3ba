"""Imports run one way, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import find_spec

import numba
import pytest
from source_tree import MODULES, PACKAGES, ROOT, imports, within

# From the bottom up. A part may import itself and the rows before its own. A module belongs to the longest name here
# that holds it, and "" is the package itself, with the envs.
LAYERS = [
    ["support"],
    ["rom.cases", "rom.fitting"],
    ["rom.checks"],
    ["rom.simulation"],
    ["rom"],
    ["rom.paper"],
    ["rom.cli"],
    ["model"],
    ["contracts", "engine"],
    ["explaining"],
    [""],
    ["agents"],
    ["agents.baselines", "agents.planner", "agents.sb3", "agents.surrogate"],
    ["agents.registry"],
    ["agents.saving"],
    ["agents.evaluation"],
    ["agents.advice", "agents.offline", "agents.reporting"],
    ["agents.runs"],
]
HEIGHTS = {f"incentive_env.{part}".rstrip("."): height for height, row in enumerate(LAYERS) for part in row}


def part_of(module):
    # This file only gathers the public names, from every layer below the runs.
    if module == "incentive_env.agents":
        return "incentive_env.agents.runs"
    return max((part for part in HEIGHTS if within(module, part)), key=len)


def may_import(module, other):
    return part_of(module) == part_of(other) or HEIGHTS[part_of(module)] > HEIGHTS[part_of(other)]


def test_every_folder_has_its_place_among_the_layers():
    folders = {name for name, path in MODULES.items() if path.name == "__init__.py"}
    inner = {name for name in folders if name.rpartition(".")[0] not in PACKAGES.values()}
    assert folders - inner <= HEIGHTS.keys() <= MODULES.keys()


def test_no_layer_imports_one_above_or_beside_it():
    ours = [(name, other) for name in MODULES for other in imports(name) if other in MODULES]
    assert len(ours) > 100
    assert [pair for pair in ours if not may_import(*pair)] == []
    assert not may_import("incentive_env.support.compiler.jit", "incentive_env.engine.kernel")
    assert not may_import("incentive_env.agents.sb3.agent", "incentive_env.agents.surrogate.agent")


def test_no_import_runs_in_a_circle():
    graph = {name: set(imports(name)) & MODULES.keys() for name in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def private_compiler_api(source):
    """What a source file names of llvmlite or below Numba's top level, and the private options that it passes."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            # With `numba` itself in hand, every private name is an attribute away.
            yield from (alias.name for alias in node.names if alias.name.startswith(("numba", "llvmlite")))
        elif isinstance(node, ast.ImportFrom) and node.module.startswith(("numba", "llvmlite")):
            for alias in node.names:
                if node.module != "numba" or alias.name not in numba.types.__all__:
                    yield f"{node.module}.{alias.name}"
        elif isinstance(node, ast.keyword) and node.arg in ("_nrt", "no_cpython_wrapper", "no_cfunc_wrapper"):
            yield node.arg


def test_outside_the_compiler_folder_only_numbas_number_types_are_used():
    users = {path.parent for path in MODULES.values() if any(private_compiler_api(path.read_bytes()))}
    assert users == {ROOT / "incentive_env/support/compiler"}


@pytest.mark.parametrize("name", ["tests", "docs", "examples", "benchmarks", "train", "incentive_env"])
def test_a_checkout_adds_no_other_folder_to_the_package(name):
    assert find_spec("incentive_env.agents") is not None
    assert find_spec(f"incentive_env.{name}") is None


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "incentive_env": "GridTooLargeError IncentiveEnv IncentiveVectorEnv Market Optimum",
        "incentive_env.agents": "Advisor Agent Evaluation Forecast Policy Problem Training "
        "evaluate load_agent read_history save_agent train",
        "incentive_env.agents.offline": "record",
        "incentive_env.agents.vec_env": "SB3VecEnv",
        "incentive_env.env": "IncentiveEnv",
        "incentive_env.multiagent": "parallel_env",
        "incentive_env.rom": "LENGTH_SCALES SEARCHERS QualityROM simulate_quality",
        "incentive_env.vector": "IncentiveVectorEnv",
    }.items(),
)
def test_what_the_released_docs_and_examples_import_is_still_there(module, names):
    assert [name for name in names.split() if not hasattr(import_module(module), name)] == []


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
