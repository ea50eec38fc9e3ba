"""What the principal never sees: who the providers are, the market's traits, and its ladders."""

import math

import numpy as np

from incentive_env.engine.chance import (
    LADDER,
    PROVIDERS,
    SHIFT,
    between,
    branch,
    step_key,
    uniform,
)
from incentive_env.engine.state import (
    COST_FACTOR,
    EFFECTIVENESS,
    OFFSET_SHIFT,
    SHIFTS,
    Markets,
    Rules,
)
from incentive_env.model import ladders
from incentive_env.model.ladders import FATIGUE, TURNOUT
from incentive_env.support.compiler.entry import inlined
from incentive_env.support.compiler.lanes import (
    LANES,
)

move_chances = inlined(ladders.move_chances)


@inlined
def draw_costs(rules: Rules, key: np.uint64, costs: np.ndarray) -> None:
    ranges, efforts = rules.cost_ranges, costs.shape[1]
    for seat in range(len(rules.seated)):
        if rules.seated[seat] >= 0:
            own_key = branch(branch(key, PROVIDERS), rules.seated[seat])
            scale = between(ranges[0, 0], ranges[0, 1], uniform(own_key, 0))
            fixed = between(ranges[1, 0], ranges[1, 1], uniform(own_key, 1))
            curvature = between(ranges[2, 0], ranges[2, 1], uniform(own_key, 2))
            for effort in range(efforts):
                variable = rules.effort_values[effort] ** (1 / curvature)
                costs[seat // LANES, efforts - 1 - effort, seat % LANES] = scale * (fixed + (1 - fixed) * variable)


@inlined
def utility(rules: Rules, kind: int, incentive: float, offset_shift: float) -> float:
    if rules.linear_utility:
        return incentive
    points = rules.own_utility.shape[1]
    if points == 0:
        return 1 / (1 + math.exp(rules.sigmoid[kind, 1] + offset_shift - rules.sigmoid[kind, 0] * incentive))
    low, high = rules.incentives[0], rules.incentives[len(rules.incentives) - 1]
    place = (incentive - low) / (high - low) * (points - 1)
    below = min(int(place), points - 2)
    return between(rules.own_utility[kind, below], rules.own_utility[kind, below + 1], place - below)


@inlined
def tabulate(markets: Markets, market: int) -> None:
    """Work out a market's tables of utility and outcomes from its traits."""
    rules, probs = markets.rules, markets.rules.outcome_probs
    types, efforts, outcomes = probs.shape
    for kind in range(types):
        for index in range(len(rules.incentives)):
            markets.utility[market, kind, index] = utility(
                rules, kind, rules.incentives[index], markets.traits[market, OFFSET_SHIFT]
            )
        for effort in range(efforts):
            acts_as = markets.traits[market, EFFECTIVENESS] * effort
            below = int(acts_as)
            above, tail = min(below + 1, efforts - 1), 0.0
            for down in range(outcomes):
                outcome = outcomes - 1 - down
                chance = between(probs[kind, below, outcome], probs[kind, above, outcome], acts_as - below)
                tail += chance
                markets.chance[market, kind, outcome, effort] = chance
                markets.tail[market, kind, effort, outcome] = min(tail, 1.0) if outcome else 1.0


@inlined
def _draw_trait(markets: Markets, market: int, trait: int, share: float) -> None:
    low, high = markets.rules.drift[trait, 0], markets.rules.drift[trait, 1]
    markets.traits[market, trait] = low * (high / low) ** share if trait == COST_FACTOR else between(low, high, share)


@inlined
def draw_market(markets: Markets, market: int) -> None:
    """Draw all that an episode starts from."""
    rules, key = markets.rules, step_key(markets, market, LADDER)
    markets.rungs[market, TURNOUT] = int(uniform(key, TURNOUT) * len(rules.present))
    markets.rungs[market, FATIGUE] = int(uniform(key, FATIGUE) * len(rules.fatigue))
    if rules.draws_costs:
        draw_costs(rules, markets.keys[market], markets.costs[market])
    for index in range(len(rules.drifting)):
        trait = rules.drifting[index]
        _draw_trait(markets, market, trait, uniform(step_key(markets, market, SHIFT), trait))
    if len(rules.drifting) > 0:
        tabulate(markets, market)


@inlined
def maybe_shift(markets: Markets, market: int) -> None:
    rules, key = markets.rules, step_key(markets, market, SHIFT)
    if uniform(key, 0) < rules.shift_rate:
        _draw_trait(markets, market, rules.drifting[int(uniform(key, 1) * len(rules.drifting))], uniform(key, 2))
        tabulate(markets, market)
        markets.clock[market, SHIFTS] += 1


@inlined
def cost_factor(markets: Markets, market: int) -> float:
    return markets.traits[market, COST_FACTOR] * markets.rules.fatigue[markets.rungs[market, FATIGUE]]


@inlined
def present(markets: Markets, market: int) -> int:
    """The providers with an index below this are present."""
    return markets.rules.present[markets.rungs[market, TURNOUT]]


@inlined
def move_ladders(markets: Markets, market: int, content: float, mean_effort: float) -> None:
    """One draw decides. Each ladder has a stretch of length `pace` in it, and goes up at one end, down at the other."""
    rules, draw = markets.rules, uniform(step_key(markets, market, LADDER), 0)
    ladder = TURNOUT if draw < rules.pace else FATIGUE
    rungs, place = len(rules.present) if ladder == TURNOUT else len(rules.fatigue), draw - ladder * rules.pace
    if rungs > 1 and place < rules.pace:
        driver = content if ladder == TURNOUT else mean_effort
        up, down = move_chances(rules.pace, markets.rungs[market, ladder], rungs, driver)
        markets.rungs[market, ladder] += int(place < up) - int(rules.pace - place <= down)
