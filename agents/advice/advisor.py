"""The surrogate learner without an env: for a principal who offers real schedules and counts real outcomes."""

import json
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.agents.advice.history import History, checked_counts, checked_rounds, checked_schedule
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.forecast import Forecast, forecast
from incentive_env.agents.surrogate.learner import Learner
from incentive_env.model.arguments import Arguments
from incentive_env.support.checks import named, real_number, unknown_name, whole_number
from incentive_env.support.storage import StrPath, load_arrays, save_arrays

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = "surrogate advisor"
FORMAT_VERSION = 1
RULES = ("outcomes", "incentive_range", "resolution", "outcome_weight", "cost_weight", "payment")
MAX_PLOTTED = 10


class Advisor:
    """Says which schedule to offer next, and learns from what came of any schedule.

    `rules` are the env's arguments that a principal sets, with the env's defaults: `outcomes`, `incentive_range`,
    `resolution`, `outcome_weight`, `cost_weight` and `payment`. A call that raises an error changes nothing.

    >>> advisor = Advisor(outcomes=3)
    >>> advisor.tell(advisor.ask(), [4, 11, 25], declined=2)
    >>> advisor.rounds
    1
    """

    def __init__(self, *, seed: int = 0, **rules: Any) -> None:
        for name in rules:
            if name not in RULES:
                raise ValueError(unknown_name("argument", name, (*RULES, "seed")))
        self._problem = Problem.of(Arguments.parse(rules))
        self._learner = Learner(self._problem, named("seed", whole_number, seed, 0, 2**64 - 1))

    @property
    def rules(self) -> dict[str, Any]:
        return {name: getattr(self._problem, name) for name in RULES}

    @property
    def rounds(self) -> int:
        return self._learner.memory.rounds

    @property
    def shifts(self) -> int:
        """How often it has concluded that the market changed."""
        return self._learner.memory.shifts

    def ask(self) -> np.ndarray:
        """The schedule to offer next, which may give up some reward to learn. It stays the same until a `tell`."""
        return self._learner.ask().copy()

    def best(self) -> np.ndarray:
        """The schedule with the highest expected reward that its search finds: the one for a last round."""
        return self._learner.best()

    def tell(self, schedule: ArrayLike, counts: ArrayLike, declined: int | None = None) -> None:
        """Take in a round: any schedule, and the number of providers at each outcome.

        The number who declined is either a further, last entry of `counts`, or `declined`.
        """
        self._learner.tell(checked_schedule(self._problem, schedule), checked_counts(self._problem, counts, declined))

    def tell_many(self, schedules: ArrayLike, counts: ArrayLike) -> None:
        """Take in a round for each row, oldest first: all of them, or none if one is wrong."""
        for checked in checked_rounds(self._problem, schedules, counts):
            self._learner.tell(*checked)

    def tell_history(self, history: History) -> None:
        """Likewise for what `read_history` returned. An error names the file's line."""
        if not isinstance(history, History):
            raise ValueError(f"history must be what read_history(path) returns, not {history!r}")
        for checked in checked_rounds(self._problem, *history):
            self._learner.tell(*checked)

    def predict(self, schedule: ArrayLike, confidence: float = 0.9) -> Forecast:
        """The expected shares and reward of any schedule, with their uncertainty."""
        confidence = named("confidence", real_number, confidence, 0.01, 0.9999)
        return forecast(self._problem, self._learner.fit, checked_schedule(self._problem, schedule), confidence)

    def plot(self, schedules: dict[str, ArrayLike] | None = None, confidence: float = 0.9) -> "Figure":
        """A picture of the forecasts for named schedules: by default the next, the best and no incentives."""
        from incentive_env.agents.advice.plot import draw_forecasts  # matplotlib is slow to import

        if schedules is None:
            zero = np.zeros(self._problem.outcomes)
            schedules = {"offer next": self._learner.next_offer(), "best so far": self.best(), "no incentives": zero}
        if not isinstance(schedules, dict) or not 1 <= len(schedules) <= MAX_PLOTTED:
            raise ValueError(f"schedules must be a dict from 1 to {MAX_PLOTTED} names to their schedules")
        return draw_forecasts({str(name): self.predict(schedule, confidence) for name, schedule in schedules.items()})

    def save(self, path: StrPath | IO[bytes]) -> None:
        """Write a versioned `.npz` archive of plain arrays, whole or not at all."""
        save_arrays(path, FORMAT, FORMAT_VERSION, {"rules": json.dumps(self.rules), **self._learner.state()})

    @classmethod
    def load(cls, path: StrPath | IO[bytes]) -> Self:
        """An advisor that goes on exactly as the saved one would."""
        arrays = load_arrays(path, FORMAT, FORMAT_VERSION, ["rules", *cls()._learner.state()])
        try:
            advisor = cls(**json.loads(str(arrays.pop("rules"))))
            advisor._learner.restore(arrays)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        return advisor
