"""What the best policy for a workforce does, and what it gains over the best schedule for each round."""

from pathlib import Path

import gymnasium
import numpy as np
import typer
from matplotlib.figure import Figure

from incentive_env import Market

RUNGS, STEPS = 5, 1000
POLICIES = {
    "long-run optimum": lambda market: market.long_run_optimum().schedules[*market.state.values()],
    "each round's optimum": lambda market: market.optimum().schedule,
}


def by_state(name: str, markets: int) -> dict[str, np.ndarray]:
    """A policy's mean schedule in each state; and in each market, its effort, reward and share of time there."""
    schedules = np.zeros((markets, RUNGS, RUNGS, 7))
    efforts, rewards, times = np.zeros((3, markets, RUNGS, RUNGS))
    env = gymnasium.make("incentive_env:IncentiveWorkforce-v0").unwrapped
    for seed in range(markets):
        env.reset(seed=seed)
        for state in np.ndindex(RUNGS, RUNGS):
            market: Market = env.market.in_state(*state)
            schedules[seed, *state] = POLICIES[name](market)
            seen = market.explain(schedules[seed, *state])
            efforts[seed, *state] = seen.effort_shares @ np.linspace(0, 1, 7) / seen.effort_shares.sum()
            rewards[seed, *state] = seen.reward
        for _ in range(STEPS):
            times[seed, *env.rungs] += 1 / STEPS
            env.step(schedules[seed, *env.rungs])
    return {"schedules": schedules.mean(0), "efforts": efforts, "rewards": rewards, "times": times}


def main(out: Path = Path("workforce.png"), markets: int = 20) -> None:
    played = {name: by_state(name, markets) for name in POLICIES}
    print("                      reward   time on each rung of turnout   effort on each")
    for name, seen in played.items():
        reward, times = (seen["rewards"] * seen["times"]).sum() / markets, seen["times"].sum(axis=(0, 2))
        efforts = (seen["efforts"] * seen["times"]).sum(axis=(0, 2)) / np.where(times > 0, times, np.nan)
        shares = " ".join(f"{share:5.0%}" for share in times / markets)
        print(f"{name:<20}  {reward:6.2f}  {shares}   {' '.join(f'{effort:.1f}' for effort in efforts)}")

    figure = Figure(figsize=(12, 5.6), layout="constrained")
    rows = figure.subfigures(2)
    colours = ["#2166ac", "#67a9cf", "#999999", "#ef8a62", "#b2182b"]
    for row, (name, seen) in zip(rows, played.items(), strict=True):
        panels = row.subplots(1, RUNGS, sharey=True)
        for turnout, (axes, present) in enumerate(zip(panels, (5, 29, 53, 77, 100), strict=True)):
            for fatigue, colour in enumerate(colours):
                axes.plot(np.linspace(0, 1, 7), seen["schedules"][turnout, fatigue], color=colour, label=str(fatigue))
            axes.axhline(0, color="black", linewidth=0.6)
            time = seen["times"][:, turnout].sum() / markets
            axes.set_title(f"{present} present: {time:.0%} of the time", fontsize="medium")
            axes.set(xlabel="outcome", ylim=(-0.5, 0.35))
        panels[0].set_ylabel("incentive")
        row.suptitle(f"The {name}" if name.startswith("long") else name.capitalize(), x=0.01, ha="left", weight="bold")
    rows[0].axes[0].legend(title="rung of fatigue", ncols=3, frameon=False, loc="lower center", fontsize="small")
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    typer.run(main)
