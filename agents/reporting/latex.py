"""A run's summary as a LaTeX table."""

import math

from incentive_env.agents.reporting.summary import Estimate, Summaries, Summary
from incentive_env.agents.reporting.tables import decimals

_HEADINGS = {"score": "score", "regret": "regret per episode", "reward": "reward per step"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        # Braces keep these from joining into a dash, or from being read as part of the line break before them.
        **{character: f"{{{character}}}" for character in "-[*"},
    }
)


def summary_table(summaries: Summaries, split: str) -> bytes:
    """One `tabular`, for `\\input`, with a section for each market of a sweep."""
    with_regrets = any(group[0].has_regrets for group in summaries.values())
    figures = ["score", "regret", "reward"] if with_regrets else ["reward"]
    headings = ["agent", "training steps", *(_HEADINGS[name] for name in figures)]
    lines = [
        *(_comment(group, split) for group in summaries.values()),
        r"% Needs \usepackage{booktabs}. Brackets hold 95% intervals.",
        rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"\toprule",
        _row(headings),
    ]
    for variant, group in summaries.items():
        lines.append(r"\midrule")
        if len(summaries) > 1:
            lines.append(_row([rf"\multicolumn{{{len(headings)}}}{{l}}{{\emph{{{escaped(variant.title)}}}}}"]))
        for summary in group:
            cells = [_interval(getattr(summary, name), decimals(name, variant.arguments)) for name in figures]
            lines.append(_row([escaped(summary.entry.title), _training(summary), *cells]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode()


def escaped(text: str) -> str:
    r"""Users' text, so that LaTeX prints it and runs none of it.

    >>> print(escaped("my_agent, 5% & $1"))
    my\_agent, 5\% \& \$1
    """
    return _one_line(text).translate(_ESCAPES)


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _comment(group: list[Summary], split: str) -> str:
    entry, markets = group[0].entry, len(group[0].first.rewards)
    return _one_line(f"% {entry.variant.description}: {entry.seeds} seed(s), {markets} {split} market(s).")


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _training(summary: Summary) -> str:
    return f"{summary.train_steps:,}" if summary.is_learner else "--"


def _interval(estimate: Estimate, digits: int) -> str:
    if math.isnan(estimate.value):
        return "--"
    value, low, high = (f"{number:z.{digits}f}" for number in estimate)
    return f"${value}$" if math.isnan(estimate.low) else rf"${value}$ {{\footnotesize $[{low}, {high}]$}}"
