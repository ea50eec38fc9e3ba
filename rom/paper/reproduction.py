"""The paper's study, case by case, and the values that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from incentive_env.rom.cases import CASES, Case
from incentive_env.rom.simulation.paths import simulate_quality
from incentive_env.rom.validation import Validation, validate

# The paper's text describes exact tasks, but its figures come from tasks with this share of the GP's spectrum,
# and their effort e is e + 1 evaluations.
FIGURE_TASK_ENERGY = 0.95
PAPER_EFFORTS = 40
PAPER_TERMS = {0.01: 5, 0.05: 3}  # by length scale, for both searchers
FIGURE_7_EFFORTS = (20, 40)
_EXACT, _TRUNCATED, _VALIDATION = range(3)  # Each has a random stream of its own.
# Mean quality by the figure's effort, read from the published Figure 3 to about ±0.02.
FIGURE_3_READINGS = {
    Case("naive", 0.005): {5: 3.22, 40: 4.06},
    Case("naive", 0.01): {5: 3.21, 40: 4.01},
    Case("naive", 0.05): {5: 3.12, 40: 3.67},
    Case("naive", 0.1): {5: 2.99, 40: 3.34},
    Case("skillful", 0.005): {40: 4.37},
    Case("skillful", 0.01): {40: 4.35},
    Case("skillful", 0.05): {40: 3.76},
    Case("skillful", 0.1): {40: 3.38},
}


@dataclass(frozen=True)
class Study:
    """One case of the paper."""

    case: Case
    paths: np.ndarray  # on exact tasks
    validation: Validation
    figure_mean: np.ndarray  # mean quality as in the paper's figures, at their efforts 0 to 40

    def summary(self) -> dict[str, str | float]:
        model, default, raw = self.validation.model, self.validation.default, self.validation.raw
        mean = self.paths.mean(axis=0)
        return {
            **self.case._asdict(),
            "paths": len(self.paths),
            "terms": model.n_terms,
            "paper_terms": PAPER_TERMS.get(self.case.length_scale, ""),
            **{f"mean_{effort}": mean[effort - 1] for effort in (2, 5, 10, 20, 40)},
            "sd_40": self.paths[:, -1].std(),
            "effort_to_95_percent": model.effort_to_reach(0.95),
            **{f"figure_3_at_{effort}": self.figure_mean[effort] for effort in (5, 40)},
            **{f"paper_figure_3_at_{effort}": FIGURE_3_READINGS[self.case].get(effort, "") for effort in (5, 40)},
            "worst_ks": default.ks.max(),
            "correlation_error": default.correlation,
            "falling": default.falling,
            **{f"raw_ks_{effort}": raw.ks[effort - 1] for effort in FIGURE_7_EFFORTS},
            "raw_correlation_error": raw.correlation,
            "raw_falling": raw.falling,
        }


def simulate_case(case: Case, paths: int, seed: int) -> np.ndarray:
    """A case's paths on exact tasks, independent of every other case's."""
    return simulate_quality(*case, paths, PAPER_EFFORTS, _stream(case, seed, _EXACT))


def study(case: Case, paths: int, seed: int, progress: Callable[[float], object]) -> Study:
    """Simulate, fit and validate a case. `progress` is told the share of the work that is done."""
    exact = simulate_case(case, paths, seed)
    progress(0.1)
    truncated = simulate_quality(*case, paths, PAPER_EFFORTS + 1, _stream(case, seed, _TRUNCATED), FIGURE_TASK_ENERGY)
    validation = validate(
        exact, seed=_stream(case, seed, _VALIDATION), progress=lambda share: progress(0.2 + 0.6 * share)
    )
    progress(1.0)
    return Study(case, exact, validation, truncated.mean(axis=0))


def _stream(case: Case, seed: int, purpose: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(CASES.index(case), purpose))
