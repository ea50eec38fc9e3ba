"""Machine code on disk, loaded only if it is whole and was built from today's source."""

import pickle
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Every start reads these files, and `ast` would take a tenth of a second over them.
_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


class _MendingCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):  # a file that a crash or a full disk cut off
            self.flush()
            return None


@cache
def _sources(module_name: str) -> dict[str, bytes]:
    """The source of a module, and of each module of its package that it imports, directly or not."""
    package = module_name.partition(".")[0]
    sources, waiting = {}, [module_name]
    while waiting:
        name = waiting.pop()
        path = getattr(sys.modules.get(name), "__file__", None)
        if path is None or name in sources or name.partition(".")[0] != package:
            continue
        sources[name] = Path(path).read_bytes()
        for module, names in _IMPORT.findall(sources[name].decode()):
            waiting += [module, *(f"{module}.{word}" for word in re.findall(r"\w+", names))]
    return sources


def keep_on_disk(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Give the `dispatcher` of `function` a cache, if any cache folder is writable.

    Numba notices an edit to the function's own file only, though callees and constants from other files are compiled
    in, and it takes no note of bounds checks. So the cached code is named after all of these.
    """
    name = function.__qualname__
    try:
        build = zlib.crc32(b"".join(_sources(function.__module__).values()))
        function.__qualname__ += f"_{build:08x}{'_checked' if numba.config.BOUNDSCHECK else ''}"
        dispatcher._cache = _MendingCache(function)
    except (OSError, RuntimeError):  # no source file, or nowhere to write, as in a read-only install with no home
        pass
    function.__qualname__ = name
