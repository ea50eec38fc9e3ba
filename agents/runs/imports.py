"""Importing large libraries quickly."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

PRELOAD = "INCENTIVE_ENV_PRELOAD"  # the environment variable that names modules to `preload.py`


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


def preload(modules: Iterable[str]) -> None:
    with importing(), suppress(Exception):  # Checking the plan meets the same error, and reports it.
        for module in modules:
            import_module(module)
        if "torch" in sys.modules:
            import_module("torch._dynamo")  # The first optimiser would, and it takes as long as torch itself.
