import sys

import pytest
from train_helpers import OWN_AGENTS

from incentive_env.agents.reporting import pictures
from incentive_env.agents.runs.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a scratch folder, and returns its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_agents.py").write_text(OWN_AGENTS)
    draw = pictures.draw

    def command(flags, config=None, draws=False):
        monkeypatch.setattr(pictures, "draw", draw if draws else lambda *_: {})
        if config is not None:
            (tmp_path / "run.toml").write_bytes(config.encode())
            flags += " --config run.toml"
        status, path = 0, list(sys.path)
        try:
            main([*flags.split(), "--jobs", "1"])
        except SystemExit as stop:
            status = stop.code
        finally:  # The next command starts as a new process would.
            sys.path[:] = path
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
                    del sys.modules[name]
        return status, "".join(capsys.readouterr())

    return command
