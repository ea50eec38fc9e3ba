"""What a schedule does to a market, as a table and as a picture.

It may import `engine`, `model` and `support`. Only `picture` and `frames` import matplotlib.
"""
