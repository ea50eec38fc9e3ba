"""The source's modules, by the names under which they install."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = {"incentive_env": "incentive_env", "agents": "incentive_env.agents", "rom": "incentive_env.rom"}
MODULES = {
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(".__init__"): path
    for folder, package in PACKAGES.items()
    for path in sorted((ROOT / folder).rglob("*.py"))
}


def imports(module):
    """The modules that one of ours imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def within(module, package):
    return module == package or module.startswith(f"{package}.")
