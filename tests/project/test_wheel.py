"""The package as a user installs it."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from train_helpers import ROOT, rows

from incentive_env import Market

pytestmark = pytest.mark.xdist_group("wheel")

ONE_STEP = """
import gymnasium, incentive_env
env = gymnasium.make("incentive_env:IncentiveQuality-v0")
env.reset(seed=0)
print(incentive_env.__file__, env.step([0, 0, 0, 0, 0, 0.1, 0.2])[4]["expected_reward"])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in ("incentive_env", "agents", "rom"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    (built,) = source.glob("dist/*.whl")
    return built


@pytest.fixture
def site(wheel, tmp_path):
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", tmp_path / "site", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    return tmp_path / "site"


def start(site, *command, **variables):
    environment = os.environ | {"PYTHONPATH": str(site)} | variables
    environment.pop("NUMBA_CACHE_DIR", None)
    return subprocess.Popen(command, cwd=site.parent, env=environment, stdout=subprocess.PIPE, text=True)


def assert_steps_right(site, processes):
    expected = Market(seed=0, preset="quality").expected_reward([0, 0, 0, 0, 0, 0.1, 0.2])
    for process in processes:
        assert process.communicate()[0].split() == [str(site / "incentive_env/__init__.py"), str(expected)]


def test_the_wheel_owns_one_name_and_holds_its_data(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"incentive_env"}
    assert "incentive_env/py.typed" in names
    assert sum(name.startswith("incentive_env/rom/data/") for name in names) == 8


def test_processes_compile_at_once_and_then_both_commands_work_from_any_folder(site):
    assert_steps_right(site, [start(site, sys.executable, "-c", ONE_STEP) for _ in range(3)])
    flags = ["--agent", "none", "tabular", "--seeds", "1", "--episodes", "1", "--jobs", "1", "--out", "run"]
    assert "tabular" in start(site, site / "bin/incentive-train", *flags).communicate()[0]
    assert float(rows(site.parent / "run/results.csv")[1]["score"]) > 0.8
    assert "reproduce" in start(site, site / "bin/incentive-rom", "--help").communicate()[0]


def test_an_install_where_nothing_can_be_written(site):
    # Permissions do not stop root, but a file that stands where a cache folder should go stops anyone.
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    assert_steps_right(site, [start(site, sys.executable, "-c", ONE_STEP, HOME=os.devnull, XDG_CACHE_HOME=os.devnull)])
