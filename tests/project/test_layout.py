"""The folders, and what pyproject.toml says of them and of the libraries that they need."""

import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions

from source_tree import MODULES, PACKAGES, ROOT, imports

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
MOST_FILES = 15


def test_pyproject_lists_every_folder():
    folders = {name if path.name == "__init__.py" else name.rpartition(".")[0] for name, path in MODULES.items()}
    assert sorted(PYPROJECT["tool"]["setuptools"]["packages"]) == sorted(folders)
    assert folders <= MODULES.keys(), "a folder has no __init__.py"


def test_no_folder_is_crowded():
    tops = [*PACKAGES, "benchmarks", "examples", "tests"]
    sizes = Counter(path.parent for top in tops for path in (ROOT / top).rglob("*.py") if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > MOST_FILES} == {}


def test_every_library_that_the_source_imports_is_declared():
    project = PYPROJECT["project"]
    extras = [line for name, extra in project["optional-dependencies"].items() if name != "test" for line in extra]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras}
    declared.add("h5py")  # It comes with minari[hdf5].
    imported = {other.partition(".")[0] for name in MODULES for other in imports(name)}
    libraries = imported - sys.stdlib_module_names - {"incentive_env"}
    distributions = packages_distributions()
    needed = {distributions.get(name, [name])[0].lower().replace("_", "-") for name in libraries}
    assert "llvmlite" in needed
    assert needed - declared == set()
