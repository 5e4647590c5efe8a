import numpy as np
import pandas as pd
import polars as pl
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from eigenrl import Transitions, collect

both_libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
LOG = {
    "day": ["mon", "tue", "mon", "tue", "mon"],
    "room": [18.5, 20.0, 19.5, 21.0, 20.5],
    "heat": [1.0, 0.0, 0.0, 1.0, 1.0],
    "r": [-3.0, -1.0, -2.0, 0.0, -0.5],
}


def read(make, changes=None, **keywords):
    usual = {"observations": ["room"], "action": "heat", "reward": "r", "episode": "day"}
    return Transitions.from_frame(make(LOG | (changes or {})), **usual | keywords)


def steps(data):
    before, after = data.observations.ravel(), data.next_observations.ravel()
    columns = before, data.actions, data.rewards, after, data.terminated, data.truncated
    return list(zip(*columns, strict=True))


@both_libraries
def test_a_step_leads_to_the_next_row_of_its_episode(make):
    data = read(make)
    monday = [(18.5, 1, -3, 19.5, False, False), (19.5, 0, -2, 20.5, False, True)]
    assert steps(data) == [*monday, (20, 0, -1, 21, False, True)]
    assert data.action_space == spaces.Discrete(2)


@both_libraries
def test_a_termination_keeps_its_row_and_starts_another_episode(make):
    data = read(make, {"end": [0, 1, 0, 0, 1]}, episode=None, terminated="end")
    assert data.next_observations.ravel().tolist() == [20, 20, 21, 20.5, 20.5]
    assert data.terminated.tolist() == [False, True, False, False, True]
    assert not data.truncated.any()


@both_libraries
def test_a_last_row_may_hold_only_the_final_observation(make):
    blanks = {name: [*LOG[name][:3], None, None] for name in ("heat", "r")}
    data = read(make, blanks | {"end": [False, True, False, None, None]}, terminated="end")
    assert steps(data)[1:] == [(19.5, 0, -2, 20.5, False, True), (20, 0, -1, 21, True, False)]


@both_libraries
def test_words_are_numbered_and_can_be_mapped_back(make):
    words = {"heat": ["low", "high", "off", "low", "low"]}
    data = read(make, words)
    assert [data[:].action_labels[action] for action in data.actions] == ["low", "off", "high"]
    ordered = read(make, words, action_labels=["off", "low", "high"])
    assert ordered.actions.tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="same action_labels"):
        data + ordered


@pytest.mark.parametrize(
    ("heat", "keywords", "space"),
    [
        ([True, False, True, True, True], {}, spaces.Discrete(2)),
        ([-1, 1, 1, 1, 1], {}, spaces.Discrete(3, start=-1)),
        ([0.5, 2, 1, 1, 1], {}, spaces.Box(0.5, 2, dtype=float)),
        ([0, 5000, 1, 1, 1], {}, spaces.Box(0, 5000, dtype=float)),
        ([1, 2, 1, 1, 1], {"action": ["heat"] * 2}, spaces.MultiDiscrete([2, 2], start=[1, 1])),
        ([0, 1, 1, 1, 1], {"action_space": spaces.Box(-2, 2)}, spaces.Box(-2, 2)),
    ],
)
def test_numbers_keep_their_values_as_actions(heat, keywords, space):
    data = read(pd.DataFrame, {"heat": heat}, **keywords)
    assert data.action_space == space
    assert data.actions.reshape(3, -1)[:, 0].tolist() == [heat[0], heat[2], heat[1]]


@both_libraries
@given(seed=st.integers(0, 99))
def test_shuffled_rows_give_the_steps_that_were_logged(make, seed):
    logged = collect("CartPole-v1", n_episodes=3, seed=seed)
    columns = dict(zip("abcd", logged.observations.T, strict=True))
    columns |= {"push": logged.actions, "r": logged.rewards, "fell": logged.terminated}
    columns |= {"run": logged.terminated[::-1].cumsum()[::-1], "t": np.arange(len(logged))}
    order = np.random.default_rng(seed).permutation(len(logged))
    frame = make({name: column[order] for name, column in columns.items()})
    data = Transitions.from_frame(frame, list("abcd"), "push", "r", "run", "fell", time="t")

    def going_on(each):
        rows = np.column_stack([each.observations, each.actions, each.next_observations])
        return sorted(rows[~each.terminated].tolist())

    assert (going_on(data), len(data)) == (going_on(logged), len(logged))


@both_libraries
@pytest.mark.parametrize(
    ("changes", "keywords", "message"),
    [
        ({"room": [1.0, 2.0, None, 4.0, 5.0]}, {}, "'room' in row 2 has no value"),
        ({"r": [1.0, 2.0, 3.0, 4.0, np.nan]}, {}, "'r' in row 4 has no value"),
        ({"r": [1.0, np.inf, 3.0, 4.0, 5.0]}, {}, "'r' in row 1 must be finite"),
        ({"heat": ["on", None, "on", "on", "on"]}, {}, "'heat' in row 1 has no value"),
        ({"heat": ["on", " ", "on", "on", "on"]}, {}, "'heat' in row 1 has no value"),
        ({"day": ["a", "a", "a", None, "a"]}, {}, "'day' in row 3 has no value"),
        ({"end": [0, 2, 0, 0, 0]}, {"terminated": "end"}, "row 1 must be true or false, not 2"),
        ({}, {"observations": ["day"]}, "row 0 must be a number, not 'mon'"),
        ({}, {"reward": "profit"}, "no column 'profit'; its columns are"),
        ({}, {"action_labels": [1]}, "row 1 holds 0.0, which is not in action_labels"),
        ({}, {"time": "heat"}, "row 4 repeats a time"),
        ({}, {"time": "day"}, "not the text 'mon'"),
        ({}, {"episode": "room"}, "no whole step"),
    ],
)
def test_a_bad_value_is_named_with_its_row(make, changes, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(make, changes, **keywords)


def test_a_row_is_named_by_its_index_too():
    frame = pd.DataFrame(LOG, index=list("vwxyz")).convert_dtypes()
    frame["heat"] = pd.array([True, False, pd.NA, True, True], dtype="boolean")
    with pytest.raises(ValueError, match=r"'heat' in row 2 \(index x\) has no value"):
        Transitions.from_frame(frame, ["room"], "heat", "r")
