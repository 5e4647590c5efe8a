"""Benchmarks of minimizing and solving tabular models."""
