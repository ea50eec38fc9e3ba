"""Running jobs on this machine: in this process, or spread over worker processes."""

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from unittest.mock import patch

from incentive_env.agents.runs.jobs import Failed, Finished, Job, Logged, Notify, Progress, run_job

Outcomes = Generator[tuple[str, Finished | Failed], None, None]  # by job name, as each ends
Runner = Callable[[Iterable[Job], Notify], Outcomes]

POLL_SECONDS = 0.2


def in_this_process(jobs: Iterable[Job], notify: Notify) -> Outcomes:
    for job in jobs:
        yield job.name, run_job(job, notify)


def in_processes(count: int, jobs: Iterable[Job], notify: Notify) -> Outcomes:
    """A job that crashes its process fails alone. In one of the standard library's pools, it would fail them all."""
    waiting, workers, busy = iter(jobs), list[_Worker](), dict[_Worker, Job]()
    try:
        workers.extend(_Worker() for _ in range(count))
        while True:
            for worker in workers:
                if worker not in busy and (job := next(waiting, None)):
                    busy[worker] = job
                    worker.give(job)
            if not busy:
                return
            wait([worker.pipe for worker in busy], POLL_SECONDS)
            for worker in list(busy):
                news = list[Progress | Logged]()
                outcome = worker.outcome(news)
                for item in news:
                    notify(item)
                if outcome:
                    yield busy.pop(worker).name, outcome
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """A process that does one job after another, and is replaced if it dies."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would copy locks that other threads hold.
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(theirs,))
        # Python would look in the current folder, which may be a stranger's run, for the first modules that it imports.
        with theirs, patch.dict(os.environ, PYTHONSAFEPATH="1"):
            self.process.start()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def give(self, job: Job, may_retry: bool = True) -> None:
        self.job, self.may_retry = job, may_retry
        try:
            message = pickle.dumps(job)
        except Exception:  # A user's class or setting can raise anything. The worker hands the failure back.
            message = pickle.dumps(Failed(traceback.format_exc()))
        with suppress(OSError):  # It has died, as `outcome` will find.
            self.pipe.send_bytes(message)

    def outcome(self, news: list[Progress | Logged]) -> Finished | Failed | None:
        """Add to `news` what the job has told, and return its outcome if it has ended."""
        is_alive = self.process.is_alive()
        with suppress(EOFError, OSError):  # It has died.
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, Finished | Failed):
                    return message
                self.may_retry = False
                news.append(message)
            if is_alive:
                return None
        self.stop()
        status = self.process.exitcode
        self._start()
        if not self.may_retry:
            return Failed(f"The job's process died, with status {status}\n")
        self.give(self.job, may_retry=False)  # It died before the job began, so the job gets one more try.
        return None


def _work(pipe: Connection) -> None:
    del os.environ["PYTHONSAFEPATH"]  # It is not meant for programs that an agent starts.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while message := pipe.recv_bytes():
            try:
                job = pickle.loads(message)
            except Exception:  # This imports the user's modules.
                job = Failed(traceback.format_exc())
            pipe.send(job if isinstance(job, Failed) else run_job(job, pipe.send))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
