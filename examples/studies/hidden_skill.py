"""What a principal loses to a task's complexity, and to not knowing which providers are skillful."""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from incentive_env import Market
from incentive_env.rom import LENGTH_SCALES, SEARCHERS

RESOLUTION = 0.05  # finer than the default, since the effects are small


def at_the_optimum(length_scale: float, seed: int) -> list[float]:
    """The best reward from the naive half, the skillful half, and both together; and the evaluations made then."""
    models = [f"{searcher}-{length_scale}" for searcher in SEARCHERS]
    mixed = Market(seed=seed, providers=200, quality_models=models, resolution=RESOLUTION)
    halves = [
        Market(costs=mixed.costs[mixed.provider_types == kind], quality_models=[model], resolution=RESOLUTION)
        for kind, model in enumerate(models)
    ]
    evaluations = np.take(mixed.arguments.evaluations or (), mixed.respond(mixed.optimum().schedule))
    return [*(market.optimum().reward for market in (*halves, mixed)), evaluations.mean()]


def main(out: Path = Path("hidden_skill.png"), markets: int = 20) -> None:
    scales = sorted(LENGTH_SCALES, reverse=True)
    figures = np.array([[at_the_optimum(scale, seed) for seed in range(markets)] for scale in scales])
    naive, skillful, mixed, evaluations = figures.transpose(2, 0, 1)
    loss = (naive + skillful) / 2 - mixed
    error = 1.96 * loss.std(axis=1, ddof=1) / np.sqrt(markets)

    print("length scale  naive  skillful  mixed  evaluations  lost to hidden skill")
    for scale, means, lost, margin in zip(scales, figures.mean(axis=1), loss.mean(axis=1), error, strict=True):
        print(
            f"{scale:<12}  {means[0]:.3f}  {means[1]:8.3f}  {means[2]:.3f}  {means[3]:11.1f}  {lost:.4f} ± {margin:.4f}"
        )

    figure = Figure(figsize=(12, 4), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    ticks = list(map(str, scales))
    for name, values in {"all skillful": skillful, "half of each, skill hidden": mixed, "all naive": naive}.items():
        left.plot(ticks, values.mean(axis=1), marker="o", label=name)
    left.set(title="The optimum's reward", ylabel="reward", ylim=(0.68, 0.9))
    left.legend(frameon=False, loc="upper left")
    middle.bar(ticks, evaluations.mean(axis=1), color="C1")
    middle.set(title="The effort that it calls for", ylabel="evaluations per provider")
    right.bar(ticks, loss.mean(axis=1), yerr=error, capsize=4, color="C1")
    right.set(title="What hiding skill costs", ylabel="reward, with a 95% interval")
    figure.supxlabel("length scale: tasks grow more complex to the right", fontsize="medium")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    typer.run(main)
