"""The key index, vector storage, and search as functions on arrays."""
