"""The order in which a model's strongly connected components can be solved, and their answers."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray, FloatArray, IntArray
from ..precision import TIE, TINY, two_sum
from ..rows import LARGEST_VALUE, ROUNDOFF, Indices, Rows, indices, kernel, signed, unsigned

LAST = 2**32 - 1


class Components(NamedTuple):
    """The states, listed so that each component comes after all that it leads to."""

    order: Indices
    """Within a component, states come after their successors as far as its cycles allow."""
    marks: Indices
    """`LAST` less each state's place in `order`."""
    sizes: Indices
    """At the place where a component begins, its number of states."""


class Answers(NamedTuple):
    """What is known of each state whose component has been solved."""

    values: FloatArray
    remainders: FloatArray
    """What rounding left out of `values`, so that it does not add up along a path."""
    errors: FloatArray
    """The optimal value and the policy's are both within this of value plus remainder."""
    actions: IntArray
    lingers: BoolArray
    """Whether the policy may go on for ever."""


def strong_components(rows: Rows) -> tuple[Components, int, int]:
    """Return the components, and the most states and outcomes of any that has a cycle."""
    n = rows.n_states
    found = Components(np.empty(n, np.uint32), indices(n), np.empty(n, np.uint32))
    n_states, n_outcomes = _tarjan(rows, found, np.empty((n, 3), np.uint32))
    return found, n_states, n_outcomes


def no_answers(n: int) -> Answers:
    """Return room for the answers of `n` states."""
    return Answers(
        np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.int64), np.empty(n, np.bool_)
    )


@kernel
def _tarjan(rows: Rows, found: Components, path: Indices) -> tuple[int, int]:
    """Search depth first, in Pearce's form. States wait at the unused end of `order`."""
    order, marks, sizes = found
    n = rows.n_states
    visited = done = most_states = most_outcomes = 0
    waiting = n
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
                path[unsigned(depth)] = state, k, lowest
                depth += 1
                state = rows.successors[k]
                continue
            if lowest < marks[state]:
                marks[state] = lowest
                waiting -= 1
                order[waiting] = state
            else:
                size = 1
                while waiting < n and marks[order[waiting]] >= lowest:
                    size += 1
                    waiting += 1
                # The stack gave them latest first, and may overlap the places that they go to.
                for i in range(size - 1):
                    path[depth + 1 + i, 0] = order[waiting - 1 - i]
                n_outcomes = 0
                for i in range(size):
                    member = state if i == size - 1 else path[depth + 1 + i, 0]
                    order[unsigned(done + i)] = member
                    marks[member] = LAST - done - i
                    first = unsigned(member * rows.n_actions)
                    n_outcomes += signed(rows.starts[first + rows.n_actions] - rows.starts[first])
                sizes[unsigned(done)] = size
                done += size
                if size > 1:
                    most_states = max(most_states, size)
                    most_outcomes = max(most_outcomes, n_outcomes)
            depth -= 1
            if depth >= 0:
                frame = path[unsigned(depth)]
                state = frame[0]
                k = frame[1]
                lowest = frame[2]
    return most_states, most_outcomes


@kernel
def solve_lone_states(
    rows: Rows, found: Components, answers: Answers, place: int, uncertainty: float
) -> int:
    """Solve from `place` on, and return the place of the first larger component or vast value.

    Each value is first estimated, and then corrected from its differences to its successors.
    """
    starts, successors, probabilities, rewards, terminations, n, n_actions = rows
    values, remainders, errors, actions, lingers = answers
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
                    total += probabilities[k] * values[successors[k]]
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
                    rise = values[successor] - estimate
                    gain += probabilities[k] * (rise + remainders[successor])
                    size += probabilities[k] * (abs(rise) + abs(remainders[successor]))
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
        values[state], remainders[state] = two_sum(estimate, correction)
        errors[state] = inherited + max(highest - correction, correction - lowest)
        place += 1
    return place
