"""Known optimal contracts, beside what `Market` finds for them."""

import numpy as np

from incentive_env import Market


def instance(costs: object, probs: object, values: object = None) -> Market:
    return Market(
        preset="contracts", costs=[costs], outcome_probs=probs, outcome_values=values, incentive_range=[0, 20]
    )


def main() -> None:
    three = instance([0, 1, 2], [[1, 0, 0], [0, 1 / 2, 1 / 2], [0, 1 / 6, 5 / 6]], [0, 1, 7])
    shifted = [np.roll([3, 3, 2, 0, 0, 0], shift) / 8 for shift in range(4)]
    six = instance([0, 1, 2, 2.2], shifted, [1, 1.1, 4.9, 5, 5.1, 5.2])
    tie = instance([0, 1 / 6, 1 / 2], [[1, 0], [1 / 2, 1 / 2], [0, 1]], [0, 1])
    crowd = Market(seed=0, preset="contracts", providers=1_000_000)
    # Three language models, from Saig, Talgam-Cohen and Rosenfeld: their costs, pass rates and counts of ten scores.
    costs, passes = np.array([1.73, 2.3, 6.1]) * 0.105, np.array([0.335, 0.360, 0.530])
    scores = [
        [25, 27, 6, 1, 0, 7, 8, 18, 22, 46],
        [27, 22, 2, 0, 1, 7, 9, 8, 27, 57],
        [15, 30, 3, 1, 1, 6, 10, 12, 19, 63],
    ]
    passing, scored = instance(costs, np.column_stack([1 - passes, passes])), instance(costs, np.divide(scores, 160))
    answers = {
        "three efforts: best reward": ("3.5", three.best_contract().reward),
        "  with a linear contract": ("3", three.best_contract("linear").reward),
        "six outcomes: best reward": ("2.951136", six.best_contract().reward),
        "  monotone": ("2.8875", six.best_contract("monotone").reward),
        "  linear": ("2.0125", six.best_contract("linear").reward),
        "a contract on a tie: best reward": ("1/3", tie.best_contract().reward),
        "high-low, a million providers: best reward": ("0.3784", crowd.best_contract("threshold").reward),
        "pass or fail: pay on a pass": ("2.353077", passing.cheapest_contract(2).schedule[1]),
        "ten scores: pay on the top score": ("10.64", scored.cheapest_contract(2, "monotone").schedule[-1]),
        "  least budget": ("6.162333", scored.cheapest_contract(2, "monotone", "budget").schedule.max()),
    }
    print(f"{'':<44}{'known':>9}{'ours':>11}")
    for name, (known, ours) in answers.items():
        print(f"{name:<44}{known:>9}{ours:11.6f}")


if __name__ == "__main__":
    main()
