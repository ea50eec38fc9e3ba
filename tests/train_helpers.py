"""What the tests of `train.py` share."""

import csv
from pathlib import Path

ROOT = Path(__file__).parent.parent


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def numbers(folder):
    """Everything in a run's sheets but the times."""
    names = ("results.csv", "episodes.csv", "summary.csv", "differences.csv")
    return [row | {"train_seconds": None} for name in names for row in rows(folder / name)]
