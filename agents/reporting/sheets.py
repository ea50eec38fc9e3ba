"""A run's results as the rows of CSV files. Each ends with a column for each of the keys that were `swept`."""

from collections.abc import Iterator
from itertools import chain, combinations
from typing import Any

from incentive_env.agents.evaluation.scores import FIGURES
from incentive_env.agents.reporting.entries import Entry
from incentive_env.agents.reporting.summary import Estimate, Summaries, ranked
from incentive_env.support.csv_files import csv_bytes

Row = dict[str, Any]


def result_sheets(summaries: Summaries, swept: list[str]) -> dict[str, bytes]:
    """`results.csv`, with a row per job, and `episodes.csv`, with a row per held-out market too."""
    jobs, episodes = list[Row](), list[Row]()
    for summary in chain(*summaries.values()):
        entry, labels = summary.entry, _labels(summary.entry, swept)
        for seed, result in summary.results.items():
            played = result.evaluation
            job = {"env": entry.variant.env_id, "agent": entry.agent, "seed": seed}
            job |= {"train_steps": result.train_steps, "train_seconds": round(result.train_seconds, 3)}
            jobs.append(job | {name: getattr(played, name) for name in FIGURES} | labels)
            by_market = played.by_market()
            for episode, market_seed in enumerate(played.market_seeds.tolist()):
                figures = {name: float(by_market[name][episode]) for name in FIGURES}
                episodes.append(job | {"episode": episode, "market_seed": market_seed} | figures | labels)
    return {"results.csv": csv_bytes(jobs), "episodes.csv": csv_bytes(episodes)}


def interval_sheets(summaries: Summaries, swept: list[str]) -> dict[str, bytes]:
    """`summary.csv`, with a row per entry, and `differences.csv`, with one per pair of entries on a variant."""
    return {"summary.csv": csv_bytes(_summary_rows(summaries, swept)), "differences.csv": csv_bytes(_leads(summaries))}


def _summary_rows(summaries: Summaries, swept: list[str]) -> Iterator[Row]:
    for summary in chain(*summaries.values()):
        row = {"env": summary.entry.variant.env_id, "agent": summary.entry.agent, "seeds": len(summary.results)}
        row |= {"train_steps": summary.train_steps, "started_cold": summary.started_cold}
        for name in ("score", "regret", "reward"):
            row |= _columns(name, getattr(summary, name))
        yield row | _labels(summary.entry, swept)


def _leads(summaries: Summaries) -> Iterator[Row]:
    for variant, group in summaries.items():
        for better, worse in combinations(ranked(group), 2):
            row: Row = {"env": variant.env_id, "agent": better.entry.title, "other": worse.entry.title}
            for name, estimate in better.lead_over(worse).items():
                row |= _columns(f"{name}_lead", estimate)
            yield row | {key: label for key, label in variant.labels.items() if key != "env"}


def _labels(entry: Entry, swept: list[str]) -> Row:
    return {key: (entry.variant.labels | entry.labels).get(key, "") for key in swept if key != "env"}


def _columns(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
