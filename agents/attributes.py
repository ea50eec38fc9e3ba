"""A user's agent's attributes as a pickle, to be put back on a newly built one."""

import io
import pickle
from collections.abc import Iterable

import cloudpickle
import numpy as np

# A pickle names each class by its module. These are where version 1 of a saved agent found ours.
_MOVED = {
    "incentive_env.agents.advisor": "incentive_env.agents.advice.advisor",
    "incentive_env.agents.surrogate_fit": "incentive_env.agents.surrogate.fit",
    "incentive_env.agents.surrogate_learner": "incentive_env.agents.surrogate.learner",
    "incentive_env.agents.surrogate_memory": "incentive_env.agents.surrogate.memory",
    "incentive_env.agents.surrogate_model": "incentive_env.agents.surrogate.model",
}


def pickled_attributes(owner: object, left_out: Iterable[str]) -> np.ndarray:
    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "owner" if value is owner else None  # as in a bound method, which must not bring a second copy

    state = object.__getstate__(owner)
    attributes = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else vars(owner)  # A tuple adds slots.
    left_out = {*left_out, "trained_on"}  # The file holds the market as plain data.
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
