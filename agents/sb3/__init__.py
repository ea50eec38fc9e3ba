"""Stable-Baselines3's algorithms as agents. Only these, `sb3_parts` and `vec_env` import torch.

It may import the agents' protocol.
"""
