"""Sparse regression, classification and trees, for models and policies alike."""
