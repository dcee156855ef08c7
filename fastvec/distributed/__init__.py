"""Data-parallel training: sharding, the coordinator, merging and Ray."""
