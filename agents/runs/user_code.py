"""The user's own code in a run: which of it may be imported, and whether it has been edited."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from incentive_env.agents.base import Agent
from incentive_env.agents.registry import BUILT_IN, agent_class, name_of
from incentive_env.agents.runs.config import RunConfig
from incentive_env.agents.trust import foreign_classes


def own_classes(config: RunConfig) -> set[str]:
    """Each "module:Class" of the user's that a run of `config` would import or unpickle."""
    agents = config.agent_names
    swept = [values for key, values in config.sweep.items() if "." in key]
    in_settings = foreign_classes([*swept, *(config.agent.get(name) for name in agents)])
    return {*in_settings, *(name for name in agents if ":" in name and not _is_built_in(name))}


def _is_built_in(path: str) -> bool:
    is_ours = path.startswith("incentive_env.") and "__main__" not in path
    return is_ours and name_of(agent_class(path)) in BUILT_IN


def may_exist(path: str, folder: Path) -> bool:
    """Whether there may be such a "module:Class", as far as can be told with no import."""
    module, _, name = path.partition(":")
    if module in sys.modules:
        return hasattr(sys.modules[module], name)
    package = module.partition(".")[0]
    return bool(_spec(package) or PathFinder.find_spec(package, [str(Path.cwd()), str(folder.resolve())]))


@dataclass(frozen=True)
class Code:
    """The user's modules behind an agent. A built-in agent has none, unless its settings name a class of theirs."""

    hash: str
    class_hash: str  # of the modules that define the class and its bases: all that version 1 of a result recorded
    last_edit: float  # of the other modules, as a timestamp


def code_of(kind: type[Agent], classes_in_settings: Iterable[str]) -> Code:
    defining = sorted({base.__module__ for base in kind.__mro__ if not base.__module__.startswith("incentive_env.")})
    class_files = [Path(spec.origin) for spec in map(_spec, defining) if spec and spec.origin and spec.has_location]
    named = [path.partition(":")[0] for path in classes_in_settings]
    others = [file for file in _own_files([*defining, *named], kind.__module__) if file not in class_files]
    last_edit = max((file.stat().st_mtime for file in others), default=0)
    return Code(_hash(class_files + others), _hash(class_files), last_edit)


def _hash(files: list[Path]) -> str:
    code = b"".join(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(code).hexdigest() if code else ""


def _own_files(modules: list[str], agents_module: str) -> list[Path]:
    """The user's files among `modules` and all that those import, in the order of their modules' names."""
    waiting, seen, files = list(modules), set(), {}
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in seen or package in ("", "incentive_env"):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _spec(name)
        if spec and spec.origin and Path(spec.origin).is_file():
            file = Path(spec.origin)
            if package == agents_module.partition(".")[0] or not _is_installed(file):
                files[name] = file
                waiting += _imports(name, file)
    return [files[name] for name in sorted(files)]


def _is_installed(file: Path) -> bool:
    return file.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*file.parts})


def _imports(module: str, file: Path) -> Iterator[str]:
    """The modules that a module may import, inside its functions too."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError):  # It is compiled, or its import would fail.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{source}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
                yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))


def _spec(module: str) -> ModuleSpec | None:
    """Where a module is, found with no import: `find_spec` itself would import a dotted name's packages."""
    package, _, name = module.rpartition(".")
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    if not package:
        return find_spec(name) if name else None
    parent = _spec(package)
    return PathFinder.find_spec(name, list(parent.submodule_search_locations or [])) if parent else None
