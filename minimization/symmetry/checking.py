"""Testing a declared symmetry: all states of an orbit must offer the same set of effects."""

import math
import random
from collections.abc import Mapping

from .function_model import Effect, FunctionModel
from .orbits import State

# Work is counted in calls and outcomes. More of it catches rarer flaws, and costs the user time.
_ALLOWANCE = 500_000
_SAMPLED_SHARE = 8


class SymmetryCheck:
    """Compares other states of an orbit with its representative.

    Every orbit is tried on a random member as it is explored. Once the allowance is spent, only
    one orbit in `_SAMPLED_SHARE` is tried on all actions, and the rest on that share of them.
    """

    def __init__(self, model: FunctionModel) -> None:
        self._model = model
        self._rng = random.Random(0)
        self._allowance = _ALLOWANCE

    def sample(self, orbit: int, expected: Mapping[int, Effect]) -> None:
        """Try a random member of `orbit`, whose representative has the `expected` effects."""
        model = self._model
        state = model.symmetry.random_member(model.representatives[orbit], self._rng)
        if state == model.representatives[orbit]:
            return
        before = model.work
        if self._allowance > 0 or orbit % _SAMPLED_SHARE == 0:
            compare(model, state, expected)
        else:
            count = math.ceil(model.n_actions / _SAMPLED_SHARE)
            found = model.effects(state, self._rng.sample(range(model.n_actions), count))
            _require(model, state, found, model.representatives[orbit], expected)
        self._allowance -= model.work - before

    def finish(self) -> bool:
        """Spend what is left of the allowance; return whether that covered every state."""
        model = self._model
        symmetry = model.symmetry
        representatives = model.representatives
        if self._allowance <= 0:
            return False
        work_per_state = (model.work - (_ALLOWANCE - self._allowance)) / len(representatives)
        affordable = int(self._allowance / work_per_state)
        sizes = [symmetry.orbit_size(state) for state in representatives]
        share = affordable if sum(sizes) <= affordable else affordable // len(sizes)
        for representative, size in zip(representatives, sizes, strict=True):
            if size == 1 or share == 0:
                continue
            expected = model.effects(representative)
            drawn = (symmetry.random_member(representative, self._rng) for _ in range(share))
            for state in symmetry.members(representative) if size <= share else drawn:
                compare(model, state, expected)
        return max(sizes) <= share


def compare(
    model: FunctionModel, state: State, expected: Mapping[int, Effect]
) -> dict[int, Effect]:
    """Return `state`'s effects, having checked that they are its representative's, in any order."""
    found = model.effects(state)
    representative = model.symmetry.representative(state)
    _require(model, state, found, representative, expected)
    _require(model, representative, expected, state, found)
    return found


def _require(
    model: FunctionModel,
    state: State,
    effects: Mapping[int, Effect],
    twin: State,
    twin_effects: Mapping[int, Effect],
) -> None:
    """Raise unless each of `state`'s effects is one of `twin`'s."""
    offered = set(twin_effects.values())
    for action, effect in effects.items():
        if effect in offered or any(model.alike(effect, other) for other in offered):
            continue
        if state == twin:
            raise ValueError(
                f"outcomes({state}, {action}) gave two different answers; it must list all "
                f"outcomes, and draw nothing at random"
            )
        raise ValueError(
            f"the declared symmetry is false: {state} and {twin} differ only by a permutation of "
            f"interchangeable positions, but action {action} in the first, with expected reward "
            f"{effect.reward:.6g}, has the reward and outcomes of no action in the second; "
            f"declare only positions that behave alike"
        )
