"""A run's folder: what it was asked to do, and each job's result, written whole as the job ends."""

import json
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from incentive_env.agents.jobs import Failed, Finished, Result
from incentive_env.agents.run_config import flattened
from incentive_env.agents.scores import Evaluation
from incentive_env.rom.storage import load_arrays, save_arrays, write_whole

CONFIG = "config.toml"
FORMAT_VERSION = 1

_RECORD = "run.json"
_LOCK = ".lock"
_RESULT = "job result"
_PACKAGES = ("incentive-env", "gymnasium", "numpy", "numba", "scipy", "cmaes", "stable-baselines3", "torch", "ray")


def new_run_path(parent: Path) -> Path:
    """Claim a folder that no earlier run has."""
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in count(1):
        path = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
        parent.mkdir(exist_ok=True)  # Raises if it is `parent` that is in the way.
    return path


def has_run(path: Path) -> bool:
    return (path / _RECORD).is_file()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def opened(self, config: Mapping[str, Any], inputs: Mapping[str, Path], resume: bool) -> Iterator[None]:
        """Start a run here, or go on with the same one, and keep other runs out meanwhile."""
        if not resume:
            self._check_empty()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise ValueError(f"another run is writing to {self.path}") from None
        with lock:
            if resume:
                record = self._checked_record(config)
            else:
                self._check_empty()
                record = {"version": FORMAT_VERSION, "config": config, "software": []}
                for copy, source in inputs.items():
                    write_whole(self.path / copy, source.read_bytes())
                write_whole(self.path / CONFIG, tomli_w.dumps(config).encode())
            if (software := _software()) not in record["software"]:
                record["software"].append(software)
            write_whole(self.path / _RECORD, json.dumps(record, indent=1, default=str).encode())
            yield

    def store(self, job: str, outcome: Finished | Failed) -> None:
        if isinstance(outcome, Failed):
            write_whole(self.failure_path(job), outcome.traceback.encode(errors="backslashreplace"))
            return
        write_whole(self.path / "agents" / f"{job}.npz", outcome.saved_agent)
        # The result goes last: it is what marks the job as done.
        arrays = {name: value for name, value in vars(outcome.result).items() if name != "evaluation"}
        save_arrays(self._result_path(job), _RESULT, FORMAT_VERSION, arrays | outcome.result.evaluation.arrays())
        self.failure_path(job).unlink(missing_ok=True)

    def result(self, job: str) -> Result | None:
        if not self._result_path(job).exists():
            return None
        names = ["train_steps", "train_seconds", "learning_curve", *(field.name for field in fields(Evaluation))]
        steps, seconds, curve, *played = load_arrays(self._result_path(job), _RESULT, FORMAT_VERSION, names).values()
        return Result(int(steps), float(seconds), curve, Evaluation(*played))

    def failure_path(self, job: str) -> Path:
        return self.path / "failures" / f"{job}.txt"

    def _result_path(self, job: str) -> Path:
        return self.path / "jobs" / f"{job}.npz"

    def _check_empty(self) -> None:
        if self.path.exists() and any(entry.name != _LOCK for entry in self.path.iterdir()):
            go_on = ", or add --resume to finish that run" if has_run(self.path) else ""
            raise ValueError(f"{self.path} is not empty: choose another --out{go_on}")

    def _checked_record(self, config: Mapping[str, Any]) -> dict[str, Any]:
        try:
            record = json.loads((self.path / _RECORD).read_bytes())
            newer = record["version"] > FORMAT_VERSION
            before = {} if newer else flattened(record["config"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.path / _RECORD} is damaged ({error})") from None
        if newer:
            raise ValueError(f"{self.path} is from a newer release: upgrade incentive-env")
        now = flattened(json.loads(json.dumps(config, default=str)))
        for key in sorted(before.keys() | now.keys(), key=lambda key: (key.count("."), key)):
            if before.get(key) != now.get(key):
                was, new = (f"{side.get(key, 'not set')!s:.60}" for side in (before, now))
                raise ValueError(f"cannot resume with a changed config: {key} was {was}, and is now {new}")
        return dict(record)


def _software() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
