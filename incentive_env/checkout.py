"""In a checkout, agents/ and rom/ stand beside this folder, where an install puts them inside it. This finds them."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGE = Path(__file__).parent


class _SiblingFinder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name in ("incentive_env.agents", "incentive_env.rom"):
            return PathFinder.find_spec(name, [str(_PACKAGE.parent)])
        return None


if not (_PACKAGE / "rom").is_dir():
    sys.meta_path.insert(0, _SiblingFinder())  # type: ignore[arg-type, unused-ignore]
