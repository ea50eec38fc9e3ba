"""Print a pin at each lower bound of pyproject.toml, for pip. Torch is left to constraints.txt."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def lower_bounds():
    """The oldest version of each package that a user may have. The `test` extra is our tools, and not among them."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [extra for name, extra in project["optional-dependencies"].items() if name != "test"]
    bounds = {}
    for requirements in [project["dependencies"], *extras]:
        for requirement in requirements:
            match = re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement)
            if match is None:
                raise ValueError(f"pyproject.toml gives no lower bound for {requirement}")
            bounds[match[1]] = match[2]
    return bounds


if __name__ == "__main__":
    for name, version in lower_bounds().items():
        if name != "torch":
            print(f"{name}=={version}")
