"""The paper's Figures 1 to 8, and the picture of a fit. This is the only module that needs matplotlib."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import norm

from incentive_env.rom.cases import LENGTH_SCALES, SEARCHERS, Case
from incentive_env.rom.paper.reproduction import FIGURE_3_READINGS, FIGURE_7_EFFORTS, PAPER_TERMS, Study
from incentive_env.rom.validation import Validation
from incentive_env.support.storage import StrPath, written_whole

Studies = Mapping[Case, Study]

_REDUCED_CASES = [Case(searcher, scale) for scale, searcher in product(PAPER_TERMS, reversed(SEARCHERS))]
_LINES = {"skillful": "-", "naive": "--"}


def save_figure(figure: Figure, path: StrPath) -> None:
    with written_whole(path) as file:
        figure.savefig(file, format="png", dpi=100)


def fit_figure(validation: Validation, name: str) -> Figure:
    """Held-out paths beside the model's, and the distance between them at each effort."""
    figure, (data, model, distance) = _panels(f"{name}: held-out paths and the model", 1, 3)
    model.sharey(data)
    _draw_paths(data, validation.held_out, f"{len(validation.held_out):,} held-out paths")
    _draw_paths(model, validation.default.paths, f"Model (terms: {validation.model.n_terms})")
    data.legend(loc="lower right")
    for label, errors in validation.by_name().items():
        distance.plot(_efforts(errors.ks), errors.ks, ".-", label=label)
    _label_efforts(distance, "KS distance", "Distance from the held-out paths")
    distance.set_ylim(bottom=0)
    distance.legend()
    return figure


def _simulated_paths(searcher: str, studies: Studies) -> Figure:
    figure, panels = _panels(f"Simulated quality of the {searcher} searcher", 1, 3, sharey=True)
    for axes, scale in zip(panels, LENGTH_SCALES, strict=False):
        _draw_paths(axes, studies[Case(searcher, scale)].paths, f"length scale {scale}")
    panels[0].legend(loc="lower right")
    return figure


def _mean_quality(studies: Studies) -> Figure:
    figure, panels = _panels("Mean quality, by task complexity", 1, 2, width=5.2, height=4, sharey=True)
    for axes, searcher in zip(panels, reversed(SEARCHERS), strict=True):
        for index, scale in enumerate(LENGTH_SCALES):
            study, colour = studies[Case(searcher, scale)], f"C{index}"
            mean, readings = study.paths.mean(axis=0), FIGURE_3_READINGS[study.case]
            axes.plot(_efforts(mean), mean, color=colour, label=f"length scale {scale}")
            axes.plot(_efforts(study.figure_mean), study.figure_mean, "--", color=colour, linewidth=1)
            axes.plot([effort + 1 for effort in readings], list(readings.values()), "o", color=colour, markersize=5)
        _label_efforts(axes, "quality", searcher)
    panels[0].legend(loc="lower right")
    keys = {"-": "exact tasks", "--": "95% of the spectrum", "o": "read from the paper's figure"}
    handles = [panels[1].plot([], [], style, color="0.3")[0] for style in keys]
    panels[1].legend(handles, keys.values(), loc="lower right")
    return figure


def _coefficient_densities(scale: float, studies: Studies) -> Figure:
    models = {searcher: studies[Case(searcher, scale)].validation.model for searcher in _LINES}
    terms = max(model.n_terms for model in models.values())
    figure, panels = _panels(f"Densities of the coefficients at length scale {scale}", 1, terms, width=2.8, sharey=True)
    values = np.linspace(-4, 4, 401)
    for term, axes in enumerate(panels):
        axes.fill_between(values, norm.pdf(values), color="0.88", label="normal")
        for searcher, model in models.items():
            if term < model.n_terms:
                weights, means, spreads = model.mixtures[term]
                used = weights > 0
                density = norm.pdf(values[:, None], means[used], spreads[used]) @ weights[used]
                axes.plot(values, density, _LINES[searcher], label=searcher)
        axes.set_xlabel(f"coefficient {term + 1}")
    panels[0].set_ylabel("density")
    panels[0].legend()
    return figure


def _eigenpairs(studies: Studies) -> Figure:
    figure, panels = _panels("Eigenvalues, and the first three eigenfunctions", 1, 4)
    for case in _REDUCED_CASES:
        model, line = studies[case].validation.model, _LINES[case.searcher]
        colour = f"C{LENGTH_SCALES.index(case.length_scale)}"
        panels[0].semilogy(_efforts(model.eigenvalues), model.eigenvalues, f"o{line}", color=colour, label=_title(case))
        for term, (axes, values) in enumerate(zip(panels[1:], model.eigenfunctions, strict=False)):
            # The sign of an eigenfunction is arbitrary: start them all on the same side.
            axes.plot(_efforts(values), values * np.sign(values[0]), line, color=colour)
            _label_efforts(axes, "", f"eigenfunction {term + 1}")
    panels[0].set(xlabel="term", title="eigenvalues", xticks=range(1, max(PAPER_TERMS.values()) + 1))
    panels[0].legend(fontsize="small")
    return figure


def _distributions(studies: Studies) -> Figure:
    figure, panels = _panels("Quality: the published model against held-out paths", 2, 4, height=2.8, sharex=True)
    for axes, (effort, case) in zip(panels, product(FIGURE_7_EFFORTS, _REDUCED_CASES), strict=True):
        validation, bins = studies[case].validation, np.linspace(1.5, 6.5, 51).tolist()
        axes.hist(validation.held_out[:, effort - 1], bins, density=True, color="0.8", label="held out")
        axes.hist(validation.raw.paths[:, effort - 1], bins, density=True, histtype="step", label="model")
        distance = validation.raw.ks[effort - 1]
        axes.set(title=_title(case), xlabel=f"quality at effort {effort} (KS {distance:.3f})", ylabel="density")
    panels[0].legend(loc="upper left")
    return figure


def _model_paths(studies: Studies) -> Figure:
    figure, panels = _panels("Samples of the published model (above) and the default (below)", 2, 4, sharey=True)
    for above, below, case in zip(panels, panels[4:], _REDUCED_CASES, strict=False):
        _draw_paths(above, studies[case].validation.raw.paths, _title(case))
        _draw_paths(below, studies[case].validation.default.paths, _title(case))
    panels[0].legend(loc="lower right")
    return figure


PAPER_FIGURES: dict[int, Callable[[Studies], Figure]] = {
    1: partial(_simulated_paths, "skillful"),
    2: partial(_simulated_paths, "naive"),
    3: _mean_quality,
    4: partial(_coefficient_densities, 0.01),
    5: partial(_coefficient_densities, 0.05),
    6: _eigenpairs,
    7: _distributions,
    8: _model_paths,
}


def _panels(
    title: str, rows: int, columns: int, width: float = 3.7, height: float = 3.3, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    figure.suptitle(title, parse_math=False, usetex=False)  # A title may hold the name of a user's file.
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def _draw_paths(axes: Axes, paths: np.ndarray, title: str) -> None:
    efforts = _efforts(paths[0])
    low, high = np.quantile(paths, [0.025, 0.975], axis=0)
    axes.fill_between(efforts, low, high, color="0.88", label="95% of paths")
    axes.plot(efforts, paths[:3].T, linewidth=1)
    axes.plot(efforts, paths.mean(axis=0), color="black", label="mean")
    _label_efforts(axes, "quality", title)


def _label_efforts(axes: Axes, quantity: str, title: str) -> None:
    axes.set(xlabel="effort (evaluations)", ylabel=quantity, title=title)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def _efforts(values: np.ndarray) -> np.ndarray:
    return np.arange(1, len(values) + 1)


def _title(case: Case) -> str:
    return f"{case.searcher}, length scale {case.length_scale}"
