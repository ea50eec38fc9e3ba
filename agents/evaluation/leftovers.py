"""What training leaves in a user's classes and modules: noted for the agent's file, and undone for the next job."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CellType, FunctionType
from typing import Any, NamedTuple

from incentive_env.agents.attributes import fingerprint
from incentive_env.agents.base import Agent
from incentive_env.agents.evaluation.parts import (
    Snapshot,
    imported_globals,
    is_shared,
    is_users,
    is_users_class,
    is_users_module,
    members,
    named_globals,
    parts_of,
)

# A second training in one process may write the same values again, and so seem to change nothing.
_EVER_CHANGED: set[str] = set()


class _Variable(NamedTuple):
    """A class variable, a global, a function's defaults or attributes, or a closure's cell."""

    owner: Any
    name: str
    prefix: str  # what stands before `name` in its full name, such as "mine:Greedy."

    def value(self) -> Any:
        if isinstance(self.owner, dict | type):
            return (self.owner if isinstance(self.owner, dict) else vars(self.owner)).get(self.name)
        return getattr(self.owner, self.name)

    def watched(self) -> Callable[[], bool]:
        """A function that tells whether it has changed since."""
        if isinstance(before := self.value(), FunctionType | staticmethod | classmethod | property):
            return lambda: self.value() is not before  # What code reaches is watched on its own.
        return Snapshot(lambda: [self.value()], in_classes=False).has_changed


def noting_leftovers(kind: type[Agent], train: Callable[[], Agent]) -> Agent:
    """The agent that `train` returns, with a note of the variables outside it that training changed."""
    watches = {(id(each.owner), each.name): each.watched() for each in _variables(_parts(kind))}
    agent, names = train(), set()
    for variable in _variables(_parts(kind)):
        names.add(name := variable.prefix + variable.name)
        if has_changed := watches.get((id(variable.owner), variable.name)):
            is_changed = has_changed()
        else:  # It is new. The code in it has variables too, but those came with it.
            is_changed = isinstance(variable.owner, dict | type) and not is_users_module(variable.value())
        if is_changed:
            _EVER_CHANGED.add(name)
    if changed := sorted(names & _EVER_CHANGED):
        agent.left_outside = {name: fingerprint(name) for name in changed}
    return agent


@contextmanager
def leaving_no_trace(root: Any) -> Iterator[None]:
    """Afterwards, the class variables, globals, defaults and closures that `root` reaches hold what they held."""
    parts = _parts(root)
    memo = {id(part): part for part in parts if is_shared(part)}  # One memo keeps two names for a list as one list.
    with ExitStack() as stack:
        for kind in filter(is_users_class, parts):
            stack.callback(_drop_new_members, kind, set(members(kind)))
        for variable in _variables(parts):
            stack.enter_context(_kept(variable, memo))
        yield


def _parts(root: Any) -> list[Any]:
    return list({id(part): part for part in parts_of([root])}.values())


def _variables(parts: list[Any]) -> list[_Variable]:
    functions = [part for part in parts if isinstance(part, FunctionType) and is_users(part.__module__)]
    found = [_Variable(kind, name, _prefix(kind)) for kind in filter(is_users_class, parts) for name in members(kind)]
    for function in functions:
        found += [
            _Variable(function, name, _prefix(function)) for name in ("__defaults__", "__kwdefaults__", "__dict__")
        ]
    for function in (part for part in parts if isinstance(part, FunctionType)):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if cell != CellType():
                found.append(_Variable(cell, "cell_contents", f"{_prefix(function)}{name}."))
    for namespace, name in [*imported_globals(functions), *(at for each in functions for at in named_globals(each))]:
        found.append(_Variable(namespace, name, f"{namespace.get('__name__')}:"))
    return list({(id(each.owner), each.name): each for each in found}.values())


def _prefix(owner: Any) -> str:
    return f"{owner.__module__}:{owner.__qualname__}."


@contextmanager
def _kept(variable: _Variable, memo: dict[int, Any]) -> Iterator[None]:
    """Put one variable back, if it has changed. One that cannot be copied, such as a lock, is left as it is."""
    copies, (owner, name, _) = [], variable
    with suppress(Exception):  # A user's object can raise anything.
        copies.append(copy.deepcopy(variable.value(), memo))
    has_changed = variable.watched()
    try:
        yield
    finally:
        if copies and has_changed():
            (dict.__setitem__ if isinstance(owner, dict) else setattr)(owner, name, copies[0])


def _drop_new_members(kind: type, names: set[str]) -> None:
    for name in members(kind).keys() - names:
        delattr(kind, name)
