"""All that the command reports, worked out once, and the JSON file that programs read."""

import json
from dataclasses import dataclass
from typing import Any, Self

from incentive_env.agents.advice.advisor import Advisor
from incentive_env.agents.advice.forecast import Findings, Forecast, Gain
from incentive_env.agents.advice.scheme import Scheme
from incentive_env.agents.advice.trials import Trial

JSON_VERSION = 1


@dataclass(frozen=True)
class Advice:
    scheme: Scheme
    rules: dict[str, Any]  # in force
    rounds: int  # on record
    shifts: int
    last_label: str
    findings: Findings
    best: Forecast
    next: Forecast
    unpaid: Forecast  # with no incentives
    current: Forecast | None  # None before any round
    gain: Gain | None  # of the best over the current
    trials: list[Trial]

    @classmethod
    def of(cls, advisor: Advisor, last_label: str = "") -> Self:
        best, current = advisor.best(), advisor.current
        return cls(
            scheme=advisor.scheme,
            rules=advisor.rules,
            rounds=advisor.rounds,
            shifts=advisor.shifts,
            last_label=last_label,
            findings=advisor.findings,
            best=advisor.predict(best),
            next=advisor.predict(advisor.ask()),
            unpaid=advisor.predict(0 * best),
            current=None if current is None else advisor.predict(current),
            gain=None if current is None else advisor.compare(best, current),
            trials=advisor.check(),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.scheme.names or tuple(f"outcome {outcome}" for outcome in range(self.rules["outcomes"]))

    @property
    def can_tell(self) -> bool:
        """Whether the records tell the advice's reward from today's."""
        return self.gain is not None and not self.gain.interval[0] <= 0 <= self.gain.interval[1]

    def as_json(self) -> str:
        document = {
            "version": JSON_VERSION,
            **_described(self.best),
            "next": _described(self.next),
            "current": self.current and _described(self.current),
            "gain": self.gain and self.gain._asdict(),
            "confidence": self.best.confidence,
            "outcomes": self.names,
            "rounds": self.rounds,
            "rounds_used": self.findings.rounds,
            "check": [
                trial._asdict() | {"schedule": trial.schedule.tolist(), "held": trial.held} for trial in self.trials
            ],
        }
        return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _described(forecast: Forecast) -> dict[str, Any]:
    figures = {name: getattr(forecast, name) for name in ("reward", "reward_interval", "spend", "spend_interval")}
    return {"schedule": forecast.schedule.tolist(), **figures}
