"""A run from start to end: do the jobs that its folder lacks, then report on them all."""

import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from incentive_env.agents.base import ignore
from incentive_env.agents.reporting.curves import Picture, pictures_of
from incentive_env.agents.reporting.entries import Entry, file_name
from incentive_env.agents.reporting.latex import summary_table
from incentive_env.agents.reporting.sheets import curve_sheet, interval_sheets, result_sheets
from incentive_env.agents.reporting.summary import Result, Summaries, summarise
from incentive_env.agents.reporting.tables import report
from incentive_env.agents.runs.folder import RunFolder
from incentive_env.agents.runs.jobs import Finished, Job
from incentive_env.agents.runs.monitor import Monitor
from incentive_env.agents.runs.plan import Plan
from incentive_env.agents.runs.tasks import Failed, Notify, Runner
from incentive_env.agents.runs.user_code import Code, code_of

# These neither train nor draw on chance, so one job stands for all their seeds.
SAME_FOR_EVERY_SEED = ("none", "oracle", "myopic")


def run(plan: Plan, folder: RunFolder, runner: Runner, monitor: Monitor, tensorboard: bool) -> list[str]:
    """Returns the names of the jobs that failed."""
    code: Callable[..., Code] = cache(code_of)
    codes = {job: code(entry.recipe.kind, entry.classes) for entry in plan.entries for job in entry.jobs}
    results, next_write = _finished(folder, codes, monitor.console), 0.0
    for variant, group in summarise(plan.entries, results).items():
        if not group[0].has_regrets:
            plan.held_out.go_without_regrets(variant)
    batches = {names[0]: names for entry in plan.entries for names in _batches(entry, results)}
    monitor.begin_jobs(folder.path / "tensorboard", len(codes), len(results))
    try:
        with closing(runner(_jobs(plan, batches, tensorboard), monitor.notify)) as outcomes:
            for first, outcome in outcomes:
                for name in batches[first]:
                    folder.store(name, codes[name], outcome)
                    if isinstance(outcome, Finished):
                        results[name] = outcome.result
                    monitor.ended(name, outcome)
                if (start := time.monotonic()) > next_write:  # However long a sweep, this takes a tenth of its time.
                    folder.publish(result_sheets(summarise(plan.entries, results), list(plan.config.sweep)))
                    next_write = start + 10 * (time.monotonic() - start)
    finally:
        folder.publish(result_sheets(summarise(plan.entries, results), list(plan.config.sweep)))
    if results:
        _conclude(plan, folder, summarise(plan.entries, results), runner, monitor)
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


def _batches(entry: Entry, done: Mapping[str, Result]) -> list[list[str]]:
    """The entry's unfinished jobs, with those together that would give the same result."""
    names = [name for name in entry.jobs if name not in done]
    return [names] if names and entry.agent in SAME_FOR_EVERY_SEED else [[name] for name in names]


def _jobs(plan: Plan, wanted: Container[str], logs: bool) -> Iterator[Job]:
    # The longest first, so that no worker is left alone with one at the end.
    for entry in sorted(plan.entries, key=lambda entry: (-entry.recipe.steps, not entry.recipe.kind.is_learner)):
        for seed, name in enumerate(entry.jobs):
            if name in wanted:
                scored = plan.held_out.scored(entry.variant)
                curve = plan.held_out.for_curves(entry.variant) if entry.recipe.steps else []
                saved = entry.saved[seed].read_bytes() if entry.saved else None
                yield Job(name, entry.recipe, seed, scored, curve, saved, plan.trust, logs)


class Drawing(NamedTuple):
    name: str
    picture: Picture

    def run(self, notify: Notify) -> dict[str, bytes]:
        from incentive_env.agents.reporting.pictures import draw  # matplotlib is slow to import.

        return draw(self.picture)


def _conclude(plan: Plan, folder: RunFolder, summaries: Summaries, runner: Runner, monitor: Monitor) -> None:
    config, swept = plan.config, list(plan.config.sweep)
    pictures: dict[str, Picture] = {}
    shares: dict[str, float] = {}  # each picture's, of its variant's drawing

    def drawings() -> Iterator[Drawing]:
        for variant, group in summaries.items():
            # By name, which puts the slowest to draw, the episode, first.
            own = sorted(pictures_of(variant, group, config.split), key=lambda each: each.name)
            for picture in own:
                name = f"{file_name(variant.labels)}/{picture.name}"
                pictures[name], shares[name] = picture, 1 / len(own)
                yield Drawing(name, picture)
        # The workers are still drawing.
        folder.publish_in_parts(Path("curves.csv"), lambda: curve_sheet(pictures.values(), swept))

    folder.publish(interval_sheets(summaries, swept) | {"summary.tex": summary_table(summaries, config.split)})
    done = 0.0
    with monitor.stage("Drawing envs", len(summaries)) as progress, closing(runner(drawings(), ignore)) as outcomes:
        for name, files in outcomes:
            if isinstance(files, Failed):
                raise RuntimeError(f"drawing {pictures[name].name} failed:\n{files.traceback}")
            folder.publish(files, under=file_name(pictures[name].variant.labels))
            progress(done := done + shares[name])
    monitor.close()
    for part in report(summaries, config.seeds, config.episodes, config.split):
        monitor.console.print(part)
    for path in folder.written_beside.values():
        monitor.console.print(f"Another program has the old file locked, so the new one is {path}", soft_wrap=True)
