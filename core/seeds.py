"""Independent seeds from one."""

import numpy as np

from .checks import check_count


def spawn_seeds(seed: int | None, n: int) -> list[int]:
    """Return `n` seeds whose random streams are independent of each other and of `seed`'s."""
    entropy = None if seed is None else check_count("seed", seed, minimum=0)
    # 31 bits leave room for the offsets that vector environments add.
    return [int(s.generate_state(1)[0]) >> 1 for s in np.random.SeedSequence(entropy).spawn(n)]
