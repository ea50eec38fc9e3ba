"""`best_contract()` among many efforts, against one linear program for each effort."""

import time

import numpy as np
from scipy.optimize import linprog
from timing import show

from incentive_env import Market

EFFORTS, OUTCOMES, HIGHEST = 1000, 20, 10.0
SAMPLED = 10  # The baseline is timed on every tenth effort, since its programs take about equally long.


def one_program(market: Market, effort: int) -> float:
    probs, costs = market.outcome_probs, market.costs[0]
    result = linprog(probs[effort], probs - probs[effort], costs - costs[effort], bounds=(0, HIGHEST))
    return probs[effort] @ market.arguments.values - result.fun if result.success else -np.inf


def main() -> None:
    rng, efforts = np.random.default_rng(0), np.linspace(0, 1, EFFORTS)
    scattered = rng.dirichlet(np.ones(OUTCOMES), EFFORTS)
    by_value = scattered[np.argsort(scattered @ np.arange(OUTCOMES))]
    cases = {
        "a beta table, convex costs": {"costs": [0.6 * efforts**2], "outcomes": OUTCOMES, "concentration": 5},
        "a beta table, random costs": {"costs": [np.sort(rng.random(EFFORTS)) / 2], "outcomes": OUTCOMES},
        "a random table, random costs": {"costs": [np.sort(rng.random(EFFORTS))], "outcome_probs": scattered},
        "a random table, costs that follow value": {
            "costs": [by_value @ np.arange(OUTCOMES) / 25],
            "outcome_probs": by_value,
        },
    }
    Market(preset="contracts", providers=1).best_contract()
    for name, tables in cases.items():
        market = Market(preset="contracts", incentive_range=[0, HIGHEST], **tables)
        start = time.process_time()
        best = market.best_contract()
        middle = time.process_time()
        sampled = max(one_program(market, effort) for effort in range(0, EFFORTS, SAMPLED))
        ours, theirs = middle - start, (time.process_time() - middle) * SAMPLED
        if best.reward < max(sampled, one_program(market, best.efforts[0])) - 1e-5:
            raise RuntimeError("the baseline found a better contract")
        show(f"best_contract(), {name}", theirs / ours, "5x or more", f"{ours * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
