"""Any agent's episodes as a Minari dataset, for offline RL. It needs the `[offline]` extra."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TransformAction

from incentive_env.agents.episodes import check_horizon
from incentive_env.agents.evaluation.api import DEFAULT_EPISODES, MAX_EPISODES, as_agent
from incentive_env.agents.evaluation.play import Players, Step, Wrap
from incentive_env.agents.markets import as_plain, from_plain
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
    env: str | None = None,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    metadata: Mapping[str, str] | None = None,
    wrap: Wrap | None = None,
    vec_normalize: Any = None,
    **arguments: Any,
) -> minari.MinariDataset:
    """Store an agent's episodes as a new local Minari dataset.

    `agent`, `env`, `arguments`, `wrap` and `vec_normalize` are as in `evaluate`. The dataset holds the env's own
    observations and actions, beneath any wrappers. The markets are training markets, chosen by `seed`, so `evaluate`
    stays a fair test of what is learned from the dataset. `metadata` may give Minari's `algorithm_name`, `author`,
    `author_email`, `code_permalink` and `description`.
    """
    episodes = named("episodes", whole_number, episodes, 1, MAX_EPISODES)
    seed = named("seed", whole_number, seed, 0)
    metadata = _checked_metadata(metadata or {})
    _check_unused(dataset_id)
    playable, checked = as_agent(agent, env, arguments, wrap, vec_normalize)
    check_horizon(checked)
    spec = _portable_spec(checked)
    # The episodes come from the env that the dataset will recover, and none is stored until all have been played.
    recovered = gymnasium.make(spec).unwrapped
    assert isinstance(recovered, IncentiveEnv)
    players = Players(playable, wrap)
    buffers = [_play(players, recovered, training_seed(seed, index + 1)) for index in range(episodes)]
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


def _play(players: Players, env: IncentiveEnv, seed: int) -> minari.data_collector.EpisodeBuffer:
    def as_held(action: Any) -> Any:
        """An action as the action space holds it. It is played in that form too, so that a replay rounds it alike."""
        try:
            held = env.arguments.grid.as_action(action) if env.arguments.action_mode == "schedule" else action
            return np.reshape(held, env.action_space.shape or ())
        except (TypeError, ValueError):  # The env says what is wrong with it.
            return action

    def note(step: Step) -> None:  # An agent may edit its action or its observation in place.
        steps.append(step._replace(action=np.copy(as_held(step.action)), observation=np.copy(step.observation)))

    steps: list[Step] = []
    observation, info = env.reset(seed=seed)
    players.play(TransformAction(env, as_held, None), seed, note)
    return minari.data_collector.EpisodeBuffer(
        seed=seed,
        observations=np.array([observation, *(step.observation for step in steps)], env.observation_space.dtype),
        actions=np.array([step.action for step in steps], env.action_space.dtype),
        rewards=np.array([step.reward for step in steps]),
        terminations=np.zeros(len(steps), bool),
        truncations=np.arange(len(steps)) == len(steps) - 1,
        infos={name: np.array([first, *(step.info[name] for step in steps)]) for name, first in info.items()},
    )


def _portable_spec(arguments: Arguments) -> EnvSpec:
    """The env's spec with every argument as JSON, which Minari stores. It depends on no file and no default."""
    kwargs = {name: as_plain(value) for name, value in arguments.resolved().items()}
    spec = dataclasses.replace(gymnasium.spec(IDS[arguments.preset]), kwargs=kwargs)
    if any(isinstance(model, QualityROM) for model in arguments.quality_models or ()):
        spec.entry_point = f"{__name__}:env_with_packed_models"
        spec.vector_entry_point = f"{__name__}:vector_env_with_packed_models"
    return spec


# Stored datasets name these two functions, so they must keep their names and their module.
def env_with_packed_models(**arguments: Any) -> IncentiveEnv:
    """The env of a dataset that holds the user's own quality models."""
    return IncentiveEnv(**from_plain(arguments))


def vector_env_with_packed_models(**arguments: Any) -> IncentiveVectorEnv:
    return IncentiveVectorEnv(**from_plain(arguments))
