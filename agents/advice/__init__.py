"""`Advisor`: advice from a real scheme's records, with no env.

It may import `surrogate` and the agents' protocol.
"""
