"""The same run gives the same numbers however it is spread, stopped or resumed."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from train_helpers import ROOT, numbers, rows

CONFIG = """
agents = ["ppo", "tabular", "oracle", "wanderer:Wanderer"]
seeds = 2
episodes = 2
[env]
id = "IncentiveDrift-v0"
costs = "costs.csv"
horizon = 40
[agent.ppo]
steps = 4096
"""
AGENT = """
import os, pathlib, time
import numpy as np
from incentive_env.agents import Agent
from wandering import SPREAD

class Wanderer(Agent):
    def reset(self, observation):
        if "STALL" in os.environ:
            pathlib.Path(os.environ["STALL"], str(os.getpid())).touch()
            time.sleep(120)
    def act(self, observation):
        return np.random.normal(0, SPREAD, 7) + self.rng.normal(0, SPREAD, 7)

class Crasher(Agent):
    def act(self, observation):
        os._exit(9)
"""

pytestmark = pytest.mark.xdist_group("workers")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "run.toml").write_text(CONFIG)
    (folder / "wanderer.py").write_text(AGENT)
    (folder / "wandering.py").write_text("SPREAD = 0.2")
    (folder / "costs.csv").write_text("0.0,0.1,0.2\n0.05,0.2,0.45\n")
    return folder


def start(study, out, flags, **options):
    command = [sys.executable, ROOT / "train.py", "--config", study / "run.toml", "--out", out, *flags.split()]
    return subprocess.Popen(
        command, cwd=out.parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process, status=0):
    with process:
        try:
            printed = process.communicate(timeout=240)[0]
        finally:
            process.kill()
    assert process.returncode == status, printed
    return printed


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def with_one_job(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("one") / "run"
    finish(start(study, out, "--jobs 1"))
    return numbers(out)


def test_two_jobs(study, with_one_job, tmp_path):
    finish(start(study, tmp_path / "run", "--jobs 2"))
    assert numbers(tmp_path / "run") == with_one_job


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_stopped_then_resumed(study, with_one_job, tmp_path, stop, status):
    stalled = tmp_path / "stalled"
    stalled.mkdir()
    # A shell that starts the tests in the background has them ignore Ctrl-C, and a child would inherit that.
    hears_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    process = start(study, tmp_path / "run", "--jobs 2", env=os.environ | {"STALL": str(stalled)}, **hears_ctrl_c)
    wait_until(lambda: len(list(stalled.iterdir())) == 2 or process.poll() is not None)
    process.send_signal(stop)
    # The output ends only when the workers, which share it, have ended too.
    assert "Traceback" not in finish(process, status)
    assert len(list((tmp_path / "run/jobs").glob("*.npz"))) == 4  # Learners go first.
    assert "ppo-seed" not in finish(start(study, tmp_path / "run", "--resume --jobs 1"))
    assert numbers(tmp_path / "run") == with_one_job


def test_a_job_that_crashes_its_process_fails_alone(study, tmp_path):
    finish(start(study, tmp_path / "run", "--jobs 2 --seeds 1 --agent wanderer:Crasher none tabular"), status=2)
    assert [row["agent"] for row in rows(tmp_path / "run/results.csv")] == ["none", "tabular"]


@contextmanager
def loopback_cluster():
    """A real Ray cluster that listens on loopback alone. Yields its address, and the environment for its clients."""
    # Ray's socket paths must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file, a new cluster asks cloud providers' metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        script = f"""
import ray, sys
resources = dict(num_cpus=2, object_store_memory=2**27, resources=dict(TPU=0))  # a TPU would be looked up too
context = ray.init("local", include_dashboard=False, _temp_dir={home!r}, **resources)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", script], cwd=home, env=environment, **pipes) as head:
            yield head.stdout.readline().strip(), environment


def test_a_ray_cluster_whose_workers_cannot_import_the_users_files(study, with_one_job, tmp_path):
    with loopback_cluster() as (address, environment):
        assert address.startswith("127.0.0.1:")
        finish(start(study, tmp_path / "run", f"--ray {address} --tensorboard", env=environment))
    assert numbers(tmp_path / "run") == with_one_job
    assert len(list((tmp_path / "run/tensorboard").iterdir())) == 7  # The oracle is played once.


def test_an_address_where_no_cluster_runs_is_refused(study, tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        flags = f"--agent none --ray 127.0.0.1:{ours.getsockname()[1]}"
        assert "no Ray cluster answers" in finish(start(study, tmp_path / "run", flags), status=2)
    assert "a running cluster's HOST:PORT" in finish(
        start(study, tmp_path / "run", "--agent none --ray local"), status=2
    )
    assert not (tmp_path / "run").exists()
