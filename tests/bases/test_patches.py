import numpy as np

from eigenrl.bases.patches import PatchBasis


def test_the_features_are_orthonormal_and_an_unseen_state_gets_their_mean():
    basis = PatchBasis(4).fit(np.random.default_rng(0).integers(10, size=200))
    features = basis.transform(np.arange(10))
    assert features.shape == (10, 12)
    np.testing.assert_allclose(features @ features.T, np.eye(10), atol=1e-12)
    np.testing.assert_allclose(basis.transform(99), features.mean(axis=0), atol=1e-12)
