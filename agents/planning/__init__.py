"""From a model to a policy and its values, in the Laplacian basis."""
