"""RPI's default recipe where states recur exactly."""
