"""A user's agent's attributes as a pickle, to be put back on a newly built one."""

import io
import pickle
from collections.abc import Container

import cloudpickle
import numpy as np


def pickled_attributes(owner: object, left_out: Container[str]) -> np.ndarray:
    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "owner" if value is owner else None  # as in a bound method, which must not bring a second copy

    state = object.__getstate__(owner)
    attributes = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else vars(owner)  # A tuple adds slots.
    file = io.BytesIO()
    Pickler(file).dump({name: value for name, value in attributes.items() if name not in left_out})
    return np.frombuffer(file.getvalue(), np.uint8)


def restore_attributes(owner: object, pickled: np.ndarray) -> None:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _: str) -> object:
            return owner

    for name, value in Unpickler(io.BytesIO(pickled.tobytes())).load().items():
        object.__setattr__(owner, name, value)
