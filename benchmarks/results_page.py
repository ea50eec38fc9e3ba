"""Writes a run's figures into a page, between each `<!-- NAME -->` and `<!-- end -->`.

python benchmarks/results_page.py RUN_FOLDER docs/results.md
"""

import csv
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

Row = dict[str, str]
Rows = dict[tuple[str, str], list[Row]]  # by agent and env


def read(sheet: Path) -> Rows:
    rows: Rows = {}
    with open(sheet, newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows.setdefault((row["agent"], row["env"]), []).append(row)
    return rows


def table(rows: Rows, agents: Iterable[str], envs: list[str], cell: Callable[[list[Row]], str]) -> str:
    names = [env.removeprefix("Incentive").removesuffix("-v0") for env in envs]
    lines = [["agent", *names], ["---"] * (1 + len(envs))]
    lines += [[f"`{agent}`", *(cell(rows[agent, env]) for env in envs)] for agent in agents]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def interval(figure: str, digits: int) -> Callable[[list[Row]], str]:
    def cell(rows: list[Row]) -> str:
        value, low, high = (f"{float(rows[0][figure + end]):z,.{digits}f}" for end in ("", "_low", "_high"))
        return value if low == high else f"{value} [{low}, {high}]"

    return cell


def is_trained(jobs: list[Row]) -> bool:
    return any(int(job["train_steps"]) for job in jobs)


def training(jobs: list[Row]) -> str:
    seconds = f"{fmean(float(job['train_seconds']) for job in jobs):.0f} s" if is_trained(jobs) else "cold"
    return f"{seconds}, {min(float(job['score']) for job in jobs):z.3f}"


def parts(run: Path) -> dict[str, str]:
    config = tomllib.loads((run / "config.toml").read_text("utf-8"))
    agents, envs, seeds = config["agents"], config["sweep"]["env"], config["seeds"]
    jobs = read(run / "results.csv")
    if lacking := [f"{agent} on {env}" for agent in agents for env in envs if len(jobs.get((agent, env), [])) < seeds]:
        sys.exit(f"{run} has not finished {', '.join(lacking)}")
    summary = read(run / "summary.csv")
    trained = [agent for agent in agents if any(is_trained(jobs[agent, env]) for env in envs)]
    return {
        "size": f"Each agent ran on {seeds} seeds and the same {config['episodes']} {config['split']} markets.",
        "score": table(summary, agents, envs, interval("score", 3)),
        "training": table(jobs, trained, envs, training),
    }


def main(run: Path, page: Path) -> None:
    text = page.read_text("utf-8")
    for name, part in parts(run).items():
        if not (found := re.search(f"<!-- {name} -->(.*?)<!-- end -->", text, re.DOTALL)):
            sys.exit(f"{page} has no place for <!-- {name} -->")
        text = f"{text[: found.start(1)]}\n\n{part}\n\n{text[found.end(1) :]}"
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
