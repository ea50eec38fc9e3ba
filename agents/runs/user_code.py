"""The user's own modules that a run's agents come from."""

import hashlib
import sys
from pathlib import Path

from incentive_env.agents.base import Agent


def code_of(kind: type[Agent]) -> str:
    """A hash of the user's modules that define an agent and its bases. It is empty for a built-in agent."""
    names = {base.__module__ for base in kind.__mro__ if not base.__module__.startswith("incentive_env.")}
    files = [Path(file) for name in sorted(names) if (file := getattr(sys.modules.get(name), "__file__", None))]
    code = b"".join(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(code).hexdigest() if code else ""
