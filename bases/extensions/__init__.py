"""Ways to carry values on a graph's vertices over to any observation."""
