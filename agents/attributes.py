"""What an agent's file keeps of it. By default that is a pickle of its attributes, for a newly built one to take up."""

import hashlib
import io
import pickle
import pkgutil
from collections.abc import Mapping
from typing import Any, ClassVar

import cloudpickle
import numpy as np

from incentive_env.model.arguments import Arguments

# A pickle names each class by its module. These are where version 1 of a saved agent found ours.
_MOVED = {
    "incentive_env.agents.advisor": "incentive_env.agents.advice.advisor",
    "incentive_env.agents.advisor_history": "incentive_env.agents.advice.records.history",
    "incentive_env.agents.surrogate_fit": "incentive_env.agents.surrogate.fit",
    "incentive_env.agents.surrogate_forecast": "incentive_env.agents.advice.forecast",
    "incentive_env.agents.surrogate_learner": "incentive_env.agents.surrogate.learner",
    "incentive_env.agents.surrogate_memory": "incentive_env.agents.surrogate.memory",
    "incentive_env.agents.surrogate_model": "incentive_env.agents.surrogate.model",
}


class Storable:
    """The part of `Agent` that `save_agent` and `load_agent` use."""

    # The settings that it can play without. A built-in agent's file leaves them out where they are objects.
    training_only: ClassVar[tuple[str, ...]] = ()
    never_pickled: ClassVar[tuple[str, ...]] = ("problem",)  # the attributes that its file holds in other ways
    loads_without: ClassVar[tuple[str, ...]] = ()  # class variables and globals that are mere caches or logs
    # The class variables and globals that its training changed, which no file holds, with a fingerprint of each.
    left_outside: Mapping[str, str | None] = {}
    trained_steps: int = 0
    trained_on: Arguments | None = None  # the market that `evaluate` scores it on, where none is named
    market_is_lost: bool = False  # It comes from a file that does not say what it was trained on.

    def state(self) -> dict[str, Any]:
        """What it has learned, as arrays by name."""
        return {"pickle": pickled_attributes(self)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take up what `state` returned, in a newly built agent with the same settings."""
        restore_attributes(self, state["pickle"])


def pickled_attributes(owner: Storable) -> np.ndarray:
    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "owner" if value is owner else None  # as in a bound method, which must not bring a second copy

    state = object.__getstate__(owner)
    attributes = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else vars(owner)  # A tuple adds slots.
    left_out = {*owner.never_pickled, "trained_on", "left_outside"}  # The file holds these two as plain data.
    file = io.BytesIO()
    Pickler(file).dump({name: value for name, value in attributes.items() if name not in left_out})
    return np.frombuffer(file.getvalue(), np.uint8)


def restore_attributes(owner: object, pickled: np.ndarray) -> None:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _: str) -> object:
            return owner

        def find_class(self, module: str, name: str) -> object:
            return super().find_class(_MOVED.get(module, module), name)

    for name, value in Unpickler(io.BytesIO(pickled.tobytes())).load().items():
        object.__setattr__(owner, name, value)


def fingerprint(variable: str) -> str | None:
    """A hash of what a variable such as "mine:Greedy.table" now holds. None if it cannot be found or pickled."""
    try:
        return hashlib.sha256(pickle.dumps(pkgutil.resolve_name(variable), protocol=5)).hexdigest()
    except Exception:  # A user's object can raise anything.
        return None
