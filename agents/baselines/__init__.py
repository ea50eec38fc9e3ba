"""The yardsticks, and the simple learners that others are compared with.

It may import the agents' protocol.
"""
