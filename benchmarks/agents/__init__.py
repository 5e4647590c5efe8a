"""Benchmarks of learning online, from logs and for goals."""
