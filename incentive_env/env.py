"""The Gymnasium environment."""

from typing import Any, Self

import gymnasium
import numpy as np

from incentive_env.batch import Single
from incentive_env.market import Market
from incentive_env.model.arguments import Arguments
from incentive_env.model.describing import described, takes_arguments
from incentive_env.render import RENDER_METADATA, checked_render_mode, frame
from incentive_env.support.checks import named, whole_number


@takes_arguments
class IncentiveEnv(gymnasium.Env):
    """A principal posts an incentive for each of m outcomes. Providers respond with efforts that it never sees.

    ## Actions

    - `action_mode="schedule"`: `Box(-1, 1, (m,))`, clipped to `incentive_range`, sorted and rounded to the grid.
      The box is wider if the range is, and with `monotone=False` nothing is sorted.
    - `action_mode="adjust"`: `Discrete(2m + 1)`. 0 keeps the schedule, 2k + 1 raises entry k by one step of the grid
      and 2k + 2 lowers it. An entry that it would pass is pushed along.

    ## Observations

    - `observation_mode="history"`: `Box((4m + 1,))`, with the last round's share of providers at each outcome, its
      schedule, the means of both over the window, and the window's performance.
    - `observation_mode="level"`: `Discrete(levels)`, the window's performance in equal bands.

    ## Reward

    `outcome_weight` * performance - `cost_weight` * incentive cost. Performance is the mean value of the outcomes, and
    incentive cost the mean size of the incentives applied.

    ## What lasts

    With `turnout`, providers leave while the job does not pay. With `fatigue`, effort makes later effort cost more.

    ## Start and end

    `reset` draws the providers and plays one unrewarded round under the zero schedule. The seed fixes the providers,
    the shifts and everyone's luck, whatever is played. An episode is truncated after `horizon` steps.

    ## Info

    `schedule`, `performance` and `incentive_cost`; and, for evaluation only, `expected_reward` and `mean_effort`.
    """

    metadata = RENDER_METADATA

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        if "frameskip" in arguments:  # TorchRL's GymEnv offers it to every env, and withdraws it on these words only.
            raise TypeError("IncentiveEnv got an unexpected keyword argument 'frameskip'")
        self._build(Arguments.parse(arguments), render_mode)

    @classmethod
    def of(cls, arguments: Arguments) -> Self:
        """The env of arguments that have been parsed."""
        env = cls.__new__(cls)
        env._build(arguments, None)
        return env

    def _build(self, arguments: Arguments, render_mode: str | None) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.metadata = dict(RENDER_METADATA)
        self.arguments = arguments
        self._batch = Single(self.arguments)
        self.action_space = self._batch.action_space
        self.observation_space = self._batch.observation_space

    @property
    def market(self) -> Market:
        """The market that the next step will face: ground truth, for evaluation only."""
        return self._batch.market(0)

    @property
    def rungs(self) -> np.ndarray:
        """The rungs of turnout and of fatigue that the next step will face: ground truth, for evaluation only."""
        return self._batch.markets.rungs[0].copy()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else named("seed", whole_number, seed, 0))
        self._batch.start(self.np_random)
        observation, *_, info = self._batch.result()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._batch.step(action)
        return self._batch.result()

    def __repr__(self) -> str:
        return described(self, self.arguments)

    __str__ = __repr__  # Gymnasium's own gives the id alone.

    def render(self) -> Any:
        return frame(self._batch, 0) if self.render_mode else None
