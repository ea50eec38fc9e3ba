"""Running tasks in worker processes on this machine."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any
from unittest.mock import patch

from incentive_env.agents.runs.preload import PRELOAD
from incentive_env.agents.runs.tasks import POLL_SECONDS, Failed, Logged, Notify, Outcomes, Progress, Task, attempt

# Python would look in the current folder, which may be a stranger's run, for the first modules that it imports.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}


class Workers:
    """A task that crashes its process fails alone. In one of the standard library's pools, it would fail them all."""

    def __init__(self, modules: Iterable[str] = ()) -> None:
        """`modules` are those that the workers will need."""
        self._context = _context(modules)
        self._workers: list[_Worker] = []

    def run(self, count: int, tasks: Iterable[Task], notify: Notify) -> Outcomes:
        waiting, busy = iter(tasks), dict[_Worker, Task]()
        # Making a task may mean a search for optima, so the next is made while the workers have their hands full.
        upcoming = next(waiting, None)
        while upcoming or busy:
            while upcoming and len(busy) < count:
                if len(busy) == len(self._workers):
                    self._workers.append(_Worker(self._context))
                worker = next(worker for worker in self._workers if worker not in busy)
                busy[worker] = upcoming
                worker.give(upcoming)
                upcoming = next(waiting, None)
            wait([worker.pipe for worker in busy], POLL_SECONDS)
            for worker in list(busy):
                news = list[Progress | Logged]()
                outcome = worker.outcome(news)
                for item in news:
                    notify(item)
                if outcome is not None:
                    yield busy.pop(worker).name, outcome

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.stop()


def _context(modules: Iterable[str]) -> Any:
    """How workers start. A fork of this process would copy locks that its other threads hold.

    On Linux a fresh process imports `modules` once, beginning now, and each worker is a fork of that. Elsewhere forks
    are unsafe or missing, so each worker starts afresh.
    """
    if sys.platform == "linux":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["incentive_env.agents.runs.preload"])
        # Python does not hand it this process's path, and it might find another copy of the package.
        variables = {PRELOAD: " ".join(modules), "PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError), _starting(variables):  # It needs a socket in the folder for temporary files.
            forkserver.ensure_running()
            return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")


@contextmanager
def _starting(variables: dict[str, str]) -> Iterator[None]:
    """A process that starts here has these environment variables, and ignores Ctrl-C until it is ready for it."""
    with ExitStack() as stack, patch.dict(os.environ, _SAFE_PATH | variables):
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


class _Worker:
    """A process that does one task after another, and is replaced if it dies."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self._start()

    def _start(self) -> None:
        self.pipe, theirs = self.context.Pipe()
        self.process = self.context.Process(target=_work, args=(theirs, dict(os.environ)))
        with theirs, patch.dict(os.environ, _SAFE_PATH):
            self.process.start()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def give(self, task: Task, may_retry: bool = True) -> None:
        self.task, self.may_retry = task, may_retry
        try:
            message = pickle.dumps(task)
        except Exception:  # A user's class or setting can raise anything. The worker hands the failure back.
            message = pickle.dumps(Failed(traceback.format_exc()))
        with suppress(OSError):  # It has died, as `outcome` will find.
            self.pipe.send_bytes(message)

    def outcome(self, news: list[Progress | Logged]) -> Any:
        """Add to `news` what the task has told, and return its outcome, or None if it has not ended."""
        is_alive = self.process.is_alive()
        with suppress(EOFError, OSError):  # It has died.
            while self.pipe.poll():
                message = self.pipe.recv()
                if not isinstance(message, Progress | Logged):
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
        self.give(self.task, may_retry=False)  # It died before the task began, so the task gets one more try.
        return None


def _work(pipe: Connection, environment: dict[str, str]) -> None:
    os.environ.clear()  # What was set for this process's start is not meant for programs that an agent starts.
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while message := pipe.recv_bytes():
            try:
                task = pickle.loads(message)
            except Exception:  # This imports the user's modules.
                task = Failed(traceback.format_exc())
            pipe.send(task if isinstance(task, Failed) else attempt(task, pipe.send))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
