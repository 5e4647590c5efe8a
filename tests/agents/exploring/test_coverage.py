import numpy as np
from agent_envs import as_steps
from gymnasium import spaces

from eigenrl.agents.exploring.coverage import cover
from eigenrl.agents.models.counted import Counts
from eigenrl.agents.planning.plan import Guide
from eigenrl.agents.states.seen import number_states
from eigenrl.core.spaces import ObservationCodec


def test_the_last_action_is_kept_to_only_where_it_is_untried():
    steps, rng = as_steps([0], [0], [0], [1], n_actions=6), np.random.default_rng(0)
    counts = Counts(steps, number_states(steps, ObservationCodec(spaces.Discrete(2))))
    guide = Guide(counts.mean(), counts.visits.astype(float), 1, None, 1)
    for last in range(6):
        coverage = cover(guide, steps.rows)
        assert coverage.choose(1, None, last, rng) == last
        assert coverage.choose(1, None, last, rng) != last
