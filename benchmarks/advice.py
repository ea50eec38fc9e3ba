"""The figures of docs/advice.md: how `Advisor` does on logged rounds, on real workers, and at reading a large file.

    python benchmarks/advice.py [--histories N] [--tuning] [--workers FILE]

FILE counts the workers of DellaVigna and Pope's experiment. Its header is `cents_per_100_points` and then the bands of
points, such as `0-499`, and it has a row for each piece rate.

It takes about four minutes. Each row is 30 histories, and rewards are shares of the top outcome's worth.

- "Held" is how often the 90% interval held the true reward at `best()`, and "held at zero" is the same at no pay.
  "Width" is the interval's median width at `best()`.
- "Worse" is how often `best()` earned 0.02 or more below the truly best schedule on record, and "gain" is its mean lead
  over that one. Both are blank where the range rules the record out.
- "Fitted market" is the share of providers whom `market.toml` puts at a wrong outcome under a schedule on record (the
  total variation from the true shares), as a mean over three of the histories.

    history                                         held  width  held at zero  worse  gain    fitted market
    24 rounds of bonuses                            100%  0.115  100%          0%     +0.022  0.056
    12 random schedules                             97%   0.082  100%          0%     +0.014  0.041
    50 random schedules                             97%   0.049  100%          0%     +0.008  0.041
    200 random schedules                            97%   0.042  100%          0%     +0.002  0.045
    50 on the grid, any fine allowed                97%   0.057  100%          3%     +0.005  0.045
    24 off the grid, within a given range           100%  0.079  100%          3%     +0.002  0.040
    one schedule, never changed                     100%  0.099  100%          0%     +0.012  0.016
    4 schedules, 6 rounds each                      100%  0.139  100%          0%     +0.082  0.022
    rounds outside the range                        93%   0.254  100%                         0.041
    rounds a little outside it                      90%   0.150  100%                         0.054
    15 providers                                    100%  0.120  100%          20%    +0.007  0.080
    1,000 providers                                 100%  0.048  100%          0%     +0.011  0.028
    an outside option                               100%  0.138  100%          0%     +0.012  0.045
    shirkers do fairly well                         100%  0.127  100%          0%     +0.017  0.025
    money                                           100%  0.096  100%          0%     +0.022  0.021
    money, with a budget (spent at most 93% of it)  100%  0.100  100%          0%     +0.030  0.021
    money, the first cent counts most               100%  0.121  100%          3%     +0.025  0.024
    costs tripled halfway                           93%   0.073  100%          7%     +0.004  0.039
    costs creep up                                  100%  0.133  100%          0%     +0.041  0.104
    good and bad weeks                              97%   0.138  100%          0%     +0.074  0.034
    choice with noise                               100%  0.073  100%          0%     +0.016  0.046
    choice with noise, 4 schedules                  100%  0.140  100%          0%     +0.084  0.033
    work for nothing                                97%   0.119  97%           0%     +0.018  0.040
    work for nothing, 3 schedules                   100%  0.077  100%          0%     +0.013  0.021
    habits fade slowly                              100%  0.078  100%          0%     +0.009  0.058
    half respond a round late                       100%  0.076  100%          0%     +0.008  0.047
    habits, 4 schedules                             97%   0.141  100%          0%     +0.079  0.039

For the real workers, each rate is forecast from the other four, with points counted in bands of 500. The data are
DellaVigna and Pope's, and are not included. The mean error is 75 points, and the mean width 396.

    cents per 100 points  points  forecast  90% interval
    0                     1,566   1,831     1,501 to 2,160
    0.1                   1,933   1,863     1,694 to 2,031
    1                     2,063   2,069     1,976 to 2,163
    4                     2,156   2,145     2,045 to 2,245
    10                    2,192   2,213     1,914 to 2,512

On an AMD EPYC (Zen 5), reading a million rows takes 0.3 s with a row per provider, and 0.15 s with a row of plain
numbers per round: 1.7 and 1.1 times as long as `pandas.read_csv` takes.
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
