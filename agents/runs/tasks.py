"""A task is a piece of a run's work, such as a job or a picture. It takes and returns values, so it runs anywhere."""

import traceback
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, Protocol

from incentive_env.support.command import is_interrupt

POLL_SECONDS = 0.2


class Failed(NamedTuple):
    traceback: str


class Progress(NamedTuple):
    job: str
    activity: str
    share: float


class Logged(NamedTuple):
    job: str
    step: int
    figures: dict[str, float]


Notify = Callable[[Progress | Logged], None]


class Task(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, notify: Notify) -> Any: ...


Outcomes = Generator[tuple[str, Any], None, None]  # as each task ends: its name, and what it returned or `Failed`
Runner = Callable[[Iterable[Task], Notify], Outcomes]


def attempt(task: Task, notify: Notify) -> Any:
    try:
        return task.run(notify)
    except (Exception, SystemExit) as error:
        if is_interrupt(error):
            raise
        return Failed(traceback.format_exc())


def in_this_process(tasks: Iterable[Task], notify: Notify) -> Outcomes:
    for task in tasks:
        yield task.name, attempt(task, notify)
