"""Each library's example, run as a user would run it, reaches its target at its default length."""

import re
from pathlib import Path

import pytest

from incentive_env.agents import evaluate

EXAMPLES = Path(__file__).parents[2] / "examples" / "libraries"
ON_DRIFT = "sb3_recurrent_ppo.py"
ON_STANDARDS = sorted({path.name for path in EXAMPLES.glob("*.py")} - {ON_DRIFT, "scoring.py"})
EPISODES = 5


@pytest.fixture
def score(python, home):
    def run(name, *options):
        printed = python(EXAMPLES / name, "--split", "validation", "--episodes", str(EPISODES), *options)
        assert not list(home.iterdir())
        return float(re.search(r"Evaluation\(score=([^,]+),", printed)[1])

    return run


@pytest.mark.parametrize("name", ON_STANDARDS)
def test_an_example_learns_standards(score, name):
    assert score(name) >= 0.9


def test_recurrent_ppo_beats_the_best_fixed_schedule_on_drift(score):
    fixed = evaluate("fixed", "incentive_env:IncentiveDrift-v0", episodes=EPISODES, split="validation")
    assert score(ON_DRIFT) > fixed.score


def test_the_score_comes_from_training(score):
    assert score("single_file_ppo.py", "--steps", "1") < 0.5
