"""Time a 1080p frame and a small tuple through a multiprocessing queue. Prints "name microseconds"."""

import multiprocessing
import time
from typing import Any

import numpy as np

import gpupool

ROUNDS, BURST = 15, 500


def echo(inbox: Any, outbox: Any) -> None:
    while (item := inbox.get()) is not None:
        outbox.put(item)


def drain(inbox: Any, outbox: Any) -> None:
    while True:
        for _ in range(BURST):
            if (item := inbox.get()) is None:
                return
        outbox.put(item)


def settle(item: Any) -> None:
    """A frame counts as passed once the daemon has caught up, and it can be used."""
    if isinstance(item, gpupool.ndarray):
        item.wait()


def one_at_a_time(item: Any, there: Any, back: Any) -> int:
    for _ in range(BURST // 2):
        there.put(item)
        item = back.get()
    settle(item)
    return BURST


def in_a_stream(item: Any, there: Any, back: Any) -> int:
    for _ in range(BURST):
        there.put(item)
    settle(back.get())
    return BURST + 1


def main() -> None:
    context = multiprocessing.get_context("spawn")
    items = {"tuple": (7, 0.5, "frame"), "frame": gpupool.ones((1080, 1920, 3), "u1").wait()}
    for way, peer in ((one_at_a_time, echo), (in_a_stream, drain)):
        there, back = context.Queue(), context.Queue()
        process = context.Process(target=peer, args=(there, back))
        process.start()
        times: dict[str, list[float]] = {name: [] for name in items}
        for _ in range(ROUNDS):
            for name, item in items.items():
                start = time.perf_counter()
                passes = way(item, there, back)
                times[name].append((time.perf_counter() - start) / passes * 1e6)
        there.put(None)
        process.join()
        for name, samples in times.items():
            print(f"{way.__name__}:{name}", np.median(samples))


if __name__ == "__main__":
    main()
