"""Plumbing that knows nothing of markets: checks, files, commands and compiling.

It imports nothing else of ours.
"""
