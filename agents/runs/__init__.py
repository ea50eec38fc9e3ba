"""`train.py`: from a config to a plan, its jobs, the workers that do them, and the folder that keeps them.

It may import everything else.
"""
