"""How long `train.py` takes from start to end: a bare run against another checkout's, and a long sweep against a short.

    python benchmarks/runs.py [OTHER_CHECKOUT]

These are times by the clock, over several processes, so nothing else should be running.
"""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import show

HERE = Path(__file__).resolve().parent.parent
ROUNDS = 3
SHORT, LONG = 16, 160


def timed(checkout: Path, config: str = "") -> tuple[float, dict[str, float]]:
    """The seconds that a run takes, and each agent's score."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.toml").write_text(config)
        flags = ["--config", "run.toml"] if config else []
        command = [sys.executable, str(checkout / "train.py"), "--out", "run", *flags]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - start
        with open(Path(folder, "run/summary.csv"), newline="") as file:
            return seconds, {row["agent"]: float(row["score"]) for row in csv.DictReader(file)}


def compare_bare_runs(other: Path) -> None:
    for checkout in (other, HERE):  # Compilation is paid for once.
        timed(checkout, "steps = 1\nseeds = 1\nepisodes = 1")
    rounds = [(timed(other), timed(HERE)) for _ in range(ROUNDS)]
    theirs, ours = (statistics.median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    show(f"bare train.py, against {other}", theirs / ours, ">= 1.5x", f"{ours:.1f} s and {theirs:.1f} s")
    (_, their_scores), (_, our_scores) = rounds[0]
    for agent, score in our_scores.items():
        print(f"    {agent} scores {score:.4f} here, and {their_scores[agent]:.4f} there")


def compare_sweeps() -> None:
    def sweep(settings: int) -> str:
        temperatures = [(1 + place) / 10_000 for place in range(settings)]
        return (
            f'agents = ["tabular"]\nepisodes = 5\n[env]\nhorizon = 200\n[sweep]\ntabular.temperature = {temperatures}'
        )

    timed(HERE, sweep(1))
    short, long = (timed(HERE, sweep(settings))[0] for settings in (SHORT, LONG))
    show(
        f"time of a sweep of {LONG} settings, over one of {SHORT}",
        long / short,
        "<= 12x",
        f"{long:.1f} s and {short:.1f} s",
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        compare_bare_runs(Path(sys.argv[1]).resolve())
    compare_sweeps()
