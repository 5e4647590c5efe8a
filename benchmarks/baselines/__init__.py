"""Plain model-based learners, to tell RPI's own lead from that of any learner with a model."""

from .planner import Planner
from .posterior import PosteriorSampling

__all__ = ["Planner", "PosteriorSampling"]
