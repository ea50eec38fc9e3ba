"""The statistics of a quality model: its marginals and mixtures, fitting them, and comparing two sets of paths.

It may import `support`. Only `fit` imports scikit-learn.
"""
