"""A scheme's records as people keep them, read into a schedule and counts for each round.

`history` tells the two forms apart, and `per_round` and `per_provider` read one each. Of the rest of `advice`, it may
import only `scheme`.
"""
