"""A run from start to end: do the jobs that its folder lacks, then report on them all."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache

from rich.console import Console

from incentive_env.agents.episodes import Episode, held_out
from incentive_env.agents.reporting.entries import Variant, file_name
from incentive_env.agents.reporting.sheets import interval_sheets, result_sheets
from incentive_env.agents.reporting.summary import Result, summarise
from incentive_env.agents.reporting.tables import report
from incentive_env.agents.runs.folder import RunFolder
from incentive_env.agents.runs.jobs import CURVE_EPISODES, Finished, Job
from incentive_env.agents.runs.monitor import Monitor
from incentive_env.agents.runs.plan import Plan
from incentive_env.agents.runs.user_code import Code, code_of
from incentive_env.agents.runs.workers import Runner
from incentive_env.agents.seeds import Split


def run(plan: Plan, folder: RunFolder, runner: Runner, console: Console, tensorboard: bool) -> list[str]:
    """Returns the names of the jobs that failed."""
    code: Callable[..., Code] = cache(code_of)
    codes = {job: code(entry.recipe.kind, entry.classes) for entry in plan.entries for job in entry.jobs}
    results, next_write = _finished(folder, codes, console), 0.0
    try:
        with (
            closing(Monitor(console, folder.path / "tensorboard", len(codes), len(results))) as monitor,
            closing(runner(_jobs(plan, results, tensorboard), monitor.notify)) as outcomes,
        ):
            for name, outcome in outcomes:
                folder.store(name, codes[name], outcome)
                if isinstance(outcome, Finished):
                    results[name] = outcome.result
                if (start := time.monotonic()) > next_write:  # However long a sweep, this takes a tenth of its time.
                    folder.publish(result_sheets(summarise(plan.entries, results), list(plan.config.sweep)))
                    next_write = start + 10 * (time.monotonic() - start)
                monitor.ended(name, outcome)
    finally:
        folder.publish(result_sheets(summarise(plan.entries, results), list(plan.config.sweep)))
    if results:
        _conclude(plan, folder, results, console)
    return [job for job in codes if job not in results]


def _finished(folder: RunFolder, codes: Mapping[str, Code], console: Console) -> dict[str, Result]:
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
        for seed, name in enumerate(entry.jobs):
            if name not in done:
                scored = episodes(entry.variant, plan.config.split, plan.config.episodes)
                curve = episodes(entry.variant, "validation", CURVE_EPISODES if entry.recipe.steps else 0)
                saved = entry.saved[seed].read_bytes() if entry.saved else None
                yield Job(name, entry.recipe, seed, scored, curve, saved, plan.trust, logs)


def _conclude(plan: Plan, folder: RunFolder, results: Mapping[str, Result], console: Console) -> None:
    from incentive_env.agents.reporting.pictures import draw_pictures  # Workers import this module, and draw nothing.

    config, summaries = plan.config, summarise(plan.entries, results)
    with console.status("Working out intervals, and drawing", spinner="line"):
        folder.publish(interval_sheets(summaries, list(config.sweep)))
        for variant, group in summaries.items():
            folder.publish(draw_pictures(variant, group), under=file_name(variant.labels))
    for part in report(summaries, config.seeds, config.episodes, config.split):
        console.print(part)
    for path in folder.written_beside.values():
        console.print(f"Another program has the old file locked, so the new one is {path}", soft_wrap=True)
