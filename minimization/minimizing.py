"""Finding the states of a model that can be merged."""

from typing import Any, Literal

from ..core.checks import check_fraction
from ..envs.models.mdp import Model, as_mdp
from .reduction import Reduction
from .refinement.approximate import pooled_reduction
from .refinement.clustering import close_leaders
from .refinement.exact import exact_reduction

METHODS = ("refinement", "spectral")


def minimize(
    mdp_or_env: Model,
    tolerance: float = 0.0,
    method: Literal["refinement", "spectral"] = "refinement",
    **options: Any,
) -> Reduction:
    """Merge the states that behave alike, relabelling actions state by state.

    With `tolerance` 0 the result is the coarsest exact homomorphism. Otherwise every pair is
    within `tolerance` of its image in the quotient: in total variation over the blocks and
    termination, and in reward as a share of the model's range of rewards. Penalties that lie far
    below the other rewards are left out of that range, and compared by their own size.

    `method="spectral"` is Masatran and Ravindran's route through eigenvectors, for small models.
    It is as sound, but may merge less.

    >>> minimize("FrozenLake-v1").mdp
    TabularMDP(n_states=12, n_actions=4)

    Args:
        mdp_or_env: a `TabularMDP`, an environment with a table, or the id of one.
        tolerance: how far a pair may be from its image, from 0 to 1.
        method: "refinement", or "spectral".
        **options: for "spectral", the fields of `SpectralSettings`.
    """
    tolerance = check_fraction("tolerance", tolerance)
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}")
    mdp = as_mdp(mdp_or_env)
    if method == "spectral":
        from .spectral.route import SpectralSettings, spectral_reduction

        return spectral_reduction(mdp, tolerance, SpectralSettings(**options))
    if options:
        raise TypeError(f'only method="spectral" takes the options {sorted(options)}')
    if tolerance == 0:
        return exact_reduction(mdp)
    return pooled_reduction(mdp, close_leaders(mdp, tolerance), tolerance)
