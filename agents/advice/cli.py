"""The command `incentive-advise`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from incentive_env.agents.advice.advisor import Advisor
from incentive_env.agents.advice.records.history import read_history
from incentive_env.agents.advice.report.advice import Advice
from incentive_env.agents.advice.report.market_file import MARKET_HEADING, market_config
from incentive_env.agents.advice.report.words import Words
from incentive_env.agents.advice.scheme import read_scheme
from incentive_env.support.command import checking_input, run_command
from incentive_env.support.storage import write_whole

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def advise(
    history: Annotated[
        Path, typer.Argument(metavar="HISTORY.csv", help="A row for each round, or for each provider and round.")
    ],
    scheme: Annotated[
        Path | None,
        typer.Option(metavar="SCHEME.toml", help="The outcomes, their worth, the budget, and the history's columns."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the three files go.")] = Path("advice"),
) -> None:
    """Advise on a schedule from a scheme's own records. Writes advice.pdf, advice.json and market.toml."""
    market = out / "market.toml"
    with checking_input():
        if market.exists() and not market.read_bytes().startswith(MARKET_HEADING.encode()):
            raise ValueError(f"{market} was not written by this command, and would be lost: give another --out")
        rules = read_scheme(scheme) if scheme else {}
        rounds = read_history(history, rules)
        if rounds.schedules.shape[1] and not rules.keys() & {"outcomes", "outcome_values"}:
            rules["outcomes"] = rounds.schedules.shape[1]
        advisor = Advisor(**rules)
        advisor.tell_history(rounds)
        advisor.ask()  # It may find that the scheme needs a range.
    advice = Advice.of(advisor, rounds.last_label)

    from incentive_env.agents.advice.report.page import page_as_pdf  # matplotlib is slow to import

    files = {"advice.pdf": page_as_pdf(advice), "advice.json": advice.as_json().encode()}
    if advisor.rounds:
        files[market.name] = market_config(advisor.market_arguments(), advice).encode()
    else:
        market.unlink(missing_ok=True)  # It would be of other records.
    for name, content in files.items():
        write_whole(out / name, content)
    print(Words(advice).summary())
    print(f"\nWrote {', '.join(files)} in {out}")


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(app, list(sys.argv[1:] if arguments is None else arguments), "incentive-advise")


if __name__ == "__main__":
    main()
