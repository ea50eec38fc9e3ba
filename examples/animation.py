"""An agent's play as an animated GIF. `python examples/animation.py` makes the one in the README."""

from pathlib import Path

import gymnasium
import typer
from PIL import Image  # It comes with matplotlib.

from incentive_env.agents import train

ENV = "incentive_env:IncentiveWorkforce-v0"


def main(out: Path = Path("workforce.gif"), agent: str = "planner", seed: int = 0, steps: int = 240) -> None:
    principal, env = train(agent, ENV), gymnasium.make(ENV, render_mode="rgb_array")
    observation, _ = env.reset(seed=seed)
    principal.reset(observation)
    frames = []
    for step in range(steps):
        action = principal.act(observation)
        next_observation, reward, *_ = env.step(action)
        principal.learn(observation, action, reward, next_observation)
        observation = next_observation
        if step % 3 == 0:
            frames.append(Image.fromarray(env.render()).quantize(32))
    frames[0].save(out, save_all=True, append_images=frames[1:], duration=250, loop=0)


if __name__ == "__main__":
    typer.run(main)
