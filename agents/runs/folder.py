"""A run's folder: what it was asked to do, and each job's result, written whole as the job ends."""

import json
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from incentive_env.agents.evaluation.scores import Evaluation
from incentive_env.agents.reporting.summary import Result
from incentive_env.agents.runs.config import comparable
from incentive_env.agents.runs.jobs import Finished
from incentive_env.agents.runs.resolved import Resolved
from incentive_env.agents.runs.tasks import Failed
from incentive_env.agents.runs.user_code import Code
from incentive_env.support.storage import load_arrays, save_arrays, write_whole, written_whole

CONFIG = "config.toml"
FORMAT_VERSION = 1

_RECORD = "run.json"
_LOCK = ".lock"
_RESULT = "job result"
_RESULT_VERSION = 2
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
        self.written_beside: dict[Path, Path] = {}  # for each file that another program has locked, its stand-in

    @contextmanager
    def opened(self, resolved: Resolved, code_folders: Sequence[Path], resume: bool) -> Iterator[None]:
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
                record = self._checked_record(resolved)
            else:
                self._check_empty()
                config = resolved.config
                record = {"version": FORMAT_VERSION, "config": config, "software": [], "code_folders": code_folders}
                for copy, source in resolved.inputs.items():
                    write_whole(self.path / copy, source.read_bytes())
                write_whole(self.path / CONFIG, tomli_w.dumps(config).encode())
            if (software := _software()) not in record["software"]:
                record["software"].append(software)
            write_whole(self.path / _RECORD, json.dumps(record, indent=1, default=str).encode())
            yield

    def code_folders(self) -> list[Path]:
        """Where the run looked for its user's modules."""
        return [Path(folder) for folder in self._record()["code_folders"]]

    def store(self, job: str, code: Code, outcome: Finished | Failed) -> None:
        if isinstance(outcome, Failed):
            write_whole(self.failure_path(job), outcome.traceback.encode(errors="backslashreplace"))
            return
        write_whole(self._agent_path(job), outcome.saved_agent)
        # The result goes last: it is what marks the job as done.
        arrays = outcome.result._asdict() | outcome.result.evaluation.arrays() | {"code": code.hash}
        del arrays["evaluation"]
        save_arrays(self._result_path(job), _RESULT, _RESULT_VERSION, arrays)
        self.failure_path(job).unlink(missing_ok=True)

    def result(self, job: str, code: Code) -> Result | None:
        """A finished job's result. A `ValueError` says why it cannot be used."""
        if not (path := self._result_path(job)).exists():
            return None
        played = [field.name for field in fields(Evaluation)]
        names = ["code", "train_steps", "train_seconds", "learning_curve", *played]
        later = ["market", "first_rungs", "regret_curve_deviation"]  # Version 1 lacks them.
        stored: dict[str, Any] = load_arrays(path, _RESULT, _RESULT_VERSION, names, optional=later)
        made_by = str(stored["code"])
        is_as_in_version_1 = made_by == code.class_hash and code.last_edit < path.stat().st_mtime
        if made_by != code.hash and not is_as_in_version_1:
            raise ValueError("its agent's code has changed since it ran")
        evaluation = Evaluation(**{name: stored[name] for name in played if name in stored})
        return Result(int(stored["train_steps"]), float(stored["train_seconds"]), stored["learning_curve"], evaluation)

    def set_aside(self, job: str) -> Path:
        """Move a job's files out of the way, and return where they went."""
        folder = new_run_path(self.path / "replaced" / job)
        for name, path in (("result.npz", self._result_path(job)), ("agent.npz", self._agent_path(job))):
            with suppress(FileNotFoundError):
                path.rename(folder / name)
        return folder

    def publish(self, files: Mapping[str, bytes], under: str = "") -> None:
        """Write sheets or pictures, less any that are empty."""
        for name, content in files.items():
            if content:
                self.publish_in_parts(Path(under, name), [content].__iter__)

    def publish_in_parts(self, name: Path, parts: Callable[[], Iterable[bytes]]) -> None:
        """A file that another program has locked gets a stand-in."""

        def write(path: Path) -> None:
            with written_whole(path) as file:
                file.writelines(parts())

        path = self.path / name
        beside = path.with_suffix(f".new{path.suffix}")
        try:
            write(path)
        except PermissionError:
            write(beside)
            self.written_beside[path] = beside
        else:
            self.written_beside.pop(path, None)
            with suppress(OSError):
                beside.unlink()

    def _agent_path(self, job: str) -> Path:
        return self.path / "agents" / f"{job}.npz"

    def failure_path(self, job: str) -> Path:
        return self.path / "failures" / f"{job}.txt"

    def _result_path(self, job: str) -> Path:
        return self.path / "jobs" / f"{job}.npz"

    def _check_empty(self) -> None:
        if self.path.exists() and any(entry.name != _LOCK for entry in self.path.iterdir()):
            go_on = ", or add --resume to finish that run" if has_run(self.path) else ""
            raise ValueError(f"{self.path} is not empty: choose another --out{go_on}")

    def _record(self) -> dict[str, Any]:
        try:
            record = json.loads((self.path / _RECORD).read_bytes())
            if record["version"] <= FORMAT_VERSION:
                return {name: record[name] for name in ("version", "config", "software", "code_folders")}
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.path / _RECORD} is damaged ({error})") from None
        raise ValueError(f"{self.path} is from a newer release: upgrade incentive-env")

    def _checked_record(self, resolved: Resolved) -> dict[str, Any]:
        record = self._record()
        before, now, given = map(comparable, (record["config"], resolved.config, resolved.given))
        for key in sorted(before.keys() | now.keys(), key=lambda key: (key.count("."), key)):
            # What is given as it was has not changed, whatever defaults a later release fills in around it.
            if before.get(key) not in (now.get(key), given.get(key)):
                was, new = (f"{side.get(key, 'not set')!s:.60}" for side in (before, now))
                raise ValueError(
                    f"cannot resume with a changed config: {key} was {was}, and is now {new}. "
                    f"Given only --resume and --out, a run goes on with its own {CONFIG}"
                )
        return record


def _software() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
