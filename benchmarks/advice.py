"""The tables of docs/advice.md: how `Advisor` does on logged rounds, on real workers, and at reading a large file.

    python benchmarks/advice.py [--histories N] [--tuning] [--workers FILE]

FILE counts the workers of DellaVigna and Pope's experiment. Its header is `cents_per_100_points` and then the bands of
points, such as `0-499`, and it has a row for each piece rate.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from advice_histories import KINDS, Kind, Scheme

from incentive_env import Market
from incentive_env.agents import Advisor, read_history

FIRST_TEST_SEED = 3000  # The constants were set on lower ones.
WORSE = 0.02  # of the top outcome's worth
FITTED_MARKETS = 3  # of each kind's histories


def advised(scheme: Scheme) -> Advisor:
    advisor = Advisor(outcomes=scheme.outcomes, **scheme.kind.rules)
    advisor.tell_many(scheme.schedules, scheme.counts)
    return advisor


def judged(scheme: Scheme, advisor: Advisor) -> dict[str, float]:
    best, zero, top = advisor.predict(advisor.best()), advisor.predict(np.zeros(scheme.outcomes)), scheme.values[-1]
    low, high = scheme.kind.rules.get("incentive_range", (-1, 1))
    budget = scheme.kind.rules.get("budget", np.inf)
    logged = np.unique(scheme.schedules, axis=0)
    allowed = [each for each in logged if low <= each.min() and each.max() <= high and scheme.spend(each) <= budget]
    gain = (scheme.reward(best.schedule) - max(map(scheme.reward, allowed), default=np.nan)) / top
    return {
        "held": best.reward_interval[0] <= scheme.reward(best.schedule) <= best.reward_interval[1],
        "width": np.ptp(best.reward_interval) / top,
        "held at zero": zero.reward_interval[0] <= scheme.reward(zero.schedule) <= zero.reward_interval[1],
        "worse": gain <= -WORSE,
        "gain": gain,
        "spend": scheme.spend(best.schedule) / budget,
    }


def market_shares(market: Market, schedule: np.ndarray) -> np.ndarray:
    efforts = market.respond(schedule)
    return np.append(market.outcome_probs[efforts[efforts >= 0]].sum(axis=0), (efforts < 0).sum()) / len(efforts)


def market_distance(scheme: Scheme, advisor: Advisor) -> float:
    """The fitted market's total variation from the true shares, averaged over the schedules that it was fitted to."""
    market = Market(**advisor.market_arguments())
    gaps = [market_shares(market, schedule) - scheme.shares(schedule) for schedule in advisor.findings.tried]
    return float(np.abs(gaps).sum(axis=1).mean() / 2)


def kind_row(name: str, kind: Kind, seeds: range) -> str:
    results, distances = [], []
    for seed in seeds:
        scheme = Scheme(kind, seed)
        advisor = advised(scheme)
        results.append(judged(scheme, advisor))
        if len(distances) < FITTED_MARKETS:
            distances.append(market_distance(scheme, advisor))
    table = pd.DataFrame(results).astype(float)
    means = table.mean()
    if "budget" in kind.rules:
        name += f" (spent at most {table['spend'].max():.0%} of it)"
    against_logged = "|" if table["gain"].isna().any() else f"{means['worse']:.0%} | {means['gain']:+.3f}"
    intervals = f"{means['held']:.0%} | {table['width'].median():.3f} | {means['held at zero']:.0%}"
    return f"| {name} | {intervals} | {against_logged} | {np.mean(distances):.3f} |"


def real_workers(path: Path) -> None:
    """Each arm's mean points, forecast from the other arms. A band counts, and is paid, at its middle."""
    arms = pd.read_csv(path, index_col=0)
    middles = np.array([(int(low) + int(high) + 1) / 2 for low, high in arms.columns.str.split("-")])
    schedules, counts = np.outer(arms.index, middles) / 100, arms.to_numpy()
    print("| cents per 100 points | points | forecast | 90% interval |\n|---|---|---|---|")
    results = []
    for arm, rate in enumerate(arms.index):
        advisor, others = Advisor(outcome_values=middles, cost_weight=0), np.arange(len(arms)) != arm
        advisor.tell_many(schedules[others], counts[others])
        forecast, points = advisor.predict(schedules[arm]), counts[arm] @ middles / counts[arm].sum()
        low, high = forecast.reward_interval
        results.append((low <= points <= high, high - low, abs(forecast.reward - points)))
        print(f"| {rate:g} | {points:,.0f} | {forecast.reward:,.0f} | {low:,.0f} to {high:,.0f} |")
    held, width, error = np.mean(results, axis=0)
    print(f"\n{held:.0%} held, at a mean width of {width:.0f} points. The mean error is {error:.0f}.\n")


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def reading(rows: int = 1_000_000) -> None:
    rng, bands = np.random.default_rng(0), np.array(["<80%", "80-90%", "90-97%", ">97%"])
    weeks, outcomes = np.arange(rows) // 2000, rng.integers(4, size=rows)
    per_provider = {
        "round": pd.date_range("2016-01-04", periods=weeks[-1] + 1, freq="7D").strftime("%m/%d/%Y")[weeks],
        "courier": np.char.add("C", (np.arange(rows) % 2000).astype(str)),
        "region": rng.choice(["North", "South", "East", "West"], rows),
        "outcome": bands[outcomes],
        "incentive": np.array([f"${amount}.00" for amount in range(60)])[outcomes * (10 + weeks // 50)],
    }
    per_round = {"round": np.arange(rows)} | {f"incentive_{k}": k * (weeks % 3 + 1) / 10 for k in range(4)}
    per_round |= {f"count_{k}": rng.integers(1, 40, rows) for k in range(4)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.csv")
        for form, columns in (("provider", per_provider), ("round", per_round)):
            pd.DataFrame(columns).to_csv(path, index=False)
            ours = seconds(lambda: read_history(path, {"outcomes": bands}))
            theirs = seconds(lambda: pd.read_csv(path))
            print(f"{rows:,} rows, one per {form}: {ours:.2f} s, {ours / theirs:.1f} times pandas.read_csv's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--histories", type=int, default=30, help="of each kind")
    parser.add_argument("--tuning", action="store_true", help="use the seeds on which the constants were set")
    parser.add_argument("--workers", type=Path, metavar="FILE")
    options = parser.parse_args()
    if options.workers:
        real_workers(options.workers)
    first = 0 if options.tuning else FIRST_TEST_SEED
    print("| history | held | width | held at zero | worse | gain | fitted market |\n|---|---|---|---|---|---|---|")
    for name, kind in KINDS.items() if options.histories else ():
        print(kind_row(name, kind, range(first, first + options.histories)), flush=True)
    print()
    reading()


if __name__ == "__main__":
    main()
