"""Environments that observe a basis's features, or shape rewards by it."""
