import numpy as np
import pytest
from agent_envs import scattered_steps, walled
from hypothesis import given
from hypothesis import strategies as st

from eigenrl.agents.states.cells import _least_cut, cut_space
from eigenrl.bases.extensions.tree import find_leaves


@given(st.integers(0, 999), st.integers(2, 30))
def test_the_least_cut_agrees_with_trying_every_place(seed, n):
    rng = np.random.default_rng(seed)
    starts = rng.random(n)
    ends = np.sort([starts, starts + rng.normal(0, 0.1, n)], axis=0)

    def normalized_cut(place):
        crossings, left = np.sum((ends[0] < place) & (place < ends[1])), np.sum(ends < place) / 2
        return (crossings + 0.5) / (left * (n - left))

    marks = np.unique(ends.clip(starts.min(), starts.max()))
    least, place = _least_cut(np.sort(ends), starts.min(), starts.max())
    assert least == pytest.approx(min(map(normalized_cut, (marks[1:] + marks[:-1]) / 2)))
    assert least == pytest.approx(normalized_cut(place))


def test_no_cell_lies_across_a_wall():
    tree, heights = cut_space(scattered_steps(walled(), 3_000)), np.linspace(0, 0.7, 50)
    left, right = (find_leaves(*tree, np.c_[np.full(50, x), heights]) for x in (0.495, 0.505))
    assert not set(left) & set(right)
