"""Any agent's episodes as a Minari dataset, for offline RL. It needs the `[offline]` extra."""

import base64
import dataclasses
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from incentive_env.agents.base import Agent
from incentive_env.agents.baselines.yardsticks import Oracle
from incentive_env.agents.episodes import check_horizon, episode_of, has_optimum
from incentive_env.agents.evaluation.api import DEFAULT_ENV, DEFAULT_EPISODES, MAX_EPISODES, as_agent
from incentive_env.agents.evaluation.play import player
from incentive_env.agents.seeds import training_seed
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.model.presets import IDS
from incentive_env.rom.model import QualityROM
from incentive_env.support.checks import named, unknown_name, whole_number
from incentive_env.vector import IncentiveVectorEnv

try:
    # Minari itself would miss h5py only after it had made the dataset's folder.
    import h5py  # noqa: F401
    import minari
except ModuleNotFoundError as error:
    message = f"recording needs {error.name}: install incentive-env's [offline] extra"
    raise ModuleNotFoundError(message, name=error.name) from None

_METADATA = ("algorithm_name", "author", "author_email", "code_permalink", "description")


def record(
    agent: Any,
    dataset_id: str,
    env: str = DEFAULT_ENV,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    metadata: Mapping[str, str] | None = None,
    **arguments: Any,
) -> minari.MinariDataset:
    """Store an agent's episodes as a new local Minari dataset. `arguments` go to the env.

    `agent` is anything that `evaluate` takes, and plays as it does there. The markets are training markets, chosen by
    `seed`, so `evaluate` stays a fair test of what is learned from the dataset. `metadata` may give Minari's
    `algorithm_name`, `author`, `author_email`, `code_permalink` and `description`.
    """
    episodes = named("episodes", whole_number, episodes, 1, MAX_EPISODES)
    seed = named("seed", whole_number, seed, 0)
    metadata = _checked_metadata(metadata or {})
    _check_unused(dataset_id)
    playable, checked = as_agent(agent, env, arguments)
    check_horizon(checked)
    if isinstance(playable, Oracle) and not has_optimum(checked):
        raise ValueError("agent oracle needs the exact optimum, and this grid is too large for it")
    spec = _portable_spec(checked)
    # The episodes come from the env that the dataset will recover, and none is stored until all have been played.
    recovered = gymnasium.make(spec).unwrapped
    assert isinstance(recovered, IncentiveEnv)
    buffers = [_play(playable, recovered, training_seed(seed, index + 1)) for index in range(episodes)]
    name = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
    defaults = {"algorithm_name": name, "description": f"{episodes:,} episode(s) of {name} on {spec.id}"}
    with warnings.catch_warnings():
        # Minari asks for an author and a link, which only a dataset that is to be published needs.
        warnings.filterwarnings("ignore", "`(author|author_email|code_permalink)` is set to None")
        return minari.create_dataset_from_buffers(
            dataset_id, buffers, spec, spec, requirements=["incentive-env"], **defaults | metadata
        )


def _checked_metadata(metadata: Mapping[str, str]) -> dict[str, Any]:
    for name, value in metadata.items():
        if name not in _METADATA:
            raise ValueError(unknown_name("metadata", name, _METADATA))
        if not isinstance(value, str):
            raise ValueError(f"metadata's {name} must be a string, not {value!r}")
    return dict(metadata)


def _check_unused(dataset_id: str) -> None:
    """Refuse at once what Minari would refuse only after the episodes had been played."""
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (TypeError, ValueError):  # A missing version is a TypeError.
        raise ValueError(f"dataset_id must look like 'name-v0' or 'namespace/name-v0', not {dataset_id!r}") from None
    if (folder := minari.storage.get_dataset_path(dataset_id)).exists():
        raise FileExistsError(f"dataset {dataset_id} already exists, in {folder}: choose another name or version")


def _play(agent: Agent, env: IncentiveEnv, seed: int) -> minari.data_collector.EpisodeBuffer:
    agent = player(agent, episode_of(env, seed, solve=isinstance(agent, Oracle)))  # Only the oracle reads optima.
    steps, continuous = env.arguments.horizon, isinstance(env.action_space, spaces.Box)
    observations, actions = _rows(env.observation_space, steps + 1), _rows(env.action_space, steps)
    rewards = np.empty(steps)
    observation, info = env.reset(seed=seed)
    observations[0], infos = observation, [info]
    agent.reset(observation)
    for step in range(steps):
        action = agent.act(observation)
        played = _in_box(action) if continuous else action
        next_observation, reward, _, _, info = env.step(played)
        observations[step + 1], actions[step], rewards[step] = next_observation, played, reward
        infos.append(info)
        agent.learn(observation, action, reward, next_observation)
        observation = next_observation
    return minari.data_collector.EpisodeBuffer(
        seed=seed,
        observations=observations,
        actions=actions,
        rewards=rewards,
        terminations=np.zeros(steps, bool),
        truncations=np.arange(steps) == steps - 1,
        infos={name: np.array([each[name] for each in infos]) for name in info},
    )


def _in_box(action: Any) -> Any:
    """A schedule as the action space holds it. It is played in that form too, so that a replay rounds it alike."""
    try:
        return np.clip(action, -1, 1).astype(np.float32)
    except (TypeError, ValueError):  # The env says what is wrong with it.
        return action


def _rows(space: spaces.Space, count: int) -> np.ndarray:
    return np.empty((count, *(space.shape or ())), space.dtype)


def _portable_spec(arguments: Arguments) -> EnvSpec:
    """The env's spec with every argument as JSON, which Minari stores. It depends on no file and no default."""
    kwargs = {name: _as_json(value) for name, value in arguments.resolved().items()}
    spec = dataclasses.replace(gymnasium.spec(IDS[arguments.preset]), kwargs=kwargs)
    if any(isinstance(model, QualityROM) for model in arguments.quality_models or ()):
        spec.entry_point = f"{__name__}:env_with_packed_models"
        spec.vector_entry_point = f"{__name__}:vector_env_with_packed_models"
    return spec


def _as_json(value: Any) -> Any:
    if isinstance(value, QualityROM):
        with tempfile.TemporaryDirectory() as folder:
            value.save(path := Path(folder, "model.npz"))
            return {"npz": base64.b64encode(path.read_bytes()).decode()}
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _unpacked(model: Any) -> Any:
    if not isinstance(model, dict):
        return model
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.npz")).write_bytes(base64.b64decode(model["npz"]))
        return QualityROM.load(path)


# Stored datasets name these two functions, so they must keep their names and their module.
def env_with_packed_models(quality_models: list[Any], **arguments: Any) -> IncentiveEnv:
    """The env of a dataset that holds the user's own quality models."""
    return IncentiveEnv(quality_models=list(map(_unpacked, quality_models)), **arguments)


def vector_env_with_packed_models(quality_models: list[Any], **arguments: Any) -> IncentiveVectorEnv:
    return IncentiveVectorEnv(quality_models=list(map(_unpacked, quality_models)), **arguments)
