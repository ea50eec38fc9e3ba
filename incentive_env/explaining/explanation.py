"""What a schedule is expected to give in one round."""

from dataclasses import dataclass

import numpy as np

from incentive_env.engine.long_run import assess
from incentive_env.engine.responses import idle_earnings
from incentive_env.engine.state import ASSESSED_REWARD, EXPECTED, Markets
from incentive_env.model.rewards import charge
from incentive_env.support.compiler.lanes import LANES

_MOST_ROWS = 25
_TOTALS = ("declined", "performance", "incentive_cost", "reward", "provider_utility")


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Expectations, over all providers. One who is absent counts as one who declines."""

    schedule: np.ndarray
    outcome_values: np.ndarray
    shares: np.ndarray  # of providers at each outcome
    effort_shares: np.ndarray  # of providers at each effort
    declined: float  # the share at none
    performance: float
    incentive_cost: float
    reward: float
    provider_utility: float  # utility less cost; for one who declines, the outside option or the utility of nothing

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._tables()))

    def _repr_html_(self) -> str:
        tables = "".join(f"<div>{_as_html(table)}</div>" for table in self._tables())
        return f'<div style="display: flex; gap: 2em">{tables}</div>'

    def _tables(self) -> list[list[list[str]]]:
        by_outcome = zip(self.outcome_values, self.schedule, self.shares, strict=True)
        outcomes = [
            [str(k), _number(worth), _number(pay), f"{share:.1%}"] for k, (worth, pay, share) in enumerate(by_outcome)
        ]
        efforts = [[str(effort), f"{share:.1%}"] for effort, share in enumerate(self.effort_shares) if share]
        totals = [[name, _number(getattr(self, name))] for name in _TOTALS]
        return [
            [["outcome", "worth", "incentive", "share"], *_shortened(outcomes)],
            [["effort", "share"], *_shortened(efforts)],
            [["per provider", "expected"], *totals],
        ]


def explain(markets: Markets, schedule: np.ndarray) -> Explanation:
    """For a batch of one, whose scratch this overwrites."""
    rules, scratch = markets.rules, markets.scratch
    types, efforts, outcomes = rules.outcome_probs.shape
    reward = assess(markets, schedule[None])[0, ASSESSED_REWARD]
    reached = scratch.reached[0, EXPECTED, : outcomes + 1] / rules.providers
    shares = np.maximum(reached[:-1] - reached[1:], 0)
    chosen = scratch.efforts[rules.seats]
    effort_shares = np.bincount(chosen, minlength=efforts + 1) / rules.providers
    idle = np.array([idle_earnings(markets, kind) for kind in range(types)])
    earned = np.where(chosen < efforts, scratch.values[rules.seats], idle[rules.block_types[rules.seats // LANES]])
    return Explanation(
        schedule=schedule,
        outcome_values=rules.outcome_values.copy(),
        shares=shares,
        effort_shares=effort_shares[:-1],
        declined=float(effort_shares[-1]),
        performance=float(shares @ rules.outcome_values),
        incentive_cost=float(shares @ charge(rules, schedule)),
        reward=float(reward),
        provider_utility=float(earned.mean()),
    )


def _number(value: float) -> str:
    return f"{value:z,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


def _shortened(rows: list[list[str]]) -> list[list[str]]:
    half = _MOST_ROWS // 2
    return rows if len(rows) <= _MOST_ROWS else [*rows[:half], ["..."] * len(rows[0]), *rows[-half:]]


def _as_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in table)


def _as_html(table: list[list[str]]) -> str:
    header = "".join(f"<th>{cell}</th>" for cell in table[0])
    rows = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in table[1:])
    return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
