"""The order in which a model's strongly connected components can be solved, and their answers."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray, FloatArray, IntArray
from ....envs.models.kernels import Indices, indices, kernel, subroutine, unsigned
from ..precision import LARGEST_VALUE, ROUNDOFF, TIE, TINY, two_sum
from ..rows import Rows


class Components(NamedTuple):
    """The states, listed so that each component comes after all that it leads to."""

    order: Indices
    """Within a component, states come after their successors as far as its cycles allow."""
    places: Indices
    """Where each state is in `order`."""
    sizes: Indices
    """At the place where a component begins, its number of states."""


class Answers(NamedTuple):
    """What is known of each state whose component has been solved."""

    values: FloatArray
    """In twice the precision, so that rounding does not add up along a path."""
    errors: FloatArray
    """The optimal value and the policy's are both within this of the value."""
    actions: IntArray
    lingers: BoolArray
    """Whether the policy may go on for ever."""


class Problem(NamedTuple):
    """A model, and how far it has been solved."""

    model: Rows
    found: Components
    answers: Answers
    tolerance: float
    uncertainty: float


def strong_components(rows: Rows) -> Components:
    """Return the components by Tarjan's search, in Pearce's form."""
    n = rows.n_states
    found = Components(np.empty(n, np.uint32), indices(n), np.empty(n, np.uint32))
    _tarjan(rows, found, np.empty(n, np.uint32), np.empty((n, 3), np.uint32))
    return found


@kernel
def _tarjan(rows: Rows, found: Components, waiting: Indices, path: Indices) -> None:
    """A state's mark is 0, then the earliest visit that it reaches, then `n + 1` plus its place."""
    order, marks, sizes = found
    n = rows.n_states
    visited = done = height = 0
    # Explored models number a state before its successors, so this keeps to the order of memory.
    for root in range(n - 1, -1, -1):
        state = unsigned(root)
        depth = 0 if marks[state] == 0 else -1
        k = lowest = unsigned(0)
        while depth >= 0:
            if marks[state] == 0:
                visited += 1
                lowest = marks[state] = unsigned(visited)
                k = rows.starts[unsigned(state * rows.n_actions)]
            end = rows.starts[unsigned((state + 1) * rows.n_actions)]
            while k < end and marks[rows.successors[k]] != 0:
                lowest = min(lowest, marks[rows.successors[k]])
                k = unsigned(k + 1)
            if k < end:
                path[depth, 0], path[depth, 1], path[depth, 2] = state, k, lowest
                depth += 1
                state = rows.successors[k]
                continue
            waiting[height] = state
            top = height = height + 1
            is_root = lowest == marks[state]
            marks[state] = lowest
            if is_root:
                while height > 0 and marks[waiting[height - 1]] >= lowest:
                    height -= 1
                sizes[done] = top - height
                for i in range(height, top):
                    order[done] = waiting[i]
                    marks[waiting[i]] = n + 1 + done
                    done += 1
            depth -= 1
            state, k, lowest = path[depth, 0], path[depth, 1], path[depth, 2]
    for state in range(n):
        marks[state] -= n + 1


@subroutine
def solve_lone_states(problem: Problem, place: int) -> int:
    """Solve from `place` on, and return the place of the first larger component or vast value.

    Each value is first estimated, and then corrected from its differences to its successors.
    """
    rows, found, answers, _, uncertainty = problem
    starts, successors, probabilities, rewards, terminations, n, n_actions = rows
    values, errors, actions, lingers = answers
    while place < n and found.sizes[unsigned(place)] == 1:
        state = found.order[unsigned(place)]
        estimate = -np.inf
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            total = rewards[row]
            if total == -np.inf:
                continue
            leaving = terminations[row]
            for k in range(starts[row], starts[row + 1]):
                if successors[k] != state:
                    total += probabilities[k] * values[successors[k], 0]
                    leaving += probabilities[k]
            estimate = max(estimate, total / leaving if total != 0 else 0.0)
        if not abs(estimate) < LARGEST_VALUE:
            break
        highest = lowest = best_score = -np.inf
        correction = inherited = 0.0
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            if rewards[row] == -np.inf:
                continue
            leaving = terminations[row]
            gain = rewards[row] - leaving * estimate
            size = abs(rewards[row]) + leaving * abs(estimate)
            risky = False
            for k in range(starts[row], starts[row + 1]):
                successor = successors[k]
                if successor != state:
                    rise = values[successor, 0] - estimate
                    gain += probabilities[k] * (rise + values[successor, 1])
                    size += probabilities[k] * (abs(rise) + abs(values[successor, 1]))
                    leaving += probabilities[k]
                    inherited = max(inherited, errors[successor])
                    risky |= lingers[successor]
            if leaving == 0 and rewards[row] == 0:
                gain = -estimate
                size = 0.0
                risky = True
            elif leaving != 1:
                gain = gain / leaving
                size = size / leaving
            if gain == -np.inf:
                continue
            doubt = size * (uncertainty + ROUNDOFF * (2 * (starts[row + 1] - starts[row]) + 10))
            highest = max(highest, gain + doubt)
            # Among ties, surely ending beats perhaps ending, which beats staying for ever.
            score = gain + ((leaving > 0) + (not risky)) * (TIE * abs(estimate) + TINY)
            if score > best_score:
                best_score = score
                correction = gain
                lowest = gain - doubt
                actions[state] = action
                lingers[state] = risky
        values[state, 0], values[state, 1] = two_sum(estimate, correction)
        errors[state] = inherited + max(highest - correction, correction - lowest)
        place += 1
    return place
