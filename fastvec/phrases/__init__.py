"""Counting, scoring and joining of collocations."""
