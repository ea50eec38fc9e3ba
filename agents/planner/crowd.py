"""A market's own providers. They are a sample of the model's crowd, so their responses differ a little from its mean.

Those differences are sums of *variations*: one for each prototype, of which the sample may hold more or fewer, and two
for its fixed costs. Each variation's weight is normal with a variance of 1 / the providers present, and a higher level
of turnout holds those of a lower one. Shares and moves are linear in the weights, so these follow by linear regression.
"""

import numpy as np
from scipy.linalg import block_diag

from incentive_env.agents.planner.fitting import Cases
from incentive_env.agents.planner.model import Forecast, Model
from incentive_env.agents.planner.providers import CONTENT, OUTCOMES

_MOST_ROUNDS = 20  # what any number of rounds of one case count as, since the variations cannot explain everything
_CONTENT_LINK = 0.3  # Training pins down the crowd's fixed costs, but hardly which prototype has which.
_RARE = 0.01  # added to a chance in its variance, since the model knows small chances least well


class Crowd:
    def __init__(self, model: Model, schedules: np.ndarray) -> None:
        each = model.respond(schedules[:, None, None, None], each=True)[:, :, 0]
        mix = model.providers.mix.astype(np.float32)
        self.model, self.mean = model, each @ mix  # schedules x classes x fatigue x response
        # A sample's share below each quantile strays from it by a Brownian bridge. These are its two largest terms.
        waves, fixed_costs = np.pi * np.arange(1, 3), np.zeros((*self.mean.shape, 2), np.float32)
        fixed_costs[..., CONTENT, :] = np.sqrt(2) * np.sin(waves * self.mean[..., CONTENT, None]) / waves
        prototypes = (each - self.mean[..., None]) * np.sqrt(mix)
        prototypes[..., CONTENT, :] *= _CONTENT_LINK
        self.variations = np.concatenate([prototypes, fixed_costs], axis=-1)

    def forecast(self, cases: Cases | None = None) -> Forecast:
        """For the market whose rounds gave `cases`."""
        responses = self.mean[:, :, None].astype(np.float64)
        if cases is not None:
            differences = np.tensordot(self.variations, self._weights(cases).astype(np.float32), (-1, -1))
            responses = np.clip(responses + np.moveaxis(differences, -1, 2), 0, 1)
            responses[..., OUTCOMES] /= np.maximum(responses[..., OUTCOMES].sum(axis=-1, keepdims=True), 1)
        return self.model.forecast_from(responses)

    def _weights(self, cases: Cases) -> np.ndarray:
        """Turnout x variations: their most likely weights."""
        levels, size = self.model.shape[1], self.variations.shape[-1]
        precisions, pulls = zip(*(self._evidence(cases, level) for level in range(levels)), strict=True)
        present = np.maximum(self.model.present * self.model.problem.providers, 1)
        prior = np.kron(1 / np.maximum.outer(present, present), np.eye(size))
        system = np.eye(len(prior)) + prior @ block_diag(*precisions)
        return np.linalg.solve(system, prior @ np.concatenate(pulls)).reshape(levels, size)

    def _evidence(self, cases: Cases, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Both sides of the normal equations for one level of turnout, from its shares and its moves up and down."""
        model, seen = self.model, cases.moves[:, level].any(axis=1)
        at = cases.played[seen], cases.classes[seen], cases.fatigue[seen]
        mean, variations = self.mean[at], self.variations[at]
        present, ends = model.present[level, None], model.move_ends()[level, cases.fatigue[seen]]
        shares, chances = model.shares(mean, present), model.chances(mean, ends)[:, :2]

        reached = present * variations[:, OUTCOMES]
        moving = np.diff(ends[:, :2]) * variations[:, None, CONTENT]
        slopes = np.hstack([reached, -reached.sum(axis=1, keepdims=True), moving]).reshape(-1, variations.shape[-1])

        counts, moves = cases.counts[seen, level], cases.moves[seen, level]
        results, rounds = counts.sum(axis=1, keepdims=True), moves.sum(axis=1, keepdims=True)
        misses = np.hstack([counts / results - shares, moves[:, :2] / rounds - chances]).ravel()
        telling = 1 / (1 / results + 1 / (_MOST_ROUNDS * model.problem.providers))
        trust = np.hstack([telling / (shares + _RARE * present), rounds / (chances + _RARE)]).ravel()
        return (slopes.T * trust) @ slopes, (slopes.T * trust) @ misses
