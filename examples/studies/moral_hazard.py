"""The textbook problem of moral hazard, whose answer has a closed form.

A provider with utility sqrt(wage) shirks for free or works at a cost, and succeeds more often if it works. The cheapest
wages that make it work leave it indifferent twice: between working and shirking, and between working and declining.
"""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from incentive_env import Market

SHIRKING, WORKING = 0.3, 0.8  # the chances of success
OUTSIDE_OPTION = 0.4
SUCCESS_VALUE = 1.0
RESOLUTION = 0.001


def closed_form(effort_cost: float) -> tuple[np.ndarray, float]:
    """The wages for failure and for success, and the principal's profit."""
    utilities = OUTSIDE_OPTION + effort_cost * np.array([-SHIRKING, 1 - SHIRKING]) / (WORKING - SHIRKING)
    wages, flat_wage = utilities**2, OUTSIDE_OPTION**2
    from_work = WORKING * SUCCESS_VALUE - wages @ [1 - WORKING, WORKING]
    from_shirking = SHIRKING * SUCCESS_VALUE - flat_wage
    return (wages, from_work) if from_work > from_shirking else (np.full(2, flat_wage), from_shirking)


def market(effort_cost: float) -> Market:
    return Market(
        costs=[[0, effort_cost]],
        outcome_probs=[[1 - SHIRKING, SHIRKING], [1 - WORKING, WORKING]],
        utility=np.sqrt(np.linspace(0, 1, round(1 / RESOLUTION) + 1)),
        outside_option=OUTSIDE_OPTION,
        payment="signed",
        incentive_range=[0, 1],
        resolution=RESOLUTION,
        outcome_weight=SUCCESS_VALUE,
        cost_weight=1,
    )


def main(out: Path = Path("moral_hazard.png")) -> None:
    dots, line = np.linspace(0.02, 0.42, 21), np.linspace(0, 0.44, 441)
    found = np.array([[*best.schedule, best.reward] for best in (market(cost).optimum() for cost in dots)])
    exact, curves = (np.array([np.hstack(closed_form(cost)) for cost in costs]) for costs in (dots, line))
    gaps = np.abs(found - exact).max(axis=0)
    print(f"largest gap from the closed form: {gaps[:2].max():.4f} in a wage, {gaps[2]:.4f} in profit")

    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for column, name in enumerate(["wage for failure", "wage for success", "the principal's profit"]):
        axes.plot(line, curves[:, column], color=f"C{column}", label=name)
        axes.plot(dots, found[:, column], "o", color=f"C{column}", markersize=4)
    axes.set(title="Lines: the closed form. Dots: Market.optimum()", xlabel="the cost of working", ylim=(0, 0.95))
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    typer.run(main)
