"""Gymnasium ids of the environments, registered on import."""
