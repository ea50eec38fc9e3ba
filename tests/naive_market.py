"""The market written the slow and obvious way, sharing no code with the package, and random markets to hold it to."""

import math
from itertools import combinations_with_replacement

import numpy as np
from hypothesis import strategies as st
from scipy import stats

TIE = 1e-12


def beta_probs(efforts, outcomes, concentration):
    table = np.zeros((efforts, outcomes))
    for j in range(efforts):
        mode, half = j / (efforts - 1), 0.5 / (outcomes - 1)
        draw = stats.beta(1 + concentration * mode, 1 + concentration * (1 - mode))
        centres = np.arange(outcomes) / (outcomes - 1)
        table[j] = draw.cdf(centres + half) - draw.cdf(centres - half)
    return table


class NaiveMarket:
    """`costs` and `traits` are what chance gave; everything else is worked out from the arguments."""

    def __init__(self, arguments, costs, traits=None):
        self.get, self.costs = arguments.get, np.asarray(costs)
        self.traits = traits or {"effectiveness": 1, "offset": 0}
        providers, efforts = self.costs.shape
        probs = self.get("outcome_probs")
        if probs is None:
            probs = beta_probs(efforts, self.get("outcomes", 7), self.get("concentration", 20))
        probs = np.array(probs, ndmin=3) / np.sum(probs, axis=-1, keepdims=True)
        acts_as = self.traits["effectiveness"] * np.arange(efforts)
        self.probs = np.apply_along_axis(lambda column: np.interp(acts_as, np.arange(efforts), column), 1, probs)
        per_type = [np.size(self.get(name, 0)) for name in ("sensitivity", "offset")]
        types = max(len(probs), len(np.array(self.get("utility", 0), ndmin=2)), *per_type)
        self.kinds = self.get("provider_types", [i % types for i in range(providers)])
        self.low, self.high = self.get("incentive_range", (-1, 1))
        self.outcomes = probs.shape[-1]

    def utility(self, kind, incentives):
        if self.get("utility") is not None:
            rows = np.array(self.get("utility"), ndmin=2)
            return np.interp(incentives, np.linspace(self.low, self.high, rows.shape[1]), rows[kind % len(rows)])
        slope, offset = np.ravel(self.get("sensitivity", 10)), np.ravel(self.get("offset", 0))
        centre = offset[kind % len(offset)] + self.traits["offset"]
        return 1 / (1 + np.exp(centre - slope[kind % len(slope)] * incentives))

    def play(self, schedules):
        """Efforts (schedules x providers) and expected rewards."""
        schedules = np.atleast_2d(schedules)
        paid = schedules if self.get("payment") == "signed" else abs(schedules)
        gains = self.get("outcome_weight", 1) * np.linspace(0, 1, self.outcomes) - self.get("cost_weight", 0.5) * paid
        efforts, rewards = [], []
        for kind, cost in zip(self.kinds, self.costs, strict=True):
            probs = self.probs[kind % len(self.probs)]
            values = self.utility(kind, schedules) @ probs.T - cost
            best = values.max(axis=1)
            effort = np.argmax(values >= best[:, None] - TIE, axis=1)
            stays = best >= self.get("outside_option", -math.inf) - TIE
            efforts.append(np.where(stays, effort, -1))
            rewards.append(stays * (probs[effort] * gains).sum(axis=1))
        return np.transpose(efforts), np.mean(rewards, axis=0)

    def grid(self):
        per_unit = round(1 / self.get("resolution", 0.1))
        steps = range(round(self.low * per_unit), round(self.high * per_unit) + 1)
        return np.array(list(combinations_with_replacement(steps, self.outcomes))) / per_unit


@st.composite
def market_arguments(draw, most_outcomes=10):
    """Markets of many shapes. Their tables need not favour effort, and their costs often tie."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    providers, types = draw(st.integers(1, 30)), draw(st.integers(1, 3))
    efforts, outcomes = draw(st.integers(2, 11)), draw(st.integers(2, most_outcomes))
    per_unit = draw(st.integers(1, 5 if outcomes < 6 else 2))
    low = draw(st.integers(-per_unit, 0))
    arguments = {
        "resolution": 1 / per_unit,
        "incentive_range": [low / per_unit, draw(st.integers(int(low == 0), per_unit)) / per_unit],
        "outcome_weight": draw(st.sampled_from([1, 0, 3])),
        "cost_weight": draw(st.sampled_from([0.5, 0, 0.1, 2])),
        "payment": draw(st.sampled_from(["absolute", "signed"])),
        "window": draw(st.integers(1, 4)),
        "levels": draw(st.integers(1, 6)),
        "horizon": draw(st.integers(1, 5)),
        "action_mode": draw(st.sampled_from(["schedule", "adjust"])),
        "observation_mode": draw(st.sampled_from(["history", "level"])),
    }
    if draw(st.booleans()):
        arguments["costs"] = np.sort(rng.integers(-1, 6, (providers, efforts)) / 10)
    else:
        arguments |= {"providers": providers, "efforts": efforts, "cost_scale": [0, 0.6]}
    if draw(st.booleans()):
        arguments["outcome_probs"] = rng.dirichlet(np.full(outcomes, 0.4), (types, efforts))
    else:
        arguments |= {"outcomes": outcomes, "concentration": draw(st.sampled_from([0, 3, 20, 200]))}
    if draw(st.booleans()):
        arguments["utility"] = rng.uniform(0.01, 0.5, (types, draw(st.integers(2, 5)))).cumsum(axis=1)
    else:
        arguments |= {"sensitivity": rng.uniform(1, 15, types).tolist(), "offset": draw(st.sampled_from([0, -1, 2]))}
    if draw(st.booleans()):
        arguments["provider_types"] = rng.integers(types, size=providers).tolist()
    if draw(st.booleans()):
        arguments["outside_option"] = draw(st.sampled_from([0.1, 0.3, 0.5]))
    if draw(st.booleans()):
        arguments |= {"shift_rate": 0.5, "cost_drift": [0.2, 2], "effectiveness_drift": [0.3, 1]}
        arguments |= {} if "utility" in arguments else {"offset_drift": [-2, 2]}
    return arguments
