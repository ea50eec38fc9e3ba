"""Safarkhani, Bilionis and Panchal's study, run again and drawn.

It may import all of `rom` but its command.
"""
