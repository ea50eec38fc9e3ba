"""The plain arrays that compiled code works on.

Providers sit in blocks of eight *seats*, one type to a block, so that a block responds as one `Lanes`. A spare seat
has infinite costs, and so declines. A `+` after a size below means that it is rounded up to whole lanes.

An array that every market shares has one row where it would have a row per market.
"""

from typing import NamedTuple

import numpy as np

# Columns of Markets.traits, and rows of Rules.drift.
COST_FACTOR, EFFECTIVENESS, OFFSET_SHIFT = range(3)
# Columns of Markets.clock.
STEPS, SHIFTS, SLOT = range(3)
# Rows of Markets.results.
RESULTS = ("reward", "performance", "incentive_cost", "expected_reward", "mean_effort")
REWARD, PERFORMANCE, INCENTIVE_COST, EXPECTED_REWARD, MEAN_EFFORT = range(5)
# Rows of Scratch.reached.
DRAWN, EXPECTED = range(2)
# Columns of what `assess` writes, after the two ladders' drivers.
ASSESSED_REWARD = 2
# In Markets.imposed: this provider is left to respond at its best.
AT_BEST = -1
# As Rules.outside_option. It is finite, so that a spare seat's value of -inf is still below it.
NO_OUTSIDE_OPTION = float(np.finfo(float).min)


class Rules(NamedTuple):
    """What the arguments fix. Compiled code only reads these."""

    providers: int
    round_size: int  # the providers who play a round: all, or the arrivals
    draws_arrivals: bool
    outcome_weight: float
    cost_weight: float
    signed_payment: bool
    outside_option: float
    tie: float
    principal_wins_ties: bool
    linear_utility: bool
    monotone: bool
    adjusts: bool  # whether an action is a move, not a schedule
    steps_per_unit: float  # 1 / resolution
    zero_index: int  # the index of 0 in `incentives`
    performance_levels: int
    shift_rate: float
    pace: float  # 0 with no ladder
    draws_costs: bool  # whether each reset draws new providers
    incentives: np.ndarray  # (points,) the grid
    outcome_values: np.ndarray  # (outcomes,)
    effort_values: np.ndarray  # (efforts + 1,) the last, 0, stands for declining
    cost_ranges: np.ndarray  # (3, 2) of scale, fixed share and curvature
    drift: np.ndarray  # (3, 2) each trait's range
    drifting: np.ndarray  # (traits that are on,) their indices
    outcome_probs: np.ndarray  # (types, efforts, outcomes) before drift
    sigmoid: np.ndarray  # (types, 2) sensitivity and offset
    own_utility: np.ndarray  # (types, points) with no points under the sigmoid, or where it is linear
    block_types: np.ndarray  # (blocks,)
    seated: np.ndarray  # (seats,) the provider in each seat, or -1
    seat_order: np.ndarray  # (seats,) the same as floats, for lanes
    seats: np.ndarray  # (providers,) each one's seat
    present: np.ndarray  # (rungs or 1,) the providers who come, on each rung of turnout
    fatigue: np.ndarray  # (rungs or 1,) the factor on costs, on each rung of fatigue


class Scratch(NamedTuple):
    """The round being played, in whichever market that is."""

    schedule: np.ndarray  # (outcomes,) incentives
    felt: np.ndarray  # (types, outcomes) the utility of each outcome's incentive
    worth: np.ndarray  # (types, efforts+) the expected utility of each effort
    payoff: np.ndarray  # (types, outcomes) what each outcome earns the principal
    effort_payoff: np.ndarray  # (types, efforts+)
    efforts: np.ndarray  # (seats,) int32; `efforts` itself for a provider who declines or is absent
    values: np.ndarray  # (seats,) of that effort to its provider, or else -inf
    luck: np.ndarray  # (seats,) uniform on [0, 1)
    earned: np.ndarray  # (seats or 0,) utility less cost, kept only where providers are agents
    reached: np.ndarray  # (2, outcomes+ + 1) providers at each outcome or above: drawn, and expected


class Markets(NamedTuple):
    """A batch of markets under the same rules."""

    rules: Rules
    scratch: Scratch
    # Hidden from the principal.
    keys: np.ndarray  # (markets,) uint64; all of an episode's chance is a hash of its key
    traits: np.ndarray  # (markets, 3)
    rungs: np.ndarray  # (markets, 2) of turnout and of fatigue
    costs: np.ndarray  # (markets or 1, blocks, efforts, LANES) before the cost factor; the top effort first
    utility: np.ndarray  # (markets or 1, types, points of the grid)
    chance: np.ndarray  # (markets or 1, types, outcomes, efforts+) of each outcome
    tail: np.ndarray  # (markets or 1, types, efforts + 1, outcomes+) the chance of each outcome or above
    imposed: np.ndarray  # (seats or 0,) efforts that providers chose for themselves, or AT_BEST
    # The episode so far.
    clock: np.ndarray  # (markets, 3) steps played, shifts, and the window's next slot
    posted: np.ndarray  # (markets, outcomes) the schedule in force, as indices into `incentives`
    window: np.ndarray  # (markets, window + 1, outcomes, 2) counts and grid steps from zero; last, their sums
    # What the last round gave.
    history: np.ndarray  # (markets, 4 * outcomes + 1) float32
    turned_out: np.ndarray  # (markets,) the providers who were present
    performance_level: np.ndarray  # (markets,)
    schedules: np.ndarray  # (markets, outcomes)
    results: np.ndarray  # (5, markets) see `RESULTS`
