"""CPU time of `LaplacianBasis(32)` on continuous observations: `fit`, and `transform`.

python -m benchmarks.bases.features
"""

import time

import numpy as np

from eigenrl import LaplacianBasis, Transitions
from eigenrl.experiments.report import print_table


def wandering(n, dimensions):
    """Steps of a noisy pull to the origin, in columns of very different units."""
    rng = np.random.default_rng(0)
    units = np.logspace(-2, 2, dimensions)
    before = rng.normal(size=(n, dimensions))
    after = 0.98 * before + 0.2 * rng.normal(size=before.shape)
    before, after = ((x * units).astype(np.float32) for x in (before, after))
    never = np.zeros(n, dtype=bool)
    return Transitions(before, rng.integers(3, size=n), np.zeros(n), after, never, never)


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def one_by_one(basis, observations):
    for observation in observations:
        basis.transform(observation)


def main():
    LaplacianBasis().fit(wandering(20_000, 2)).transform(np.zeros(2))  # Loads the compiled code.
    rows = []
    for dimensions in (2, 4, 8):
        data = wandering(10**6, dimensions)
        basis = LaplacianBasis()
        fit = seconds(basis.fit, data)
        one = seconds(one_by_one, basis, data.observations[:20_000]) / 20_000
        rate = 200_000 / seconds(basis.transform, data.observations[:200_000])
        rows.append(
            {
                "dimensions": dimensions,
                "fit on 10⁶ steps, s": fit,
                "one observation, µs": one * 1e6,
                "batch, per second": round(rate, -4),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
