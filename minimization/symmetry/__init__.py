"""Minimizing a model that is given as a function, without building all of it."""
