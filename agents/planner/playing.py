"""Playing one market: track its state in every round, and now and then learn from its rounds and plan anew."""

from collections import deque

import numpy as np
from threadpoolctl import threadpool_limits

from incentive_env.agents.planner.crowd import Crowd
from incentive_env.agents.planner.fitting import Cases, Fitter
from incentive_env.agents.planner.model import Forecast, Model, counted_turnout
from incentive_env.agents.planner.planning import action_values, scattered, search, varied
from incentive_env.agents.planner.tracking import Tracker, follow, observe
from incentive_env.agents.problem import Problem

_REMEMBERED_ROUNDS = 2000
# A review comes when the rounds have grown by half, but neither sooner nor later than this after the last.
_LEAST_WAIT, _MOST_WAIT = 10, 250
_EXPLORING = 10  # In round n, a novice explores with this chance over n.
_FITS, _CLIMBS, _RATE, _GENERATIONS = 2, 30, 0.05, 3  # in each of its reviews


class Player:
    """What a trained and an untrained planner share. Schedules are rows of grid indices."""

    def __init__(self, model: Model, schedules: np.ndarray, rng: np.random.Generator) -> None:
        self.model, self.rng, self.rounds, self.next_review = model, rng, 0, 1
        self.history: deque[tuple[tuple[int, ...], np.ndarray]] = deque(maxlen=_REMEMBERED_ROUNDS)
        self.use(schedules)

    def choose(self) -> np.ndarray:
        return self.schedules[np.argmax(self.values @ self.belief.ravel())]

    def tell(self, schedule: np.ndarray, counts: np.ndarray) -> None:
        """Take in a round, whoever chose its schedule."""
        key = tuple(schedule.tolist())
        self.history.append((key, counts))
        self.rounds += 1
        if key not in self.rows:
            self.use(self.schedules)
        if self.rounds == self.next_review or len(self.values) != len(self.schedules):
            self.next_review = self.rounds + min(max(self.rounds // 2, _LEAST_WAIT), _MOST_WAIT)
            with threadpool_limits(1, "blas"):  # as in training
                self._plan(self.review())
        else:
            observe(self.tracker, self.belief[None], np.array([self.rows[key]]), counts[None])

    def review(self) -> Forecast:
        """Learn from the rounds so far, and return the forecast for `schedules`."""
        raise NotImplementedError

    def use(self, schedules: np.ndarray) -> None:
        """From now on, choose among these and those in the history."""
        keys = dict.fromkeys([*map(tuple, schedules.tolist()), *(key for key, _ in self.history)])
        self.rows, self.schedules = {key: row for row, key in enumerate(keys)}, np.array(list(keys))
        self.values = np.empty(0)  # There is no plan for them yet.

    def seen(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of `schedules` that was played in each round, and the counts."""
        return np.array([self.rows[key] for key, _ in self.history]), np.array([counts for _, counts in self.history])

    def cases(self, tracker: Tracker) -> Cases:
        played, counts = self.seen()
        return Cases.draw(tracker, self.schedules, played[None], counts[None], self.rng)

    def _plan(self, forecast: Forecast) -> None:
        self.tracker = self.model.tracker(forecast)
        self.values = action_values(self.model, self.schedules, forecast)
        self.belief = follow(self.tracker, *self.seen())[-1].copy()


class Expert(Player):
    """It has a trained model, and learns only how this market's providers differ from the model's crowd."""

    def review(self) -> Forecast:
        if len(self.values) != len(self.schedules):
            self.crowd = Crowd(self.model, self.schedules)
            self.tracker = self.model.tracker(self.crowd.forecast())
        return self.crowd.forecast(self.cases(self.tracker))


class Novice(Player):
    """It learns the whole model from this one market, so it also has to explore."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(Model.first_guess(problem, 1, rng), scattered(problem.grid, 20, rng), rng)
        self.fitter, self.trials = Fitter(self.model), self.schedules

    def choose(self) -> np.ndarray:
        explores = self.rng.random() * self.rounds < _EXPLORING
        return self.rng.choice(self.trials) if explores else super().choose()

    def review(self) -> Forecast:
        model, grid = self.model, self.model.problem.grid
        model.counted = counted_turnout(self.seen()[1])
        if self.rounds > 1:
            for _ in range(_FITS):
                cases = self.cases(model.tracker(model.forecast(self.schedules)))
                self.fitter.climb([cases], _CLIMBS, _RATE, self.rng)
        plan = search(model, self.schedules, _GENERATIONS, self.rng)
        self.trials = np.vstack([varied(grid, plan, self.rng), scattered(grid, len(plan), self.rng)])
        self.use(np.vstack([plan, self.trials]))
        return model.forecast(self.schedules)
