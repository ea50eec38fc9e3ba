"""Gymnasium environments in which a principal learns what incentives to offer."""

from pathlib import Path

# In a checkout, agents/ and rom/ stand beside this folder; an install puts them inside it.
if not (Path(__file__).parent / "rom").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
