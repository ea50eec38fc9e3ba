"""Running jobs on this machine: in this process, or spread over worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack
from typing import Any

from incentive_env.agents.runs.jobs import Failed, Finished, Job, Notify, run_job

Outcomes = Generator[tuple[str, Finished | Failed], None, None]  # by job name, as each ends
Runner = Callable[[Iterable[Job], Notify], Outcomes]

POLL_SECONDS = 0.2

_news: Any = None  # in a worker, the queue to its parent


def in_this_process(jobs: Iterable[Job], notify: Notify) -> Outcomes:
    for job in jobs:
        yield job.name, run_job(job, notify)


def in_processes(count: int, jobs: Iterable[Job], notify: Notify) -> Outcomes:
    waiting, idle, busy = iter(jobs), list[_Worker](), dict[Future, tuple[str, _Worker]]()
    with ExitStack() as stack:
        while True:
            while len(busy) < count and (job := next(waiting, None)):
                worker = idle.pop() if idle else stack.enter_context(_Worker())
                busy[worker.pool.submit(_run_in_worker, job)] = job.name, worker
            if not busy:
                return
            ended = wait(busy, POLL_SECONDS, FIRST_COMPLETED).done
            for _, worker in busy.values():
                while not worker.news.empty():
                    notify(worker.news.get())
            for future in ended:
                name, worker = busy.pop(future)
                if error := future.exception():
                    yield name, Failed(f"The job's process died, or could not be given the job: {error!r}\n")
                else:
                    idle.append(worker)
                    yield name, future.result()


class _Worker:
    """A pool of one process. In a shared pool, a job that crashes its process would fail every other job too."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would copy locks that other threads hold.
        self.news = context.SimpleQueue()
        self.pool = ProcessPoolExecutor(1, context, _start_worker, (self.news,))

    def __enter__(self) -> "_Worker":
        before = set(multiprocessing.active_children())
        self.pool.submit(int)  # The first task starts the process.
        self.processes = set(multiprocessing.active_children()) - before
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        self.pool.shutdown(cancel_futures=True)


def _start_worker(news: Any) -> None:
    global _news
    _news = news
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(job: Job) -> Finished | Failed:
    return run_job(job, _news.put)
