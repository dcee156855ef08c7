"""Compiled modules. They compute, and import nothing above them."""
