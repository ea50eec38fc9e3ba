"""Providers who must learn what each effort earns close in on their best responses. Needs the `[multiagent]` extra."""

import numpy as np
import typer

from incentive_env.multiagent import parallel_env


def main(steps: int = 4000, providers: int = 30) -> None:
    env, rng = parallel_env(providers=providers, horizon=steps), np.random.default_rng(0)
    env.reset(seed=0)
    names, rows = env.agents[1:], np.arange(providers)
    best = env.market.optimum()  # The principal holds this schedule throughout.
    best_efforts = env.market.respond(best.schedule)

    # Each provider is a bandit: it keeps the mean of what each effort has earned it, and explores less and less.
    tries, means = np.zeros((2, providers, env.arguments.efforts))
    print(f"With every provider at its best, the principal expects {best.reward:.3f}.")
    print(" step  at their best  the principal expects")
    for step in range(1, steps + 1):
        efforts = np.argmax(means + 0.4 * rng.normal(size=means.shape) / np.sqrt(tries + 0.01), axis=1)
        _, rewards, _, _, infos = env.step({"principal": best.schedule} | dict(zip(names, efforts, strict=True)))
        if step > 1:  # The first step is played under the zero schedule.
            tries[rows, efforts] += 1
            means[rows, efforts] += ([rewards[name] for name in names] - means[rows, efforts]) / tries[rows, efforts]
        if step in (2, 10, 30, 100, 300, 1000, steps):
            print(f"{step:5}  {np.mean(efforts == best_efforts):13.0%}  {infos['principal']['expected_reward']:21.3f}")


if __name__ == "__main__":
    typer.run(main)
