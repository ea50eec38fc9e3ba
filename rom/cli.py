"""The `incentive-rom` command."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from incentive_env.rom import checks
from incentive_env.rom.cases import BUNDLE, CASES, PAPER_PATHS
from incentive_env.rom.model import QualityROM
from incentive_env.rom.paper.reproduction import PAPER_EFFORTS, simulate_case, study
from incentive_env.rom.simulation.paths import checked_search, simulate_quality
from incentive_env.rom.validation import MIN_VALIDATED_PATHS, validate
from incentive_env.support.checks import named, positive_share
from incentive_env.support.command import UserError, checking_input, run_command
from incentive_env.support.csv_files import write_csv
from incentive_env.support.spreadsheet import read_table

app = typer.Typer(
    help="The quality that a given effort delivers, after Safarkhani, Bilionis and Panchal.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the outputs of an earlier run.")]
PathsPerCase = Annotated[int, typer.Option(min=MIN_VALIDATED_PATHS, max=500_000, help="Paths in each case.")]

_REPRODUCTION_TABLES = {
    "Beside the paper": {
        "terms": "terms",
        "paper_terms": "paper",
        "figure_3_at_5": "Fig. 3 at 5",
        "paper_figure_3_at_5": "paper",
        "figure_3_at_40": "Fig. 3 at 40",
        "paper_figure_3_at_40": "paper",
    },
    "Against the held-out fifth of the paths": {
        "worst_ks": "worst KS",
        "correlation_error": "corr. error",
        "falling": "share falling",
        "raw_ks_20": "raw KS at 20",
        "raw_ks_40": "raw KS at 40",
        "raw_correlation_error": "raw corr. error",
        "raw_falling": "raw share falling",
    },
}


@app.command()
def reproduce(
    out: Annotated[Path, typer.Option(help="The folder for results.csv and the figures.")] = Path("runs/quality"),
    paths: PathsPerCase = PAPER_PATHS,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Reproduce the paper: its eight cases, its 80/20 validation, and its Figures 1 to 8."""
    from incentive_env.rom.paper.figures import PAPER_FIGURES, save_figure  # matplotlib would slow --help.

    results = out / "results.csv"
    pictures = {number: out / f"figure-{number}.png" for number in PAPER_FIGURES}
    _check_outputs([results, *pictures.values()], overwrite)
    with _progress_bars() as bars:
        studies = {case: study(case, paths, seed, _bar(bars, case.name)) for case in CASES}
        summaries = {case.name: each.summary() for case, each in studies.items()}
        write_csv(results, map(_rounded, summaries.values()))
        for number in bars.track(pictures, description="figures"):
            save_figure(PAPER_FIGURES[number](studies), pictures[number])
    for title, columns in _REPRODUCTION_TABLES.items():
        rows = [[name, *(summary[column] for column in columns)] for name, summary in summaries.items()]
        _print_table(title, list(columns.values()), rows)
    print(f"Wrote results.csv and figure-1.png to figure-8.png in {out}")


@app.command()
def fit(
    file: Annotated[
        Path | None, typer.Argument(help="Your own paths, as CSV or .npy: a row per path, a column per effort.")
    ] = None,
    searcher: Annotated[str | None, typer.Option(help="Simulate a case instead: naive or skillful.")] = None,
    length_scale: Annotated[float | None, typer.Option(help="Of simulated tasks; shorter is more complex.")] = None,
    paths: Annotated[
        int | None, typer.Option(min=MIN_VALIDATED_PATHS, help="Paths to simulate.", show_default=str(PAPER_PATHS))
    ] = None,
    efforts: Annotated[
        int | None, typer.Option(help="Evaluations in a simulated path.", show_default=str(PAPER_EFFORTS))
    ] = None,
    task_energy: Annotated[
        float | None, typer.Option(help="The share of the GP's spectrum in simulated tasks.", show_default="1")
    ] = None,
    energy: Annotated[float, typer.Option(help="The share of the variance that the terms must hold.")] = 0.9,
    out: Annotated[
        Path | None, typer.Option(help="The model's .npz file.", show_default="named after the file or the case")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model to your own paths or to a new case, save it, and report its error on held-out paths."""
    options = {
        "searcher": searcher,
        "length_scale": length_scale,
        "paths": paths,
        "efforts": efforts,
        "task_energy": task_energy,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if file is not None and given:
        raise UserError(f"--{next(iter(given)).replace('_', '-')} is for a simulated case, and cannot go with a file")
    if file is None and (searcher is None or length_scale is None):
        raise UserError("give a file of paths, or both --searcher and --length-scale")
    name = file.stem if file else f"{searcher}-{length_scale:g}"
    out = out or Path(f"{name}.npz")
    if out.suffix != ".npz":
        raise UserError(f"--out must name a .npz file, not {str(out)!r}")
    picture = out.with_suffix(".png")
    _check_outputs([out, picture], overwrite)

    case: dict[str, Any] = {"paths": PAPER_PATHS, "efforts": PAPER_EFFORTS} | given
    with checking_input():
        named("--energy", positive_share, energy)
        if file is None:
            checked_search(**case)
            checks.check_size("paths", case["paths"], case["efforts"], checks.MAX_FITTED_VALUES)
        else:
            table = read_table(file)
            quality = checks.checked_paths(table.values, MIN_VALIDATED_PATHS, table.lines)

    rng = checks.generator(seed)
    with _progress_bars() as bars:
        if file is None:
            advance = partial(bars.advance, bars.add_task("simulating", total=case["paths"]))
            quality = simulate_quality(**case, seed=rng, progress=advance)
        validation = validate(quality, energy, rng, progress=_bar(bars, "validating on a fifth"))
        model = QualityROM.fit(quality, energy, progress=_bar(bars, "fitting all paths"))
    model.save(out)

    from incentive_env.rom.paper.figures import fit_figure, save_figure

    save_figure(fit_figure(validation, name), picture)
    rows = [[label, each.ks.max(), each.correlation, each.falling] for label, each in validation.by_name().items()]
    title = f"Against {len(validation.held_out):,} held-out paths"
    _print_table(title, ["worst KS", "correlation error", "share falling"], rows)
    print("The training paths' errors are those of chance alone.")
    print(f"Wrote {out} (all {len(quality):,} paths, {model.efforts} efforts, terms: {model.n_terms}) and {picture}")


@app.command()
def bundle(
    out: Annotated[Path, typer.Option(help="The folder for the models.", show_default="the package's own")] = BUNDLE,
    paths: PathsPerCase = PAPER_PATHS,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild the eight models that ship with the package."""
    files = {case: out / f"{case.name}.npz" for case in CASES}
    _check_outputs(files.values(), overwrite)
    with _progress_bars() as bars:
        for case, file in files.items():
            QualityROM.fit(simulate_case(case, paths, seed), progress=_bar(bars, case.name)).save(file)
    print(f"Wrote {len(files)} models in {out}")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    run_command(app, list(arguments) or ["--help"], "incentive-rom")


def _check_outputs(files: Iterable[Path], overwrite: bool) -> None:
    """Refuse before the work, not after it."""
    for file in files:
        if file.is_dir():
            raise UserError(f"{file} is a folder: choose another --out")
        if file.exists() and not overwrite:
            raise UserError(f"{file} exists: choose another --out, or pass --overwrite")
        folder = next(parent for parent in file.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UserError(f"{folder} is not a folder that can be written to: choose another --out")


def _rounded(row: dict[str, Any]) -> dict[str, Any]:
    return {name: f"{cell:.5g}" if isinstance(cell, float) else cell for name, cell in row.items()}


def _progress_bars() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def _bar(bars: Progress, name: str) -> Callable[[float], None]:
    bar = bars.add_task(name, total=1)
    return lambda share: bars.update(bar, completed=share)


def _print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    table.add_column(no_wrap=True)
    for column in columns:
        table.add_column(column, justify="right")
    for row in rows:
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console().print(table)
