"""A run from start to end: do the jobs that its folder lacks, then report on them all."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cache

from rich.console import Console

from incentive_env.agents.episodes import Episode, held_out
from incentive_env.agents.reporting.sheets import write_intervals, write_results
from incentive_env.agents.reporting.summary import summarise
from incentive_env.agents.reporting.tables import report
from incentive_env.agents.runs.folder import RunFolder
from incentive_env.agents.runs.jobs import CURVE_EPISODES, Failed, Job, Result
from incentive_env.agents.runs.monitor import Monitor
from incentive_env.agents.runs.plan import Plan, Variant, named_by
from incentive_env.agents.runs.user_code import code_of
from incentive_env.agents.runs.workers import Runner
from incentive_env.agents.seeds import Split


def run(plan: Plan, folder: RunFolder, runner: Runner, console: Console, tensorboard: bool) -> list[str]:
    """Returns the names of the jobs that failed."""
    code = {kind: code_of(kind) for kind in {entry.recipe.kind for entry in plan.entries}}
    codes = {
        entry.job_name(seed): code[entry.recipe.kind] for entry in plan.entries for seed in range(plan.config.seeds)
    }
    results = _finished(folder, codes, console)
    failed, next_write = [], 0.0
    try:
        with (
            Monitor(console, folder.path / "tensorboard", len(codes), len(results)) as monitor,
            closing(runner(_jobs(plan, results, tensorboard), monitor.notify)) as outcomes,
        ):
            for name, outcome in outcomes:
                folder.store(name, codes[name], outcome)
                if isinstance(outcome, Failed):
                    failed.append(name)
                    monitor.ended(name, f"failed: {outcome.traceback.strip().splitlines()[-1]}")
                    continue
                results[name] = outcome.result
                if (start := time.monotonic()) > next_write:  # However long a sweep, this takes a tenth of its time.
                    write_results(folder.path, plan, summarise(plan, results))
                    next_write = start + 10 * (time.monotonic() - start)
                monitor.ended(name, _remark(outcome.result))
    finally:
        write_results(folder.path, plan, summarise(plan, results))
    _conclude(plan, folder, results, console)
    return failed


def _finished(folder: RunFolder, codes: Mapping[str, str], console: Console) -> dict[str, Result]:
    results = {}
    for name, code in codes.items():
        try:
            if result := folder.result(name, code):
                results[name] = result
        except ValueError as error:
            console.print(f"Redoing {name}: {error}. Its old files are in {folder.set_aside(name)}", soft_wrap=True)
    return results


def _jobs(plan: Plan, done: Mapping[str, Result], logs: bool) -> Iterator[Job]:
    @cache
    def episodes(variant: Variant, split: Split, count: int) -> list[Episode]:
        return held_out(variant.arguments, split, count)

    # The longest first, so that no worker is left alone with one at the end.
    for entry in sorted(plan.entries, key=lambda entry: -entry.recipe.steps):
        for seed in range(plan.config.seeds):
            if (name := entry.job_name(seed)) not in done:
                scored = episodes(entry.variant, plan.config.split, plan.config.episodes)
                curve = episodes(entry.variant, "validation", CURVE_EPISODES if entry.recipe.steps else 0)
                saved = entry.saved[seed].read_bytes() if entry.saved else None
                yield Job(name, entry.recipe, seed, scored, curve, saved, logs)


def _remark(result: Result) -> str:
    played = result.evaluation
    return f"reward {played.reward:.3f}" if math.isnan(played.score) else f"score {played.score:.3f}"


def _conclude(plan: Plan, folder: RunFolder, results: Mapping[str, Result], console: Console) -> None:
    from incentive_env.agents.reporting.pictures import draw_pictures  # Workers import this module, and draw nothing.

    summaries = summarise(plan, results)
    with console.status("Working out intervals, and drawing"):
        write_intervals(folder.path, plan, summaries)
        for variant, group in summaries.items():
            draw_pictures(folder.path / named_by(variant.labels), variant, group)
    for part in report(plan, summaries) if summaries else ():
        console.print(part)
