"""Compiled rollouts in a learned model. Rows are in the environment's own units."""

from typing import Any, NamedTuple

import numpy as np

from ...bases.extensions.kernel import bump, fill_design
from ...core.arrays import FloatArray, IntArray
from ...core.compiled import vectorized

_DRAWS = 8


class Bumps(NamedTuple):
    """Features of a standardized point: 1, itself, products, and a bump around each centre.

    Each row of `products` holds the places of the two earlier features that it multiplies.
    """

    products: IntArray
    columns: FloatArray
    sharpness: FloatArray


class Model(NamedTuple):
    """A regression for each step's outcome, and a classifier of the states that end an episode.

    Attributes:
        axes: rows of each column's centre, scale, lowest and highest value, and lattice spacing.
        circles: those of `find_circles`. A pair's first column changes by an angle.
        motion: the features of `weights`.
        weights: (actions, size + 1, features), for the change of each column and the reward.
        residuals: what `weights` left of each sample, sorted by nearest centre and action, and
            a last row of zeros. A step adds that of a nearby sample, as noise and local detail.
        origins: the standardized point of each residual.
        groups: where the residuals of each centre and action begin.
        ending: the features of `logits`.
        logits: the weights of the log odds that reaching a state terminates.
        final_rewards: the reward for terminating near each centre of `ending`.
    """

    axes: FloatArray
    circles: FloatArray
    motion: Bumps
    weights: FloatArray
    residuals: FloatArray
    origins: FloatArray
    groups: IntArray
    ending: Bumps
    logits: FloatArray
    final_rewards: FloatArray


@vectorized
def _fill_features(bumps: Any, point: Any, out: Any) -> int:
    """Fill `out` with the features of `point`, and return its nearest centre."""
    products, columns, sharpness = bumps
    size, n = columns.shape
    out[0] = 1.0
    for axis in range(size):
        out[1 + axis] = point[axis]
    for k in range(len(products)):
        out[1 + size + k] = 0.3 * out[products[k, 0]] * out[products[k, 1]]
    squares = out[1 + size + len(products) :]
    for j in range(n):
        squares[j] = 0.0
    for axis in range(size):
        coordinate = point[axis]
        for j in range(n):
            squares[j] += (columns[axis, j] - coordinate) * (columns[axis, j] - coordinate)
    nearest, least = 0, np.inf
    for j in range(n):
        if squares[j] < least:
            nearest, least = j, squares[j]
    for j in range(n):
        squares[j] = bump(squares[j] * sharpness[j])
    return nearest


@vectorized
def features_of(bumps: Any, points: Any) -> tuple[FloatArray, IntArray]:
    """Return the features and the nearest centre of each standardized point."""
    size, n = bumps.columns.shape
    features = np.empty((len(points), 1 + size + len(bumps.products) + n))
    nearest = np.empty(len(points), dtype=np.int64)
    for i in range(len(points)):
        nearest[i] = _fill_features(bumps, points[i], features[i])
    return features, nearest


@vectorized
def _near_sample(origins: Any, first: int, end: int, point: Any, draw: float) -> int:
    """Return the nearest to `point` of a few samples drawn from a range; -1 if it is empty."""
    nearest, least = -1, np.inf
    for _ in range(min((end - first + 2) // 3, _DRAWS)):
        sample, square = first + int(draw * (end - first)), 0.0
        for axis in range(origins.shape[1]):
            square += (origins[sample, axis] - point[axis]) ** 2
        if square < least:
            nearest, least = sample, square
        draw += 0.618034
        draw -= int(draw)
    return nearest


@vectorized
def _move(axes: Any, circles: Any, row: Any, change: Any) -> None:
    """Add `change` to `row`, keeping it on its circles and lattices, and within its bounds."""
    for k in range(len(circles)):
        i, j = int(circles[k, 0]), int(circles[k, 1])
        x, y = (row[i] - circles[k, 2]) / circles[k, 4], (row[j] - circles[k, 3]) / circles[k, 5]
        cosine, sine = np.cos(change[i]), np.sin(change[i])
        change[i] = (x * cosine - y * sine - x) * circles[k, 4]
        change[j] = (x * sine + y * cosine - y) * circles[k, 5]
    for axis in range(len(row)):
        if axes[4, axis]:
            change[axis] = axes[4, axis] * np.floor(change[axis] / axes[4, axis] + 0.5)
        row[axis] = min(max(row[axis] + change[axis], axes[2, axis]), axes[3, axis])


@vectorized
def _step(model: Any, row: Any, action: int, draw: float, softness: float, work: Any) -> Any:
    """Move `row` by one step. Return the expected reward, and the chance of terminating."""
    axes, circles, motion, weights, residuals, origins, groups, ending, logits, final_rewards = (
        model
    )
    n_actions, size, width = len(weights), len(row), weights.shape[2]
    point, features = work[0], work[1]
    for axis in range(size):
        point[axis] = (row[axis] - axes[0, axis]) * axes[1, axis]
    group = _fill_features(motion, point, features) * n_actions + action
    sample = _near_sample(origins, groups[group], groups[group + 1], point, draw)
    for axis in range(size + 1):
        value = residuals[sample, axis]
        for j in range(width):
            value += weights[action, axis, j] * features[j]
        point[axis] = value
    reward = min(max(point[size], axes[2, size]), axes[3, size])
    _move(axes, circles, row, point)
    for axis in range(size):
        point[axis] = (row[axis] - axes[0, axis]) * axes[1, axis]
    final, logit = final_rewards[_fill_features(ending, point, features)], 0.0
    for j in range(len(logits)):
        logit += logits[j] * features[j]
    chance = 1 / (1 + np.exp(min(-logit / softness, 50.0)))
    return reward + chance * (final - reward), chance


@vectorized
def _workspace(model: Any) -> FloatArray:
    return np.empty((2, max(model.weights.shape[2], len(model.logits))))


@vectorized
def hold_actions(
    model: Any, rows: Any, actions: Any, draws: Any, gamma: float, softness: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Hold each row's action for as many steps as it has `draws`.

    Return the rows reached, the discounted rewards, and the discounts of what follows.
    """
    ends, work = rows.copy(), _workspace(model)
    rewards, discounts = np.zeros(len(rows)), np.ones(len(rows))
    for i in range(len(rows)):
        for draw in draws[i]:
            reward, chance = _step(model, ends[i], actions[i], draw, softness, work)
            rewards[i] += discounts[i] * reward
            discounts[i] *= gamma * (1 - chance)
            if discounts[i] < 1e-3:
                break
    return ends, rewards, discounts


@vectorized
def play(
    model: Any, frame: Any, table: Any, starts: Any, draws: Any, stakes: Any, limits: Any
) -> tuple[float, int, float]:
    """Play the greedy policy of `table` from each start.

    `stakes` has rows of the weight of each step's reward, of what is left to gain if the episode
    is lost there, and of that if its `draws` end there. It is lost by chance: the squared distance
    outside `limits[0:2]`, plus that from `limits[2]` with the weights `limits[3]`, is the odds.

    Return the mean score, the number of steps, and the mean gap between the actions' values.
    """
    centre, metric, columns = frame
    design, work = np.empty(table.shape[1], dtype=np.float32), _workspace(model)
    scale, score, steps, gaps = model.axes[1], 0.0, 0, 0.0
    for episode in range(len(starts)):
        row, alive = starts[episode].copy(), 1.0
        for t in range(draws.shape[1]):
            fill_design(centre, metric, columns, row, design)
            best, highest = 0, -np.inf
            for action in range(len(table)):
                value = np.float32(0)
                for j in range(len(design)):
                    value += table[action, j] * design[j]
                if value > highest:
                    best, highest = action, float(value)
            reward, chance = _step(model, row, best, draws[episode, t], 1.0, work)
            odds = 0.0
            for axis in range(len(row)):
                outside = max(limits[0, axis] - row[axis], row[axis] - limits[1, axis], 0.0)
                away = (row[axis] - limits[2, axis]) * scale[axis]
                odds += (outside * scale[axis]) ** 2 + limits[3, axis] * away**2
            score += alive * (
                stakes[0, t] * reward + (1 - chance) * odds / (1 + odds) * stakes[1, t]
            )
            alive *= (1 - chance) / (1 + odds)
            steps, gaps = steps + 1, gaps + highest
            if alive < 0.01:
                break
        score += alive * stakes[2, draws.shape[1] - 1]
    return score / len(starts), steps, gaps / steps
