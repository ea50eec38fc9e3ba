import os
import subprocess
import sys

import pytest


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "home").mkdir()
    return folder


@pytest.fixture
def python(tmp_path, home):
    """Runs Python in an empty folder, as a user with an empty home, and returns what it printed."""
    (folder := tmp_path / "work").mkdir()
    # Matplotlib and torch keep caches of their own, which are no concern of these tests.
    caches = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "MPLCONFIGDIR": str(tmp_path / "cache")}

    def run(*arguments, **variables):
        variables = os.environ | caches | {"HOME": str(home), "OMP_NUM_THREADS": "1"} | variables
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
