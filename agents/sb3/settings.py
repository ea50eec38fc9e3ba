"""Settings as TOML can state them, turned into what Stable-Baselines3 takes.

Building a model finds most mistakes. What is checked here it would find late, or never: a misspelt name, a wrong type,
and a number on which it would train to no purpose.
"""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, StrictBool, TypeAdapter, ValidationError
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import BasePolicy

from incentive_env.agents.sb3.classes import BASES, subclass
from incentive_env.support.checks import count, named, number, real_number, unknown_name, unwrapped

# The protocol sets these, or the algorithm does when it builds its policy.
_RESERVED = {"env", "seed", "tensorboard_log", "_init_setup_model"}
_RESERVED_IN_POLICY = {"observation_space", "action_space", "lr_schedule", "use_sde", "largest_incentive", "monotone"}

# Keyword arguments are written for one class, so the default ones go when another class is chosen.
_KEYWORDS_OF = {"optimizer_class": "optimizer_kwargs", "features_extractor_class": "features_extractor_kwargs"}

_Count = Annotated[int, count(1)]
_Real = Annotated[float, number()]
_NotNegative = Annotated[float, number(0)]
_Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
_Keyword = Annotated[Any, BeforeValidator(lambda value: real_number(value) if isinstance(value, float) else value)]

# What a setting may be: by its name, or else by the type of its default.
_BY_NAME: dict[str, Any] = {
    "std_bounds": tuple[tuple[_Positive, _Positive], tuple[_Positive, _Positive]] | Literal[False],
    # For any other kind of device, torch imports a module.
    "device": Annotated[str, Field(pattern=r"^(auto|cpu|cuda|mps|xpu)(:\d+)?$")] | torch.device,
    "action_noise": _NotNegative | ActionNoise,
    "train_freq": _Count | tuple[_Count, Literal["step", "episode"]],
    "net_arch": list[_Count] | dict[str, list[_Count]],
    "log_std_init": Annotated[float, number(-20, 20)],
    **{name: Annotated[type, PlainValidator(partial(subclass, base))] for name, base in BASES.items()},
    **dict.fromkeys(("learning_rate", "clip_range", "clip_range_vf"), _Positive | Callable),
    **dict.fromkeys(("max_grad_norm", "target_kl", "exploration_fraction"), _Positive),
    **dict.fromkeys(("gamma", "gae_lambda", "tau"), Annotated[float, number(0, 1)]),
    **dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), Annotated[float, number(0, 1)]),
    **dict.fromkeys(("learning_starts", "verbose"), Annotated[int, count(0)]),
    **dict.fromkeys(("gradient_steps", "sde_sample_freq"), Annotated[int, count(-1)]),
    "policy_kwargs": dict[str, Any],
}
_BY_DEFAULT: dict[type, Any] = {bool: StrictBool, int: _Count, float: _NotNegative}


def merged(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` over `defaults`, and within `policy_kwargs` too."""
    settings = {**defaults, **given}
    if isinstance(given.get("policy_kwargs"), Mapping):
        settings["policy_kwargs"] = merged(defaults.get("policy_kwargs", {}), given["policy_kwargs"])
    for kind, keywords in _KEYWORDS_OF.items():
        if kind in given and given[kind] != defaults.get(kind) and keywords not in given:
            settings.pop(keywords, None)
    return settings


def as_arguments(algorithm: type[BaseAlgorithm], settings: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` as Python objects. Each is an argument of `algorithm` or in the agent's `own` defaults."""
    arguments = _checked(settings, {**own, **_defaults(algorithm, _RESERVED)})
    policy = arguments["policy"]
    if isinstance(policy, str) and ":" not in policy:
        if policy not in algorithm.policy_aliases:
            raise ValueError(unknown_name("policy", policy, [*algorithm.policy_aliases, "module:Class"]))
        policy = algorithm.policy_aliases[policy]
    arguments["policy"] = named("policy", subclass, BasePolicy, policy)
    # A user's policy may pass `**kwargs` on to the one that it extends.
    known = _defaults(algorithm.policy_aliases["MlpPolicy"], _RESERVED_IN_POLICY)
    known |= _defaults(arguments["policy"], _RESERVED_IN_POLICY)
    arguments["policy_kwargs"] = _checked(arguments["policy_kwargs"] or {}, known, "policy_kwargs.")
    return arguments


def _defaults(kind: type, reserved: set[str]) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in parameters if p.name not in reserved and p.kind is not p.VAR_KEYWORD}


def _checked(settings: Mapping[str, Any], defaults: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    arguments = {}
    for name, value in settings.items():
        if name not in defaults:
            raise ValueError(unknown_name(f"{prefix.replace('.', ' ')}setting", name, defaults))
        kind: Any = None if value is None and defaults[name] is None else _type_of(name, defaults[name])
        adapter = TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))
        try:
            arguments[name] = adapter.validate_python(unwrapped(value))
        except ValidationError as error:
            raise ValueError(f"{prefix}{name} {_complaint(error)}") from None
    return arguments


def _type_of(name: str, default: Any) -> Any:
    if name in _BY_NAME:
        return _BY_NAME[name]
    if default == "auto":  # SAC's "auto", or "auto_0.1" with a value to start from
        return _Real | Annotated[str, Field(pattern=r"^auto(_[\d.e+-]+)?$")]
    if name.endswith("_kwargs"):
        return dict[str, _Keyword]
    return _Real if name == "ent_coef" else _BY_DEFAULT.get(type(default), _Keyword)


def _complaint(error: ValidationError) -> str:
    """Of the forms that a setting may take, the one that the value got furthest into says what is wrong."""
    problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return f"{problem['msg'].replace('Input should', 'must')}, not {reprlib.repr(problem['input'])}"
