"""A picture of forecasts: the schedules, the shares that each should give, and its reward."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from incentive_env.agents.advice.forecast import Forecast, figure
from incentive_env.agents.advice.report.labels import shortened

_MOST_TICKS, _LONGEST_TICK = 10, 14
_LEVEL_TICKS = 32  # characters that fit side by side under a panel


def draw_forecasts(forecasts: Mapping[str, Forecast], names: Sequence[str]) -> Figure:
    """Each schedule has one colour, and the panel of rewards names them. `names` are the outcomes', if any."""
    picture = Figure(figsize=(12, 3.6), dpi=110, layout="constrained")
    offered, reached, earned = picture.subplots(1, 3, width_ratios=(3, 4, 3))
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
            f"{figure(forecast.reward)} ({figure(low)} to {figure(high)})",
            (0.5, row - 0.18),
            xycoords=earned.get_yaxis_transform(),
            horizontalalignment="center",
            color=colour,
        )
    intervals = f"{100 * first.confidence:g}% intervals"
    offered.set(title="Schedule", xlabel="outcome", ylabel="incentive")
    labels = [shortened(names[tick], _LONGEST_TICK) if names else str(tick) for tick in ticks]
    slant = {"rotation": 30, "horizontalalignment": "right"} if sum(map(len, labels)) > _LEVEL_TICKS else {}
    offered.set_xticks(ticks, labels, parse_math=False, **slant)
    reached.set(title=f"Expected shares, {intervals}", xlabel="outcome", ylabel="share of providers")
    reached.set_xticks([*ticks, places[-1]], [*labels, "decline"], parse_math=False, **slant)
    earned.set(title=f"Expected reward, {intervals}", xlabel="reward", ylim=(len(forecasts) - 0.5, -0.6))
    earned.set_yticks(range(len(forecasts)), list(forecasts), parse_math=False)
    for axes, direction in ((offered, "y"), (reached, "y"), (earned, "x")):
        axes.grid(axis=direction, alpha=0.3)
        axes.set_axisbelow(True)
    return picture
