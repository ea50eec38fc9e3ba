"""The plain arrays that compiled code works on.

Providers sit in blocks of eight *seats*, one type to a block, so that a block responds as one `Lanes`. A spare seat
has infinite costs, and is never counted. A `+` after a size below means that it is rounded up to whole lanes.

An array that every market shares has one row where it would have a row per market.
"""

import math
from typing import NamedTuple

import numpy as np

from incentive_env.model.observations import PARTS
from incentive_env.support.compiler.lanes import LANES

# Columns of Markets.traits, and rows of Rules.drift.
COST_FACTOR, EFFECTIVENESS, OFFSET_SHIFT = range(3)
# Columns of Markets.clock.
STEPS, SHIFTS, SLOT = range(3)
# Rows of Markets.results.
RESULTS = ("reward", "performance", "incentive_cost", "expected_reward", "mean_effort")
REWARD, PERFORMANCE, INCENTIVE_COST, EXPECTED_REWARD, MEAN_EFFORT = range(5)
# Rows of Scratch.reached.
DRAWN, EXPECTED = range(2)
# Rows of each round in Markets.window.
COUNTS, GRID_STEPS = range(2)
# Columns of what `assess` writes, after the two ladders' drivers.
ASSESSED_REWARD = 2
# In Markets.imposed: this provider is left to respond at its best.
AT_BEST = -1
# Entries of Orders.tasks.
STEP, RESTART, REST = range(3)
# The most markets in a *piece*: those that a thread takes at a time.
MAX_PIECE = 32
# As Rules.outside_option. It is finite, so that a spare seat's value of -inf is still below it.
NO_OUTSIDE_OPTION = float(np.finfo(float).min)

_LINE = 64  # bytes

Layout = dict[str, tuple[tuple[int, ...], type]]  # each array's shape and dtype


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
    observes_level: bool
    performance_levels: int
    shift_rate: float
    pace: float  # 0 with no ladder
    draws_costs: bool  # whether each reset draws new providers
    hashes_blocks: bool  # whether luck is drawn for a block at once; that changes only how long it takes
    incentives: np.ndarray  # (points,) the grid
    counting: np.ndarray  # (efforts+ or outcomes+,) 0, 1, 2 and so on, as floats
    outcome_values: np.ndarray  # (outcomes,)
    padded_values: np.ndarray  # (outcomes+,) the same, for lanes
    effort_values: np.ndarray  # (efforts + 1,) the last, 0, stands for declining
    cost_ranges: np.ndarray  # (3, 2) of scale, fixed share and curvature
    drift: np.ndarray  # (3, 2) each trait's range
    drifting: np.ndarray  # (traits that are on,) their indices
    outcome_probs: np.ndarray  # (types, efforts, outcomes) before drift
    sigmoid: np.ndarray  # (types, 2) sensitivity and offset
    own_utility: np.ndarray  # (types, points) with no points under the sigmoid, or where it is linear
    block_types: np.ndarray  # (blocks,)
    block_ends: np.ndarray  # (blocks,) the seat after each one's last provider
    seated: np.ndarray  # (seats,) the provider in each seat, or -1
    seat_order: np.ndarray  # (seats,) the same as floats, for lanes
    seat_strides: np.ndarray  # (seats,) uint64; how far along a generator each one's luck lies
    seats: np.ndarray  # (providers,) each one's seat
    present: np.ndarray  # (rungs or 1,) the providers who come, on each rung of turnout
    fatigue: np.ndarray  # (rungs or 1,) the factor on costs, on each rung of fatigue


class Scratch(NamedTuple):
    """The round being played, in whichever market that is. Each thread has its own.

    What passes from one stage of a round to the next has a row for each market of a piece: row `market % MAX_PIECE`.
    """

    wanted: np.ndarray  # (outcomes+,) an action's indices on the grid, in its own order
    places: np.ndarray  # (outcomes+,) int32; the outcome that each is for
    schedule: np.ndarray  # (piece, outcomes+) incentives
    felt: np.ndarray  # (types, outcomes) the utility of each outcome's incentive
    worth: np.ndarray  # (types, efforts+) the expected utility of each effort
    payoff: np.ndarray  # (types, outcomes) what each outcome earns the principal
    effort_payoff: np.ndarray  # (types, efforts+)
    efforts: np.ndarray  # (seats,) int32; `efforts` itself for a provider who declines or is absent
    values: np.ndarray  # (seats,) of that effort to its provider, or else -inf
    luck: np.ndarray  # (seats,) uniform on [0, 1)
    earned: np.ndarray  # (seats or 0,) utility less cost, kept only where providers are agents
    reached: np.ndarray  # (piece, 2, outcomes+ + 1) providers at each outcome or above: drawn, and expected
    seen: np.ndarray  # (4, outcomes+) float32; the parts of the history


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
    window: np.ndarray  # (markets, window + 1, 2, outcomes+) counts and grid steps; last, their sums
    # What the last round gave.
    history: np.ndarray  # (markets, 4 * outcomes + 1) float32
    turned_out: np.ndarray  # (markets,) the providers who were present
    performance_level: np.ndarray  # (markets,)
    schedules: np.ndarray  # (markets, outcomes)
    results: np.ndarray  # (5, markets) see `RESULTS`


class Orders(NamedTuple):
    """What a batch of markets is to do next."""

    tasks: np.ndarray  # (markets,) int8
    actions: np.ndarray  # each market's move or schedule in a row, and then a lane of zeros
    piece_size: int
    board: np.ndarray  # which pieces are taken; see `pieces`


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def allocate(layout: Layout) -> dict[str, np.ndarray]:
    """Zeros that start on cache lines, since lanes that straddle two lines load at half the speed."""
    sizes = [-(-size // _LINE) * _LINE for size in byte_sizes(layout)]
    memory, arrays = np.zeros(sum(sizes) + _LINE, np.uint8), {}
    start = -memory.ctypes.data % _LINE
    for (name, (shape, dtype)), size in zip(layout.items(), sizes, strict=True):
        arrays[name] = np.ndarray(shape, dtype, memory, start)
        start += size
    return arrays


def byte_sizes(layout: Layout) -> list[int]:
    return [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values()]


def scratch_for(rules: Rules, count: int) -> Scratch:
    """The scratch of a batch of `count` markets."""
    (types, efforts, outcomes), seats, piece = rules.outcome_probs.shape, len(rules.seated), min(count, MAX_PIECE)
    layout: Layout = {
        "wanted": ((padded(outcomes),), np.float64),
        "places": ((padded(outcomes),), np.int32),
        "schedule": ((piece, padded(outcomes)), np.float64),
        "felt": ((types, outcomes), np.float64),
        "worth": ((types, padded(efforts)), np.float64),
        "payoff": ((types, outcomes), np.float64),
        "effort_payoff": ((types, padded(efforts)), np.float64),
        "efforts": ((seats,), np.int32),
        "values": ((seats,), np.float64),
        "luck": ((seats,), np.float64),
        "earned": ((0,), np.float64),
        "reached": ((piece, 2, padded(outcomes) + LANES), np.float64),
        "seen": ((PARTS, padded(outcomes)), np.float32),
    }
    return Scratch(**allocate(layout))
