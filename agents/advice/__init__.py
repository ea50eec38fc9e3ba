"""`Advisor` and `incentive-advise`: advice from a real scheme's records, with no env.

`records` reads the rounds, `belief` learns from them, `choice` picks a schedule, and `report` writes it all up.
It may import `surrogate` and the agents' protocol.
"""
