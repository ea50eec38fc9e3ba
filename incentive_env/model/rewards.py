"""The principal's reward, for numbers and arrays alike. The kernel compiles these too.

`terms` is anything with an `outcome_weight`, a `cost_weight` and `signed_payment`.
"""

from typing import Any


def charge(terms: Any, incentive: Any) -> Any:
    """What applying an incentive costs the principal."""
    return incentive if terms.signed_payment else abs(incentive)


def reward(terms: Any, performance: Any, incentive_cost: Any) -> Any:
    return terms.outcome_weight * performance - terms.cost_weight * incentive_cost
