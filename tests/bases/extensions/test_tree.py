import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eigenrl.bases.extensions.tree import Cut, find_leaves, grow_tree


def halving(rows):
    def best_cut(members):
        sides = np.ptp(rows[members], axis=0)
        column = sides.argmax()
        return Cut(sides.max(), column, rows[members, column].mean()) if sides.any() else None

    return best_cut


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 40))
def test_the_leaves_are_boxes_that_share_the_rows_out(seed, size, max_leaves):
    rows = np.random.default_rng(seed).normal(size=(30, size))
    leaves = find_leaves(*grow_tree(rows, halving(rows), max_leaves), rows)
    assert set(leaves) == set(range(min(max_leaves, 30)))
    for leaf in set(leaves):
        own = rows[leaves == leaf]
        inside = ((rows >= own.min(axis=0)) & (rows <= own.max(axis=0))).all(axis=1)
        np.testing.assert_array_equal(inside, leaves == leaf)


def test_the_most_urgent_cut_comes_first():
    rows = np.array([[0.0], [1.0], [100.0], [110.0]])
    leaves = find_leaves(*grow_tree(rows, halving(rows), 3), rows)
    assert leaves[0] == leaves[1] != leaves[2] != leaves[3]
