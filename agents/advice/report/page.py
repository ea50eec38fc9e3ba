"""The advice on one page: the verdict, the schedules side by side, the check, and what is assumed."""

import io
import textwrap
import warnings
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from incentive_env.agents.advice.report.advice import Advice
from incentive_env.agents.advice.report.words import Words

_WIDTH, _HEIGHT, _MARGIN = 8.27, 11.69, 0.7  # A4. All lengths are in inches, and heights count from the top.
_BODY = _WIDTH - 2 * _MARGIN
_LETTER_WIDTH, _LINE_HEIGHT = 0.53 / 72, 1.4 / 72  # for each point of a font's size
_COLUMNS = (2.75, 4.1, 5.5, _BODY)  # the right edges of the table's worth and of its schedules
_TOP_MARGIN, _WORTH_ROOM, _CELL_ROOM, _GAP = 0.5, 0.8, 1.25, 0.12
_MOST_ROWS = 12  # of outcomes. More are shown at even intervals.
_OTHER_SCRIPTS = ("Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS", "Nirmala UI", "Noto Sans Devanagari")
_GREY, _FAINT, _MISSED = "#555555", "#cccccc", "#c0392b"
_COLOURS = {"Today": "#444444", "Advice": "#1565c0", "To learn more": "#b26a00", "No incentives": "#888888"}


class _Page:
    """Writes downwards. Nothing that it writes is read as mathematics."""

    def __init__(self, height: float) -> None:
        self.figure, self.height, self.top = Figure(figsize=(_WIDTH, height), dpi=300), height, _TOP_MARGIN
        FigureCanvasAgg(self.figure)  # to measure text with, finely enough to agree with the PDF

    def put(self, text: str, left: float, size: float = 9, room: float = _WIDTH, **style: Any) -> None:
        """One line, in smaller letters if it needs more than its `room`."""
        place = ((_MARGIN + left) / _WIDTH, 1 - (self.top + size / 72) / self.height)
        line = self.figure.text(*place, text, fontsize=size, parse_math=False, **style)
        width = line.get_window_extent().width / self.figure.dpi
        if width > room:
            line.set_fontsize(size * room / width)

    def write(self, text: str, size: float = 9, left: float = 0, **style: Any) -> None:
        letters = (_BODY - left) / (_LETTER_WIDTH * size) * (0.87 if "weight" in style else 1)
        for line in textwrap.wrap(text, int(letters), break_on_hyphens=False):
            self.put(line, left, size, room=_BODY - left, **style)
            self.top += _LINE_HEIGHT * size

    def heading(self, text: str) -> None:
        self.top += 0.14
        self.write(text, 10, weight="bold")

    def rule(self) -> None:
        ends, height = (_MARGIN / _WIDTH, 1 - _MARGIN / _WIDTH), 1 - (self.top + 0.02) / self.height
        self.figure.add_artist(Line2D(ends, (height, height), color=_FAINT, linewidth=0.8))
        self.top += 0.07

    def axes(self, left: float, height: float) -> Axes:
        self.top += height + 0.08
        axes = self.figure.add_axes(
            ((_MARGIN + left) / _WIDTH, 1 - self.top / self.height, (_BODY - left) / _WIDTH, height / self.height)
        )
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(labelsize=8, length=0)
        self.top += 0.2
        return axes


def page_as_pdf(advice: Advice) -> bytes:
    file = io.BytesIO()
    # The user's own settings might send text through TeX. Type 42 keeps it text, to search and copy.
    fonts = ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in get_font_names())]
    with matplotlib.style.context(["default", {"pdf.fonttype": 42, "font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A box stands for a letter that no font has.
        draw_page(advice).savefig(file, format="pdf", metadata={"Title": "Advice on a schedule", "CreationDate": None})
    return file.getvalue()


def draw_page(advice: Advice) -> Figure:
    """A4, or longer where many outcomes and notes need it."""
    page = _filled_page(advice, _HEIGHT)
    needed = page.top + _TOP_MARGIN
    return (page if needed <= _HEIGHT else _filled_page(advice, needed)).figure


def _filled_page(advice: Advice, height: float) -> _Page:
    page, words = _Page(height), Words(advice)
    verdict = words.verdict()
    page.write(verdict.headline, 13, weight="bold")
    page.top += 0.04
    page.write(verdict.meaning, 10)
    page.write(verdict.breach, 10, weight="bold", color=_MISSED)
    page.top += 0.04
    page.write(verdict.detail)
    page.write(words.basis(), color=_GREY)
    page.top += 0.15
    _table(page, words)
    page.heading(f"What each should earn you per provider, with its {words.intervals}")
    _rewards(page, words)
    page.write(words.unpaid_note(), 8, color=_GREY)
    page.heading("How far the advice is from anything tried")
    page.write(words.distance())
    page.heading("A check on your own records")
    page.write(words.check())
    if advice.trials:
        _trials(page, words)
    page.heading("What this assumes")
    for assumption in words.assumptions():
        page.put("•", 0, 8)
        page.write(assumption, 8, left=0.15)
    return page


def _table(page: _Page, words: Words) -> None:
    advice, offers = words.advice, words.offers()

    def row(label: str, worth: str, cells: list[str], size: float = 9, **style: Any) -> None:
        page.put(label, 0, size, room=_COLUMNS[0] - (_WORTH_ROOM + _GAP) * bool(worth), **style)
        page.put(worth, _COLUMNS[0], size, room=_WORTH_ROOM, horizontalalignment="right", **style)
        for right, title, cell in zip(_COLUMNS[-len(offers) :], offers, cells, strict=True):
            page.put(
                cell, right, size, room=_CELL_ROOM, horizontalalignment="right", **{"color": _COLOURS[title]} | style
            )
        page.top += _LINE_HEIGHT * size

    outcomes = len(words.names)
    shown = np.unique(np.linspace(0, outcomes - 1, min(outcomes, _MOST_ROWS)).round().astype(int))
    values = advice.rules["outcome_values"] or np.linspace(0, 1, outcomes).round(3)
    row(
        "Pay for" if len(shown) == outcomes else f"Pay for {len(shown)} of {outcomes}",
        "Worth",
        list(offers),
        weight="bold",
    )
    page.rule()
    for outcome in shown:
        pay = [words.money(forecast.schedule[outcome]) for forecast in offers.values()]
        row(words.names[outcome], words.money(advice.rules["outcome_weight"] * values[outcome]), pay)
    page.rule()
    rewards = [words.reward(each.reward, each.reward_interval) for each in offers.values()]
    figures = {"Earns you, per provider and round": rewards}
    if advice.rounds:
        figures["You pay out, in all, each round"] = [words.spend(forecast) for forecast in offers.values()]
    for label, estimates in figures.items():
        row(label, "", [mean for mean, _ in estimates], weight="bold")
        row(words.intervals, "", [ends for _, ends in estimates], 8, color=_GREY)
    page.rule()
    page.write('"Earns you" is what a provider\'s outcome is worth to you, less the pay.', 8, color=_GREY)
    for note in words.table_notes():
        page.write(note, 8, color=_GREY)


def _rewards(page: _Page, words: Words) -> None:
    forecasts = words.offers() | {"No incentives": words.advice.unpaid}
    axes = page.axes(1.1, 0.2 * len(forecasts))
    for row, (title, forecast) in enumerate(forecasts.items()):
        axes.plot(forecast.reward_interval, (row, row), color=_COLOURS[title], linewidth=2.5)
        axes.plot(forecast.reward, row, "o", color=_COLOURS[title])
    axes.set_yticks(range(len(forecasts)), list(forecasts))
    axes.set_ylim(len(forecasts) - 0.5, -0.5)
    _label_in_money(axes, "x", words)


def _trials(page: _Page, words: Words) -> None:
    """Each tried schedule's interval, and a mark at what it earned."""
    trials = words.advice.trials
    axes, size = page.axes(1.1, 1.05), 6 if len(trials) <= 40 else 2.5
    places, (forecasts, earned) = np.arange(len(trials)), np.array([(each.forecast, each.earned) for each in trials]).T
    held = np.array([trial.held for trial in trials])
    axes.vlines(places, *np.array([trial.interval for trial in trials]).T, color="#9ec3ea", linewidth=size)
    axes.plot(
        places, forecasts, "_", color=_COLOURS["Advice"], markersize=2 * size, label="forecast, with its interval"
    )
    axes.plot(places[held], earned[held], "o", color="black", markersize=0.7 * size, label="what it earned")
    if not held.all():
        axes.plot(places[~held], earned[~held], "x", color=_MISSED, markersize=6, label="outside the interval")
    axes.set_xlim(-0.6, len(trials) - 0.4)
    labels = [words.schedule(trial.schedule) for trial in trials]
    if len(trials) * max(map(len, labels)) * _LETTER_WIDTH * 8 < _BODY - 1.4:
        axes.set_xticks(places, labels, parse_math=False)
    else:
        axes.set_xticks([(len(trials) - 1) / 2], ["the schedules on record, oldest first"])
    _label_in_money(axes, "y", words)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False, fontsize=8)
    page.top += 0.15


def _label_in_money(axes: Axes, direction: str, words: Words) -> None:
    axis = axes.xaxis if direction == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    ticks = [
        tick
        for tick in MaxNLocator(7 if direction == "x" else 5, steps=[1, 2, 5, 10]).tick_values(low, high)
        if low <= tick <= high
    ]
    axis.set_ticks(ticks, [words.money(round(tick, 10)) for tick in ticks], parse_math=False)
    axis.grid(color=_FAINT, linewidth=0.5)
    axes.set_axisbelow(True)
