"""Optimal policies of tabular models, and the values of any policy."""
