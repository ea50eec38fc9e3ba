"""A picture of forecasts: the schedules, the shares that each should give, and its reward."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from incentive_env.agents.surrogate.forecast import Forecast

_MOST_TICKS = 10


def draw_forecasts(forecasts: Mapping[str, Forecast]) -> Figure:
    """Each schedule has one colour throughout, and the panel of rewards names them."""
    figure = Figure(figsize=(12, 3.6), dpi=110, layout="constrained")
    offered, reached, earned = figure.subplots(1, 3, width_ratios=(3, 4, 3))
    first, width = next(iter(forecasts.values())), 0.8 / len(forecasts)
    outcomes = np.arange(len(first.schedule))
    ticks = outcomes[:: -(-len(outcomes) // _MOST_TICKS)]
    places = np.append(outcomes, len(outcomes) * 1.08)  # Those who decline stand apart from the outcomes.
    for row, forecast in enumerate(forecasts.values()):
        colour, offset = f"C{row}", (row + 0.5) * width - 0.4
        # A small offset keeps equal schedules from hiding each other.
        offered.plot(outcomes + offset / 3, forecast.schedule, marker="o", markersize=4, color=colour)
        reached.bar(places + offset, forecast.shares, width, color=colour)
        reached.vlines(places + offset, *forecast.share_intervals.T, color="black", linewidth=1)
        earned.plot(forecast.reward_interval, (row, row), color=colour, linewidth=2.5)
        earned.plot(forecast.reward, row, marker="o", color=colour)
        low, high = forecast.reward_interval
        earned.annotate(
            f"{forecast.reward:.3f} ({low:.3f} to {high:.3f})",
            (0.5, row - 0.18),
            xycoords=earned.get_yaxis_transform(),
            horizontalalignment="center",
            color=colour,
        )
    intervals = f"{100 * first.confidence:g}% intervals"
    offered.set(title="Schedule", xlabel="outcome", ylabel="incentive", xticks=ticks)
    reached.set(title=f"Expected shares, {intervals}", xlabel="outcome", ylabel="share of providers")
    reached.set_xticks([*ticks, places[-1]], [*map(str, ticks), "decline"])
    earned.set(title=f"Expected reward, {intervals}", xlabel="reward", ylim=(len(forecasts) - 0.5, -0.6))
    earned.set_yticks(range(len(forecasts)), list(forecasts), parse_math=False)
    for axes, direction in ((offered, "y"), (reached, "y"), (earned, "x")):
        axes.grid(axis=direction, alpha=0.3)
        axes.set_axisbelow(True)
    return figure
