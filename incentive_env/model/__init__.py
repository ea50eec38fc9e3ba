"""What a market is: its arguments, schedules, observations and tables, in plain NumPy.

It may import `rom` and `support`.
"""
