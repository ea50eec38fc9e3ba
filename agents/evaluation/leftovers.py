"""Undoing what training leaves in a user's classes and modules, so that it does not reach the process's next job."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CellType, FunctionType
from typing import Any

from incentive_env.agents.evaluation.parts import (
    Snapshot,
    imported_globals,
    is_shared,
    is_users,
    is_users_class,
    members,
    named_globals,
    parts_of,
)


@contextmanager
def leaving_no_trace(*roots: Any) -> Iterator[None]:
    """Afterwards, the class variables, globals, defaults and closures that `roots` reach hold what they held before."""
    parts = list({id(part): part for part in parts_of(list(roots))}.values())
    memo = {id(part): part for part in parts if is_shared(part)}  # One memo keeps two names for a list as one list.
    functions = [part for part in parts if isinstance(part, FunctionType) and is_users(part.__module__)]
    global_places = [*imported_globals(functions), *(place for each in functions for place in named_globals(each))]
    with ExitStack() as stack:
        for kind in filter(is_users_class, parts):
            stack.callback(_drop_new_members, kind, set(members(kind)))
            for name in members(kind):
                stack.enter_context(_kept(kind, name, memo))
        for function in functions:
            for name in ("__defaults__", "__kwdefaults__"):
                stack.enter_context(_kept(function, name, memo))
        for cell in (part for part in parts if isinstance(part, CellType) and part != CellType()):
            stack.enter_context(_kept(cell, "cell_contents", memo))
        for namespace, name in {(id(place[0]), place[1]): place for place in global_places}.values():
            stack.enter_context(_kept(namespace, name, memo))
        yield


@contextmanager
def _kept(owner: Any, name: str, memo: dict[int, Any]) -> Iterator[None]:
    """Put one variable back, if it has changed. One that cannot be copied, such as a lock, is left as it is."""

    def value() -> Any:
        if isinstance(owner, dict | type):
            return (owner if isinstance(owner, dict) else vars(owner)).get(name)
        return getattr(owner, name)

    if isinstance(value(), FunctionType):  # What it reaches is kept on its own.
        yield
        return
    copies = []
    with suppress(Exception):  # A user's object can raise anything.
        copies.append(copy.deepcopy(value(), memo))
    snapshot = Snapshot(lambda: [value()], in_classes=False)
    try:
        yield
    finally:
        if copies and snapshot.has_changed():
            (dict.__setitem__ if isinstance(owner, dict) else setattr)(owner, name, copies[0])


def _drop_new_members(kind: type, names: set[str]) -> None:
    for name in members(kind).keys() - names:
        delattr(kind, name)
