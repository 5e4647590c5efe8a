"""`Transitions`, and the ways to collect or read them."""
