"""A run's results as the rows of CSV files. Each ends with a column for each of the keys that were `swept`."""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations, pairwise
from typing import Any

import numpy as np

from incentive_env.agents.evaluation.scores import FIGURES
from incentive_env.agents.reporting.curves import Curve, Picture
from incentive_env.agents.reporting.entries import Labels, Variant
from incentive_env.agents.reporting.summary import Estimate, Summaries, leads, ranked
from incentive_env.support.csv_files import csv_bytes

Row = dict[str, Any]

MOST_FULLY_PAIRED = 200  # entries on one variant


def result_sheets(summaries: Summaries, swept: list[str]) -> dict[str, bytes]:
    """`results.csv`, with a row per job, and `episodes.csv`, with a row per held-out market too."""
    jobs, episodes = list[Row](), list[Row]()
    for summary in chain(*summaries.values()):
        entry, labels = summary.entry, _labels(summary.entry.variant, summary.entry.labels, swept)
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


def curve_sheet(pictures: Iterable[Picture], swept: list[str]) -> Iterator[bytes]:
    """`curves.csv`, with a row for each point of each curve. A sweep's is large, so it comes a picture at a time."""
    for place, picture in enumerate(pictures):
        sheet = csv_bytes(row for curve in picture.curves for row in _points(picture, curve, swept))
        yield sheet.partition(b"\n")[2] if place else sheet


def _points(picture: Picture, curve: Curve, swept: list[str]) -> Iterator[Row]:
    row = {"env": picture.variant.env_id, "picture": picture.name, "agent": curve.owner.agent, "curve": curve.name}
    labels, blank = _labels(picture.variant, curve.owner.labels, swept), np.full(len(curve.steps), np.nan)
    columns = (curve.steps, curve.values, *(curve.band or (blank, blank)))
    for step, value, low, high in zip(*(column.tolist() for column in columns), strict=True):
        yield {**row, "outcome": curve.outcome, "step": step, "value": value, "low": low, "high": high, **labels}


def _summary_rows(summaries: Summaries, swept: list[str]) -> Iterator[Row]:
    for summary in chain(*summaries.values()):
        row = {"env": summary.entry.variant.env_id, "agent": summary.entry.agent, "seeds": len(summary.results)}
        row |= {"train_steps": summary.train_steps, "started_cold": summary.started_cold}
        for name in ("score", "regret", "reward"):
            row |= _columns(name, getattr(summary, name))
        yield row | _labels(summary.entry.variant, summary.entry.labels, swept)


def _leads(summaries: Summaries) -> Iterator[Row]:
    for variant, group in summaries.items():
        order, pairs = ranked(group), _pairs(len(group))
        titles, found = [summary.entry.title for summary in order], leads(order, pairs)
        labels = {key: label for key, label in variant.labels.items() if key != "env"}
        for (one, other), score, reward in zip(pairs, found["score"].tolist(), found["reward"].tolist(), strict=True):
            row: Row = {"env": variant.env_id, "agent": titles[one], "other": titles[other]}
            yield row | _columns("score_lead", Estimate(*score)) | _columns("reward_lead", Estimate(*reward)) | labels


def _pairs(entries: int) -> list[tuple[int, int]]:
    """Every two places in the ranking. Where those are too many, each with the best and with the next."""
    if entries <= MOST_FULLY_PAIRED:
        return list(combinations(range(entries), 2))
    return [(0, place) for place in range(1, entries)] + list(pairwise(range(1, entries)))


def _labels(variant: Variant, own: Labels, swept: list[str]) -> Row:
    return {key: (variant.labels | own).get(key, "") for key in swept if key != "env"}


def _columns(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
