"""Plain learners, to tell RPI's own lead from that of any learner of the same kind."""
