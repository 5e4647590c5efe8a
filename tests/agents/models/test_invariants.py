import numpy as np

from eigenrl.agents.models.invariants import find_flags, find_invariants, project
from eigenrl.bases.extensions.tree import find_leaves


def invariants_of(*columns):
    every = np.ones(len(columns), bool)
    return find_invariants(np.column_stack(columns), every, every)


def test_states_are_brought_back_to_their_circle():
    angles, speeds = np.random.default_rng(0).uniform(-3, 3, (2, 200))
    invariants = invariants_of(5 * np.cos(angles), speeds, 5 * np.sin(angles))
    rows = np.c_[5.2 * np.cos(angles), speeds, 5.2 * np.sin(angles)]
    project(rows, *invariants)
    np.testing.assert_allclose(np.hypot(rows[:, 0], rows[:, 2]), 5, atol=0.02)
    np.testing.assert_allclose(rows[:, 1], speeds, atol=1e-6)


def test_a_cloud_obeys_no_equation_even_with_copied_and_constant_columns():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    assert len(invariants_of(x, 2 * x, y, np.ones(200)).forms) == 0


def test_a_flag_follows_from_a_finer_column_but_a_switch_with_memory_does_not():
    level = np.sin(np.arange(400) / 7)
    alarm = 3.0 * (np.abs(level) > 0.6)
    pump = np.where(np.abs(level) > 0.3, level > 0, np.cos(np.arange(400) / 7) < 0)
    states = np.c_[alarm, level, pump]
    ((column, tree, values),) = find_flags(states, np.count_nonzero(np.diff(states.T), axis=1))
    fresh = np.c_[np.zeros(4), [-0.9, -0.5, 0.5, 0.7], np.ones(4)]
    assert column == 0
    np.testing.assert_array_equal(values[find_leaves(*tree, fresh)], [3, 0, 0, 3])


def test_a_column_that_changed_once_is_no_flag_of_the_clock():
    clock = np.arange(100.0)
    assert find_flags(np.c_[clock, clock > 40], np.array([99, 1])) == []
