"""The class that a setting names."""

import pkgutil
import re
import sys
from typing import Any

import stable_baselines3.common.sb2_compat.rmsprop_tf_like  # noqa: F401  (the one part that SB3 does not load itself)
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from incentive_env.agents.trust import KNOWN_PACKAGES

# The settings that name a class, and the kind that it must be.
BASES = {
    "activation_fn": torch.nn.Module,
    "optimizer_class": torch.optim.Optimizer,
    "features_extractor_class": BaseFeaturesExtractor,
    "rollout_buffer_class": RolloutBuffer,
    "replay_buffer_class": ReplayBuffer,
}

_MODULE_AND_CLASS = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def subclass(base: type, value: Any) -> type:
    """`value`, or the class that it names as "module:Class"."""
    kind = value
    if isinstance(value, str) and _MODULE_AND_CLASS.fullmatch(value):
        is_known = value.partition(":")[0].partition(".")[0] in KNOWN_PACKAGES
        kind = _already_loaded(value) if is_known else _imported(value)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise ValueError(f"must be a subclass of {base.__name__}, as 'module:Class', not {value!r}")
    return kind


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # A user's module can raise anything.
        raise ValueError(f"{name!r} cannot be imported: {error}") from None


def _already_loaded(name: str) -> Any:
    """Some modules of the known packages run a program when imported, and others import on `getattr`."""
    module, _, attribute = name.partition(":")
    found = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    return found if isinstance(found, type) and found.__module__.partition(".")[0] in KNOWN_PACKAGES else None
