"""Read past rounds from a CSV file, and print the schedule to offer next.

    python examples/next_schedule.py examples/past_rounds.csv

docs/surrogate.md describes the file, and what the advice assumes.
"""

import argparse
import sys

from incentive_env.agents import Advisor, Forecast, read_history


def describe(title: str, forecast: Forecast) -> str:
    low, high = forecast.reward_interval
    return (
        f"{title}: {' '.join(f'{incentive:g}' for incentive in forecast.schedule)}\n"
        f"  expected reward {forecast.reward:.3f}, {forecast.confidence:.0%} interval {low:.3f} to {high:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Print the schedule to offer next.", argument_default=argparse.SUPPRESS
    )
    parser.add_argument("history", help="a CSV file with a row for each past round, oldest first")
    parser.add_argument("--outcomes", type=int, help="by default, as many as the file has columns for")
    parser.add_argument("--incentive-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: -1 1")
    parser.add_argument("--resolution", type=float, help="the step between incentives (default: 0.1)")
    parser.add_argument("--outcome-weight", type=float, help="what the top outcome is worth (default: 1)")
    parser.add_argument("--cost-weight", type=float, help="what an incentive of 1 costs (default: 0.5)")
    parser.add_argument("--payment", help="absolute (the default), or signed if fines are income")
    parser.add_argument("--picture", metavar="FILE", help="also draw the forecasts, as a .png, .pdf or .svg")
    rules = vars(parser.parse_args())
    path, picture = rules.pop("history"), rules.pop("picture", None)
    try:
        history = read_history(path)
        if outcomes := history.schedules.shape[1]:
            rules.setdefault("outcomes", outcomes)
        advisor = Advisor(**rules)
        advisor.tell_history(history)
        print(f"Rounds read: {advisor.rounds}. Shifts in the market noticed: {advisor.shifts}.")
        print(describe("Offer next", advisor.predict(advisor.ask())))
        print(describe("If this is the last round", advisor.predict(advisor.best())))
        if picture:
            advisor.plot().savefig(picture)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
