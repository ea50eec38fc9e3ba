"""A run from start to end: do the jobs that its folder lacks, then report on them all."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from rich.console import Console

from incentive_env.agents.episodes import Episode, held_out
from incentive_env.agents.reporting.sheets import interval_sheets, result_sheets
from incentive_env.agents.reporting.summary import summarise
from incentive_env.agents.reporting.tables import report
from incentive_env.agents.runs.folder import RunFolder
from incentive_env.agents.runs.jobs import CURVE_EPISODES, Failed, Job, Result
from incentive_env.agents.runs.monitor import Monitor
from incentive_env.agents.runs.plan import Plan, Variant, named_by
from incentive_env.agents.runs.user_code import Code, code_of
from incentive_env.agents.runs.workers import Runner
from incentive_env.agents.seeds import Split
from incentive_env.support.storage import write_whole


def run(plan: Plan, folder: RunFolder, runner: Runner, console: Console, tensorboard: bool) -> list[str]:
    """Returns the names of the jobs that failed."""
    code = cache(code_of)
    seeds = range(plan.config.seeds)
    codes = {entry.job_name(seed): code(entry.recipe.kind, entry.classes) for entry in plan.entries for seed in seeds}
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
                    _update_results(plan, folder, results)
                    next_write = start + 10 * (time.monotonic() - start)
                monitor.ended(name, _remark(outcome.result))
    except BaseException:
        _update_results(plan, folder, results)
        raise
    _conclude(plan, folder, results, console)
    return failed


def _update_results(plan: Plan, folder: RunFolder, results: Mapping[str, Result]) -> None:
    for name, content in result_sheets(plan, summarise(plan, results)).items():
        with suppress(PermissionError):  # The run's end writes them again.
            write_whole(folder.path / name, content)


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
        for seed in range(plan.config.seeds):
            if (name := entry.job_name(seed)) not in done:
                scored = episodes(entry.variant, plan.config.split, plan.config.episodes)
                curve = episodes(entry.variant, "validation", CURVE_EPISODES if entry.recipe.steps else 0)
                saved = entry.saved[seed].read_bytes() if entry.saved else None
                yield Job(name, entry.recipe, seed, scored, curve, saved, plan.trust, logs)


def _remark(result: Result) -> str:
    played = result.evaluation
    return f"reward {played.reward:.3f}" if math.isnan(played.score) else f"score {played.score:.3f}"


def _conclude(plan: Plan, folder: RunFolder, results: Mapping[str, Result], console: Console) -> None:
    from incentive_env.agents.reporting.pictures import draw_pictures  # Workers import this module, and draw nothing.

    summaries = summarise(plan, results)
    if not summaries:
        return
    with console.status("Working out intervals, and drawing", spinner="line"):
        files = result_sheets(plan, summaries) | interval_sheets(plan, summaries)
        beside = [folder.publish(name, content) for name, content in files.items()]
        for variant, group in summaries.items():
            for name, content in draw_pictures(variant, group).items():
                beside.append(folder.publish(Path(named_by(variant.labels), name), content))
    for part in report(plan, summaries):
        console.print(part)
    for path in filter(None, beside):
        console.print(f"Another program has the old file locked, so the new one is {path}", soft_wrap=True)
