"""Behaviour cloning by a random forest."""

import numpy as np
from gymnasium.spaces import Box
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor


class Cloning:
    def __init__(self, data, seed):
        self.space = data.action_space
        kind = RandomForestRegressor if isinstance(self.space, Box) else RandomForestClassifier
        self.forest = kind(30, min_samples_leaf=3, max_features=None, random_state=seed)
        self.forest.fit(data.observations, data.actions.squeeze())

    def predict(self, observations, deterministic=True):
        actions = self.forest.predict(observations).reshape(-1, *self.space.shape)
        return np.asarray(actions, self.space.dtype), None
