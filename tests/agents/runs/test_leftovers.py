"""What one job's training leaves in the user's classes and modules does not reach the next job."""

from typing import ClassVar

import pytest
from train_helpers import rows

from incentive_env.agents import Agent, load_agent, save_agent, train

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


LEARNER = """
from incentive_env.agents import Agent

TABLE = {{}}

def remembered(table={{}}):
    return table

def enclosed():
    table = {{}}
    return lambda: table

in_closure = enclosed()

class Learner(Agent):
    table = {{}}

    def train(self, training):
        global NEW
        {learns}

    def act(self, observation):
        return [0, {plays}]
"""
SMALL = "[env]\nhorizon=5\noutcomes=2"
LEARN = "--agent learner:Learner --seeds 2 --episodes 1"


@pytest.mark.parametrize(
    ("learns", "plays", "named"),
    [
        ("self.table[0] = 0.3", "self.table.get(0, 0)", "Learner.table"),
        ("Learner.pay = 0.3", "getattr(self, 'pay', 0)", "Learner.pay"),
        ("Learner.table = lambda _: 0.3", "self.table() if self.table else 0", "Learner.table"),
        ("TABLE[0] = 0.3", "TABLE.get(0, 0)", "TABLE"),
        ("NEW = 0.3", "globals().get('NEW', 0)", "NEW"),
        ("remembered()[0] = 0.3", "remembered().get(0, 0)", "remembered.__defaults__"),
        ("remembered.pay = 0.3", "getattr(remembered, 'pay', 0)", "remembered.__dict__"),
        ("in_closure()[0] = 0.3", "in_closure().get(0, 0)", "enclosed"),
    ],
)
def test_what_was_learned_outside_the_agent_is_missed_when_it_is_loaded(run, tmp_path, learns, plays, named):
    (tmp_path / "learner.py").write_text(LEARNER.format(learns=learns, plays=plays))
    assert run(f"{LEARN} --out first", SMALL)[0] == 0
    for source in ("first", *(path.relative_to(tmp_path) for path in tmp_path.glob("first/agents/*seed1.npz"))):
        status, printed = run(f"--agent learner:Learner --load {source} --out second")
        assert (status, f"training changed learner:{named}" in printed) == (2, True), printed


@pytest.mark.parametrize(
    "mend",
    [
        "loads_without = ('TABLE',)",
        "def restore(self, state): super().restore(state); TABLE[0] = 0.3",
    ],
)
def test_a_log_or_a_variable_that_is_put_back_does_not_stop_loading(run, tmp_path, mend):
    code = LEARNER.format(learns="TABLE[0] = self.pay = 0.3", plays="self.pay")
    (tmp_path / "learner.py").write_text(code)
    assert run(f"{LEARN} --out first", SMALL)[0] == 0
    (tmp_path / "learner.py").write_text(f"{code}\n    {mend}")
    status, printed = run(f"{LEARN} --load first --out second")
    assert status == 0, printed
    first, second = ([row["reward"] for row in rows(tmp_path / name / "results.csv")] for name in ("first", "second"))
    assert first == second


class Shared(Agent):
    table: ClassVar = {}

    def train(self, training):
        self.table["pay"] = 0.3


def test_from_python_a_file_loads_only_while_the_class_holds_what_was_learned(tmp_path):
    for _ in range(2):  # The second training changes nothing, and relies on the table as much.
        save_agent(train(Shared, horizon=5), tmp_path / "agent.npz")
    assert load_agent(tmp_path / "agent.npz", Shared).table == {"pay": 0.3}
    Shared.table.clear()
    with pytest.raises(ValueError, match=r"Shared\.table.*loads_without = \('table',\)"):
        load_agent(tmp_path / "agent.npz", Shared)
