"""A run's results as CSV files."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from incentive_env.agents.evaluation.scores import FIGURES
from incentive_env.agents.reporting.summary import Estimate, Summary, ranked
from incentive_env.agents.runs.plan import Entry, Plan, Variant
from incentive_env.support.csv_files import csv_bytes

Summaries = Mapping[Variant, list[Summary]]
Row = dict[str, Any]


def result_sheets(plan: Plan, summaries: Summaries) -> dict[str, bytes]:
    """`results.csv`, with a row per job, and `episodes.csv`, with a row per held-out market too."""
    jobs, episodes = list[Row](), list[Row]()
    for summary in (summary for group in summaries.values() for summary in group):
        for seed, result in summary.results.items():
            played, swept = result.evaluation, _swept(plan, summary.entry)
            job = _names(summary.entry) | {"seed": seed}
            job |= {"train_steps": result.train_steps, "train_seconds": round(result.train_seconds, 3)}
            jobs.append(job | {name: getattr(played, name) for name in FIGURES} | swept)
            for episode, figures in enumerate(zip(*played.by_market().values(), strict=True)):
                market = {"episode": episode, "market_seed": int(played.market_seeds[episode])}
                episodes.append(job | market | dict(zip(FIGURES, map(float, figures), strict=True)) | swept)
    return _sheets(results=jobs, episodes=episodes)


def interval_sheets(plan: Plan, summaries: Summaries) -> dict[str, bytes]:
    """`summary.csv`, with a row per entry, and `differences.csv`, with one per pair of entries on a variant."""
    rows = [_summary_row(plan, summary) for group in summaries.values() for summary in group]
    return _sheets(summary=rows, differences=list(_difference_rows(summaries)))


def _summary_row(plan: Plan, summary: Summary) -> Row:
    row = _names(summary.entry) | {"seeds": len(summary.results), "train_steps": summary.train_steps}
    row |= {"started_cold": summary.started_cold}
    for name in ("score", "regret", "reward"):
        row |= _columns(name, getattr(summary, name))
    return row | _swept(plan, summary.entry)


def _difference_rows(summaries: Summaries) -> Iterator[Row]:
    for variant, group in summaries.items():
        for better, worse in combinations(ranked(group), 2):
            row: Row = {"env": variant.env_id, "agent": better.entry.title, "other": worse.entry.title}
            for name, estimate in better.lead_over(worse).items():
                row |= _columns(f"{name}_lead", estimate)
            yield row | {key: label for key, label in variant.labels.items() if key != "env"}


def _names(entry: Entry) -> Row:
    return {"env": entry.variant.env_id, "agent": entry.agent}


def _swept(plan: Plan, entry: Entry) -> Row:
    return {key: (entry.variant.labels | entry.labels).get(key, "") for key in plan.columns}


def _columns(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _sheets(**rows: list[Row]) -> dict[str, bytes]:
    return {f"{name}.csv": csv_bytes(sheet) for name, sheet in rows.items() if sheet}
