"""From checked arguments to the arrays that the kernel works on."""

from typing import Any

import numpy as np

from incentive_env.engine import hidden, kernel
from incentive_env.engine.chance import STRIDE
from incentive_env.engine.crew import run_once
from incentive_env.engine.state import (
    AT_BEST,
    NO_OUTSIDE_OPTION,
    RESULTS,
    Layout,
    Markets,
    Rules,
    Scratch,
    allocate,
    byte_sizes,
    padded,
    scratch_for,
)
from incentive_env.model import quality, tables
from incentive_env.model.arguments import Arguments
from incentive_env.model.ladders import LADDERS, providers_present, rung_values
from incentive_env.model.observations import PARTS
from incentive_env.model.overlaps import TRAITS
from incentive_env.support.compiler.lanes import LANES, multiplies_words_at_once

MAX_MARKETS = 1_000_000
MAX_BYTES = 4 * 2**30


def episode_key(generator: np.random.Generator) -> int:
    """Draw the number that fixes all of an episode's chance."""
    return int(generator.bit_generator.random_raw())


def market_bytes(arguments: Arguments, count: int = 1) -> int:
    """The memory that `count` markets take. Past the limit, raise `ValueError`."""
    return sum(byte_sizes(_checked_layout(arguments, count, len(_block_types(provider_types(arguments))))))


def build_markets(arguments: Arguments, count: int) -> Markets:
    """`count` markets that are ready for their first episode."""
    kinds = provider_types(arguments)
    block_types = _block_types(kinds)
    layout = _checked_layout(arguments, count, len(block_types))
    rules = _rules(arguments, block_types, _seating(kinds, block_types))
    markets = Markets(rules, scratch_for(rules, count), **allocate(layout))
    markets.traits[:] = 1, 1, 0
    block, lane = (rules.seated < 0).reshape(-1, LANES).nonzero()
    markets.costs[:, block, :, lane] = np.inf
    if arguments.costs is not None:
        markets.costs[0, *_seats(rules)] = arguments.costs
    seed = arguments.population_seed
    population_key = np.array([] if seed is None else [episode_key(np.random.default_rng(seed))], np.uint64)
    run_once(markets, kernel.populate, population_key)
    return markets


def with_agents(markets: Markets) -> Markets:
    """A batch of one, with room for the efforts that providers choose for themselves and for what they earn."""
    scratch = markets.scratch._replace(earned=np.zeros_like(markets.scratch.luck))
    return markets._replace(scratch=scratch, imposed=np.full_like(scratch.efforts, AT_BEST))


def snapshot(markets: Markets, market: int) -> Markets:
    """A copy of one market, as a batch of one."""
    copies = {"imposed": markets.imposed[:0].copy(), "results": markets.results[:, [market]].copy()}
    for name in set(Markets._fields) - {"rules", "scratch", *copies}:
        array = getattr(markets, name)
        copies[name] = owned(array[min(market, len(array) - 1), None])
    return Markets(markets.rules, scratch_for(markets.rules, 1), **copies)


def owned(value: Any) -> Any:
    """`value` with a fresh copy of each array. An unpickled one may lie in read-only or shared memory, as under Ray."""
    if isinstance(value, Markets | Rules | Scratch):
        return type(value)(*map(owned, value))
    if not isinstance(value, np.ndarray):
        return value
    [copy] = allocate({"copy": (value.shape, value.dtype.type)}).values()
    copy[...] = value
    return copy


def cost_factor(markets: Markets) -> float:
    """What drift and fatigue multiply the costs by, in a batch of one."""
    return hidden.cost_factor(markets, 0)


def cost_table(markets: Markets) -> np.ndarray:
    """Providers x efforts, before the cost factor, in a batch of one."""
    return markets.costs[0, *_seats(markets.rules)]


def provider_types(arguments: Arguments) -> np.ndarray:
    given = arguments.provider_types
    return np.arange(arguments.providers) % arguments.types if given is None else given


def _seats(rules: Rules) -> tuple[np.ndarray, slice, np.ndarray]:
    block, lane = np.divmod(rules.seats, LANES)
    return block, slice(None, None, -1), lane


def _draws_costs(arguments: Arguments) -> bool:
    return arguments.costs is None and arguments.population_seed is None


def _checked_layout(arguments: Arguments, count: int, blocks: int) -> Layout:
    types, efforts, outcomes = arguments.types, arguments.efforts, arguments.outcomes
    table_count = count if any(getattr(arguments, name) for name in TRAITS) else 1
    layout: Layout = {
        "keys": ((count,), np.uint64),
        "traits": ((count, len(TRAITS)), np.float64),
        "rungs": ((count, len(LADDERS)), np.int64),
        "costs": ((count if _draws_costs(arguments) else 1, blocks, efforts, LANES), np.float64),
        "utility": ((table_count, types, len(arguments.incentives)), np.float64),
        "chance": ((table_count, types, outcomes, padded(efforts)), np.float64),
        "tail": ((table_count, types, efforts + 1, padded(outcomes)), np.float64),
        "imposed": ((0,), np.int32),
        "clock": ((count, 3), np.int64),
        "posted": ((count, outcomes), np.int64),
        "window": ((count, arguments.window + 1, 2, padded(outcomes)), np.float64),
        "history": ((count, PARTS * outcomes + 1), np.float32),
        "turned_out": ((count,), np.int64),
        "performance_level": ((count,), np.int64),
        "schedules": ((count, outcomes), np.float64),
        "results": ((len(RESULTS), count), np.float64),
    }
    if (size := sum(byte_sizes(layout))) > MAX_BYTES:
        raise ValueError(
            f"{count:,} market(s) with providers={arguments.providers:,}, efforts={efforts:,}, "
            f"outcomes={outcomes:,}, window={arguments.window:,} and {types:,} type(s) need "
            f"{size / 2**30:,.1f} GiB, past the limit of {MAX_BYTES // 2**30} GiB: lower num_envs or one of these"
        )
    return layout


def _block_types(kinds: np.ndarray) -> np.ndarray:
    members = np.bincount(kinds)
    return np.arange(len(members)).repeat(-(-members // LANES))


def _seating(kinds: np.ndarray, block_types: np.ndarray) -> np.ndarray:
    by_type = kinds.argsort(kind="stable")
    ordered = kinds[by_type]
    place_in_type = np.arange(len(kinds)) - ordered.searchsorted(ordered)
    seated = np.full(len(block_types) * LANES, -1)
    seated[block_types.searchsorted(ordered) * LANES + place_in_type] = by_type
    return seated


def _outcome_probs(arguments: Arguments) -> np.ndarray:
    if arguments.outcome_probs is not None:
        return arguments.outcome_probs / arguments.outcome_probs.sum(axis=-1, keepdims=True)
    if arguments.quality_models and arguments.evaluations and (edges := arguments.edges) is not None:
        return quality.quality_table(arguments.quality_models, arguments.evaluations, edges)
    return tables.beta_table(arguments.efforts, arguments.outcomes, arguments.concentration)


def _rules(arguments: Arguments, block_types: np.ndarray, seated: np.ndarray) -> Rules:
    types = arguments.types

    def for_each_type(given: object, *shape: int) -> np.ndarray:
        return np.full((types, *shape), given, np.float64)

    own_utility = arguments.utility if isinstance(arguments.utility, np.ndarray) else np.empty(0)
    efforts = np.array(arguments.evaluations or range(arguments.efforts))
    values, drift = arguments.values, [getattr(arguments, name) for name in TRAITS]
    return Rules(
        providers=arguments.providers,
        round_size=arguments.round_size,
        draws_arrivals=arguments.arrivals is not None,
        outcome_weight=arguments.outcome_weight,
        cost_weight=arguments.cost_weight,
        signed_payment=arguments.payment == "signed",
        outside_option=NO_OUTSIDE_OPTION if arguments.outside_option is None else arguments.outside_option,
        tie=arguments.grid.tie,
        principal_wins_ties=arguments.ties == "principal",
        linear_utility=isinstance(arguments.utility, str),
        monotone=arguments.monotone,
        adjusts=arguments.action_mode == "adjust",
        steps_per_unit=arguments.grid.steps_per_unit,
        zero_index=arguments.grid.zero,
        observes_level=arguments.observation_mode == "level",
        performance_levels=arguments.levels,
        shift_rate=arguments.shift_rate,
        pace=arguments.pace if arguments.has_ladders else 0.0,
        draws_costs=_draws_costs(arguments),
        hashes_blocks=multiplies_words_at_once(),
        incentives=arguments.incentives.copy(),
        counting=np.arange(padded(max(arguments.efforts, arguments.outcomes)), dtype=np.float64),
        outcome_values=values,
        padded_values=np.concatenate([values, np.zeros(-len(values) % LANES)]),
        effort_values=np.concatenate([efforts / efforts[-1], [0]]),
        cost_ranges=np.array([arguments.cost_scale, arguments.fixed_cost_share, arguments.cost_curvature]),
        drift=np.array([ends or (0.0, 0.0) for ends in drift]),
        drifting=np.array([trait for trait, ends in enumerate(drift) if ends], np.int64),
        outcome_probs=for_each_type(_outcome_probs(arguments), arguments.efforts, arguments.outcomes),
        sigmoid=np.array([for_each_type(arguments.sensitivity), for_each_type(arguments.offset)]).T.copy(),
        own_utility=for_each_type(own_utility, own_utility.shape[-1]),
        block_types=block_types,
        block_ends=LANES * np.arange(len(block_types)) + (seated >= 0).reshape(-1, LANES).sum(axis=1),
        seated=seated,
        seat_order=owned(seated.astype(np.float64)),
        seat_strides=owned((seated + 1).astype(np.uint64) * np.uint64(STRIDE)),
        seats=seated.argsort(kind="stable")[-arguments.providers :].copy(),
        present=providers_present(arguments.turnout, arguments.rungs, arguments.providers),
        fatigue=rung_values(arguments.fatigue, arguments.rungs),
    )
