"""Benchmarks of eigenpairs and features."""
