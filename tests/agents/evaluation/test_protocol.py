import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from naive_market import NaiveMarket

from incentive_env import IncentiveEnv, Market
from incentive_env.agents import Agent, Policy, evaluate, load_agent, save_agent, train
from incentive_env.agents.baselines.tabular import Tabular
from incentive_env.agents.seeds import market_seed, training_seed
from incentive_env.support.storage import save_arrays

DRIFT = "incentive_env:IncentiveDrift-v0"
FANNED = np.array([-0.5, -0.5, -0.3, -0.1, 0, 0.1, 0.2])


class Counting(Agent):
    """Raises its bonus with every step that it has learned from."""

    def __init__(self, problem, seed, rate: float = 0.1):
        super().__init__(problem, seed)
        self.rate, self.rewards = rate, []

    def act(self, observation):
        return np.r_[np.zeros(6), self.rate * len(self.rewards)]

    def learn(self, observation, action, reward, next_observation):
        self.rewards.append(reward)


def test_every_figure_equals_a_loop_by_hand():
    arguments, rows = {"horizon": 25, "shift_rate": 0.2}, []
    env = IncentiveEnv(preset="drift", **arguments)
    for index in range(3):
        env.reset(seed=market_seed("test", index))
        for _ in range(25):
            best, zero = env.market.optimum().reward, env.market.expected_reward(np.zeros(7))
            _, reward, _, _, info = env.step(FANNED)
            rows.append(
                [best - info["expected_reward"], best - zero, reward, info["performance"], info["incentive_cost"]]
            )
    regret, zero_regret, reward, performance, cost = np.reshape(rows, (3, 25, 5)).transpose(2, 0, 1)
    result = evaluate(lambda observation: FANNED, DRIFT, episodes=3, **arguments)
    assert result.regret == pytest.approx(regret.sum() / 3)
    assert result.score == pytest.approx(1 - regret.sum() / zero_regret.sum())
    assert result.final_score == pytest.approx(1 - regret[:, -3:].sum() / zero_regret[:, -3:].sum())
    assert result.final_performance == pytest.approx(performance[:, -3:].mean())
    assert (result.reward, result.performance) == pytest.approx((reward.mean(), performance.mean()))
    assert result.incentive_cost == pytest.approx(cost.mean())
    np.testing.assert_allclose(result.regret_curve, regret.cumsum(axis=1).mean(axis=0))


@pytest.mark.parametrize("name", ["Standards", "Quality", "Drift"])
def test_doing_nothing_scores_0_and_the_oracle_1(name):
    none, oracle = (evaluate(agent, f"Incentive{name}-v0", episodes=2, horizon=300) for agent in ("none", "oracle"))
    assert (none.score, oracle.score, oracle.regret) == (0, 1, 0)


def test_the_score_is_blank_where_doing_nothing_is_best():
    result = evaluate(lambda observation: FANNED, episodes=2, horizon=5, outcome_weight=0)
    assert result.regret > 0
    assert np.isnan([result.score, result.final_score, *result.score_interval()]).all()


def test_a_long_episodes_curves_are_thinned_and_end_on_its_last_step():
    result = evaluate("none", episodes=1, horizon=4001)
    assert (len(result.steps), result.steps[-1]) == (1334, 4001)
    np.testing.assert_allclose(result.regret_curve, result.steps * result.regret / 4001)


def test_playing_markets_together_equals_playing_them_one_by_one():
    fixed = train("fixed", DRIFT, settings={"episodes": 2, "starts": 1}, horizon=100)
    together, alone = (evaluate(agent, DRIFT, episodes=12, horizon=100) for agent in (fixed, fixed.act))
    for name, array in together.arrays().items():
        np.testing.assert_array_equal(array, alone.arrays()[name])


@pytest.mark.parametrize("seed", range(3))
def test_fixed_finds_the_best_schedule_of_a_grid_that_can_be_listed(seed):
    arguments = {"outcomes": 4, "horizon": 12, "shift_rate": 0.3, "resolution": 0.2}
    env = IncentiveEnv(preset="drift", **arguments)
    grid, earned = NaiveMarket(arguments, np.zeros((1, 7))).grid(), 0
    for index in range(1, 33):
        env.reset(seed=training_seed(seed, index))
        for _ in range(12):
            earned += env.market.expected_reward(grid)
            env.step(np.zeros(4))
    np.testing.assert_array_equal(train("fixed", DRIFT, seed=seed, **arguments).schedule, grid[earned.argmax()])


def test_no_single_schedule_serves_under_drift():
    assert evaluate("fixed", split="validation").score > 0.97
    assert 0.7 < evaluate("fixed", DRIFT, split="validation").score <= 0.85


def test_each_market_is_played_by_a_copy_of_the_agent_as_trained():
    agent = train(Counting, steps=2, horizon=3)
    result = evaluate(agent, episodes=4, horizon=3)
    np.testing.assert_allclose(result.schedule_curve[:, -1], [0.2, 0.3, 0.4])
    assert len(agent.rewards) == agent.trained_steps == 2


def test_no_market_is_shared_between_seeds_or_splits():
    class Snoop(Agent):
        def train(self, training):
            self.seeds = [training.next_seed() for _ in range(130)]

    seeds = [seed for k in range(3) for seed in train(Snoop, seed=k).seeds]
    seeds += [market_seed(split, index) for split in ("validation", "test") for index in range(130)]
    assert np.diff(sorted(seeds)).min() > 10**6  # so they stay apart when a vector env counts up from one
    assert len({Market(seed=seed, providers=1).costs.tobytes() for seed in seeds}) == 650


@pytest.mark.parametrize("name", ["none", "fixed", "oracle", "tabular", "cmaes", "surrogate"])
def test_a_saved_agent_holds_no_pickle_and_scores_the_same(name, tmp_path, monkeypatch):
    agent = train(name, steps=150, horizon=60)
    save_agent(agent, tmp_path / "agent.npz")
    monkeypatch.setattr(pickle, "loads", None), monkeypatch.setattr(pickle, "Unpickler", None)
    loaded = load_agent(tmp_path / "agent.npz")
    assert loaded.trained_steps == agent.trained_steps
    assert evaluate(loaded, episodes=2, horizon=60).regret == evaluate(agent, episodes=2, horizon=60).regret


def test_a_users_agent_is_unpickled_only_when_its_class_is_given(tmp_path):
    save_agent(train(Counting, steps=3, settings={"rate": 0.2}), tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="if you trust the file"):
        load_agent(tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz", Counting)
    assert (loaded.rate, len(loaded.rewards)) == (0.2, 3)


class Posted(Agent):
    """Holds all that it is in its settings."""

    def __init__(self, problem, seed, schedule: np.ndarray, shape=(1, 2)):
        super().__init__(problem, seed)
        self.schedule, self.shape = schedule, shape

    def state(self):
        return {}

    def restore(self, state):
        pass


def test_settings_of_any_type_survive_saving_however_the_agent_was_built(tmp_path):
    trained = train(Posted, settings={"schedule": FANNED})
    for agent in (
        trained,
        Posted(trained.problem, 0, FANNED),
        Posted(problem=trained.problem, seed=0, schedule=FANNED),
    ):
        save_agent(agent, tmp_path / "agent.npz")
        loaded = load_agent(tmp_path / "agent.npz", Posted)
        assert (loaded.schedule.tolist(), loaded.shape) == (FANNED.tolist(), (1, 2))
    save_agent(Tabular(train("tabular").problem, np.int64(1), 0.5, temperature=np.float32(2)), tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz")
    assert (loaded.step_size, loaded.temperature) == (0.5, 2)


class Tallying(Tabular):
    steps = 0

    def learn(self, *step):
        self.steps += 1


@dataclass(slots=True)
class Slotted(Agent):
    problem: object
    seed: int
    rewards: list = field(default_factory=list)
    steps: int = 0

    def act(self, observation):
        return FANNED

    def learn(self, observation, action, reward, next_observation):
        self.rewards.append(reward)
        self.steps += 1


class Rebound(Tallying):
    def __init__(self, problem, seed):
        super().__init__(problem, seed)
        self.learn = super().learn


@pytest.mark.parametrize("kind", [Tallying, Slotted, Rebound])
def test_a_users_agent_comes_back_with_all_its_attributes(kind, tmp_path):
    save_agent(train(kind, steps=3), tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz", kind)
    loaded.learn(0, 0, 0.0, 0)
    assert loaded.steps == 4


def test_scoring_leaves_an_agent_as_it_was():
    class Noisy(Policy):
        def act_in_all(self, observations):
            return self.rng.uniform(-1, 1, (len(observations), 7))

    class Diary(Tabular):
        action_modes = "schedule"

        def __init__(self, problem, seed):
            super().__init__(problem, seed)
            self.entries = []

        def learn(self, *step):
            self.entries.append(step)

    noisy, diary = train(Noisy), train(Diary)
    assert len({evaluate(noisy, episodes=2, horizon=5).regret for _ in range(2)}) == 1
    evaluate(diary, episodes=1, horizon=5)
    assert diary.entries == []


def test_a_presets_quality_models_stay_off():
    own = {"outcome_probs": [[0.9, 0.1], [0.2, 0.8]], "episodes": 2, "horizon": 20}
    off = evaluate("tabular", "IncentiveQuality-v0", quality_models=None, **own)
    assert off.regret == evaluate("tabular", **own).regret


@pytest.mark.parametrize("name", ["planted:Net", "planted:", "planted:Net\n", "torch.utils.bottleneck.__main__:main"])
def test_a_built_in_agents_file_imports_nothing_that_it_names(name, tmp_path):
    agent = train("cmaes")
    agent.built_with = {"policy_kwargs": {"activation_fn": name}}
    save_agent(agent, tmp_path / "agent.npz")
    for kind in (None, type(agent)):
        with pytest.raises(ValueError, match="pass trust=True"):
            load_agent(tmp_path / "agent.npz", kind)


def test_a_trusted_file_imports_its_own_class(tmp_path):
    save_agent(train(Counting, steps=3), tmp_path / "agent.npz")
    assert len(load_agent(tmp_path / "agent.npz", trust=True).rewards) == 3


def test_a_damaged_or_newer_agent_file_is_refused(tmp_path):
    save_arrays(tmp_path / "newer.npz", "trained agent", 3, {})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "newer.npz").read_bytes()[:99])
    for name, message in (("newer.npz", "upgrade"), ("cut.npz", "damaged")):
        with pytest.raises(ValueError, match=message):
            load_agent(tmp_path / name)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate("tabullar"), "did you mean 'tabular'"),
        (lambda: evaluate("none", "Standards"), "unknown env"),
        (lambda: evaluate("none", episodes=0), "episodes must"),
        (lambda: evaluate("none", split="train"), "unknown split"),
        (lambda: evaluate(Counting, steps=10**12), "unknown argument 'steps'"),
        (lambda: train(type("Seedless", (Agent,), {"__init__": lambda self, problem: None})), "problem, seed"),
        (lambda: evaluate(3), "agent must be"),
        (lambda: train(Counting, settings={"rat": 1}), "did you mean 'rate'"),
        (lambda: train(Counting, settings={"rate": "fast"}), "rate must be a valid number"),
        (lambda: train("tabular", settings={"temperature": 0}), "temperature must"),
        (lambda: train("tabular", steps=-1), "steps must"),
        (lambda: evaluate(train("tabular", observation_mode="history"), levels=50), "built for levels=5"),
        (lambda: evaluate(train("tabular"), levels=50), "built for levels=5"),
        (lambda: evaluate(train("tabular"), outcomes=3), "built for outcomes=7"),
        (lambda: evaluate(train("tabular"), resolution=0.2), "built for resolution=0.1"),
    ],
)
def test_a_mistake_names_itself(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
