"""Time `minimize_function` on identical machines, and compare it with the whole model.

python -m benchmarks.mdps.function [MACHINES ...]
"""

import sys
import time

from eigenrl import minimize_function

CONDITIONS = 4
GAMMA = 0.95
MAX_BUILT = 7


def outcomes(wear, action):
    """Renew one machine or none; then at most one wears by a step."""
    count = len(wear)
    reward = 1 - sum(level**2 for level in wear) / (count * (CONDITIONS - 1) ** 2)
    if action < count:
        wear = (*wear[:action], 0, *wear[action + 1 :])
        reward -= 0.2
    entries = [(0.7, wear, reward, False)]
    for machine, level in enumerate(wear):
        worn = (*wear[:machine], min(level + 1, CONDITIONS - 1), *wear[machine + 1 :])
        entries.append((0.3 / count, worn, reward, False))
    return entries


def measure(count, interchangeable):
    started = time.process_time()
    small = minimize_function((0,) * count, outcomes, count + 1, interchangeable)
    value = small.solve(GAMMA).values[0]
    return small, value, time.process_time() - started


def seconds_in_outcomes(states):
    """What any method must spend: one call for each action of each orbit."""
    started = time.process_time()
    for state in states:
        for action in range(len(state) + 1):
            outcomes(state, action)
    return time.process_time() - started


def main():
    measure(2, None)  # Compiles.
    for count in map(int, sys.argv[1:] or [7, 15, 30]):
        small, value, seconds = measure(count, [range(count)])
        print(
            f"{count} machines, {CONDITIONS**count:.2g} states, {small.mdp.n_states:,} orbits: "
            f"value {value:.6f} in {seconds:.2f} s; one pass of outcomes alone takes "
            f"{seconds_in_outcomes(small.states):.2f} s"
        )
        if count <= MAX_BUILT:
            _, value, seconds = measure(count, None)
            print(f"  with nothing declared: value {value:.6f} in {seconds:.2f} s")


if __name__ == "__main__":
    main()
