"""Models of the steps: counts, or a simulator made of regressions, and either on the graph."""
