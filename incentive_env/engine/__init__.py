"""How a market runs: the arrays of a batch of markets, the kernel, its threads, and the search for the optimum.

It may import `model` and `support`.
"""
