"""Files that are written whole or not at all, and versioned archives of plain arrays."""

import os
import uuid
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

StrPath = str | os.PathLike[str]


@contextmanager
def written_whole(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file that takes the name `path` only once all of it is on disk. An `OSError` names `path`."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_whole(path: StrPath, content: bytes) -> None:
    with written_whole(path) as file:
        file.write(content)


def save_arrays(path: StrPath | IO[bytes], kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """Write an `.npz` archive that states what it holds, and in which version of that format."""
    if isinstance(path, str | os.PathLike):
        with written_whole(path) as file:
            save_arrays(file, kind, version, arrays)
    else:
        np.savez_compressed(path, format=kind, version=version, **arrays)


def load_arrays(
    path: StrPath | IO[bytes], kind: str, version: int, names: Iterable[str], optional: Container[str] = ()
) -> dict[str, np.ndarray]:
    """Read the arrays `names`, of which those in `optional` may be absent. Nothing is ever unpickled."""
    if isinstance(path, str | os.PathLike):
        with open(path, "rb") as file:
            return load_arrays(file, kind, version, names, optional)
    path.seek(0)
    label = getattr(path, "name", "the file")
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as archive:
            found_kind, found_version = str(archive["format"]), int(archive["version"])
            if found_kind == kind and found_version <= version:
                return {name: archive[name] for name in names if name in archive or name not in optional}
    except (ValueError, TypeError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{label} is damaged, or is not a saved {kind} ({error})") from None
    if found_kind != kind:
        raise ValueError(f"{label} holds a {found_kind}, not a {kind}")
    raise ValueError(
        f"{label} has format version {found_version}, newer than this release's {version}: upgrade incentive-env"
    )
