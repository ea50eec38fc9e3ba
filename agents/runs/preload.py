"""Importing large libraries quickly, and once for all workers.

The process that forks the workers can be told nothing but the name of a module to import. It is given this one, which
reads the rest from the environment.
"""

import gc
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

PRELOAD = "INCENTIVE_ENV_PRELOAD"


@contextmanager
def importing() -> Iterator[None]:
    """Torch makes a million objects that last. The collector would go over them as they come, and again at exit."""
    modules, thresholds = len(sys.modules), gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.set_threshold(*thresholds)


def _preload(modules: Iterable[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends this process at once, and with no traceback.
    with importing(), suppress(Exception):  # Checking the plan meets the same error, and reports it.
        for module in modules:
            import_module(module)
        if "torch" in sys.modules:
            import_module("torch._dynamo")  # The first optimiser would, and it takes as long as torch itself.


if PRELOAD in os.environ:
    _preload(os.environ[PRELOAD].split())
