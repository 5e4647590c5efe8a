"""Pictures of functions of the state."""
