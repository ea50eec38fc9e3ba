"""Contracts off the grid, for risk-neutral providers: the standard model of contract theory.

It may import `model` and `support`, and reaches the kernel only through the function that `Setting` is handed.
"""
