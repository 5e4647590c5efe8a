"""Choosing what to try next."""
