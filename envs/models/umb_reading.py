"""From a UMB file and a question about it to a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.archive import PathLike
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.checks import check_count, check_finite, check_memory
from .canonical import SUM_TOLERANCE, Matrix
from .pairs import Pairs, numbered_in_order, sure_moves
from .umb_file import Column, open_umb, read_columns, read_index
from .umb_writing import TOOL, reward_sign

_ENTITIES = "states", "choices", "branches"
_COPIES = 4  # About how many times over a file's arrays are in memory while they are converted.


class _Literal(NamedTuple):
    """A label's file, and the value that it must have."""

    file: str
    holds: bool


def umb_arrays(
    path: PathLike, goal: str | None, reward: str | None, objective: str, surely: bool
) -> tuple[Matrix, FloatArray, FloatArray, FloatArray | None]:
    """Return the transitions, rewards, terminations and start of `TabularMDP.from_umb`."""
    sign = reward_sign(objective)
    if goal is None and reward is None:
        raise ValueError("give a goal, a reward or both: with neither, every value is 0")
    with open_umb(path) as archive:
        index = read_index(archive)
        sizes = _supported_sizes(index)
        clauses = [] if goal is None else _goal_clauses(index, goal)
        reward_files = {} if reward is None else _reward_files(index, reward)
        columns = _columns(index, sizes, clauses, reward_files)
        arrays = read_columns(archive, columns)
        pairs = _pairs(arrays, sizes, reward_files)
        nowhere = np.zeros(pairs.n_states, bool)
        initial = arrays.get("state-is-initial.bin", nowhere)
        if initial.sum() != index["transition-system"]["#initial-states"]:
            raise ValueError(f"it marks {initial.sum()} initial states, unlike its index")
        # Our own files hold total rewards, so that a model comes back as it was written.
        surely = surely and index.get("file-data", {}).get("tool") != TOOL

    is_goal = nowhere.copy()
    for clause in clauses:
        is_goal |= np.all([arrays.get(file, nowhere) == holds for file, holds in clause], axis=0)
    pairs = _ending_in(pairs, is_goal)
    if reward is None:
        pairs = pairs._replace(rewards=pairs.terminations)
    elif goal is not None and surely:
        from .reachability import surely_ending

        pairs, kept = surely_ending(pairs, initial if initial.any() else ~nowhere, objective)
        initial = initial[kept]
    start = initial / initial.sum() if initial.any() else None
    return *pairs._replace(rewards=sign * pairs.rewards + 0.0).to_arrays(), start


def _supported_sizes(index: Mapping[str, Any]) -> dict[str, int]:
    """Return the number of each entity, having checked that the file holds a chain or an MDP."""
    if index["format-version"] != 1:
        raise ValueError(f"it has format version {index['format-version']}, and only 1 is known")
    system = index["transition-system"]
    unsupported = {
        f"a model in continuous time ({system['time']})": system["time"] != "discrete",
        f"a game of {system['#players']} players": system["#players"] not in (0, 1),
        "a partially observable model": system.get("#observations", 0) != 0,
        "a transition system without probabilities": not system.get("branch-probability-type"),
    }
    for kind, found in unsupported.items():
        if found:
            raise ValueError(f"it holds {kind}; only discrete-time chains and MDPs are supported")
    minimums = {"states": 1, "choices": 0, "branches": 0}
    return {name: check_count(f"#{name}", system[f"#{name}"], minimums[name]) for name in _ENTITIES}


def _annotations(index: Mapping[str, Any], group: str) -> dict[str, str]:
    """Return the identifiers of a group's annotations, by the names that users know."""
    entries = index.get("annotations", {}).get(group, {})
    return {entry.get("alias", identifier): identifier for identifier, entry in entries.items()}


def _identifier(known: Mapping[str, str], what: str, name: str) -> str:
    if name not in known and name not in known.values():
        raise ValueError(f"it has no {what} {name!r}; its {what}s are {sorted(known)}")
    return known.get(name, name)


def _goal_clauses(index: Mapping[str, Any], goal: str) -> list[list[_Literal]]:
    """Parse a label, or labels joined by `!`, `&` and `|`, into a union of intersections."""
    labels = _annotations(index, "aps")

    def literal(name: str, holds: bool) -> _Literal:
        identifier = _identifier(labels, "label", name)
        return _Literal(f"annotations/aps/{identifier}/states/values.bin", holds)

    if goal in labels:
        return [[literal(goal, True)]]
    clauses = [[term.strip() for term in clause.split("&")] for clause in goal.split("|")]
    return [
        [literal(term.removeprefix("!").strip(' "'), not term.startswith("!")) for term in clause]
        for clause in clauses
    ]


class _RewardFile(NamedTuple):
    name: str
    declared_type: Mapping[str, Any]


def _reward_files(index: Mapping[str, Any], reward: str) -> dict[str, _RewardFile]:
    """Return the file of `reward` for each entity that earns it."""
    identifier = _identifier(_annotations(index, "rewards"), "reward", reward)
    entry = index["annotations"]["rewards"][identifier]
    if "probability-type" in entry or not set(entry["applies-to"]) <= set(_ENTITIES):
        raise ValueError(f"{reward!r} is no plain reward of states, choices or branches")
    return {
        entity: _RewardFile(f"annotations/rewards/{identifier}/{entity}/values.bin", entry["type"])
        for entity in entry["applies-to"]
    }


def _columns(
    index: Mapping[str, Any],
    sizes: Mapping[str, int],
    clauses: list[list[_Literal]],
    reward_files: Mapping[str, _RewardFile],
) -> dict[str, Column]:
    """Return the arrays that the question needs, having checked that they fit in memory."""
    flags = Column(sizes["states"], "bool", 1)
    probability_type = index["transition-system"]["branch-probability-type"]
    columns = {
        "state-is-initial.bin": flags,
        "state-to-choices.bin": Column(sizes["states"] + 1),
        "choice-to-branches.bin": Column(sizes["choices"] + 1),
        "branch-to-target.bin": Column(sizes["branches"]),
        "branch-to-probability.bin": Column.of_numbers(sizes["branches"], probability_type),
    }
    columns |= {literal.file: flags for clause in clauses for literal in clause}
    for entity, file in reward_files.items():
        columns[file.name] = Column.of_numbers(sizes[entity], file.declared_type)
    n_bytes = _COPIES * sum(column.n_bytes for column in columns.values())
    check_memory(f"its model of {sizes['states']:,} states", n_bytes, "export a smaller one")
    return columns


def _pairs(
    arrays: Mapping[str, Any], sizes: Mapping[str, int], reward_files: Mapping[str, _RewardFile]
) -> Pairs:
    """Return the file's choices, checked. A state that has none stays where it is."""
    n_states, n_choices, n_branches = (sizes[entity] for entity in _ENTITIES)
    probabilities = arrays["branch-to-probability.bin"]
    choices = _owners(arrays, "choice-to-branches.bin", n_choices, n_branches)
    states = _owners(arrays, "state-to-choices.bin", n_states, n_choices)
    targets = arrays.get("branch-to-target.bin", np.zeros(n_branches, np.int64))
    if (outside := (targets < 0) | (targets >= n_states)).any():
        raise ValueError(f"branch {outside.argmax()} leads to none of its {n_states} states")
    if (negative := ~(probabilities >= 0)).any():
        raise ValueError(f"branch {negative.argmax()} has probability {probabilities[negative][0]}")
    totals = np.bincount(choices, probabilities, n_choices)
    if (wrong := np.abs(totals - 1) > SUM_TOLERANCE).any():
        raise ValueError(
            f"probabilities of a choice of state {states[wrong][0]} sum to {totals[wrong][0]:.9g}"
        )

    earned = {entity: np.zeros(sizes[entity]) for entity in _ENTITIES}
    for entity, file in reward_files.items():
        earned[entity] = check_finite(file.name, arrays.get(file.name, earned[entity]))
    on_branches = np.bincount(choices, probabilities * earned["branches"], n_choices)
    transitions = sparse.csr_array((probabilities, (choices, targets)), (n_choices, n_states))
    transitions.eliminate_zeros()
    rewards = earned["choices"] + on_branches
    pairs = Pairs(states, numbered_in_order(states), transitions, rewards, np.zeros(n_choices))
    stuck = np.flatnonzero(np.bincount(states, minlength=n_states) == 0)
    pairs = pairs.extended(sure_moves(stuck, stuck, n_states))
    return pairs._replace(rewards=pairs.rewards + earned["states"][pairs.states])


def _owners(arrays: Mapping[str, Any], name: str, n_owners: int, n_items: int) -> IntArray:
    """Expand a file of interval bounds to the owner of each item; without it, each owns one."""
    if name not in arrays:
        if n_owners != n_items:
            raise KeyError(name)
        return np.arange(n_owners)
    bounds = arrays[name]
    if bounds[0] != 0 or bounds[-1] != n_items or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"{name} does not rise from 0 to {n_items}")
    return np.repeat(np.arange(n_owners), np.diff(bounds))


def _ending_in(pairs: Pairs, is_goal: BoolArray) -> Pairs:
    """End the episode on entering a goal. A goal itself has one action, which ends it too."""
    goals = np.flatnonzero(is_goal)
    pairs = pairs.select(~is_goal[pairs.states]).extended(sure_moves(goals, goals, len(is_goal)))
    arriving = pairs.transitions @ is_goal.astype(float)
    pairs.transitions.data[is_goal[pairs.transitions.indices]] = 0
    pairs.transitions.eliminate_zeros()
    return pairs._replace(terminations=arriving)
