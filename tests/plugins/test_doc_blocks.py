"""The docs' code blocks that are marked `<!-- needs: NAME -->` for one of the libraries here."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARIES = ("minari", "moviepy", "rllib", "sb3-contrib", "tianshou", "torchrl")
BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{library}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    for library, code in re.findall(r"<!-- needs: (\S+) -->\s*```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if library in LIBRARIES
]


def test_every_library_has_a_block():
    assert {block.id for block in BLOCKS} >= {f"other-libraries-{library}" for library in LIBRARIES}


@pytest.mark.parametrize("code", BLOCKS)
def test_a_block_runs(python, home, code):
    # Should a block start Ray, these keep it on loopback and away from the clouds' metadata addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    ray = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_ADDRESS": "local"}
    python("-c", code, MINARI_DATASETS_PATH=str(home / "datasets"), **ray)
