"""`market.toml`: the fitted market as a config, under a comment on how it compares with the forecasts."""

from typing import Any

import tomli_w

from incentive_env.agents.advice.report.advice import Advice
from incentive_env.agents.advice.report.words import Words
from incentive_env.market import Market

MARKET_HEADING = "# A market that incentive-advise fitted to a scheme's records."


def market_config(arguments: dict[str, Any], advice: Advice) -> str:
    """A config for `train.py`. A table's rows take a line each, where TOML's writer would give one to every number."""
    lists = {name: value for name, value in arguments.items() if isinstance(value, list)}
    env = {"id": "IncentiveStandards-v0"} | {name: value for name, value in arguments.items() if name not in lists}
    config = tomli_w.dumps({"agents": ["none", "fixed", "surrogate"], "episodes": 10, "env": env})
    for name, value in lists.items():
        is_table = isinstance(value[0], list)
        config += f"{name} = " + (
            "[\n" + "".join(f"    {row},\n" for row in value) + "]\n" if is_table else f"{value}\n"
        )
    return f"{_comment(Market(**arguments), Words(advice))}\n{config}"


def _comment(market: Market, words: Words) -> str:
    lines = [
        MARKET_HEADING,
        "# It is one market among the many that fit them. It was also fitted to the forecasts for the advice and the",
        "# next offer, so it is no second opinion on those. Where it differs from the page, go by the page.",
        "#",
        "# What each schedule earns you, per provider and round:",
    ]
    for title, forecast in words.offers().items():
        here = words.reward(float(market.expected_reward(forecast.schedule)), (0, 0))[0]
        mean, ends = words.reward(forecast.reward, forecast.reward_interval)
        lines.append(f"#   {title} ({words.schedule(forecast.schedule)}): {here} here, {mean} ({ends}) on the page")
    return "\n".join([*lines, "#", "# To try agents on it: incentive-train --config market.toml", ""])
