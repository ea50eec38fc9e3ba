"""Quality paths by Monte Carlo: random tasks, and the compiled searchers that work on them.

It may import the checks and cases of `rom`, and `support`.
"""
