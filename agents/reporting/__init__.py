"""What a run shows at its end: tables, sheets and pictures.

It may import `evaluation` and the agents, and nothing of `runs`.
"""
