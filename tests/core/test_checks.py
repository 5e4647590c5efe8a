import numpy as np
import pytest

from eigenrl.core.checks import check_count, check_finite, check_fraction, check_positive
from eigenrl.core.seeds import spawn_seeds


@pytest.mark.parametrize("value", [1000, 1e3, np.int16(1000), np.float32(1000)])
def test_whole_numbers_of_any_type_become_ints(value):
    assert repr(check_count("n", value)) == "1000"


@pytest.mark.parametrize("value", [0, -1, 1.5, np.nan, np.inf, True, "3", None, [1]])
def test_other_counts_are_refused_by_name(value):
    with pytest.raises(ValueError, match=r"^steps must be"):
        check_count("steps", value)


@pytest.mark.parametrize("value", [-0.1, 1, 1.1, np.nan, "0.5", None])
def test_a_fraction_out_of_range_is_refused_by_name(value):
    with pytest.raises(ValueError, match=r"^gamma must be a number in \[0, 1\)"):
        check_fraction("gamma", value, allow_one=False)


def test_the_first_value_that_is_not_finite_is_located():
    with pytest.raises(ValueError, match=r"weights\[1, 0\] is -inf"):
        check_finite("weights", [[0, 1], [-np.inf, np.nan]])


def test_spawned_seeds_are_repeatable_ints_far_from_each_other():
    seeds = [seed for parent in range(50) for seed in spawn_seeds(np.int64(parent), 2)]
    assert seeds[:2] == spawn_seeds(0, 2)
    assert {type(seed) for seed in seeds} == {int}
    assert np.diff(sorted(seeds)).min() > 4096


@pytest.mark.parametrize("value", [0, -1.5, np.nan, np.inf, "1", None, [1, 2]])
def test_what_is_no_positive_number_is_refused_by_name(value):
    with pytest.raises(ValueError, match=r"^width must be above 0"):
        check_positive("width", value)
