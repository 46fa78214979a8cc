"""Times calls in bursts, with the contenders in turns."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence


def burst(call: Callable[[], object], wait: Callable[[], object], count: int) -> float:
    """Return the microseconds per call, of `count` calls."""
    return time_calls([call] * count, wait)


def time_calls(calls: Sequence[Callable[[], object]], wait: Callable[[], object]) -> float:
    """Return the microseconds per call. The results are kept, since gpupool skips jobs that nobody reads."""
    wait()
    gc.disable()  # a full collection takes longer than most bursts
    try:
        start = time.perf_counter()
        results = [call() for call in calls]
        wait()
        return (time.perf_counter() - start) / len(results) * 1e6
    finally:
        gc.enable()


def in_turns(bursts: Sequence[Callable[[], float]], warm_ups: int, timed: int) -> list[float]:
    """Return each contender's median."""
    turns = [[each() for each in bursts] for _ in range(warm_ups + timed)]
    return [statistics.median(times) for times in zip(*turns[warm_ups:], strict=True)]
