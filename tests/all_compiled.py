"""A pytest plugin for the bounds-checked pass: it fails a session whose tests left out some compiled function."""

import gc
import importlib
import inspect
import re

import numba
import pytest
from source_tree import MODULES

from incentive_env.support.compiler.inlining import INLINED


def dispatchers():
    # `isinstance` would wake the lazy proxies of other libraries.
    compiled = [found for found in gc.get_objects() if type(found) is numba.core.registry.CPUDispatcher]
    return [dispatcher for dispatcher in compiled if dispatcher.__module__ in MODULES]


def full_name(function):
    return f"{function.__module__}.{function.__qualname__}"


def left_out():
    """The compiled functions that neither ran nor are compiled into one that did."""
    for name, path in MODULES.items():
        if "support.compiler" in path.read_text("utf-8"):
            importlib.import_module(name)
    reached = [found.py_func for found in dispatchers() if found.signatures]
    functions = [found.py_func for found in dispatchers()] + [found for found in INLINED if found.__module__ in MODULES]
    left = {full_name(function): function for function in functions if function not in reached}
    while reached:
        words = set(re.findall(r"\w+", inspect.getsource(reached.pop())))
        reached += [left.pop(name) for name in list(left) if left[name].__name__ in words]
    return sorted(left)


def pytest_configure():
    if not numba.config.BOUNDSCHECK:
        raise pytest.UsageError("the bounds-checked pass needs NUMBA_BOUNDSCHECK=1")


def pytest_sessionfinish(session):
    if missed := left_out():
        print("\nNo test of this pass reaches:", *missed, sep="\n  ")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
