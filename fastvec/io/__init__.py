"""Streams, atomic writes, saved state, and a module for each file format."""
