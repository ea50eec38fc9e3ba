import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from incentive_env import IncentiveEnv

# The cap leaves 512 MB beyond what the imports took, so a refusal that came after allocating would be a MemoryError.
UNDER_A_CAP = """
import resource
import numpy as np
from incentive_env import IncentiveEnv
from incentive_env import IncentiveVectorEnv
from incentive_env import Market
from incentive_env.rom import QualityROM
from incentive_env.rom import simulate_quality

model = QualityROM.bundled("naive", 0.1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for call in (
    lambda: IncentiveEnv(providers=10**10),
    lambda: IncentiveEnv(providers=10**7, efforts=1000),
    lambda: IncentiveEnv(outcomes=10**6),
    lambda: IncentiveEnv(window=10**9),
    lambda: IncentiveEnv(outcomes=1000, efforts=1000, sensitivity=[10] * 1000),
    lambda: IncentiveVectorEnv(10**8),
    lambda: IncentiveVectorEnv(10**6),
    lambda: IncentiveVectorEnv(10**4, window=10**4, outcomes=100),
    lambda: Market(resolution=1e-9),
    lambda: simulate_quality("naive", 0.1, 10**9),
    lambda: model.sample(10**9),
):
    try:
        call()
        print("accepted")
    except ValueError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and needs an address-space limit that is enforced")
def test_past_a_limit_it_refuses_before_allocating():
    assert subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], text=True).split() == ["refused"] * 11


def test_stepping_and_resetting_keep_nothing():
    env, action, held = IncentiveEnv(preset="drift", horizon=100), np.zeros(7), []
    env.reset(seed=0), env.step(action), env.market
    tracemalloc.start()
    for _ in range(2):
        for _ in range(20_000):
            if env.step(action)[3]:
                env.market, env.reset()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 20_000  # under a byte a step
