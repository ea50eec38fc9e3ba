"""A run's pictures, for one variant."""

import io
import textwrap
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from incentive_env.agents.episodes import has_optimum, stretches
from incentive_env.agents.evaluation.play import AVERAGED_RUNS
from incentive_env.agents.reporting.entries import Variant
from incentive_env.agents.reporting.summary import Summary, ranked
from incentive_env.env import IncentiveEnv
from incentive_env.model.schedules import even_outcomes

NEARLY_BEST = 0.005  # in reward: the schedules that the optimum's range takes in

_LEGEND_WIDTH = 45  # characters
_MOST_INCHES = 40
_MOST_PANELS = 7
_MOST_MARKED_SHIFTS = 100
_STYLE: Any = {
    "text.parse_math": False,  # Titles and legends hold users' text.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def draw_pictures(variant: Variant, group: list[Summary]) -> dict[str, bytes]:
    """Each picture as a PNG, by its file's name."""
    learners = [summary for summary in ranked(group) if summary.is_learner] or ranked(group)
    papers_learner = next((summary for summary in learners if summary.entry.agent == "tabular"), learners[0])
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # Users' text may be in any script.
        figures = {"learning_curves": _learning_curves(group), "figure2": _papers_figure(papers_learner)}
        if has_optimum(variant.arguments):
            figures |= {"regret": _regret(group), "episode": _episode(variant, learners[0])}
        return {f"{name}.png": _png(figure, variant.title) for name, figure in figures.items()}


def _png(figure: Figure, title: str) -> bytes:
    figure.suptitle(title, x=0.01, horizontalalignment="left", fontsize="small", color="0.4")
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def _colour(index: int) -> Any:
    """The palette's ten dark colours, and then its ten light ones."""
    return matplotlib.colormaps["tab20"]((2 * index + index // 10) % 20)


def _legend(figure: Figure, lines: list[Any], labels: list[str], title: str | None = None) -> None:
    wrapped = [textwrap.fill(label, _LEGEND_WIDTH) for label in labels]
    # Given as a list, since a line's own label is hidden when it starts with an underscore.
    legend = figure.legend(lines, wrapped, loc="outside right center", title=title, fontsize="small")
    needed = legend.get_window_extent().height / figure.dpi + 0.3
    figure.set_figheight(min(max(figure.get_figheight(), needed), _MOST_INCHES))


def _band(axes: Axes, steps: np.ndarray, runs: np.ndarray, **style: Any) -> Any:
    """The mean over seeds, and their range."""
    axes.fill_between(steps, runs.min(axis=0), runs.max(axis=0), color=style["color"], alpha=0.2, linewidth=0)
    return axes.plot(steps, runs.mean(axis=0), **style)[0]


def _learning_curves(group: list[Summary]) -> Figure:
    figure = Figure(figsize=(8.5, 4.5))
    axes, lines = figure.subplots(), []
    name, column = ("reward", 2) if np.isnan(group[0].score.value) else ("score", 1)
    for index, summary in enumerate(group):
        curves = [result.learning_curve for result in summary.results.values()]
        if points := min(map(len, curves)):
            runs = np.array([curve[:points, column] for curve in curves])
            lines.append(_band(axes, curves[0][:points, 0], runs, color=_colour(index), marker="."))
        else:
            lines.append(axes.axhline(summary.stacked(name).mean(), color=_colour(index), linestyle="--", linewidth=1))
    axes.set(title=f"Solid: {name} on validation markets. Dashed: no training, on held-out markets")
    axes.title.set_fontsize("medium")
    axes.set(xlabel="training steps", ylabel=name, xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(figure, lines, [summary.entry.title + " (cold)" * summary.started_cold for summary in group])
    return figure


def _regret(group: list[Summary]) -> Figure:
    figure = Figure(figsize=(8.5, 4.5))
    axes = figure.subplots()
    lines = [
        _band(axes, summary.stacked("steps")[0], summary.stacked("regret_curve"), color=_colour(index))
        for index, summary in enumerate(group)
    ]
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(title="Regret over an episode", xlabel="step", ylabel="regret so far", ylim=(-0.05, None))
    _legend(figure, lines, [summary.entry.title for summary in group])
    return figure


def _papers_figure(summary: Summary) -> Figure:
    """Hermoso and Lopes Cardoso's Figure 2."""
    played = next(iter(summary.results.values())).evaluation
    figure = Figure(figsize=(10, 4))
    left, right = figure.subplots(1, 2)
    left.plot(played.steps, played.performance_curve, linewidth=1)
    left.axhline(1, color="0.4", linestyle="--", linewidth=1)
    runs = min(AVERAGED_RUNS, len(played.regrets))
    left.set(xlabel="step", ylim=(0, 1.03))
    left.set_title(textwrap.fill(f"{summary.entry.title}, mean of {runs} run(s)", _LEGEND_WIDTH))
    left.set_ylabel("performance (1 is the standard)")
    shown = _spread(played.schedule_curve.shape[1], 11)[::-1]
    colours = matplotlib.colormaps["viridis"]
    lines = [right.plot(played.steps, played.schedule_curve[:, k], color=colours(0.92 * x))[0] for k, x in shown]
    right.set(title="Incentive for each outcome", xlabel="step", ylabel="incentive")
    _legend(figure, lines, [f"{x:.2f}" for _, x in shown], "outcome")
    return figure


def _episode(variant: Variant, summary: Summary) -> Figure:
    played = next(iter(summary.results.values())).evaluation
    env = IncentiveEnv.of(variant.arguments)
    markets = stretches(env, int(played.market_seeds[0]), stride=int(played.steps[0]))
    optima, lengths = zip(*((market.optimum(NEARLY_BEST), length) for market, length in markets), strict=True)
    edges = np.cumsum([0, *lengths]) + 0.5
    shown = _spread(variant.arguments.outcomes, _MOST_PANELS)[::-1]
    figure = Figure(figsize=(10, 1.4 + 0.95 * len(shown)))
    panels = figure.subplots(len(shown), sharex=True, sharey=True)
    for axes, (k, outcome) in zip(panels, shown, strict=True):
        lowest, highest, best = np.array([(o.lowest[k], o.highest[k], o.schedule[k]) for o in optima]).T
        keys = {
            f"within {NEARLY_BEST} of the best": axes.stairs(
                highest, edges, baseline=lowest, fill=True, color="#c7e3c7"
            ),
            "optimum": axes.stairs(best, edges, baseline=None, color="#1e8449"),
            summary.entry.title: axes.step(played.steps, played.first_schedules[:, k], "k", where="mid", lw=0.7)[0],
        }
        for shift in edges[1:-1] if len(edges) <= _MOST_MARKED_SHIFTS else ():
            keys["shift"] = axes.axvline(shift, color="#c0392b", linestyle=":", linewidth=1)
        axes.set_ylabel(f"{outcome:.2f}", rotation=0, labelpad=18)
        axes.grid(False)
    panels[0].set(title="The incentive for each outcome, in the first held-out market")
    panels[-1].set(xlabel="step", xlim=edges[[0, -1]], ylim=np.add(variant.arguments.incentive_range, (-0.08, 0.08)))
    figure.supylabel("outcome, and its incentive", fontsize="medium")
    _legend(figure, list(keys.values()), list(keys))
    return figure


def _spread(outcomes: int, most: int) -> list[tuple[int, float]]:
    """Up to `most` evenly spread outcomes, by index and value."""
    values = even_outcomes(outcomes)
    return [(k, values[k]) for k in np.linspace(0, outcomes - 1, min(outcomes, most)).round().astype(int)]
