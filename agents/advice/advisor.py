"""Advice without an env: for a principal who offers real schedules and counts real outcomes."""

import copy
import json
from collections.abc import Mapping
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from incentive_env.agents.advice.belief.outlook import Outlook
from incentive_env.agents.advice.choice import CAUTIOUS, CURIOUS, choose
from incentive_env.agents.advice.forecast import Findings, Forecast, Forecaster, Gain
from incentive_env.agents.advice.knowledge import Knowledge, stored_names
from incentive_env.agents.advice.records.history import History, history_of
from incentive_env.agents.advice.records.rounds import checked_counts, checked_rounds, checked_schedule
from incentive_env.agents.advice.records.sheet import is_frame
from incentive_env.agents.advice.scheme import ENV_RULES, Scheme
from incentive_env.agents.advice.simulator import fitted_market
from incentive_env.agents.advice.trials import Trial, trials
from incentive_env.support.checks import named, real_number, whole_number
from incentive_env.support.storage import StrPath, load_arrays, save_arrays

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = "surrogate advisor"
FORMAT_VERSION = 2
MAX_PLOTTED = 10


class Advisor:
    """Says which schedule to offer, and learns from what came of any schedule. A call that raises changes nothing.

    `rules` are a scheme's keys, which docs/advice.md explains: `outcomes`, `outcome_values`, `incentive_range`,
    `resolution`, `budget` and others.

    >>> advisor = Advisor(outcomes=["late", "on time"], outcome_values=[0, 100], budget=900)
    >>> advisor.tell([0, 10], [31, 9])
    >>> advisor.tell([0, 30], [14, 26])
    >>> advisor
    Advisor(2 outcomes, pay from 0 to 30 in steps of 2, a budget of 900, 2 rounds)
    >>> advisor.predict(advisor.best()).spend <= 900
    True
    """

    def __init__(self, *, seed: int = 0, **rules: Any) -> None:
        self._known = Knowledge(Scheme.parse(rules, "argument"), named("seed", whole_number, seed, 0, 2**64 - 1))

    @property
    def rules(self) -> dict[str, Any]:
        """Those in force. Where no range or step was given, the rounds so far have set it."""
        scheme, problem = self._known.scheme, self._known.problem
        rules = {name: getattr(problem, name) for name in ENV_RULES}
        return rules | {"outcome_values": scheme.outcome_values, "budget": scheme.budget}

    @property
    def scheme(self) -> Scheme:
        """What it was given, checked."""
        return self._known.scheme

    @property
    def findings(self) -> Findings:
        """What it made of the rounds."""
        return self._forecaster.findings()

    @property
    def rounds(self) -> int:
        return self._known.tally.rounds

    @property
    def shifts(self) -> int:
        """How often it has concluded that the market changed. Rounds from before the last change are set aside."""
        return self._known.tally.shifts + self._forecaster.outlook.shifts

    @property
    def current(self) -> np.ndarray | None:
        """The last round's schedule."""
        return self._known.log.schedules[-1].copy() if self.rounds else None

    def ask(self) -> np.ndarray:
        """The schedule to offer next, which may give up some reward to learn. It stays the same until a `tell`."""
        known = self._known
        if known.offer is None and known.is_live:
            self._check_range()
            known.learner = known.learner or known.new_learner()
            known.offer = known.learner.ask()
        elif known.offer is None:
            known.offer = self._chosen(CURIOUS)
        return known.offer.copy()

    def best(self) -> np.ndarray:
        """The schedule to settle on: the one that earns most within the budget, after a markdown for doubt."""
        return self._chosen(CAUTIOUS)

    def tell(self, schedule: ArrayLike, counts: ArrayLike, declined: int | None = None) -> None:
        """Take in a round: any schedule, and the number of providers at each outcome.

        The number who declined is either a further, last entry of `counts`, or `declined`.
        """
        checked = checked_counts(self.scheme, self._known.problem, counts, declined)
        self._add(self._checked(schedule)[None], checked[None])

    def tell_many(self, schedules: ArrayLike, counts: ArrayLike) -> None:
        """Take in a round for each row, oldest first: all of them, or none if one is wrong."""
        self._add(*checked_rounds(self.scheme, self._known.problem, schedules, counts))

    def tell_history(self, history: Any) -> None:
        """Likewise for what `read_history` returned, or a data frame in either of its forms."""
        if is_frame(history):
            history = history_of(history, self.scheme)
        if not isinstance(history, History):
            raise ValueError(f"history must be a data frame or what read_history(path) returns, not {history!r}")
        scheme, problem = self.scheme, self._known.problem
        self._add(*checked_rounds(scheme, problem, history.schedules, history.counts, history.places))

    def predict(self, schedule: ArrayLike, confidence: float = 0.9) -> Forecast:
        """The expected shares, reward and spend of any schedule, with their uncertainty."""
        return self._forecaster.forecast(self._checked(schedule), _checked_confidence(confidence))

    def compare(self, schedule: ArrayLike, other: ArrayLike, confidence: float = 0.9) -> Gain:
        """How much more `schedule` is expected to earn than `other`."""
        return self._forecaster.gain(self._checked(schedule), self._checked(other), _checked_confidence(confidence))

    def check(self, confidence: float = 0.9) -> list[Trial]:
        """Each schedule that was tried: what it earned, beside a forecast from the other schedules' rounds."""
        return trials(self._forecaster, _checked_confidence(confidence))

    def market_arguments(self) -> dict[str, Any]:
        """The arguments of a `Market`, or of an env, fitted to the records and to the advised offers' forecasts."""
        if not self.rounds:
            raise ValueError("there are no rounds to fit a market to: tell the advisor of some first")
        offers = np.array([self.best(), self._next_offer()])
        return fitted_market(self._forecaster, self.scheme, self._known.extent, offers, self._rng())

    def plot(self, schedules: dict[str, ArrayLike] | None = None, confidence: float = 0.9) -> "Figure":
        """A picture of the forecasts for named schedules: by default today's, the advice, the next offer and none."""
        from incentive_env.agents.advice.report.plot import draw_forecasts  # matplotlib is slow to import

        if schedules is None:
            offer = self._next_offer()
            schedules = {} if self.current is None else {"today": self.current}
            schedules |= {"advice": self.best(), "offer next": offer, "no incentives": np.zeros_like(offer)}
        if not isinstance(schedules, dict) or not 1 <= len(schedules) <= MAX_PLOTTED:
            raise ValueError(f"schedules must be a dict from 1 to {MAX_PLOTTED} names to their schedules")
        forecasts = {str(name): self.predict(schedule, confidence) for name, schedule in schedules.items()}
        return draw_forecasts(forecasts, self.scheme.names)

    def save(self, path: StrPath | IO[bytes]) -> None:
        """Write a versioned `.npz` archive of plain arrays, whole or not at all."""
        save_arrays(path, FORMAT, FORMAT_VERSION, self._known.arrays())

    @classmethod
    def load(cls, path: StrPath | IO[bytes]) -> Self:
        """An advisor that goes on exactly as the saved one would."""
        names, advisor = stored_names(), cls.__new__(cls)
        arrays = load_arrays(path, FORMAT, FORMAT_VERSION, names, optional=names)
        try:
            advisor.__setstate__(arrays)
        except KeyError as error:
            raise ValueError(f"{path} is damaged: it lacks {error}") from None
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        return advisor

    def __getstate__(self) -> dict[str, Any]:
        return self._known.arrays()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if "_learner" in state:  # The first release pickled its attributes.
            names = [name for name in ENV_RULES if name != "outcome_values"]
            rules = {name: getattr(state["_problem"], name) for name in names}
            state = {"rules": json.dumps(rules), **state["_learner"].state()}
        self._known = Knowledge.from_arrays(state)

    def __repr__(self) -> str:
        problem, budget = self._known.problem, self.scheme.budget
        low, high = problem.incentive_range
        parts = [f"{problem.outcomes} outcomes", f"pay from {low:g} to {high:g} in steps of {problem.resolution:g}"]
        parts += [] if budget is None else [f"a budget of {budget:,.12g}"]
        return f"Advisor({', '.join(parts)}, {self.rounds:,} round{'s' * (self.rounds != 1)})"

    @cached_property
    def _forecaster(self) -> Forecaster:
        known = self._known
        outlook = Outlook.of(known.log, known.unit, self.scheme.in_money)
        return Forecaster(outlook, known.problem, known.tally.providers)

    def _add(self, schedules: np.ndarray, counts: np.ndarray) -> None:
        self._known.add(schedules, counts)
        vars(self).pop("_forecaster", None)

    def _checked(self, schedule: ArrayLike) -> np.ndarray:
        return self._known.problem.grid.snapped(checked_schedule(self.scheme, self._known.problem, schedule))

    def _check_range(self) -> None:
        scheme, extent, step = self.scheme, self._known.extent, self._known.problem.resolution
        if scheme.incentive_range is None and scheme.in_money and max(extent.deepest, extent.highest) < 0.999 * step:
            raise ValueError("the rounds show no pay to take a range from: give incentive_range, such as [0, 50]")

    def _next_offer(self) -> np.ndarray:
        """What `ask` would say, without that offer coming to stand."""
        return copy.copy(self).ask() if self._known.is_live else self._chosen(CURIOUS)

    def _chosen(self, boldness: float) -> np.ndarray:
        self._check_range()
        budget = self.scheme.budget
        if (
            budget is not None and not self.rounds
        ):  # With the number of providers unknown, only this is sure to keep it.
            return np.zeros(self._known.problem.outcomes)
        return choose(self._forecaster, budget, boldness, self._rng())

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng((self._known.tally.seed, self.rounds))


def _checked_confidence(confidence: float) -> float:
    return named("confidence", real_number, confidence, 0.01, 0.9999)
