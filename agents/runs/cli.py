"""The command behind `train.py` and `incentive-train`."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from incentive_env.agents.registry import BUILT_IN
from incentive_env.agents.runs.cluster import ray_cluster
from incentive_env.agents.runs.config import DEFAULT_AGENTS, RunConfig
from incentive_env.agents.runs.earlier_runs import (
    allow_imports,
    completed_from_source,
    runs_holding,
    with_agents_market,
)
from incentive_env.agents.runs.folder import CONFIG, RunFolder, has_run, new_run_path
from incentive_env.agents.runs.monitor import Monitor, tensorboard_writer
from incentive_env.agents.runs.plan import Plan, make_plan
from incentive_env.agents.runs.preload import importing
from incentive_env.agents.runs.resolved import resolve
from incentive_env.agents.runs.run import run
from incentive_env.agents.runs.tasks import Runner, in_this_process
from incentive_env.agents.runs.user_code import own_classes
from incentive_env.agents.runs.workers import Workers
from incentive_env.model.presets import IDS
from incentive_env.support.command import UserError, checking_input, is_interrupt, run_command
from incentive_env.support.machine import usable_cores

# Each worker that trains with torch takes about half a gigabyte.
_MOST_DEFAULT_WORKERS = 8

_ENVS = f"One of {', '.join(IDS.values())}. By default the first."
_AGENTS = f"One or more of {', '.join(BUILT_IN)} and module:Class. By default {' '.join(DEFAULT_AGENTS)}."

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def train(
    env: Annotated[str | None, typer.Option(metavar="ID", help=_ENVS)] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME...", help=_AGENTS)] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Training steps for every learner.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="K", help="Trainings of each agent. By default 3.")] = None,
    episodes: Annotated[int | None, typer.Option(metavar="E", help="Held-out markets. By default 20.")] = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="test (default), or validation to tune.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Settings; flags override them.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a new folder under runs/.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Do the jobs that the run in --out lacks.")] = False,
    load: Annotated[str | None, typer.Option(metavar="PATH", help="Score a run's saved agents, or one's file.")] = None,
    trust: Annotated[bool, typer.Option("--trust", help="Let a saved run import and unpickle its code.")] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes. By default about one a core.")
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this running Ray cluster.")] = None,
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Write logs to DIR/tensorboard.")] = False,
) -> None:
    """Train agents, and score them on held-out markets against the best possible schedule."""
    flags = {"agents": agent or None, "seeds": seeds, "episodes": episodes, "split": split, "load": load}
    console = Console(highlight=False, markup=False, emoji=False)
    with ExitStack() as stack:
        with checking_input():
            if resume and (out is None or not has_run(out)):
                raise ValueError(f"--resume needs the folder of an earlier run as --out, not {out or 'nothing'}")
            if resume and out and config is None and load is None:
                config = out / CONFIG
            settings = (RunConfig.read(config) if config else RunConfig()).with_flags(env, steps, **flags)
            # A config in a run's folder may be anyone's. Any other speaks for the user.
            named = set(agent or ()) if config and runs_holding(config) else own_classes(settings)
            agents_are_named = bool(settings.agents)
            if settings.load:
                if steps is not None:
                    raise ValueError("--steps cannot go with --load: saved agents are scored with no training")
                if seeds not in (None, 1) and Path(settings.load).is_file():
                    raise ValueError("--seeds cannot go with one agent's file: load its run's folder for every seed")
                settings = completed_from_source(settings, Path(settings.load))
            own_folders = allow_imports(settings, named, config, trust)
            if settings.load and Path(settings.load).is_file() and not (settings.env or settings.market_keys):
                settings = with_agents_market(settings, Path(settings.load), trust)
            workers = None
            if ray is None and (jobs or usable_cores()) > 1:  # They get ready while the plan is checked.
                workers = stack.enter_context(closing(Workers(_modules_for(settings))))
            monitor = stack.enter_context(closing(Monitor(console)))
            with importing():
                plan = make_plan(settings, config.parent if config else Path(), trust, monitor.stage, agents_are_named)
            resolved = resolve(plan)
            if tensorboard:
                tensorboard_writer()
            runner = stack.enter_context(_runner(plan, jobs, ray, workers, own_folders))
            folder = RunFolder(out or new_run_path(Path("runs")))
            stack.enter_context(folder.opened(resolved, own_folders, resume))
        go_on = f"--resume --out {shlex.quote(str(folder.path))}" + (
            " --trust" if trust or own_classes(settings) else ""
        )
        console.print(f"Writing to {folder.path}", soft_wrap=True)
        try:
            failed = run(plan, folder, runner, monitor, tensorboard)
        except BaseException as error:
            if is_interrupt(error):
                console.print(f"Stopped. The finished jobs stand; {go_on} does the rest.", soft_wrap=True)
            raise
    if len(failed) < sum(entry.seeds for entry in plan.entries):
        console.print(f"Results, pictures and trained agents are in {folder.path}", soft_wrap=True)
    if failed:
        tracebacks = folder.failure_path(failed[0]).parent
        raise UserError(f"{len(failed)} job(s) failed. The tracebacks are in {tracebacks}; {go_on} tries them again.")


def _runner(
    plan: Plan, jobs: int | None, ray: str | None, workers: Workers | None, own_folders: list[Path]
) -> AbstractContextManager[Runner]:
    if ray is not None:
        if jobs is not None:
            raise ValueError("--jobs cannot go with --ray: a cluster runs a job on each of its cores")
        return ray_cluster(ray, own_folders)
    trainings = sum(entry.seeds for entry in plan.entries if entry.recipe.steps)
    count = min(jobs or default_workers(usable_cores(), trainings), len(plan.entries) * plan.config.seeds)
    return nullcontext(partial(workers.run, count) if workers and count > 1 else in_this_process)


def default_workers(cores: int, trainings: int) -> int:
    """One a core. But three trainings end a quarter sooner if they share two cores than if one waits for its turn."""
    return min(trainings if cores < trainings < 2 * cores else cores, _MOST_DEFAULT_WORKERS)


def _modules_for(settings: RunConfig) -> list[str]:
    """Those of ours that the workers will need. The user's own are imported in each, since they may start threads."""
    built_in = [BUILT_IN[name].partition(":")[0] for name in settings.agent_names if name in BUILT_IN]
    return [__name__, *(f"incentive_env.agents.{module}" for module in built_in)]


def _one_agent_each(arguments: Sequence[str]) -> Iterator[str]:
    """`--agent a b` as `--agent a --agent b`: Typer gives an option a fixed number of values."""
    option = previous = ""
    for argument in arguments:
        if argument.startswith("-"):
            option = argument.partition("=")[0]
        elif option == "--agent" and previous != "--agent":
            yield "--agent"
        yield (previous := argument)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(app, list(_one_agent_each(sys.argv[1:] if arguments is None else arguments)), "incentive-train")
