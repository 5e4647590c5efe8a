"""Total reward, with a certified bound: the solver for gamma = 1, and for gamma too near it."""
