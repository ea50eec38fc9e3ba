"""How our functions are compiled. Every use of Numba's private API is in this folder.

It imports nothing else of ours.
"""
