"""Which of the classes that a file names may be imported. Importing a module runs its code."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# Their classes need no trust. Whoever imports one checks that it is of the kind expected.
KNOWN_PACKAGES = ("torch", "stable_baselines3", "incentive_env")

# All that `pkgutil.resolve_name` would import: it also takes "module:" and a line end. "cuda:0" is no class.
_CLASS_NAME = re.compile(r"([^\W\d]\w*)[\w.]*:([^\W\d][\w.]*)?\s*")


def foreign_classes(value: Any) -> Iterator[str]:
    """Each "module:Class" among nested settings whose module is in none of `KNOWN_PACKAGES`."""
    if isinstance(value, Mapping | list | tuple):
        for entry in value.values() if isinstance(value, Mapping) else value:
            yield from foreign_classes(entry)
    elif isinstance(value, str) and (match := _CLASS_NAME.fullmatch(value)):
        is_program = "__main__" in value  # Importing a package's `__main__` starts its command.
        if is_program or match[1] not in KNOWN_PACKAGES:
            yield value
