"""What every part shares: checks, array types, Numba decorators, the file format, spaces, seeds."""
