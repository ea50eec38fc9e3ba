"""Minari datasets that a release recorded recover their env, which replays them."""

import shutil

import minari
import numpy as np
import pytest
from released_cases import STORED


@pytest.mark.parametrize("name", ["drift-v0", "packed-v0"])
def test_a_released_dataset_replays(name, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(shutil.copytree(STORED / "minari", tmp_path / "minari")))
    dataset = minari.load_dataset(name)
    env, (episode,) = dataset.recover_environment(), dataset
    (metadata,) = dataset.storage.get_episode_metadata([0])
    env.reset(seed=int(metadata["seed"]))
    observations, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
    np.testing.assert_array_equal(observations, episode.observations[1:])
    np.testing.assert_array_equal(rewards, episode.rewards)
