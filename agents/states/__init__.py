"""The vertices of the graph: the states that were seen, or cells that cover them."""
