"""PPO's score against its discount, from the figures that `train.py --config benchmarks/discount.toml` gave."""

import csv
from pathlib import Path

import typer
from matplotlib.figure import Figure

FIGURES = Path(__file__).with_suffix(".csv")


def main(out: Path = Path("discount.png")) -> None:
    rows = list(csv.DictReader(FIGURES.read_text().splitlines()))
    gammas = sorted({row["gamma"] for row in rows}, key=float)
    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    print(f"{'gamma':<22}", *(f"{gamma:>5}" for gamma in gammas))
    for env in dict.fromkeys(row["env"] for row in rows):
        own = sorted((row for row in rows if row["env"] == env), key=lambda row: float(row["gamma"]))
        scores, lows, highs = ([float(row[name]) for row in own] for name in ("score", "score_low", "score_high"))
        places = [gammas.index(row["gamma"]) for row in own]
        axes.plot(places, scores, marker="o", label=env)
        axes.fill_between(places, lows, highs, alpha=0.2)
        print(f"{env:<22}", *(f"{score:5.2f}" for score in scores))
    axes.set(xlabel="discount, γ", ylabel="PPO's score, with a 95% interval", xticks=range(len(gammas)))
    axes.set_xticklabels(gammas)
    axes.legend(frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    typer.run(main)
