"""RPI's default recipe where states are continuous."""
