"""Calling back from `learn`."""
