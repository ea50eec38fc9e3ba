"""Settings as TOML can state them: checked against Stable-Baselines3's signatures, and turned into what it takes."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from incentive_env.agents.sb3.classes import subclass
from incentive_env.engine.build import MAX_MARKETS
from incentive_env.support.checks import named, real_array, real_number, unknown_name, whole_number

Check = Callable[[Any], Any]

# The protocol sets these, or the algorithm does when it builds its policy.
_RESERVED = {"env", "seed", "tensorboard_log", "_init_setup_model"}
_RESERVED_IN_POLICY = {"observation_space", "action_space", "lr_schedule", "use_sde"}

# Keyword arguments are written for one class, so the default ones go when another class is chosen.
_KEYWORDS_OF = {"optimizer_class": "optimizer_kwargs", "features_extractor_class": "features_extractor_kwargs"}


def merged(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` over `defaults`, and within `policy_kwargs` too."""
    settings = {**defaults, **given}
    if isinstance(given.get("policy_kwargs"), Mapping):
        settings["policy_kwargs"] = merged(defaults.get("policy_kwargs", {}), given["policy_kwargs"])
    for kind, keywords in _KEYWORDS_OF.items():
        if kind in given and given[kind] != defaults.get(kind) and keywords not in given:
            settings.pop(keywords, None)
    return settings


def as_arguments(algorithm: type[BaseAlgorithm], settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` as Python objects. Each is an argument of `algorithm` or one of ours, or else a `ValueError`."""
    on_policy = issubclass(algorithm, OnPolicyAlgorithm)
    ours = ["n_envs", "episode_steps", "anneal"] + ["std_bounds"] * on_policy
    arguments = _checked(settings, _parameters(algorithm, _RESERVED) | dict.fromkeys(ours, inspect.Parameter.empty))
    policy = arguments["policy"]
    if isinstance(policy, str) and policy not in algorithm.policy_aliases:
        raise ValueError(unknown_name("policy", policy, [*algorithm.policy_aliases, "module:Class"]))
    # A user's policy may pass `**kwargs` on to the one that it extends.
    policies = (algorithm.policy_aliases["MlpPolicy"], algorithm.policy_aliases.get(policy, policy))
    known = {name: default for kind in policies for name, default in _parameters(kind, _RESERVED_IN_POLICY).items()}
    arguments["policy_kwargs"] = _checked(arguments.get("policy_kwargs") or {}, known, "policy_kwargs.")
    layers, critic = arguments["policy_kwargs"].get("net_arch"), "vf" if on_policy else "qf"
    if isinstance(layers, dict) and set(layers) != {"pi", critic}:
        raise ValueError(f"policy_kwargs.net_arch must have the keys pi and {critic}, not {', '.join(layers)}")
    return arguments


def _parameters(kind: type, reserved: set[str]) -> dict[str, Any]:
    """The default of each argument that a setting may give."""
    parameters = inspect.signature(kind).parameters.values()
    settable = (p for p in parameters if p.name not in reserved and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    return {parameter.name: parameter.default for parameter in settable}


def _checked(settings: Mapping[str, Any], known: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, value in settings.items():
        if name not in known:
            raise ValueError(unknown_name(f"{prefix.replace('.', ' ')}setting", name, known))
        default = known[name]
        if value is None and default is None:
            arguments[name] = None
        else:
            arguments[name] = named(prefix + name, _check_for(name, default), value)
    return arguments


def _check_for(name: str, default: Any) -> Check:
    if default == "auto" and name != "device":
        return _number_or_auto
    return _CHECKS.get(name) or (_keywords if name.endswith("_kwargs") else _LIKE.get(type(default), _finite))


def _refusal(allowed: str, value: Any) -> ValueError:
    return ValueError(f"must be {allowed}, not {reprlib.repr(value)}")


def _switch(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refusal("true or false", value)
    return bool(value)


def _finite(value: Any) -> Any:
    """Anything, so long as no number in it is NaN or infinite."""
    if isinstance(value, float):
        real_number(value)
    elif isinstance(value, Mapping | list | tuple):
        for entry in value.values() if isinstance(value, Mapping) else value:
            _finite(entry)
    return value


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _refusal("a table", value)
    return dict(value)


def _keywords(value: Any) -> dict[str, Any]:
    return dict(_finite(_table(value)))


def _positive(value: Any) -> float:
    if (number := real_number(value, 0)) == 0:
        raise _refusal("above 0", value)
    return number


def _or_schedule(value: Any) -> Any:
    return value if callable(value) else _positive(value)


def _device(value: Any) -> Any:
    """Torch imports a module for any other kind of device."""
    if str(value).partition(":")[0] not in ("auto", "cpu", "cuda", "mps", "xpu"):
        raise _refusal("auto, cpu, cuda, mps or xpu", value)
    return value


def _policy(value: Any) -> str | type:
    return value if isinstance(value, str) and ":" not in value else subclass(BasePolicy, value)


def _layers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {network: _layers(widths) for network, widths in value.items()}
    if not isinstance(value, list | tuple):
        raise _refusal("a list of widths, or a table with one for each network", value)
    return [_COUNT(width) for width in value]


def _frequency(value: Any) -> int | tuple[int, str]:
    if isinstance(value, list | tuple) and len(value) == 2 and value[1] in ("step", "episode"):
        return _COUNT(value[0]), value[1]
    return _COUNT(value)


def _number_or_auto(value: Any) -> Any:
    """SAC's "auto", or "auto_0.1" with a value to start from."""
    if not (isinstance(value, str) and value.partition("_")[0] == "auto"):
        return real_number(value)
    if value != "auto":
        _positive(float(value.removeprefix("auto_")))
    return value


def _bounds(value: Any) -> np.ndarray | None:
    if value is False:
        return None
    form = "[[low, high] at the start, [low, high] at the end] with 0 < low <= high, or false"
    bounds = real_array(value, form, (2,))
    if bounds.shape != (2, 2) or bounds.min() <= 0 or (np.diff(bounds) < 0).any():
        raise _refusal(form, value)
    return bounds


def _noise(value: Any) -> ActionNoise | float:
    return value if isinstance(value, ActionNoise) else _NOT_NEGATIVE(value)


_COUNT: Check = partial(whole_number, lowest=1)
_SHARE: Check = partial(real_number, lowest=0, highest=1)
_NOT_NEGATIVE: Check = partial(real_number, lowest=0)

# An argument is checked by the type of its default, unless it is named below.
_LIKE: dict[type, Check] = {bool: _switch, int: _COUNT, float: _NOT_NEGATIVE}
_CHECKS: dict[str, Check] = {
    "n_envs": partial(whole_number, lowest=1, highest=MAX_MARKETS),
    "episode_steps": _COUNT,
    "anneal": _switch,
    "device": _device,
    "std_bounds": _bounds,
    "policy": _policy,
    "policy_kwargs": _table,
    "action_noise": _noise,
    "train_freq": _frequency,
    "net_arch": _layers,
    "ent_coef": real_number,
    "log_std_init": partial(real_number, lowest=-20, highest=20),
    "clip_mean": _NOT_NEGATIVE,
    "activation_fn": partial(subclass, torch.nn.Module),
    "optimizer_class": partial(subclass, torch.optim.Optimizer),
    "features_extractor_class": partial(subclass, BaseFeaturesExtractor),
    **dict.fromkeys(("rollout_buffer_class", "replay_buffer_class"), partial(subclass, BaseBuffer)),
    **dict.fromkeys(("learning_rate", "clip_range", "clip_range_vf"), _or_schedule),
    **dict.fromkeys(("max_grad_norm", "target_kl", "exploration_fraction"), _positive),
    **dict.fromkeys(("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps"), _SHARE),
    **dict.fromkeys(("learning_starts", "verbose"), partial(whole_number, lowest=0)),
    **dict.fromkeys(("gradient_steps", "sde_sample_freq"), partial(whole_number, lowest=-1)),
}
