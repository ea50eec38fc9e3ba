"""All that an agent holds, however deep, and whether any of it has changed."""

import gc
import logging
import pickle
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import CellType, CodeType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from incentive_env.agents.problem import Problem
from incentive_env.model.arguments import Arguments

# Their models and compiled functions are handed their memory with each call, and keep caches that look like memory.
_MODEL_LIBRARIES = ("stable_baselines3", "sb3_contrib", "sbx", "ray", "numba", "jax", "jaxlib")
SCALARS = (int, float, str, bytes, type(None))
_CONTAINERS = (list, tuple, dict, set, deque, np.ndarray, SimpleNamespace)
_PLAIN = (*SCALARS, *_CONTAINERS, type, FunctionType, CellType, staticmethod, classmethod, property)


class Snapshot:
    """All that some objects hold at one moment. The options are those of `parts_of`."""

    def __init__(self, roots: Callable[[], list[Any]], **options: bool) -> None:
        self._roots, self._options = roots, options
        self._parts = list(parts_of(roots(), **options))  # Holding them keeps their ids from being used again.
        self._marks = [_mark(part) for part in self._parts]

    def has_changed(self) -> bool:
        return Snapshot(self._roots, **self._options)._marks != self._marks


def parts_of(roots: list[Any], in_classes: bool = True, plain_only: bool = False) -> Iterator[Any]:
    """Everything that `roots` hold. A part that is held twice comes twice, and is opened once.

    `in_classes` takes in the members of the user's classes. `plain_only` leaves out libraries' objects.
    """
    waiting, opened = list(roots), set()
    while waiting:
        part = waiting.pop()
        if plain_only and not (isinstance(part, _PLAIN) or is_tensor(part) or is_users(type(part).__module__)):
            continue
        yield part
        if isinstance(part, SCALARS) or id(part) in opened:
            continue
        opened.add(id(part))
        if in_classes and is_users_class(part):
            waiting.extend([*part.__bases__, *members(part).values()])
        elif not is_shared(part):
            waiting.extend(_held_by(part))


def members(kind: type) -> dict[str, Any]:
    """A class's own methods and variables, less those that Python keeps for itself."""
    return {
        name: value
        for name, value in vars(kind).items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def named_globals(function: FunctionType) -> Iterator[tuple[dict[str, Any], str]]:
    """The globals that a user's function names, each with its namespace: `seen`, or a module's `notes.seen`."""
    if not is_users(function.__module__):
        return
    names, namespaces = dict.fromkeys(_names(function.__code__)), [function.__globals__]
    for namespace in namespaces:
        for name in filter(namespace.__contains__, names):
            yield namespace, name
            value = namespace[name]
            if is_users_module(value) and not any(vars(value) is each for each in namespaces):
                namespaces.append(vars(value))


def imported_globals(functions: list[FunctionType]) -> Iterator[tuple[dict[str, Any], str]]:
    """The globals that functions may reach by an `import` in their bodies, which always gives the one real module."""
    for function in functions:
        names = dict.fromkeys(_names(function.__code__) if is_users(function.__module__) else ())
        for module in filter(is_users_module, map(sys.modules.get, names)):
            yield from ((vars(module), name) for name in names if name in vars(module))


def is_shared(part: Any) -> bool:
    """Whether a part is never copied: code, a constant, a library's model, or a file or a connection."""
    # `isinstance` would have pydantic read an attribute, which an unpickled `VecNormalize` cannot answer.
    if issubclass(type(part), type | ModuleType | CodeType | logging.Logger | Problem | Arguments):
        return True
    if hasattr(type(part), "cache_info"):  # a function under functools.cache
        return True
    if isinstance(part, FunctionType):
        return not part.__closure__ and not is_users(part.__module__)
    module = str(type(part).__module__)
    # A copy of a connection would close the original's when it is dropped.
    holds_resource = hasattr(type(part), "__del__") and not is_users(module) and not isinstance(part, GeneratorType)
    return holds_resource or module.partition(".")[0] in _MODEL_LIBRARIES


def is_tensor(part: Any) -> bool:
    return "torch" in sys.modules and isinstance(part, sys.modules["torch"].Tensor)


def is_users_class(part: Any) -> bool:
    return isinstance(part, type) and is_users(part.__module__)


def is_users_module(part: Any) -> bool:
    return type(part) is ModuleType and is_users(part.__name__)


@cache
def is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and not part of Python, of a library or of this package."""
    package = str(module).partition(".")[0]
    if package in (*sys.stdlib_module_names, "incentive_env"):
        return False
    files = (str(getattr(sys.modules.get(name), "__file__", "")) for name in (str(module), package))
    return not any("site-packages" in file or file.startswith(sysconfig.get_path("purelib")) for file in files)


def _held_by(part: Any) -> list[Any]:
    if isinstance(part, FunctionType):
        named = [namespace[name] for namespace, name in named_globals(part)]
        return [part.__closure__, part.__defaults__, part.__kwdefaults__, vars(part), *named]
    with suppress(TypeError):
        vars(part)  # Python makes an object's dict when it is first asked for, which would look like a change.
    return gc.get_referents(part)


def _mark(part: Any) -> Any:
    """What changes if a part does, leaving aside the parts that it holds."""
    if is_tensor(part):
        return pickle.dumps(part.tolist())
    if isinstance(part, (*SCALARS, np.ndarray, np.random.BitGenerator, random.Random, bytearray, Iterator)):
        with suppress(Exception):
            return pickle.dumps(part)
    return id(part)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
