"""Our online learner: a model of providers, fitted to the rounds so far, and the offers that follow from it.

It may import the agents' protocol.
"""
