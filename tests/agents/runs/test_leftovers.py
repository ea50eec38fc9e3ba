"""What one job's training leaves in the user's classes and modules does not reach the next job."""

from train_helpers import rows

AGENT = """
import threading
from incentive_env.agents import Agent

SEEN, TOTAL, LOCK = [], 0, threading.Lock()

def count(calls=[]):
    calls.append(1)
    return len(calls)

class Hoarder(Agent):
    table, trainings, alias = {}, 0, SEEN

    def train(self, training):
        global TOTAL
        with LOCK:
            TOTAL += 1
        SEEN.append(1)
        self.table[len(self.table)] = 1
        Hoarder.trainings += 1
        Hoarder.added = getattr(Hoarder, "added", 0) + 1
        self.counts = [TOTAL, len(SEEN), len(self.alias), len(self.table), self.trainings, self.added, count()]
        assert self.counts == [1] * 7, self.counts

    def act(self, observation):
        return [0, 0.1 * len(self.table)]
"""


def test_each_seed_trains_as_if_it_were_the_first(run, tmp_path):
    (tmp_path / "hoarder.py").write_text(AGENT)
    status, printed = run("--agent hoarder:Hoarder --seeds 3 --episodes 1 --out out", "[env]\nhorizon=5\noutcomes=2")
    assert status == 0, printed
    results = rows(tmp_path / "out" / "results.csv")
    assert len(results) == 3
    assert len({row["reward"] for row in results}) == 1
    assert float(results[0]["incentive_cost"]) > 0  # It is scored with what it learned.
