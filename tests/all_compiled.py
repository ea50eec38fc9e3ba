"""A pytest plugin for the bounds-checked pass: it fails a session whose tests left out some compiled function."""

import gc
import importlib
import inspect
import re

import numba
import pytest
from source_tree import MODULES


def dispatchers():
    # `isinstance` would wake the lazy proxies of other libraries.
    compiled = [found for found in gc.get_objects() if type(found) is numba.core.registry.CPUDispatcher]
    return [dispatcher for dispatcher in compiled if dispatcher.__module__ in MODULES]


def full_name(dispatcher):
    return f"{dispatcher.__module__}.{dispatcher.py_func.__qualname__}"


def left_out():
    """The compiled functions that neither ran nor are compiled into one that did."""
    for name, path in MODULES.items():
        if "support.compiler" in path.read_text("utf-8"):
            importlib.import_module(name)
    # What `overload` compiles is local to another function.
    left = {full_name(found): found for found in dispatchers() if "<locals>" not in full_name(found)}
    reached = [left.pop(name) for name in list(left) if left[name].signatures]
    while reached:
        words = set(re.findall(r"\w+", inspect.getsource(reached.pop().py_func)))
        reached += [left.pop(name) for name in list(left) if left[name].__name__ in words]
    return sorted(left)


def pytest_configure():
    if not numba.config.BOUNDSCHECK:
        raise pytest.UsageError("the bounds-checked pass needs NUMBA_BOUNDSCHECK=1")


def pytest_sessionfinish(session):
    if missed := left_out():
        print("\nNo test of this pass reaches:", *missed, sep="\n  ")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
