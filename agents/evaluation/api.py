"""Training and scoring from Python, in one call each."""

from collections.abc import Mapping
from typing import Any

from incentive_env.agents.base import Agent
from incentive_env.agents.episodes import held_out
from incentive_env.agents.evaluation import adapters
from incentive_env.agents.evaluation.leftovers import noting_leftovers
from incentive_env.agents.evaluation.play import Wrap, play, wrapped
from incentive_env.agents.evaluation.scores import Evaluation
from incentive_env.agents.markets import MODES, changed, preset_of
from incentive_env.agents.problem import Problem
from incentive_env.agents.registry import Recipe, agent_class
from incentive_env.agents.seeds import Split
from incentive_env.env import IncentiveEnv
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import named, unknown_name, whole_number

DEFAULT_EPISODES = 20
MAX_EPISODES = 100_000


def train(
    agent: str | type[Agent],
    env: str | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Agent:
    """Build an agent from its name or class, and train it as `train.py` would.

    `env` is an id, by default Standards', and `arguments` go to that env.
    """
    kind = agent_class(agent) if isinstance(agent, str) else agent
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise TypeError(f"agent must be an agent's name or a subclass of Agent, not {agent!r}")
    seed = named("seed", whole_number, seed, 0)
    recipe = Recipe.check(kind, _market(env, arguments), settings or {}, steps)
    return noting_leftovers(kind, lambda: recipe.train(seed))


def evaluate(
    agent: Any,
    env: str | None = None,
    *,
    episodes: int = DEFAULT_EPISODES,
    split: Split = "test",
    wrap: Wrap | None = None,
    vec_normalize: Any = None,
    **arguments: Any,
) -> Evaluation:
    """Score an agent on the held-out markets that `train.py` uses.

    `agent` is an `Agent`, a Stable-Baselines3 model, or a function from an observation to an action. An agent's name or
    class is first trained with its defaults. Tune on `split="validation"`, and keep the test markets for the end.

    The market is the id `env`; without one, the market that the agent was trained on, or else Standards. `arguments`
    change it. `wrap` takes an env, and returns it behind the observation and action wrappers that the agent needs.
    `vec_normalize` is a model's `VecNormalize`, or the file that its `save` wrote, which is a pickle.

    >>> evaluate(lambda observation: [0] * 7, episodes=2).score
    0.0
    """
    episodes = named("episodes", whole_number, episodes, 1, MAX_EPISODES)
    if split not in ("test", "validation"):
        raise ValueError(unknown_name("split", split, ("test", "validation")))
    playable, checked = as_agent(agent, env, arguments, wrap, vec_normalize)
    return play(playable, checked, held_out(checked, split, episodes), wrap=wrap)


def as_agent(
    agent: Any, env: str | None, arguments: Mapping[str, Any], wrap: Wrap | None = None, vec_normalize: Any = None
) -> tuple[Agent, Arguments]:
    """Anything that `evaluate` takes as an `Agent`, and the env's arguments with the modes that it plays in."""
    if adapters.is_model(agent) and not isinstance(agent, Agent | type):
        trained_on = adapters.market_of_model(agent)
        with wrapped(IncentiveEnv.of(_market(env, arguments, trained_on)), wrap) as outer:
            modes = adapters.modes_of_model(agent, outer)
        checked = _market(env, modes | dict(arguments), trained_on)
        with wrapped(IncentiveEnv.of(checked), wrap) as outer:
            adapters.check_spaces(agent, outer)
        return adapters.Model(Problem.of(checked), agent, adapters.normaliser_of(agent, vec_normalize)), checked
    if vec_normalize is not None:
        raise ValueError("vec_normalize goes with a Stable-Baselines3 model only")
    if isinstance(agent, str | type):
        _market(env, arguments)  # Refuse `steps` and the like before training, which would take them.
        agent = train(agent, env, **arguments)
        if wrap is not None and agent.trained_steps:
            raise ValueError("an agent that is given by name or class trains without wrappers, so it cannot use wrap")
    if isinstance(agent, Agent):
        if env is None and agent.market_is_lost:
            raise ValueError(
                "this agent's file has format version 1, which does not say what market it was trained on. Name the "
                'env and its arguments, as in evaluate(agent, "IncentiveStandards-v0")'
            )
        modes = {mode: getattr(agent.problem, mode) for mode in MODES}
        checked = _market(env, modes | dict(arguments), agent.trained_on)
        return agent.moved_to(Problem.of(checked)), checked
    if callable(agent):
        checked = _market(env, arguments)
        return adapters.Function(Problem.of(checked), agent), checked
    raise TypeError(
        f"agent must be an Agent, its name or class, a Stable-Baselines3 model or a function, not {agent!r}"
    )


def _market(env: str | None, arguments: Mapping[str, Any], trained_on: Arguments | None = None) -> Arguments:
    if "preset" in arguments:
        raise ValueError("preset follows from the env's id: leave it out")
    if env is not None:
        return Arguments.parse({"preset": preset_of(env), **arguments})
    if trained_on is not None:
        return changed(trained_on, arguments)
    return Arguments.parse(arguments)
