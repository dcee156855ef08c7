"""Parsing and formatting of vector files."""
