"""The eight cases that Safarkhani, Bilionis and Panchal study."""

from pathlib import Path
from typing import NamedTuple

SEARCHERS = ("naive", "skillful")
LENGTH_SCALES = (0.005, 0.01, 0.05, 0.1)
PAPER_PATHS = 50_000
BUNDLE = Path(__file__).parent / "data"


class Case(NamedTuple):
    searcher: str
    length_scale: float

    @property
    def name(self) -> str:
        return f"{self.searcher}-{self.length_scale:g}"


CASES = tuple(Case(searcher, length_scale) for searcher in SEARCHERS for length_scale in LENGTH_SCALES)
