"""The `planner`: it learns a model of the providers and of what outlasts a round, tracks what is hidden, and plans.

It may import the `Agent` protocol, the env and `support`.
"""
