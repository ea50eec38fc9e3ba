"""What the process that forks the workers imports first. It can be told nothing but a module's name."""

import os

from incentive_env.agents.runs.imports import PRELOAD, preload

if modules := os.environ.get(PRELOAD):
    preload(modules.split())
