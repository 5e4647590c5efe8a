"""Goals and options, from a graph that was learnt without them."""
