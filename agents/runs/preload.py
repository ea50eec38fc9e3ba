"""What the process that forks the workers imports first. It can be told nothing but a module's name."""

import os
import signal

from incentive_env.agents.runs.imports import PRELOAD, preload

if modules := os.environ.get(PRELOAD):
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and with no traceback.
    preload(modules.split())
