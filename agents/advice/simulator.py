"""From records to a market: providers of the env's own kind, who respond as those on record did.

Many markets fit the same records. This one also follows the forecasts for the schedules that are advised.

The likeliest fit of the model lends its utility and a first table of outcomes. Each provider's costs are picked from a
large pool so that together they give the wanted shares. Then the table is fitted to their efforts, and so on.
"""

from typing import Any

import numpy as np

from incentive_env.agents.advice.forecast import Forecaster
from incentive_env.agents.advice.scheme import Extent, Scheme
from incentive_env.agents.problem import Problem
from incentive_env.agents.surrogate.fit import one_thread
from incentive_env.model.arguments import MAX_PROVIDERS
from incentive_env.model.schedules import MAX_POINTS

_FEWEST_PROVIDERS, _MOST_PROVIDERS = 50, 200  # Fewer could not match a share closely, and more would add little.
_POOL, _TURNS, _PASSES, _TABLE_STEPS = 1500, 8, 3, 10
_PROBES, _PROBES_WORTH = 40, 0.1  # untried schedules, where the forecasts stand in, and their weight beside the rounds
_OFFERS_WORTH = (0.3, 0.1)  # likewise for the advice and the next offer
_LEEWAY = 0.01  # in total variation: how far today's shares may go from those on record towards their forecast
_UTILITY_POINTS, _DIGITS = 101, 5
_OUTSIDE_OPTION = 1.5  # how far the outside option lies below 0, in units of the utility's range


def fitted_market(
    forecaster: Forecaster, scheme: Scheme, extent: Extent, offers: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    """`offers` are the advice and the next offer."""
    outlook = forecaster.outlook
    account, arguments = next(iter(outlook.accounts)), _rules(forecaster.problem, scheme, extent)
    low, high = arguments["incentive_range"]
    incentives = np.linspace(low, high, _UTILITY_POINTS)
    utility = account.utility(incentives[None] / outlook.unit)[0]
    utility = (utility / np.ptp(utility)).round(_DIGITS) + np.arange(_UTILITY_POINTS) / 10**_DIGITS  # It must rise.
    outside_option = -_OUTSIDE_OPTION if outlook.evidence.has_declines else -np.inf

    schedules, shares, weights = _targets(forecaster, offers, rng)
    felt, round_size = np.interp(schedules, incentives, utility), int(forecaster.providers)
    providers = min(max(round_size, _FEWEST_PROVIDERS), _MOST_PROVIDERS)
    pool = _pool_of_costs(felt @ account.table.T, outside_option, rng)
    table, fits = account.table, []
    with one_thread():
        for _ in range(_TURNS):
            table = _rounded_rows(table)
            choices = _choices(felt @ table.T, pool, outside_option)
            chosen = _pick(choices, _with_declines(table), shares, weights, providers)
            efforts = np.eye(len(table) + 1)[choices[chosen]].mean(axis=0)
            fits.append((weights @ ((efforts @ _with_declines(table) - shares) ** 2).sum(axis=1), table, chosen))
            table = _refitted(table, efforts[:, :-1], shares[:, :-1], weights)
    _, table, chosen = min(fits, key=lambda fit: fit[0])

    arguments |= {"outside_option": outside_option} if outlook.evidence.has_declines else {}
    arguments |= {} if providers == round_size else {"arrivals": min(round_size, MAX_PROVIDERS)}
    costs = sorted(pool[chosen].tolist(), key=lambda row: row[-1])
    return arguments | {"outcome_probs": table.tolist(), "utility": utility.round(_DIGITS).tolist(), "costs": costs}


def _rules(problem: Problem, scheme: Scheme, extent: Extent) -> dict[str, Any]:
    """The scheme's own, with a range that also holds every schedule on record."""
    low, high = min(problem.incentive_range[0], -extent.deepest), max(problem.incentive_range[1], extent.highest)
    # A step that was refined to suit the records would make a grid too large for the exact optimum.
    step = problem.resolution if scheme.in_money or scheme.resolution else Extent().step
    step *= np.ceil((high - low) / step / (MAX_POINTS - 3))
    ends = np.floor(low / step + 1e-9) * step, np.ceil(high / step - 1e-9) * step
    rules = {name: getattr(problem, name) for name in ("outcome_weight", "cost_weight", "payment", "monotone")}
    return rules | {
        "outcome_values": list(problem.outcome_values),
        "incentive_range": [float(f"{end:.12g}") + 0.0 for end in ends],
        "resolution": float(f"{step:.12g}"),
    }


def _targets(
    forecaster: Forecaster, offers: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Schedules, the shares that each should give, and how much each matters."""
    outlook, grid = forecaster.outlook, forecaster.problem.grid
    tried, groups = outlook.log.by_schedule()
    is_new = ~np.isclose(offers[:, None], tried.schedules).all(axis=2).any(axis=1)
    drawn = np.sort(rng.uniform(*grid.incentive_range, (_PROBES, grid.outcomes)))
    probes = (drawn - drawn[:, :1].clip(0)) * np.linspace(0, 1, _PROBES)[:, None]  # from no incentives to large ones
    schedules, cells = np.vstack([tried.schedules, offers[is_new], probes]), grid.outcomes + 1
    shares = outlook.each(schedules, np.broadcast_to(np.eye(cells), (len(schedules), cells, cells)))[0]
    providers = tried.counts.sum(axis=1)
    if not outlook.timing.lag.weight:  # Otherwise a round's shares are not those of its own schedule.
        seen, today = tried.counts / providers[:, None], groups[-1]
        luck = shares[today] - seen[today]
        seen[today] += luck * _LEEWAY / max(np.abs(luck).sum() / 2, _LEEWAY)
        shares[: len(providers)] = seen
    weights = np.sqrt(providers) / np.sqrt(providers).sum()
    untried = [*np.array(_OFFERS_WORTH)[is_new], *np.full(_PROBES, _PROBES_WORTH / _PROBES)]
    return schedules, shares, np.append(weights, untried)


def _pool_of_costs(values: np.ndarray, outside_option: float, rng: np.random.Generator) -> np.ndarray:
    """Providers x efforts, from the keenest to the most stubborn. `values` are schedules x efforts."""
    largest_gain = max(np.ptp(values, axis=1).max(), 10.0**-_DIGITS)
    scales = 2 * largest_gain * np.exp(rng.uniform(-1, 1, (_POOL, 1))) * rng.random((_POOL, 1)) ** 2
    costs = scales * np.linspace(0, 1, values.shape[1]) ** np.exp(rng.uniform(-2, 1.5, (_POOL, 1)))
    if (
        outside_option > -np.inf
    ):  # The cost of taking part at all, which puts some near declining one schedule or another.
        margins = rng.choice(values.ravel(), (_POOL, 1)) + largest_gain * rng.normal(0, 0.2, (_POOL, 1))
        costs += (margins - outside_option).clip(0) * (rng.random((_POOL, 1)) < 0.7)
    return costs.round(_DIGITS + 2)


def _choices(values: np.ndarray, pool: np.ndarray, outside_option: float) -> np.ndarray:
    """Providers x schedules: the effort that each would make. One past the last stands for declining."""
    net = values - pool[:, None]
    return np.where(net.max(axis=2) < outside_option, pool.shape[1], net.argmax(axis=2))


def _pick(choices: np.ndarray, table: np.ndarray, shares: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Providers of the pool whose mean shares come nearest: each seat in turn goes to the one who helps most."""
    basis, rows = np.linalg.qr(table.T)  # However many outcomes there are, only the span of the table's rows matters.
    misses = ((rows.T[choices] - shares @ basis) * np.sqrt(weights)[:, None]).reshape(len(choices), -1)
    overlaps = misses @ misses.T
    chosen, pull = np.zeros(count, np.int64), np.zeros(len(choices))
    for turn in range(_PASSES * count):
        seat = turn % count
        if turn >= count:
            pull -= overlaps[chosen[seat]]
        chosen[seat] = np.argmin(2 * pull + overlaps.diagonal())
        pull += overlaps[chosen[seat]]
    return chosen


def _refitted(table: np.ndarray, efforts: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Steps of expectation-maximisation. An effort that few make keeps nearly its row."""
    for _ in range(_TABLE_STEPS):
        credit = table * (efforts.T @ (weights[:, None] * shares / (efforts @ table + 1e-12)) + 1e-3) + 1e-6
        table = credit / credit.sum(axis=1, keepdims=True)
    return table


def _rounded_rows(table: np.ndarray) -> np.ndarray:
    """Short numbers that still sum to 1."""
    return np.diff(table.cumsum(axis=1).round(_DIGITS), axis=1, prepend=0).round(_DIGITS)


def _with_declines(table: np.ndarray) -> np.ndarray:
    """With a last row and column for declining."""
    extended = np.pad(table, (0, 1))
    extended[-1, -1] = 1
    return extended
