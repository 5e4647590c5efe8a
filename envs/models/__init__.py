"""`TabularMDP` and its readers."""
