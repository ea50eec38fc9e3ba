"""The market written the slow and obvious way, sharing no code with the package, and random markets to hold it to."""

import math
from itertools import combinations_with_replacement, product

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
            probs = beta_probs(
                efforts, self.get("outcomes", len(self.get("outcome_values", range(7)))), self.get("concentration", 20)
            )
        probs = np.array(probs, ndmin=3) / np.sum(probs, axis=-1, keepdims=True)
        acts_as = self.traits["effectiveness"] * np.arange(efforts)
        self.probs = np.apply_along_axis(lambda column: np.interp(acts_as, np.arange(efforts), column), 1, probs)
        per_type = [np.size(self.get(name, 0)) for name in ("sensitivity", "offset")]
        types = max(len(probs), len(np.array(self.get("utility", 0), ndmin=2)), *per_type)
        self.kinds = self.get("provider_types", [i % types for i in range(providers)])
        self.low, self.high = self.get("incentive_range", (-1, 1))
        self.outcomes = probs.shape[-1]
        self.values = np.array(self.get("outcome_values", np.linspace(0, 1, self.outcomes)))
        self.tie = TIE * max(1, -self.low, self.high)

    def utility(self, kind, incentives):
        if isinstance(self.get("utility"), str):
            return incentives
        if self.get("utility") is not None:
            rows = np.array(self.get("utility"), ndmin=2)
            return np.interp(incentives, np.linspace(self.low, self.high, rows.shape[1]), rows[kind % len(rows)])
        slope, offset = np.ravel(self.get("sensitivity", 10)), np.ravel(self.get("offset", 0))
        centre = offset[kind % len(offset)] + self.traits["offset"]
        return 1 / (1 + np.exp(centre - slope[kind % len(slope)] * incentives))

    def play(self, schedules, turnout=0):
        """Efforts (schedules x providers) and expected rewards, on a rung of turnout."""
        return self.round(schedules, turnout)[:2]

    def round(self, schedules, turnout=0, factor=1):
        """Also the share of those present who are content, and their mean effort, with costs times `factor`."""
        schedules = np.atleast_2d(schedules)
        paid = schedules if self.get("payment") == "signed" else abs(schedules)
        gains = self.get("outcome_weight", 1) * self.values - self.get("cost_weight", 0.5) * paid
        present = max(math.ceil(len(self.costs) * self.ladder("turnout")[turnout] - 1e-9), 1)
        efforts, rewards, content = [], [], []
        for provider, (kind, cost) in enumerate(zip(self.kinds, self.costs, strict=True)):
            probs = self.probs[kind % len(self.probs)]
            values = self.utility(kind, schedules) @ probs.T - factor * cost
            best = values.max(axis=1)
            tied = values >= best[:, None] - self.tie
            if self.get("ties") == "principal":
                earned = np.where(tied, gains @ probs.T, -np.inf)
                tied = earned >= earned.max(axis=1, keepdims=True) - self.tie
            effort = np.argmax(tied, axis=1)
            stays = (best >= self.get("outside_option", -math.inf) - self.tie) & (provider < present)
            efforts.append(np.where(stays, effort, -1))
            rewards.append(stays * (probs[effort] * gains).sum(axis=1))
            content.append(stays & (best >= self.utility(kind, 0.0) - self.tie))
        mean_effort = np.clip(efforts, 0, None).sum(axis=0) / (self.costs.shape[1] - 1) / present
        return np.transpose(efforts), np.mean(rewards, axis=0), np.sum(content, axis=0) / present, mean_effort

    def ladder(self, name):
        return np.linspace(*self.get(name), self.get("rungs", 5)) if self.get(name) else [1]

    def grid(self):
        step = self.get("resolution", 0.1)
        steps = range(round(self.low / step), round(self.high / step) + 1)
        monotone = self.get("monotone", True)
        rows = combinations_with_replacement(steps, self.outcomes) if monotone else product(steps, repeat=self.outcomes)
        per_unit = round(1 / step)
        return np.array(list(rows)) / per_unit if abs(per_unit * step - 1) < 1e-9 else np.array(list(rows)) * step

    def transitions(self, schedules):
        """Rewards (states x schedules) and chances (x next states too). `costs` must be those on fatigue's rung 0."""
        shape, pace = (len(self.ladder("turnout")), len(self.ladder("fatigue"))), self.get("pace", 0.2)
        rewards, chances = np.zeros((*shape, len(schedules))), np.zeros((*shape, len(schedules), *shape))
        for state in np.ndindex(shape):
            factor = self.ladder("fatigue")[state[1]] / self.ladder("fatigue")[0]
            _, rewards[state], *drivers = self.round(schedules, state[0], factor)
            for ladder, step in product((0, 1), (1, -1)):
                there = tuple(rung + step * (axis == ladder) for axis, rung in enumerate(state))
                if 0 <= there[ladder] < shape[ladder]:
                    x, p = state[ladder] / (shape[ladder] - 1), 0.05 + 0.9 * drivers[ladder]
                    chances[(*state, slice(None), *there)] = pace * (p * (1 - x) if step > 0 else (1 - p) * x)
            chances[(*state, slice(None), *state)] = 1 - chances[state].sum(axis=(1, 2))
        states = shape[0] * shape[1]
        return rewards.reshape(states, -1), chances.reshape(states, -1, states)


def naive_long_run(rewards, chances):
    """The best reward per step, each state's value, and regrets (states x schedules), by trying every schedule."""
    states, policy = np.arange(len(rewards)), rewards.argmax(axis=1)
    while True:
        moves = chances[states, policy]
        system = np.column_stack([np.ones(len(states)), (np.eye(len(states)) - moves)[:, 1:]])
        gain, *rest = np.linalg.solve(system, rewards[states, policy])
        values = np.array([0, *rest])
        regrets = gain - rewards - (chances @ values - values[:, None])
        improves = regrets.min(axis=1) < -1e-11 * max(np.abs(rewards).max(), 1)
        if not improves.any():
            return gain, values, regrets
        policy = np.where(improves, regrets.argmin(axis=1), policy)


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


@st.composite
def own_terms(draw, most_outcomes=5):
    """Such markets in money, with uneven outcomes, any order of pay, and ties for the principal."""
    arguments = draw(market_arguments(most_outcomes))
    rng, money = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 1, 7.5, 1000]))
    outcomes = arguments.get("outcomes") or arguments["outcome_probs"].shape[-1]
    arguments["incentive_range"] = [end * money for end in arguments["incentive_range"]]
    arguments["resolution"] *= money
    arguments["ties"] = draw(st.sampled_from(["principal", "lowest"]))
    arguments["monotone"] = outcomes > 4 or draw(st.booleans())
    if draw(st.booleans()):
        arguments["outcome_values"] = np.sort(rng.integers(-2, 20, outcomes)) * money / 10
    if "sensitivity" in arguments:
        arguments["sensitivity"] = [each / money for each in arguments["sensitivity"]]
    if draw(st.booleans()):
        for name in ("sensitivity", "offset", "offset_drift", "provider_types"):
            arguments.pop(name, None)
        arguments["utility"] = "linear"
        for name in {"costs", "cost_scale", "outside_option"} & arguments.keys():
            arguments[name] = np.multiply(arguments[name], money)
    if "outcome_probs" in arguments and draw(st.booleans()):  # Round chances make exact ties common.
        shape = arguments["outcome_probs"].shape
        arguments["outcome_probs"] = rng.multinomial(2, np.full(outcomes, 1 / outcomes), shape[:2]) / 2
    if draw(st.booleans()):
        arguments["arrivals"] = draw(st.integers(1, 12))
    return arguments


@st.composite
def with_ladders(draw, markets):
    arguments = draw(markets) | {"rungs": draw(st.integers(2, 4)), "pace": draw(st.sampled_from([0.2, 0.5, 0.03]))}
    arguments.pop("shift_rate", None)
    ladders = {
        "turnout": draw(st.sampled_from([[0.05, 1], [0, 0.7], [0.5, 0.5]])),
        "fatigue": draw(st.sampled_from([[0.25, 4], [1, 2]])),
    }
    return arguments | {name: ladders[name] for name in draw(st.sampled_from([ladders, ["turnout"], ["fatigue"]]))}
