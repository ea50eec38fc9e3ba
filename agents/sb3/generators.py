"""A seed's own chance for Stable-Baselines3, which draws from Python's, NumPy's and torch's global generators."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch.distributions import Distribution

_ONE_THREAD_AT_A_TIME = threading.RLock()


class OwnGenerators:
    """Within `with`, the global generators follow `seed`. Afterwards they are as the caller left them."""

    def __init__(self, seed: int) -> None:
        self._set_aside: list[Callable[[], object]] = [partial(_start, seed)]

    def __enter__(self) -> None:
        _ONE_THREAD_AT_A_TIME.acquire()
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()
        _ONE_THREAD_AT_A_TIME.release()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hand the generators back for a while: to the caller's code, and to other threads."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def _swap(self) -> None:
        setters, self._set_aside = self._set_aside, _setters_of_present_state()
        for setter in setters:
            setter()


def _start(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    for generator in _torch_generators():
        generator.manual_seed(seed)
    # Torch's check of each new distribution is slow, and is global too. The env refuses a NaN anyway.
    Distribution.set_default_validate_args(False)


def _setters_of_present_state() -> list[Callable[[], object]]:
    return [
        partial(random.setstate, random.getstate()),
        partial(np.random.set_state, np.random.get_state(legacy=False)),  # noqa: NPY002
        *(partial(generator.set_state, generator.get_state()) for generator in _torch_generators()),
        partial(Distribution.set_default_validate_args, Distribution._validate_args),
    ]


def _torch_generators() -> tuple[torch.Generator, ...]:
    """The CPU's, and each GPU's once CUDA is in use."""
    return (torch.default_generator, *torch.cuda.default_generators)
