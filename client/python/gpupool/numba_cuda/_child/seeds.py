"""Makes the first states of Numba's random number generators, on the host as Numba does."""

import numpy as np
from numba.cuda import random


def seed(count: int, number: int, subsequence_start: int) -> tuple[bytes, bool]:
    """Return the states' bytes, and that they may be cached."""
    states = np.empty(count, random.xoroshiro128p_dtype)
    random.init_xoroshiro128p_states_cpu(states, np.uint64(number), subsequence_start)
    return states.tobytes(), True
