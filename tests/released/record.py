"""Writes the files in `aa3906a/`. Run it with that release installed, and never with a later one.

`python record.py FOLDER` needs the `[train]`, `[multiagent]` and `[offline]` extras.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from released_cases import CASES, SCHEDULE, play_alone, play_as_game

from incentive_env.agents import Advisor, evaluate, load_agent, save_agent, train
from incentive_env.agents.cli import main as run
from incentive_env.rom import QualityROM, simulate_quality

NEURAL = ["ppo", "a2c", "sac", "td3", "dqn"]
AGENTS = ["none", "fixed", "oracle", "tabular", "cmaes", "surrogate", *NEURAL]
CONFIG = f"""version = 1
agents = {json.dumps(AGENTS)}
steps = 256
seeds = 1
episodes = 2

[env]
id = "IncentiveDrift-v0"
costs = "costs.csv"
horizon = 30
shift_rate = 0.1

[agent.fixed]
episodes = 2
""" + "".join(f"\n[agent.{name}]\nn_envs = 16\npolicy_kwargs = {{ net_arch = [8] }}\n" for name in NEURAL)


def write_episodes():
    arrays = {}
    for name, arguments in CASES.items():
        arrays |= {f"{name}/{key}": values for key, values in play_alone(arguments).items()}
        arrays[f"{name}/game_rewards"] = play_as_game(arguments)
    np.savez_compressed("episodes.npz", **arrays)


def write_run():
    np.savetxt("costs.csv", np.outer([0.15, 0.42, 0.33, 0.71, 0.26], np.linspace(0.1, 1, 7)), "%.4f", ",")
    Path("config.toml").write_text(CONFIG)
    run(["--config", "config.toml", "--out", "run", "--jobs", "1"])
    record = json.loads(Path("run/run.json").read_text())
    record["code_folders"] = ["."]
    record["software"][0]["platform"] = "Linux"
    Path("run/run.json").write_text(json.dumps(record, indent=1))
    for path in [*Path("run").glob("*.png"), Path("run/.lock")]:
        path.unlink(missing_ok=True)


def write_advisor():
    advisor = Advisor(outcomes=3, incentive_range=(-0.5, 0.5), cost_weight=0.8, seed=3)
    advisor.tell([0, 0, 0], [31, 8, 1], declined=2)
    advisor.tell([0, 0.05, 0.25], [9, 10, 28], declined=1)
    advisor.tell([0, 0.05, 0.25], [8, 12, 27], declined=1)
    advisor.tell([-0.2, 0, 0.1], [5, 9, 29], declined=5)
    advisor.save("advisor.npz")
    return {"rounds": advisor.rounds, "rules": advisor.rules, "reward": advisor.predict([0, 0.05, 0.25]).reward}


def write_quality_model():
    model = QualityROM.fit(simulate_quality("naive", 0.1, 200, efforts=4, seed=0))
    model.save("quality.npz")
    return {"mean": model.mean.tolist(), "sample": model.sample(3, seed=1).tolist()}


def write_own_agents():
    from released_agents import Advised, Stubborn

    regrets = {}
    for kind in (Stubborn, Advised):
        save_agent(train(kind, steps=6, horizon=30), path := f"{kind.__name__.lower()}.npz")
        regrets[kind.__name__] = evaluate(load_agent(path, kind), episodes=2, horizon=30).regrets.tolist()
    return regrets


def write_models():
    actions = {}
    for name in ("ppo", "td3"):
        model = train(name, steps=256, settings={"n_envs": 16, "policy_kwargs": {"net_arch": [8]}}).model
        # A pickled function names its source file.
        model.learning_rate.__code__ = model.learning_rate.__code__.replace(co_filename="sb3.py")
        model.learning_rate.__globals__["__file__"] = "sb3.py"
        model.save(f"{name}-model.zip")
        actions[name] = model.predict(np.full(29, 0.25, np.float32), deterministic=True)[0].tolist()
    return actions


def write_datasets():
    os.environ["MINARI_DATASETS_PATH"] = os.path.abspath("minari")
    from incentive_env.agents.offline import record

    record("tabular", "drift-v0", "IncentiveDrift-v0", episodes=1, horizon=10)
    record(lambda _: SCHEDULE, "packed-v0", episodes=1, horizon=10, quality_models=["quality.npz"])


if __name__ == "__main__":
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os.makedirs(sys.argv[1])
    os.chdir(sys.argv[1])
    write_episodes()
    write_run()
    answers = {"advisor": write_advisor(), "quality": write_quality_model()}
    answers |= {"own_agents": write_own_agents(), "models": write_models()}
    write_datasets()
    Path("answers.json").write_text(json.dumps(answers, indent=1) + "\n")
