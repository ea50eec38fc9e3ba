"""Gymnasium's video wrappers, which need MoviePy."""

import gymnasium
import numpy as np
from moviepy import VideoFileClip

ENV = "incentive_env:IncentiveStandards-v0"
HORIZON = 3


def record_episode(env):
    env.reset(seed=0)
    for _ in range(HORIZON):
        env.step(np.broadcast_to(np.linspace(-1, 1, 7, dtype=np.float32), env.action_space.shape))
    last = env.unwrapped.render()
    env.close()
    return last


def frames_in(folder):
    (path,) = folder.glob("*.mp4")
    with VideoFileClip(path) as clip:
        return np.array(list(clip.iter_frames()), float)


def test_a_video_shows_the_reset_and_every_step(tmp_path):
    env = gymnasium.make(ENV, render_mode="rgb_array", horizon=HORIZON)
    last = record_episode(gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos")))
    frames = frames_in(tmp_path / "videos")
    assert frames.shape == (HORIZON + 1, *last.shape)
    # Compression is lossy, so the last picture is only the nearest.
    assert np.abs(frames - last).mean(axis=(1, 2, 3)).argmin() == HORIZON


def test_a_video_of_the_native_vector_env_tiles_its_markets(tmp_path):
    envs = gymnasium.make_vec(ENV, 2, render_mode="rgb_array", horizon=HORIZON)
    last = record_episode(gymnasium.wrappers.vector.RecordVideo(envs, str(tmp_path / "videos")))
    frames = frames_in(tmp_path / "videos")
    assert len(frames) == HORIZON + 1
    assert frames[0].size == np.size(last)
