"""The tables that end a run."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from incentive_env.agents.episodes import known_obstacle
from incentive_env.agents.evaluation.scores import LEAST_MARKETS
from incentive_env.agents.reporting.entries import Variant
from incentive_env.agents.reporting.summary import Estimate, Summaries, Summary, leads, ranked
from incentive_env.model.arguments import Arguments


def report(summaries: Summaries, seeds: int, episodes: int, split: str) -> Iterator[RenderableType]:
    for variant, group in summaries.items():
        yield Text(f"\n{variant.description}: {seeds} seed(s), {episodes} {split} market(s)", "bold")
        yield _scores(group, variant.arguments)
        if len(group) > 1:
            yield _leads(group, variant.arguments)
        yield from map(Text, _notes(variant, group))
    yield Text("")
    if any(group[0].has_regrets for group in summaries.values()):
        yield Text("A score is 0 for no incentives, and 1 for the optimum at every step.")
    yield Text("final: in the last tenth of the steps. perf.: performance, the mean outcome.")
    if episodes < LEAST_MARKETS:
        yield Text(f"There are too few markets for intervals: they need --episodes {LEAST_MARKETS} or more.")
    elif seeds == 1:
        yield Text("Brackets hold 95% intervals. With one seed, they leave out how much training varies.")
    else:
        yield Text("Brackets hold 95% intervals.")


def decimals(figure: str, arguments: Arguments) -> int:
    """How many to print. Money keeps as many digits whatever its unit."""
    if figure == "score":
        return 3
    scale = math.floor(math.log10(arguments.stakes or 1))
    return max((1 if figure == "regret" else 3) - scale, 0)


def _scores(group: list[Summary], arguments: Arguments) -> Table:
    with_regrets, money = group[0].has_regrets, decimals("reward", arguments)
    headings = ("score", "final\nscore", "regret") if with_regrets else ("reward",)
    table = _table("agent", "training", *headings, "final\nperf.")
    for summary in group:
        if with_regrets:
            regret = _number(summary.regret.value, decimals("regret", arguments))
            cells = [_interval(summary.score, 3), _number(summary.stacked("final_score").mean(), 3), regret]
        else:
            cells = [_interval(summary.reward, money)]
        performance = _number(summary.stacked("final_performance").mean(), money)
        table.add_row(Text(summary.entry.title), _training(summary), *cells, performance)
    return table


def _leads(group: list[Summary], arguments: Arguments) -> Table:
    figure = "reward" if math.isnan(group[0].score.value) else "score"
    table = _table("paired on the same markets", f"difference in {figure}")
    order, pairs = ranked(group), list(pairwise(range(len(group))))
    for (better, worse), lead in zip(pairs, leads(order, pairs)[figure], strict=True):
        titles = f"{order[better].entry.title} - {order[worse].entry.title}"
        table.add_row(Text(titles), _interval(Estimate(*lead), decimals(figure, arguments)))
    return table


def _notes(variant: Variant, group: list[Summary]) -> Iterator[str]:
    if any(summary.started_cold for summary in group):
        yield "cold: it had no training, and paid on each market for what it learned there."
    if variant.arguments.costs is not None or variant.arguments.population_seed is not None:
        yield "The providers were seen in training: `costs` or `population_seed` makes them the same in every market."
    if not group[0].has_regrets:
        obstacle = known_obstacle(variant.arguments) or "this grid is too large for the exact optimum"
        yield f"There are rewards but no regret, score or oracle: {obstacle}."
    elif math.isnan(group[0].score.value):
        yield "Scores are blank: offering no incentives is already the best schedule here."
    for summary in group:
        if len(summary.results) < summary.entry.seeds:
            yield f"{summary.entry.title} has finished only {len(summary.results)} of its seeds."


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold", min_width=9)
    for name in others:
        table.add_column(name, justify="right", no_wrap=True)
    return table


def _training(summary: Summary) -> str:
    if summary.started_cold:
        return "cold"
    seconds = fmean(result.train_seconds for result in summary.results.values())
    return f"{summary.train_steps:,} in {seconds:.0f} s" if summary.train_steps else "-"


def _number(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:z.{digits}f}"


def _interval(estimate: Estimate, digits: int) -> str:
    value, low, high = (_number(number, digits) for number in estimate)
    return f"{value} [{low}, {high}]" if low else value
