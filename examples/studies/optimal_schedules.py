"""How the best schedule moves with providers' attitude to risk, the noise in outcomes, and limited liability."""

from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from incentive_env import Market

TOLERANCE = 0.002  # in reward: schedules this close to the best count as equally good

CASES = {
    "Risk attitude at no incentive": {
        "averse (offset -2)": {"offset": -2},
        "neutral (offset 0)": {},
        "seeking (offset 2)": {"offset": 2},
    },
    "Noise in outcomes": {
        "low (concentration 80)": {"concentration": 80},
        "usual (concentration 20)": {},
        "high (concentration 4)": {"concentration": 4},
    },
    "Limited liability": {
        "fines up to 1": {},
        "fines up to 0.1": {"incentive_range": [-0.1, 1]},
        "no fines": {"incentive_range": [0, 1]},
    },
}


def main(out: Path = Path("optimal_schedules.png"), providers: int = 2000) -> None:
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    outcomes = np.linspace(0, 1, 7)
    for axes, (question, cases) in zip(figure.subplots(1, 3, sharey=True), CASES.items(), strict=True):
        for place, (name, arguments) in enumerate(cases.items()):
            best = Market(seed=0, providers=providers, **arguments).optimum(TOLERANCE)
            ranges = [best.schedule - best.lowest, best.highest - best.schedule]
            label = f"{name}: reward {best.reward:.2f}"
            axes.errorbar(outcomes + 0.03 * (place - 1), best.schedule, ranges, fmt="o", capsize=3, label=label)
            spans = "  ".join(f"{low:+.1f}..{high:+.1f}" for low, high in zip(best.lowest, best.highest, strict=True))
            print(f"{name:<26} reward {best.reward:.3f}  {spans}")
        axes.axhline(0, color="0.6", linewidth=0.8, zorder=0)
        axes.set(title=question, xlabel="outcome", ylim=(-1.05, 0.95))
        axes.legend(loc="upper left", fontsize="small", frameon=False)
    figure.axes[0].set_ylabel("incentive")
    figure.suptitle(f"Dots: the optimum. Bars: the range over all schedules within {TOLERANCE} of its reward")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    typer.run(main)
