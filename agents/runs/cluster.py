"""Running jobs on an existing Ray cluster, whose workers have incentive-env installed but see none of our files."""

import logging
import socket
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from incentive_env.agents.runs.tasks import POLL_SECONDS, Failed, Notify, Outcomes, Runner, Task, attempt

_CONNECT_SECONDS = 10
# Enough to fill a large cluster, or to make one scale up, without holding a whole sweep in its memory.
_MOST_SUBMITTED = 1000


@contextmanager
def ray_cluster(address: str, own_folders: Sequence[Path]) -> Iterator[Runner]:
    """Connect to a cluster. Modules that were imported from `own_folders` travel with the jobs."""
    try:
        import ray
    except ModuleNotFoundError:
        raise ValueError("--ray needs Ray: install incentive-env's [ray] extra") from None
    if address != "auto":
        _check_reachable(address)
    for module in _modules_in(own_folders):
        ray.cloudpickle.register_pickle_by_value(module)
    ray.init(address=address, logging_level=logging.ERROR)
    try:
        yield _on_cluster
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself retries for many minutes, and takes the address "local" as an order to start a cluster."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError(f"--ray takes a running cluster's HOST:PORT, ray://HOST:PORT or 'auto', not {address!r}")
    try:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ValueError(f"no Ray cluster answers at {address}: {error}") from None


def _modules_in(folders: Sequence[Path]) -> Iterator[Any]:
    for name, module in list(sys.modules.items()):
        file, package = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        places = [place for folder in folders for place in (folder / f"{package}.py", folder / package)]
        if file and package != "incentive_env" and any(map(Path(file).is_relative_to, places)):
            yield module


def _on_cluster(tasks: Iterable[Task], notify: Notify) -> Outcomes:
    import ray
    from ray.util.queue import Queue

    news, remote = Queue(actor_options={"num_cpus": 0}), ray.remote(num_cpus=1)(_run_remotely)
    waiting, running = iter(tasks), dict[Any, str]()
    while True:
        running |= {remote.remote(task, news): task.name for task in islice(waiting, _MOST_SUBMITTED - len(running))}
        if not running:
            return
        ended, _ = ray.wait(list(running), timeout=POLL_SECONDS)
        for item in news.get_nowait_batch(news.size()):
            notify(item)
        for reference in ended:
            try:
                outcome = ray.get(reference)
            except ray.exceptions.RayError as error:
                outcome = Failed(f"{error}\n")
            yield running.pop(reference), outcome


def _run_remotely(task: Task, news: Any) -> Any:
    return attempt(task, news.put)
