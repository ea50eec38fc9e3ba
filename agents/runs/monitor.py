"""What a run shows while it works: progress bars, and logs for TensorBoard."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console

from incentive_env.agents.runs.jobs import Finished
from incentive_env.agents.runs.tasks import Failed, Logged, Progress

_SECONDS_BETWEEN_LINES = 3


def tensorboard_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise ValueError("--tensorboard needs torch and tensorboard: install incentive-env's [train] extra") from None
    return SummaryWriter


class Monitor:
    def __init__(self, console: Console) -> None:
        self.console = console
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_interactive,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._writers: dict[str, Any] = {}

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()
        for writer in self._writers.values():
            writer.close()

    @contextmanager
    def stage(self, description: str, total: int) -> Iterator[Callable[[float], None]]:
        """A bar for work besides the jobs. It yields a function to call with how much is done."""
        self._bars.start()
        bar, last_line = self._bars.add_task(description, total=total), time.monotonic()

        def show(done: float) -> None:
            nonlocal last_line
            self._bars.update(bar, completed=done)
            if self._bars.disable and time.monotonic() > last_line + _SECONDS_BETWEEN_LINES:  # A log shows no bars.
                self.console.print(f"{description}: {int(done)} of {total}", soft_wrap=True)
                last_line = time.monotonic()

        try:
            yield show
        finally:
            self._bars.remove_task(bar)

    def begin_jobs(self, log_folder: Path, total: int, done: int) -> None:
        self._total, self._done, self._log_folder = total, done, log_folder
        self._overall = self._bars.add_task("all jobs", total=total, completed=done)
        self._bars.start()

    def notify(self, news: Progress | Logged) -> None:
        if isinstance(news, Progress):
            if news.job not in self._tasks:
                self._tasks[news.job] = self._bars.add_task("", total=1)
            self._bars.update(self._tasks[news.job], description=f"{news.job}: {news.activity}", completed=news.share)
            return
        if news.job not in self._writers:
            # An attempt that was cut short would draw a second line over this one's.
            shutil.rmtree(self._log_folder / news.job, ignore_errors=True)
            self._writers[news.job] = tensorboard_writer()(self._log_folder / news.job, flush_secs=10)
        for name, value in news.figures.items():
            self._writers[news.job].add_scalar(name, value, news.step)

    def ended(self, job: str, outcome: Finished | Failed) -> None:
        if job in self._tasks:
            self._bars.remove_task(self._tasks.pop(job))
        if job in self._writers:
            self._writers.pop(job).close()
        self._done += 1
        self._bars.advance(self._overall)
        self.console.print(f"[{self._done}/{self._total}] {job}: {_remark(outcome)}", soft_wrap=True)


def _remark(outcome: Finished | Failed) -> str:
    if isinstance(outcome, Failed):
        return f"failed: {outcome.traceback.strip().splitlines()[-1]}"
    played = outcome.result.evaluation
    return f"reward {played.reward:.3f}" if math.isnan(played.score) else f"score {played.score:.3f}"
