"""Playing held-out markets, and scoring the play.

It may import every agent, and nothing of runs or reports.
"""
