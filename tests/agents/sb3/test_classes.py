import sys

import pytest
import torch

from incentive_env.agents import train
from incentive_env.agents.sb3.classes import subclass


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """A module of the user's that nothing has imported yet, in an otherwise empty working folder."""
    (tmp_path / "planted.py").write_text("from torch.nn import Tanh\nclass Act(Tanh): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("planted", None)


@pytest.mark.parametrize(
    "name",
    [
        "planted.Act",
        "planted",
        "planted:",
        "planted:Act\n",
        "torch.nn.Tanh",
        "torch:nn.Tanh",
        "torch:sys.modules",
        "torch.nn:functional",
        "torch.optim:Adam",
        "torch:onnx",
        "torch.utils.model_dump.__main__:Act",
        "incentive_env.rom.__main__:Act",
    ],
)
def test_a_name_that_needs_no_trust_imports_nothing(name, planted):
    before = set(sys.modules)
    with pytest.raises(ValueError, match="must be a subclass of Module, as 'module:Class'"):
        subclass(torch.nn.Module, name)
    assert set(sys.modules) == before


def test_the_users_classes_and_all_of_sb3s_are_found(planted):
    assert subclass(torch.nn.Module, "planted:Act").__module__ == "planted"
    name = "stable_baselines3.common.sb2_compat.rmsprop_tf_like:RMSpropTFLike"
    assert subclass(torch.optim.Optimizer, name).__name__ == "RMSpropTFLike"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ppo", {"policy": "planted.Act"}),
        ("ppo", {"env": "planted:Env-v0"}),
        ("ppo", {"tensorboard_log": "logs"}),
        ("ppo", {"device": "hpu"}),
        ("ppo", {"rollout_buffer_class": "planted.Act"}),
        ("ppo", {"rollout_buffer_class": "stable_baselines3.common.buffers:ReplayBuffer"}),
        ("ppo", {"rollout_buffer_kwargs": {"device": "hpu"}}),
        ("sac", {"replay_buffer_kwargs": {"env": "planted:Env-v0"}}),
        ("sac", {"policy_kwargs": {"features_extractor_class": "planted.Act"}}),
        ("sac", {"policy_kwargs": {"optimizer_class": "planted.Act"}}),
    ],
)
def test_no_other_setting_imports_or_writes(name, settings, planted):
    with pytest.raises(ValueError, match=f"agent {name}"):
        train(name, steps=1, settings=settings)
    assert "planted" not in sys.modules
    assert [path.name for path in planted.iterdir()] == ["planted.py"]
