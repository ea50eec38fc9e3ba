"""A picture of a market's last round."""

import threading
from functools import lru_cache

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from incentive_env.model.schedules import even_outcomes

_FINE, _BONUS, _SHARE = "#c0392b", "#1e8449", "#2166ac"
_drawing = threading.Lock()  # Environments of the same shape share a figure.


def draw_frame(step: int, schedule: np.ndarray, shares: np.ndarray, incentive_range: tuple[float, float]) -> np.ndarray:
    """An RGB image of the schedule, and of `shares` (rounds x outcomes, oldest first) over the window."""
    with _drawing:
        return _screen(*shares.shape, incentive_range).draw(step, schedule, shares)


class _Screen:
    """Axes that are drawn once, since their labels take most of a frame's time, and data drawn over them."""

    def __init__(self, window: int, outcomes: int, incentive_range: tuple[float, float]) -> None:
        figure = Figure(figsize=(9.6, 3.2), dpi=100)
        figure.subplots_adjust(left=0.07, right=0.98, bottom=0.16, top=0.8, wspace=0.3)
        self.canvas = FigureCanvasAgg(figure)
        offered, reached, recent = figure.subplots(1, 3)
        self.outcomes = even_outcomes(outcomes)
        self.half_width = 0.4 / (outcomes - 1)
        across = {
            "xlabel": "outcome (share of the standard)",
            "xlim": (-1.3 * self.half_width, 1 + 1.3 * self.half_width),
        }
        offered.set(title="Schedule", ylabel="incentive", ylim=np.add(incentive_range, (-0.05, 0.05)), **across)
        offered.axhline(0, color="black", linewidth=0.8)
        reached.set(title="Providers at each outcome", ylabel="share", ylim=(0, 1.03), **across)
        recent.set(title="Recent performance", xlabel="rounds ago", ylabel="mean outcome", ylim=(-0.03, 1.03))
        recent.set_xlim(window - 0.5, -0.5)
        recent.locator_params(axis="x", integer=True, min_n_ticks=1)
        for axes in (offered, reached, recent):
            axes.grid(axis="y", alpha=0.3)
        self.incentives, self.shares = PolyCollection([]), PolyCollection([], facecolors=_SHARE)
        offered.add_collection(self.incentives, autolim=False)
        reached.add_collection(self.shares, autolim=False)
        (self.performance,) = recent.plot([], [], marker="o" if window <= 30 else None, color=_SHARE)
        self.caption = figure.text(0.07, 0.92, "", fontsize=12)
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(figure.bbox)

    def draw(self, step: int, schedule: np.ndarray, shares: np.ndarray) -> np.ndarray:
        performance, declined = shares @ self.outcomes, 1 - shares[-1].sum()
        self.incentives.set_verts(self._bars(schedule))
        self.incentives.set_facecolor([_FINE if incentive < 0 else _BONUS for incentive in schedule])
        self.shares.set_verts(self._bars(shares[-1]))
        self.performance.set_data(np.arange(len(shares))[::-1], performance)
        caption = f"step {step}    performance {performance[-1]:.2f}"
        self.caption.set_text(caption + (f"    declined {declined:.0%}" if declined > 1e-9 else ""))
        self.canvas.restore_region(self.background)
        for artist in (self.incentives, self.shares, self.performance, self.caption):
            self.canvas.figure.draw_artist(artist)
        return np.asarray(self.canvas.buffer_rgba())[..., :3].copy()

    def _bars(self, heights: np.ndarray) -> list[np.ndarray]:
        across = self.outcomes[:, None] + self.half_width * np.array([-1, -1, 1, 1])
        return list(np.stack([across, np.outer(heights, [0, 1, 1, 0])], axis=2))


_screen = lru_cache(maxsize=4)(_Screen)
