"""Drawing a picture: as a PNG with a title, and for a paper as a PDF with none."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from incentive_env.agents.reporting.curves import IN_TRAINING, Curve, Owner, Picture, nearly_best
from incentive_env.model.arguments import Arguments

_WIDTH = 10  # inches
_TITLE_LINE = 0.17  # inches
_TITLE_WIDTH, _LEGEND_WIDTH = 150, 36  # characters
_MOST_PANELS, _MOST_OUTCOME_LINES, _MOST_MARKED_SHIFTS = 7, 11, 100
_ZOOM = 3  # Regrets that are this many times below the highest get a panel of their own.
_STYLE: Any = {
    "text.parse_math": False,  # Titles and legends hold users' text.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Many journals refuse the default, Type 3.
    # `draw` lays a figure out once, for both files.
    "figure.constrained_layout.use": False,
    "figure.autolayout": False,
    "savefig.bbox": None,
}


def draw(picture: Picture) -> dict[str, bytes]:
    """The two files, by name."""
    drawer = {"learning_curves": _learning_curves, "regret": _regret, "figure2": _papers_figure, "episode": _episode}
    pdf, png = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # Users' text may be in any script.
        figure = drawer[picture.name](picture, [curve for curve in picture.curves if curve.owner.colour is not None])
        ConstrainedLayoutEngine().execute(figure)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        # The title goes above the figure's edge, so that nothing has to move. A legend would follow that edge.
        for legend in figure.legends:
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        lines = [*textwrap.wrap(picture.variant.description, _TITLE_WIDTH, max_lines=4), picture.caption]
        figure.text(0.01, 1, "\n".join(lines), verticalalignment="bottom", fontsize="small", color="0.3")
        with_title = Bbox.from_bounds(0, 0, _WIDTH, figure.get_figheight() + _TITLE_LINE * len(lines) + 0.05)
        figure.savefig(png, format="png", dpi=110, bbox_inches=with_title)
    return {f"{picture.name}.png": png.getvalue(), f"{picture.name}.pdf": pdf.getvalue()}


def _learning_curves(picture: Picture, curves: list[Curve]) -> Figure:
    """Validation markets and the scored ones are different samples, so each has a panel and an axis of its own."""
    finals = [curve for curve in curves if not curve.name.endswith(IN_TRAINING)]
    trainings = [curve for curve in curves if curve.name.endswith(IN_TRAINING)]
    names = [_wrapped(curve.owner.title) for curve in finals]
    rows = max(name.count("\n") + 1 for name in names) * len(names)
    figure = Figure(figsize=(_WIDTH, max(1 + 0.2 * rows, 4 if trainings else 2.5)))
    if trainings:
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        for curve in trainings:
            _line(left, curve, len(trainings), marker=".")
        left.set(xlabel="training steps", ylabel=trainings[0].name, xlim=(0, None))
        left.xaxis.set_major_formatter(EngFormatter(sep=""))
        left.grid()
    else:
        right = figure.subplots()
    for row, curve in enumerate(finals):
        right.plot(np.ravel(curve.band or ()), [row, row], color=_colour(curve.owner))
        right.plot(curve.values, row, "o", color=_colour(curve.owner), markersize=5)
    right.set_yticks(range(len(names)), names, fontsize="small")
    right.set(xlabel=finals[0].name, ylim=(len(names) - 0.5, -0.5))
    right.yaxis.tick_right()
    right.spines[["left", "right"]].set_visible(False)
    right.locator_params("x", nbins=5)
    right.grid()
    return figure


def _regret(picture: Picture, curves: list[Curve]) -> Figure:
    """The axes are linear, so a curve flattens only if its agent stops losing."""
    highest = max(curve.values[-1] for curve in curves)
    low = [curve for curve in curves if curve.values[-1] < highest / _ZOOM]
    groups = [curves, low] if any(curve.values[-1] > 0 for curve in low) else [curves]
    figure, keys = Figure(figsize=(_WIDTH, 4)), dict[str, Any]()
    panels = figure.subplots(1, len(groups), squeeze=False)[0]
    for axes, group, label in zip(panels, groups, ("regret so far", "the lower curves, enlarged"), strict=False):
        keys |= {curve.owner.title: _line(axes, curve, len(group)) for curve in group}
        axes.set(xlabel="step", ylabel=label, xlim=(0, None))
        axes.yaxis.set_major_formatter("{x:,.10g}")
        axes.grid()
    if any(curve.band and np.isfinite(curve.band).any() for curve in curves):
        keys["± 1 standard deviation, over markets and seeds"] = panels[0].fill_between([], [], color="0.85", lw=0)
    _legend(figure, keys)
    return figure


def _papers_figure(picture: Picture, curves: list[Curve]) -> Figure:
    """Hermoso and Lopes Cardoso's Figure 2, with a row for each agent."""
    arguments, agents = picture.variant.arguments, _by_owner(curves)
    figure = Figure(figsize=(_WIDTH, 1 + 2.7 * len(agents)))
    rows = figure.subplots(len(agents), 2, sharex=True, sharey="col", squeeze=False)
    outcomes, keys = _outcomes(arguments, _MOST_OUTCOME_LINES), dict[str, Any]()
    for (left, right), (title, (performance, *incentives)) in zip(rows, agents.items(), strict=True):
        _line(left, performance, color="C0", linewidth=1)
        left.axhline(arguments.values[-1], color="0.4", linestyle="--", linewidth=1)
        _write_above(left, "the best outcome's worth", (0.02, arguments.values[-1]), color="0.4", fontsize="small")
        left.update_datalim([(0, 0)])
        left.set_ylabel(f"{_wrapped(title)}\n{performance.name}")
        for outcome, label in outcomes.items():
            colour = matplotlib.colormaps["viridis"](0.92 * outcome / (arguments.outcomes - 1))
            keys[label] = _line(right, incentives[outcome], color=colour, linewidth=1.2)
        right.set_ylabel("incentive")
        left.grid()
        right.grid()
    for axes in rows[-1]:
        axes.set_xlabel("step")
    _legend(figure, keys, "outcome\nworth")
    return figure


def _episode(picture: Picture, curves: list[Curve]) -> Figure:
    """A column for each agent, with a panel for each ladder and then for each outcome."""
    curves = [curve.since(picture.first_step) for curve in curves]
    arguments, agents = picture.variant.arguments, _by_owner(curves)
    ladders = [name for name in ("turnout", "fatigue") if getattr(arguments, name)]
    panels: dict[tuple[str, int | None], str] = {(f"{name} rung", None): f"{name} rung" for name in ladders}
    for k, worth in _outcomes(arguments, _MOST_PANELS).items():
        panels["incentive", k] = f"incentive for\nthe outcome\nworth {worth}"
    steps = "step" if picture.first_step == 1 else f"step (the end of an episode of {arguments.horizon:,})"
    figure, keys = Figure(figsize=(_WIDTH, max(1.2 + 0.85 * len(panels), 4))), dict[str, Any]()
    columns = figure.subplots(len(panels), len(agents), sharex=True, sharey="row", squeeze=False).T
    for column, (title, own) in zip(columns, agents.items(), strict=True):
        found = {(curve.name, curve.outcome): curve for curve in own}
        for axes, (name, outcome) in zip(column, panels, strict=True):
            if best := found.get((f"optimum's {name}", outcome)):
                keys |= _optimum(axes, best, arguments)
            keys["the agent"] = _stairs(axes, found[name, outcome], color="black", linewidth=0.7)
            if 0 < len(picture.shifts) <= _MOST_MARKED_SHIFTS:
                marks = {"transform": axes.get_xaxis_transform(), "color": "#c0392b", "linestyle": ":", "linewidth": 1}
                keys["shift"] = axes.vlines(np.add(picture.shifts, 0.5), 0, 1, **marks)
        column[-1].set(xlabel=steps, xlim=(picture.first_step - 0.5, arguments.horizon + 0.5))
        _write_above(column[0], _wrapped(title), (0.5, 1), xycoords="axes fraction", ha="center", weight="bold")
    for axes, ((_, outcome), label) in zip(columns[0], panels.items(), strict=True):
        low, high = (0, arguments.rungs - 1) if outcome is None else _reach(curves, outcome, arguments)
        axes.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))
        axes.set_ylabel(label, fontsize="small", rotation=0, ha="right", va="center")
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5], integer=outcome is None))
    figure.align_ylabels(columns[0])
    figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=len(keys), fontsize="small")
    return figure


def _reach(curves: list[Curve], outcome: int, arguments: Arguments) -> tuple[float, float]:
    """A range that holds all of an outcome's curves, and enough of the grid that one step of it looks small."""
    least = np.divide(arguments.incentive_range, 4)
    drawn = [np.ravel([curve.values, *(curve.band or ())]) for curve in curves if curve.outcome == outcome]
    incentives = np.concatenate([least, *drawn])
    return incentives.min(), incentives.max()


def _optimum(axes: Axes, curve: Curve, arguments: Arguments) -> dict[str, Any]:
    """Draws one of the optimum's curves, and returns its keys for the legend."""
    if curve.outcome is None:
        return {"the rungs if the optimum plays throughout": _stairs(axes, curve, color="#85c1e9", linewidth=1.5)}
    label = "the optimum, on the agent's rungs" if arguments.has_ladders else "the optimum"
    keys = {label: _stairs(axes, curve, color="#27ae60", linewidth=1.5)}
    if curve.band:
        band = axes.fill_between(curve.steps, *curve.band, step="mid", color="#cdebd6", linewidth=0)
        keys[f"within {nearly_best(arguments):g} of the best reward"] = band
    return keys


def _line(axes: Axes, curve: Curve, among: int = 1, **style: Any) -> Any:
    """The more curves that it is `among`, the fainter its band."""
    style = {"color": _colour(curve.owner)} | style
    if curve.band:
        axes.fill_between(curve.steps, *curve.band, color=style["color"], alpha=min(0.15, 0.75 / among), linewidth=0)
    return axes.plot(curve.steps, curve.values, **style)[0]


def _stairs(axes: Axes, curve: Curve, **style: Any) -> Any:
    return axes.step(curve.steps, curve.values, where="mid", **style)[0]


def _write_above(axes: Axes, text: str, point: tuple[float, float], **style: Any) -> None:
    style = {"xycoords": ("axes fraction", "data")} | style
    axes.annotate(text, point, xytext=(0, 2), textcoords="offset points", va="bottom", **style)


def _colour(owner: Owner) -> Any:
    """The palette's ten dark colours, and then its ten light ones."""
    light, hue = divmod(owner.colour or 0, 10)
    return matplotlib.colormaps["tab20"](2 * hue + light)


def _legend(figure: Figure, keys: Mapping[str, Any], title: str | None = None) -> None:
    # Given as a list, since a line's own label is hidden when it starts with an underscore.
    labels = list(map(_wrapped, keys))
    legend = figure.legend(list(keys.values()), labels, loc="outside right center", title=title, fontsize="small")
    figure.set_figheight(max(figure.get_figheight(), legend.get_window_extent().height / figure.dpi + 0.3))


def _wrapped(label: str) -> str:
    return textwrap.fill(label, _LEGEND_WIDTH, max_lines=5)


def _by_owner(curves: Iterable[Curve]) -> dict[str, list[Curve]]:
    groups: dict[str, list[Curve]] = {}
    for curve in curves:
        groups.setdefault(curve.owner.title, []).append(curve)
    return groups


def _outcomes(arguments: Arguments, most: int) -> dict[int, str]:
    """Up to `most` evenly spread outcomes, from the best down, each labelled with its value."""
    shown = np.linspace(arguments.outcomes - 1, 0, min(arguments.outcomes, most)).round().astype(int).tolist()
    values = arguments.values
    labels = {k: f"{values[k]:,.0f}" if abs(values[k]) >= 100 else f"{values[k]:.3g}" for k in shown}
    are_distinct = len(set(labels.values())) == len(labels)
    return labels if are_distinct else {k: f"{label} (#{k})" for k, label in labels.items()}
