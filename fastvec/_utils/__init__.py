"""Validation, threads, resource limits, signals and progress."""
