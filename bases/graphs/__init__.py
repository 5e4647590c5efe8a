"""State graphs: their builders, weights, Laplacians, Perron vector and smoothness."""
