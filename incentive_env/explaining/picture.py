"""Schedules side by side: what each offers, the efforts and outcomes that follow, and who gains."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from incentive_env.explaining.explanation import Explanation
from incentive_env.explaining.frames import BONUS, SHARE, label_outcomes
from incentive_env.support.figures import NotebookFigure

_TOTALS = {"performance": "performance", "incentive_cost": "incentive\ncost", "reward": "reward"}


def draw_explanations(explanations: Mapping[str, Explanation]) -> Figure:
    """The last of `explanations` is drawn in the optimum's colour."""
    figure = NotebookFigure(figsize=(14, 3.5), dpi=100, layout="constrained")
    offered, worked, reached, earned = figure.subplots(1, 4)
    colours, width = [SHARE, BONUS][-len(explanations) :], 0.8 / len(explanations)
    for place, (name, seen) in enumerate(explanations.items()):
        offset, colour = (place + 0.5) * width - 0.4, colours[place]
        outcomes, efforts = np.arange(len(seen.shares)), np.arange(len(seen.effort_shares))
        declining = len(efforts) * 1.2  # apart from the efforts
        label = f"{name}: reward {seen.reward:.4g}, providers' utility {seen.provider_utility:.4g}"
        offered.plot(outcomes, seen.schedule, marker="o", markersize=5, label=label, color=colour)
        bar_widths = np.append(np.full(len(efforts), width), width * max(len(efforts) / 10, 1))
        worked.bar(
            np.append(efforts, declining) + offset * bar_widths / width,
            [*seen.effort_shares, seen.declined],
            bar_widths,
            color=colour,
        )
        reached.bar(outcomes + offset, seen.shares, width, color=colour)
        totals = earned.bar(
            np.arange(len(_TOTALS)) + offset, [getattr(seen, key) for key in _TOTALS], width, color=colour
        )
        earned.bar_label(totals, fmt="{:.3g}", fontsize="x-small")
    ticks = np.unique(np.linspace(0, len(efforts) - 1, min(len(efforts), 7)).round().astype(int))
    offered.set(title="The schedule", ylabel="incentive")
    worked.set(title="Hidden efforts", xlabel="effort", ylabel="share of providers")
    worked.set_xticks([*ticks, declining], [*map(str, ticks), "declined"])
    reached.set(title="Outcomes", ylabel="share of providers")
    earned.set(title="Expected, per provider", xticks=range(len(_TOTALS)), xticklabels=_TOTALS.values())
    earned.margins(y=0.1)
    for axes in (offered, reached):
        label_outcomes(axes, seen.outcome_values)
    for axes in figure.axes:
        axes.axhline(0, color="black", linewidth=0.8)
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
