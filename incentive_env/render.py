"""How every env renders."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from incentive_env.batch import Batch
from incentive_env.engine.state import COUNTS, STEPS

RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


def checked_render_mode(render_mode: Any) -> str | None:
    if render_mode is not None and render_mode not in RENDER_METADATA["render_modes"]:
        raise ValueError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
    return render_mode


def frame(batch: Batch, index: int) -> np.ndarray:
    """A picture of market `index`."""
    from incentive_env.explaining.frames import Layout, draw_frame  # Only drawing imports matplotlib.

    if not batch.started:
        raise ResetNeeded("call reset() before render()")
    markets, arguments = batch.markets, batch.arguments
    step = markets.clock.item(index, STEPS)
    oldest_first = (
        np.roll(markets.window[index, :-1, COUNTS, : arguments.outcomes], -step, axis=0) / arguments.round_size
    )
    layout = Layout(
        window=arguments.window,
        outcome_values=tuple(arguments.values),
        incentive_range=arguments.incentive_range,
        providers=arguments.providers if arguments.turnout else 0,
        draws_arrivals=arguments.arrivals is not None,
    )
    return draw_frame(layout, step, markets.schedules[index], oldest_first, markets.turned_out.item(index))
