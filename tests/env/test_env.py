import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from naive_market import NaiveMarket, market_arguments
from scipy import stats

from incentive_env import IncentiveEnv, Market

IDS = [f"incentive_env:Incentive{name}-v0" for name in ("Standards", "Quality", "Drift", "Workforce", "Contracts")]
FANNED = np.array([-0.5, -0.5, -0.3, -0.1, 0, 0.1, 0.2], np.float32)


def started(seed=0, **arguments):
    env = IncentiveEnv(**arguments)
    env.reset(seed=seed)
    return env


def rollout(env, actions):
    return [env.step(action) for action in actions]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation_mode", ["history", "level"])
@pytest.mark.parametrize("action_mode", ["schedule", "adjust"])
@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_checker_has_no_warning(env_id, action_mode, observation_mode):
    check_env(gymnasium.make(env_id, action_mode=action_mode, observation_mode=observation_mode).unwrapped)


@given(market_arguments(most_outcomes=6), st.integers(0, 2**64 - 1))
def test_every_step_agrees_with_the_naive_model(arguments, seed):
    env, twin = IncentiveEnv(**arguments), IncentiveEnv(**arguments | {"observation_mode": "history"})
    env.action_space.seed(seed)
    (_, first), (history, _) = env.reset(seed=seed), twin.reset(seed=seed)
    m, providers = env.arguments.outcomes, env.arguments.providers
    rounds, values = [history[: 2 * m]] * arguments["window"], np.linspace(0, 1, m)
    assert not first["schedule"].any()
    for step in range(1, 7):
        market, action = env.market, env.action_space.sample()
        observation, reward, terminated, truncated, info = env.step(action)
        history = twin.step(action)[0]
        assert observation in env.observation_space
        assert (type(reward), terminated, truncated) == (float, False, step >= arguments["horizon"])
        assert {k: type(v) for k, v in info.items()} == {k: type(v) for k, v in first.items()}

        efforts, expected = NaiveMarket(arguments, market.costs, market.traits).play(info["schedule"])
        assert info["expected_reward"] == pytest.approx(expected[0], abs=1e-12)
        assert info["expected_reward"] <= market.optimum().reward + 1e-12
        assert info["mean_effort"] == pytest.approx(efforts.clip(0).mean() / (env.arguments.efforts - 1))

        shares = np.rint(history[:m].astype(float) * providers) / providers
        paid = info["schedule"] if arguments["payment"] == "signed" else abs(info["schedule"])
        assert shares.sum() == pytest.approx((efforts >= 0).mean())
        assert (info["performance"], info["incentive_cost"]) == pytest.approx((shares @ values, shares @ paid))
        assert reward == pytest.approx(
            shares @ (arguments["outcome_weight"] * values - arguments["cost_weight"] * paid)
        )

        rounds = [*rounds[1:], np.r_[shares, info["schedule"]]]
        means = np.mean(rounds, axis=0)
        np.testing.assert_allclose(history, np.r_[rounds[-1], means, means[:m] @ values], atol=1e-6)
        if arguments["observation_mode"] == "level":
            points = int(np.rint(np.array(rounds)[:, :m] * providers).sum(axis=0) @ np.arange(m))
            performance = Fraction(points, providers * len(rounds) * (m - 1))
            assert observation == min(int(performance * arguments["levels"]), arguments["levels"] - 1)


@pytest.mark.parametrize(
    ("action", "arguments", "schedule"),
    [
        ([0.26, -3, 0.04], {}, [-1, 0, 0.3]),
        ([np.inf, -np.inf, 0.25], {}, [-1, 0.2, 1]),
        ([-0.5, 0.9, 0.37], {"incentive_range": [0, 0.5], "resolution": 0.25}, [0, 0.25, 0.5]),
        (np.float32([0.35, 0.15, 0.05]), {}, [0.1, 0.2, 0.3]),
    ],
)
def test_an_action_is_clipped_sorted_and_rounded(action, arguments, schedule):
    assert started(outcomes=3, **arguments).step(action)[4]["schedule"].tolist() == schedule


def test_every_level_of_the_finest_grid_decodes_to_itself():
    env = started(providers=1, outcomes=2, resolution=0.001)
    for level in range(-1000, 1001):
        assert env.step(np.float32([level / 1000] * 2))[4]["schedule"].tolist() == [level / 1000] * 2


@pytest.mark.parametrize("monotone", [True, False])
def test_a_schedules_neighbours_are_where_each_move_leads(monotone):
    env = started(outcomes=3, action_mode="adjust", incentive_range=[-0.1, 0.1], monotone=monotone)
    grid, schedule = env.arguments.grid, env.step(3)[4]["schedule"]
    played = [copy.deepcopy(env).step(move)[4]["schedule"] for move in range(7)]
    np.testing.assert_array_equal(grid.incentives[grid.moved(grid.indices_of(schedule))], played)


def test_moves_drag_their_neighbours_and_stop_at_the_range():
    env = started(outcomes=3, action_mode="adjust", incentive_range=[-0.1, 0.2])
    moves = [(3, [0, 1, 1]), (0, [0, 1, 1]), (5, [0, 1, 2]), (5, [0, 1, 2]), (4, [0, 0, 2]), (4, [-1, -1, 2])]
    for move, tenths in [*moves, (2, [-1, -1, 2]), (1, [0, 0, 2]), (6, [0, 0, 1])]:
        assert env.step(move)[4]["schedule"].tolist() == [level / 10 for level in tenths]


@pytest.mark.parametrize("arguments", [{"outcomes": 11}, {"preset": "quality"}, {"effectiveness_drift": 0.7}])
def test_outcomes_are_independent_draws_from_their_table(arguments):
    env = started(providers=50, cost_scale=[0, 0.5], **arguments)
    m = env.arguments.outcomes
    schedule, market = np.linspace(-0.5, 0.5, m).round(1), env.market
    rows = np.reshape(market.outcome_probs, (-1, 7, m))[market.provider_types, market.respond(schedule)]
    counts = np.array([observation[:m] * 50 for observation, *_ in rollout(env, [schedule] * 6000)])
    variance = (rows * (1 - rows)).sum(axis=0)
    assert (np.abs(counts.mean(axis=0) - rows.sum(axis=0)) <= 4 * np.sqrt(variance / 6000) + 1e-3).all()
    np.testing.assert_allclose(counts.var(axis=0), variance, rtol=0.1, atol=0.01)
    assert abs(np.corrcoef(counts[1:, -1], counts[:-1, -1])[0, 1]) < 0.05


def test_luck_and_shifts_do_not_depend_on_actions():
    calm, wild = started(7, preset="drift", shift_rate=0.2), started(7, preset="drift", shift_rate=0.2)
    for action in np.random.default_rng(0).uniform(-1, 1, (40, 7)):
        calm.step(FANNED), wild.step(action)
        assert calm.market.traits == wild.market.traits
        ours, theirs = calm.step(FANNED), wild.step(FANNED)
        assert data_equivalence((ours[0][:7], *ours[1:]), (theirs[0][:7], *theirs[1:]), exact=True)
    assert data_equivalence(calm.reset(), wild.reset(), exact=True)


def test_with_the_same_luck_more_effort_never_gives_less():
    lazy, keen = (started(providers=1, cost_scale=0.01, concentration=1) for _ in range(2))
    for _ in range(200):
        assert keen.step(FANNED)[4]["performance"] >= lazy.step(np.zeros(7))[4]["performance"]


def test_each_reset_draws_new_providers_unless_the_population_is_fixed():
    env = started(5)
    np.testing.assert_array_equal(env.market.costs, Market(seed=5).costs)
    env.reset()
    assert not np.array_equal(env.market.costs, Market(seed=5).costs)
    fixed = [started(seed, population_seed=5) for seed in (1, 2)]
    for env in fixed:
        np.testing.assert_array_equal(env.market.costs, Market(seed=5).costs)
    assert fixed[0].step(FANNED)[1] != fixed[1].step(FANNED)[1]


def test_a_shift_redraws_one_trait_at_the_given_rate_from_its_range():
    env, seen = started(providers=3, preset="drift", shift_rate=0.3), []
    base = Market(seed=0, providers=3).costs
    for _ in range(6000):
        seen.append(list(env.market.traits.values()))
        env.step(FANNED)
    np.testing.assert_allclose(env.market.costs, base * env.market.traits["costs"])
    changed = np.diff(seen, axis=0) != 0
    assert changed.sum(axis=1).max() == 1
    np.testing.assert_allclose(changed.mean(axis=0), 0.1, atol=0.015)
    at_reset = np.array([list(Market(seed=s, providers=1, preset="drift").traits.values()) for s in range(200)])
    for costs, effectiveness, offset in (map(np.unique, np.transpose(draws)) for draws in (seen, at_reset)):
        for share in (np.log10(costs / 0.15), 2 * effectiveness - 1, (offset + 4) / 8):
            assert stats.kstest(share, "uniform").pvalue > 0.001


def test_drift_with_every_trait_off_is_standards():
    off = dict.fromkeys(["cost_drift", "effectiveness_drift", "offset_drift"], False)
    drift, standards = started(preset="drift", **off), started(cost_weight=1)
    assert data_equivalence(rollout(drift, [FANNED] * 50), rollout(standards, [FANNED] * 50), exact=True)


@pytest.mark.parametrize(
    ("mode", "action"),
    [("schedule", bad) for bad in ([np.nan] * 7, [0] * 6, 0.1, [[0] * 7], None, ["0"] * 7, [[0], 0], [1j] * 7)]
    + [("adjust", bad) for bad in (15, -1, 1.5, np.nan, True, [1, 2], "1", 2**70)],
)
def test_a_bad_action_is_refused_and_the_episode_goes_on(mode, action):
    env, twin = (gymnasium.make(IDS[2], action_mode=mode) for _ in range(2))
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(ValueError, match="an action must be"):
        env.step(action)
    good = [FANNED if mode == "schedule" else 5] * 3
    assert data_equivalence(rollout(env, good), rollout(twin, good), exact=True)


def test_actions_come_in_any_array_form():
    read_only = FANNED.copy()
    read_only.setflags(write=False)
    for form in (FANNED.tolist(), FANNED.astype(">f8"), read_only, np.repeat(FANNED, 2)[::2], FANNED[::-1]):
        assert data_equivalence(started().step(form), started().step(FANNED), exact=True)
    for form in (np.int8(3), np.uint64(3), np.array(3)):
        assert data_equivalence(started(action_mode="adjust").step(form), started(action_mode="adjust").step(3))


def test_the_env_and_its_user_share_no_array():
    costs, action = np.outer([0.1, 0.3], np.arange(7) / 6), FANNED[::-1].copy()
    env, twin = started(costs=costs), started(costs=costs.copy())
    costs[:] = 9
    for _ in range(3):
        ours, theirs = env.step(action), twin.step(FANNED)
        assert data_equivalence(ours, theirs, exact=True)
        ours[0][:], ours[4]["schedule"][:] = 9, 9
    assert data_equivalence(env.reset(), twin.reset(), exact=True)
    np.testing.assert_array_equal(action, FANNED[::-1])


def through_read_only_memory(env):
    """As Ray's object store hands it over."""
    buffers = []
    pickled = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])


def test_an_unpickled_env_or_market_never_writes_to_the_memory_that_it_came_in():
    env, buffers = started(1), []
    pickled = pickle.dumps((env, Market(seed=0)), protocol=5, buffer_callback=buffers.append)
    shared = [bytearray(buffer) for buffer in buffers]
    twin, market = pickle.loads(pickled, buffers=shared)
    twin.step(FANNED), twin.reset(), market.optimum()
    assert shared == [bytearray(buffer) for buffer in buffers]


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), through_read_only_memory]
)
@pytest.mark.parametrize("env_id", IDS)
def test_a_copy_made_in_mid_episode_goes_on_alike(env_id, clone):
    env = gymnasium.make(env_id, render_mode="rgb_array")
    actions = np.random.default_rng(0).uniform(-1, 1, (200, *env.action_space.shape))
    env.reset(seed=1), env.step(actions[-1]), env.render(), env.unwrapped.market.optimum()
    twin = clone(env)
    assert data_equivalence([rollout(twin, actions), twin.reset()], [rollout(env, actions), env.reset()], exact=True)


def test_threads_with_an_env_each_do_not_disturb_one_another():
    def rewards(seed):
        return [result[1] for result in rollout(started(seed, preset="drift"), [FANNED] * 2000)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rewards, range(4))) == list(map(rewards, range(4)))


def test_nothing_works_before_a_reset():
    env = gymnasium.make(IDS[0], render_mode="rgb_array")
    for call in (lambda: env.step(FANNED), env.render, lambda: env.unwrapped.market):
        with pytest.raises(ResetNeeded):
            call()


def test_a_long_horizon_is_not_cut_short():
    env = gymnasium.make(IDS[0], horizon=1200)
    env.reset(options={"unknown": 1})
    assert [result[3] for result in rollout(env, [FANNED] * 1200)].index(True) == 1199


def test_a_frame_shows_this_round_and_nothing_of_the_last():
    env, twin = started(render_mode="rgb_array", window=1), started(render_mode="rgb_array", window=1)
    env.step(FANNED)
    with_fines = env.render()
    twin.step(np.zeros(7)), twin.step(np.zeros(7)), env.step(np.zeros(7))
    fine_colour = [0xC0, 0x39, 0x2B]
    assert (with_fines.dtype, with_fines.shape[2]) == (np.uint8, 3)
    assert (with_fines == fine_colour).all(axis=2).sum() > 1000
    assert (env.render() == fine_colour).all(axis=2).sum() == 0
    np.testing.assert_array_equal(env.render(), twin.render())


def test_a_frame_shows_who_was_present():
    def blue_dots(turnout):
        return (started(render_mode="rgb_array", turnout=turnout).render()[:, -300:] == [0x21, 0x66, 0xAC]).all(2).sum()

    assert blue_dots(0.3) / blue_dots(1) == pytest.approx(0.3, abs=0.01)
