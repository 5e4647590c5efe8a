"""Off-policy evaluation: choosing between the counted estimate and the simulated one."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ...core.checks import check_fraction
from ...core.seeds import spawn_seeds
from ...core.spaces import ObservationCodec
from ...envs.data.transitions import as_transitions
from .counted import counted_estimate
from .ensemble import Ensemble
from .intervals import ValueEstimate
from .logs import Log, RowPolicy, number_rows, read_log
from .simulated import simulated_estimate

_FEWEST_MODELLED = 100  # Steps; with fewer, two halves of a log cannot check each other.
_MOST_MODELLED = 20_000  # Steps; more would cost time, and the simulation's noise would hide it.
_MOST_COLUMNS = 24  # States that repeat in more are grids of symbols, which no regression fits.
_GAIN = 1.5  # How much narrower than the counts' interval the models' must be, as it assumes more.


def estimate_value(policy: Any, data: Any, gamma: float, seed: int | None = 0) -> ValueEstimate:
    """Estimate what `policy` would earn from the starts of a log, with a 95% interval.

    The value is the expected discounted return, which goes on past a time limit as an agent's
    values do. Where the policy leaves what the log shows, the interval widens, up to infinity.
    It also allows for a policy that was fitted on this same log.

    Args:
        policy: an agent, anything else with Stable-Baselines3's `predict`, or a function from one
            observation to one action. It may be random, but must not remember earlier steps.
        data: `Transitions`, a Minari dataset or a replay buffer, with each episode's steps in
            order. Its observations must be the whole state, and so hold all that its actions
            were chosen by.
        gamma: the discount, below 1.
        seed: seeds the models and their runs, where states are continuous.

    >>> from eigenrl import collect
    >>> data = collect("FrozenLake-v1", 4000)
    >>> estimate = estimate_value(lambda state: 1, data, gamma=0.9)
    >>> estimate.low < 0.0189 < estimate.high, estimate.coverage
    (True, 1.0)
    """
    gamma = check_fraction("gamma", gamma, allow_one=False)
    rng = np.random.default_rng(spawn_seeds(seed, 1))
    steps = as_transitions(data)
    log = read_log(steps)
    act = RowPolicy(policy, steps)
    # `Discrete` states are only names, so nothing can be carried from one to the next.
    numeric = not isinstance(steps.observation_space, spaces.Discrete)
    modelled = numeric and len(steps) >= _FEWEST_MODELLED
    counted = None
    if not modelled or 2 * len(number_rows(log.states)[0]) < len(steps):
        counted = counted_estimate(log, act, gamma)
        if not modelled or log.states.shape[1] > _MOST_COLUMNS:
            return counted
    log = _sample(log, rng)
    discrete_actions = bool(ObservationCodec(steps.action_space, "action").discrete)
    ensemble = Ensemble(log, ObservationCodec(steps.observation_space), discrete_actions, rng)
    if counted and not ensemble.explains_repeats(log):
        return counted
    simulated = simulated_estimate(log, ensemble, act, gamma, rng)
    return counted if counted and counted.width <= _GAIN * simulated.width else simulated


def _sample(log: Log, rng: np.random.Generator) -> Log:
    """Return about `_MOST_MODELLED` of the steps at most, with enough of the starts among them."""
    kept = rng.random(len(log.first)) < _MOST_MODELLED / len(log.first)
    kept[rng.permutation(np.flatnonzero(log.first))[: _MOST_MODELLED // 10]] = True
    return Log(*(column if column is None else column[kept] for column in log))  # type: ignore[arg-type]
