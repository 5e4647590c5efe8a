"""Minimization by matching eigenvectors (Masatran and Ravindran)."""
