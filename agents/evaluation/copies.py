"""Copies of an agent as it was trained, so that nothing it remembers of one market reaches the next.

`copy.deepcopy` shares functions, and with them all that they remember. So a function is rebuilt here, around copies of
its closure, its defaults and the globals that it names.
"""

import copy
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
from types import BuiltinMethodType, CellType, CodeType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any, Generic, TypeVar

import numpy as np

from incentive_env.agents.base import Agent
from incentive_env.agents.evaluation.adapters import Function
from incentive_env.agents.problem import Problem
from incentive_env.model.arguments import Arguments

Original = TypeVar("Original")

# Their models and compiled functions are handed their memory with each call, and keep caches that look like memory.
_MODEL_LIBRARIES = ("stable_baselines3", "sb3_contrib", "sbx", "ray", "numba", "jax", "jaxlib")
_CONTAINERS = (list, dict, set, deque, np.ndarray)
_SCALARS = (int, float, str, bytes, type(None))
_PLAIN = (*_SCALARS, *_CONTAINERS, tuple, FunctionType, CellType, SimpleNamespace)


class Copier(Generic[Original]):
    """Makes the copies. What cannot be copied is shared, for as long as it is not seen to change."""

    def __init__(self, original: Original) -> None:
        self.original = original
        self._parts = [part for part in _parts([original]) if type(part) not in (*_SCALARS, tuple, list, dict)]
        self._obstacle: Exception | None = None
        # No class is copied. An `Agent` may keep notes in its own, but a plain callable knows nothing of markets.
        kinds = {type(part) for part in self._parts if isinstance(original, Function) and not isinstance(part, Agent)}
        self._classes = Snapshot(lambda: _members(kinds), plain_only=True)

    def copy(self) -> Original:
        if self._obstacle is None:
            try:
                return _deep_copy(self.original, self._parts)
            except Exception as error:  # A user's object can raise anything.
                self._obstacle, self._snapshot = error, Snapshot(lambda: [self.original])
        return copy.copy(self.original)

    def check_unchanged(self) -> None:
        if self._obstacle is not None and self._snapshot.has_changed():
            raise ValueError(
                f"the agent changes as it plays, and cannot be copied ({self._obstacle}), so its memory would run on "
                "from market to market. Give it a __deepcopy__ method that shares only what cannot be copied"
            )
        if self._classes.has_changed():
            raise ValueError(
                "a method of the agent changes a global, a closure or its class, which cannot be copied, so its memory "
                "would run on from market to market. Keep that in an attribute of the object"
            )


class Snapshot:
    """All that some objects hold at one moment. `plain_only` leaves out libraries' objects, such as generators."""

    def __init__(self, roots: Callable[[], list[Any]], plain_only: bool = False) -> None:
        self._roots, self._plain_only = roots, plain_only
        self._parts = list(_parts(roots(), plain_only))  # Holding them keeps their ids from being used again.
        self._marks = [_mark(part) for part in self._parts]

    def has_changed(self) -> bool:
        return Snapshot(self._roots, self._plain_only)._marks != self._marks


def _deep_copy(original: Original, parts: list[Any]) -> Original:
    memo: dict[int, Any] = {id(part): part for part in parts if _is_shared(part)}
    memo |= {id(part): part.detach().clone() for part in parts if _is_tensor(part) and not part.is_leaf}
    # Functions and their cells may refer to one another, so all are made before any is filled.
    functions = [part for part in parts if isinstance(part, FunctionType)]
    namespaces = {id(each.__globals__): dict(each.__globals__) for each in functions if _is_users(each.__module__)}
    for function in functions:
        cells = tuple(memo.setdefault(id(cell), CellType()) for cell in function.__closure__ or ())
        namespace = namespaces.get(id(function.__globals__), function.__globals__)
        memo[id(function)] = FunctionType(function.__code__, namespace, function.__name__, None, cells)
    for method in parts:
        if isinstance(method, BuiltinMethodType) and not _is_shared(method.__self__):  # such as `seen.append`
            with suppress(AttributeError):  # It is bound to nothing.
                memo[id(method)] = getattr(copy.deepcopy(method.__self__, memo), method.__name__)
    for function in functions:
        twin = memo[id(function)]
        twin.__globals__.update(copy.deepcopy(_named_globals(function), memo))
        for name in ("__defaults__", "__kwdefaults__", "__dict__", "__qualname__", "__module__"):
            setattr(twin, name, copy.deepcopy(getattr(function, name), memo))
        for cell in function.__closure__ or ():
            for contents in gc.get_referents(cell):  # none, if the cell is empty
                memo[id(cell)].cell_contents = copy.deepcopy(contents, memo)
    whole = copy.deepcopy(original, memo)
    for part in parts:
        if (containers := _class_containers(part)) and memo.get(id(part), part) is not part:
            vars(memo[id(part)]).update(copy.deepcopy(containers, memo))
    return whole


def _parts(roots: list[Any], plain_only: bool = False) -> Iterator[Any]:
    """Everything that `roots` hold, however deep. A part that is held twice comes twice, and is opened once."""
    waiting, opened = list(roots), set()
    while waiting:
        part = waiting.pop()
        if plain_only and not (isinstance(part, _PLAIN) or _is_tensor(part) or _is_users(type(part).__module__)):
            continue
        yield part
        if not isinstance(part, _SCALARS) and id(part) not in opened and not _is_shared(part):
            opened.add(id(part))
            waiting.extend(_held_by(part))


def _held_by(part: Any) -> list[Any]:
    if isinstance(part, FunctionType):
        return [part.__closure__, part.__defaults__, part.__kwdefaults__, vars(part), *_named_globals(part).values()]
    with suppress(TypeError):
        vars(part)  # Python makes an object's dict when it is first asked for, which would look like a change.
    return [*gc.get_referents(part), *_class_containers(part).values()]


def _mark(part: Any) -> Any:
    """What changes if a part does, leaving aside the parts that it holds."""
    if _is_tensor(part):
        return pickle.dumps(part.tolist())
    if isinstance(part, (*_SCALARS, np.ndarray, np.random.BitGenerator, random.Random, bytearray, Iterator)):
        with suppress(Exception):
            return pickle.dumps(part)
    return id(part)


def _is_shared(part: Any) -> bool:
    """Whether a part is no memory of the agent's: code, a constant, a library's model, or a file or a connection."""
    if isinstance(part, type | ModuleType | CodeType | logging.Logger | Problem | Arguments):
        return True
    if hasattr(type(part), "cache_info"):  # a function under functools.cache
        return True
    if isinstance(part, FunctionType):
        return not part.__closure__ and not _is_users(part.__module__)
    module = str(type(part).__module__)
    # A copy of a connection would close the original's when it is dropped.
    holds_resource = hasattr(type(part), "__del__") and not _is_users(module) and not isinstance(part, GeneratorType)
    return holds_resource or module.partition(".")[0] in _MODEL_LIBRARIES


def _is_tensor(part: Any) -> bool:
    return "torch" in sys.modules and isinstance(part, sys.modules["torch"].Tensor)


@cache
def _is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and not part of Python, of a library or of this package."""
    if str(module).partition(".")[0] in (*sys.stdlib_module_names, "incentive_env"):
        return False
    file = str(getattr(sys.modules.get(str(module)), "__file__", ""))
    return "site-packages" not in file and not file.startswith(sysconfig.get_path("purelib"))


def _named_globals(function: FunctionType) -> dict[str, Any]:
    if not _is_users(function.__module__):
        return {}
    return {name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _members(kinds: set[type]) -> list[Any]:
    """The methods and variables of the user's classes, less those that Python keeps for itself."""
    return [
        value
        for kind in kinds
        for base in kind.__mro__
        if _is_users(base.__module__)
        for name, value in vars(base).items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _class_containers(part: Any) -> dict[str, Any]:
    """What an object takes from its class, as with `seen = []` in the class's body. A `ClassVar` stays shared."""
    if not _is_users(type(part).__module__) or not hasattr(part, "__dict__"):
        return {}
    return {
        name: value
        for kind in reversed(type(part).__mro__)
        if _is_users(kind.__module__)
        for name, value in vars(kind).items()
        if isinstance(value, _CONTAINERS)
        and not name.startswith("__")
        and getattr(part, name) is value
        and "ClassVar" not in str(vars(kind).get("__annotations__", {}).get(name))
    }
