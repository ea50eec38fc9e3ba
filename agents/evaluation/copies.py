"""Copies of an agent as it was trained, so that nothing it remembers of one market reaches the next.

`copy.deepcopy` shares functions and classes, and with them all that they remember. So a function is rebuilt here,
around copies of its closure, its defaults and the globals that it names. A class must stay the same class, for
`isinstance` and `super`. So while a copy plays, copies of the class's members stand in for the real ones.
"""

import copy
import functools
import gc
import threading
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, Generic, TypeVar

from incentive_env.agents.evaluation.parts import (
    SCALARS,
    Snapshot,
    imported_globals,
    is_shared,
    is_tensor,
    is_users,
    is_users_class,
    is_users_module,
    members,
    named_globals,
    parts_of,
)

Original = TypeVar("Original")
Memo = dict[int, Any]  # as `copy.deepcopy` keeps it: each copy, by the id of its original

_STANDING_IN = threading.RLock()  # All threads see the same classes.


class Copier(Generic[Original]):
    """Makes the copies. What cannot be copied is shared, for as long as it is not seen to change."""

    def __init__(self, original: Original) -> None:
        self.original = original
        self._obstacle: Exception | None = None
        self._uncopied: Snapshot | None = None
        with _STANDING_IN:
            self._take_parts(in_classes=True)
        self._classes = list(filter(is_users_class, self._parts))
        self._functions = [part for part in self._parts if isinstance(part, FunctionType)]

    @contextmanager
    def fresh(self) -> Iterator[Original]:
        """A copy, to be used within the block. A `ValueError` then says if its memory has outlasted it."""
        with _STANDING_IN if self._classes else nullcontext():
            imported = list(imported_globals(self._functions))
            outside = Snapshot(
                lambda: [*self._classes, *(namespace.get(name) for namespace, name in imported)], plain_only=True
            )
            with ExitStack() as stack:
                twin, stand_ins = self._copy()
                for kind, copied in stand_ins.items():
                    stack.callback(_set_members, kind, members(kind))
                    _set_members(kind, copied)
                yield twin
            self._check_unchanged(outside)

    def _take_parts(self, in_classes: bool) -> None:
        self._in_classes = in_classes
        parts = {id(part): part for part in parts_of([self.original], in_classes)}.values()
        self._parts = [part for part in parts if type(part) not in (*SCALARS, tuple, list, dict)]
        # Other metaclasses, such as an enum's, have rules of their own for members.
        classes = [part for part in self._parts if in_classes and is_users_class(part)]
        self._members = {kind: members(kind) for kind in classes if type(kind) in (type, ABCMeta)}

    def _copy(self) -> tuple[Original, dict[type, dict[str, Any]]]:
        """As much as can be copied: the agent and its classes' members, or the agent, or its outermost object."""
        while self._uncopied is None:
            try:
                return _deep_copy((self.original, self._members), self._parts)
            except Exception as error:  # A user's object can raise anything.
                self._obstacle = error
                if self._in_classes:
                    self._take_parts(in_classes=False)
                else:
                    self._uncopied = Snapshot(lambda: [self.original], in_classes=False)
        return copy.copy(self.original), {}

    def _check_unchanged(self, outside: Snapshot) -> None:
        if self._uncopied is not None and self._uncopied.has_changed():
            raise ValueError(
                f"the agent changes as it plays, and cannot be copied ({self._obstacle}), so its memory would run on "
                "from market to market. Give it a __deepcopy__ method that shares only what cannot be copied"
            )
        if outside.has_changed():
            why = f" ({self._obstacle})" if self._obstacle else ""
            raise ValueError(
                f"the agent changes a global, a closure or a class that cannot be copied{why}, so its memory would run "
                "on from market to market. Keep that in an attribute of the object"
            )


def _set_members(kind: type, wanted: dict[str, Any]) -> None:
    for name in members(kind).keys() - wanted.keys():
        delattr(kind, name)
    for name, value in wanted.items():
        setattr(kind, name, value)


def _deep_copy(original: Original, parts: list[Any]) -> Original:
    memo: Memo = {id(part): part for part in parts if is_shared(part)}
    memo |= {id(part): part.detach().clone() for part in parts if is_tensor(part) and not part.is_leaf}
    # Functions, their cells and their modules may refer to one another, so all are made before any is filled.
    functions = [part for part in parts if isinstance(part, FunctionType) and not is_shared(part)]
    namespaces = _namespaces(functions, list(filter(is_users_module, parts)), memo)
    for function in functions:
        cells = tuple(memo.setdefault(id(cell), CellType()) for cell in function.__closure__ or ())
        namespace = namespaces.get(id(function.__globals__), function.__globals__)
        memo[id(function)] = FunctionType(function.__code__, namespace, function.__name__, None, cells)
    methods = [part for part in parts if isinstance(part, MethodType) and is_users(part.__module__)]
    memo |= {id(method): _Bound(copy.deepcopy(method.__func__, memo)) for method in methods}
    for part in parts:
        _rewrap(part, memo)
    for function in functions:
        for namespace, name in named_globals(function):
            namespaces[id(namespace)][name] = copy.deepcopy(namespace[name], memo)
        for name in ("__defaults__", "__kwdefaults__", "__dict__", "__qualname__", "__module__"):
            setattr(memo[id(function)], name, copy.deepcopy(getattr(function, name), memo))
        for cell in function.__closure__ or ():
            for contents in gc.get_referents(cell):  # none, if the cell is empty
                memo[id(cell)].cell_contents = copy.deepcopy(contents, memo)
    for method in methods:
        memo[id(method)].__self__ = copy.deepcopy(method.__self__, memo)
    return copy.deepcopy(original, memo)


def _namespaces(functions: list[FunctionType], modules: list[ModuleType], memo: Memo) -> dict[int, dict[str, Any]]:
    """A shallow copy of each of the user's namespaces, by the id of the real one."""
    namespaces = {id(each.__globals__): dict(each.__globals__) for each in functions if is_users(each.__module__)}
    for module in modules:
        twin = memo[id(module)] = ModuleType(module.__name__)
        vars(twin).update(vars(module))
        namespaces[id(vars(module))] = vars(twin)
    return namespaces


class _Bound:
    """A copy of a bound method. Unlike a real one, it can be made before its object, which may hold it."""

    def __init__(self, function: Any) -> None:
        self.__func__, self.__name__ = function, getattr(function, "__name__", "")
        self.__self__: Any = None

    def __call__(self, *given: Any, **named: Any) -> Any:
        return self.__func__(self.__self__, *given, **named)


def _rewrap(part: Any, memo: Memo) -> None:
    """Copy those wrappers of a function that `copy.deepcopy` would share or refuse."""
    if type(part) in (staticmethod, classmethod):
        memo[id(part)] = type(part)(copy.deepcopy(part.__func__, memo))
    elif type(part) is property:
        memo[id(part)] = property(*copy.deepcopy((part.fget, part.fset, part.fdel), memo))
    elif type(part) is functools.cached_property:
        twin = memo[id(part)] = copy.copy(part)
        twin.func = copy.deepcopy(part.func, memo)
    elif isinstance(part, BuiltinMethodType) and not is_shared(part.__self__):  # such as `seen.append`
        with suppress(AttributeError):  # It is bound to nothing.
            memo[id(part)] = getattr(copy.deepcopy(part.__self__, memo), part.__name__)
