"""What a market is: its arguments, schedules, observations and tables.

It may import `rom` and `support`.
"""
