"""Exact and approximate partitions of a model's states."""
