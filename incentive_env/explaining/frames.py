"""A picture of a market's last round."""

import math
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

FINE, BONUS, SHARE, ABSENT = "#c0392b", "#1e8449", "#2166ac", "#d5d8dc"

_MOST_DOTS, _MOST_TICKS, _MOST_MARKERS = 400, 7, 30
_drawing = threading.Lock()  # Environments of the same layout share a figure.


class Layout(NamedTuple):
    window: int
    outcome_values: tuple[float, ...]
    incentive_range: tuple[float, float]
    providers: int  # 0 where all are always present
    draws_arrivals: bool


def draw_frame(layout: Layout, step: int, schedule: np.ndarray, shares: np.ndarray, present: int) -> np.ndarray:
    """An RGB image of the schedule, of `shares` (rounds x outcomes, oldest first), and of who was present."""
    with _drawing:
        return _screen(layout).draw(step, schedule, shares, present)


def label_outcomes(axes: Axes, values: np.ndarray) -> None:
    """Name the outcomes, which stand at 0, 1, 2 and so on, by what they are worth."""
    ticks = np.unique(np.linspace(0, len(values) - 1, _MOST_TICKS).round().astype(int))
    axes.set_xticks(ticks, [f"{round(value, 2):g}" if abs(value) >= 0.1 else f"{value:.2g}" for value in values[ticks]])
    axes.set(xlabel="outcome, by its worth", xlim=(-0.6, len(values) - 0.4))


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.03 * (high - low or 1)
    return low - margin, high + margin


class _Screen:
    """Axes that are drawn once, since their labels take most of a frame's time, and data drawn over them."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.values = layout, np.array(layout.outcome_values)
        panels = 4 if layout.providers else 3
        figure = Figure(figsize=(3.2 * panels, 3.2), dpi=100)
        figure.subplots_adjust(left=0.21 / panels, right=0.98, bottom=0.16, top=0.8, wspace=0.3)
        self.canvas = FigureCanvasAgg(figure)
        offered, reached, recent, *crowd = figure.subplots(1, panels)
        offered.set(title="Schedule", ylabel="incentive", ylim=_padded(*layout.incentive_range))
        offered.axhline(0, color="black", linewidth=0.8)
        reached.set(title="Providers at each outcome", ylabel="share", ylim=(0, 1.03))
        for axes in (offered, reached):
            label_outcomes(axes, self.values)
            axes.tick_params(axis="x", labelsize="small")
        recent.set(title="Recent performance", xlabel="rounds ago", ylabel="mean outcome")
        recent.set(xlim=(layout.window - 0.5, -0.5), ylim=_padded(min(self.values[0], 0), max(self.values[-1], 0)))
        recent.locator_params(axis="x", integer=True, min_n_ticks=1)
        for axes in (offered, reached, recent):
            axes.grid(axis="y", alpha=0.3)
        self.incentives, self.shares = PolyCollection([]), PolyCollection([], facecolors=SHARE)
        offered.add_collection(self.incentives, autolim=False)
        reached.add_collection(self.shares, autolim=False)
        (self.performance,) = recent.plot([], [], marker="o" if layout.window <= _MOST_MARKERS else None, color=SHARE)
        self.caption = figure.text(0.21 / panels, 0.92, "", fontsize=12)
        self.artists = [self.incentives, self.shares, self.performance, self.caption]
        if crowd:
            self._add_dots(crowd[0])
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(figure.bbox)

    def draw(self, step: int, schedule: np.ndarray, shares: np.ndarray, present: int) -> np.ndarray:
        performance, idle = shares @ self.values, 1 - shares[-1].sum()
        self.incentives.set_verts(_bars(schedule))
        self.incentives.set_facecolor([FINE if incentive < 0 else BONUS for incentive in schedule])
        self.shares.set_verts(_bars(shares[-1]))
        self.performance.set_data(np.arange(len(shares))[::-1], performance)
        caption, idlers = [f"step {step}", f"performance {performance[-1]:.2f}"], "declined"
        if providers := self.layout.providers:
            self.present.set_data(*self.dots[:, : math.ceil(self.dots.shape[1] * present / providers)])
            caption.append(f"present {present:,} of {providers:,}")
            if self.layout.draws_arrivals:
                idlers = "declined or absent"
            else:
                idle -= 1 - present / providers
        if idle > 1e-9:
            caption.append(f"{idlers} {idle:.0%}")
        self.caption.set_text("    ".join(caption))
        self.canvas.restore_region(self.background)
        for artist in self.artists:
            self.canvas.figure.draw_artist(artist)
        return np.asarray(self.canvas.buffer_rgba())[..., :3].copy()

    def _add_dots(self, axes: Axes) -> None:
        """A dot for each provider, or for an equal share of very many."""
        count = min(self.layout.providers, _MOST_DOTS)
        side = math.ceil(math.sqrt(count))
        self.dots = np.array(np.divmod(np.arange(count), side)[::-1])
        style: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 100 / max(side, 4)}
        axes.plot(*self.dots, color=ABSENT, **style)
        (self.present,) = axes.plot([], [], color=SHARE, **style)
        axes.set(title="Who is present", xlim=(-0.6, side - 0.4), ylim=(-0.6, side - 0.4), aspect=1)
        axes.set_axis_off()
        self.artists.append(self.present)


def _bars(heights: np.ndarray) -> list[np.ndarray]:
    across = np.arange(len(heights))[:, None] + [-0.4, -0.4, 0.4, 0.4]
    return list(np.stack([across, np.outer(heights, [0, 1, 1, 0])], axis=2))


_screen = lru_cache(maxsize=4)(_Screen)
