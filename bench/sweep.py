"""Every function that CuPy has too, at a small, a middling and a large size, with gpupool and with CuPy in turns."""

import argparse
import itertools
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module

from bursts import in_turns, time_calls
from sweep_cases import Arguments, Inputs, cases, function_named

import gpupool

SIDES = {"small": 32, "middling": 256, "large": 2048}  # an input has side * side elements
LEAST_SPEED = 0.95  # of the peer's, at every size
MOST_EXCEPTIONS = 10  # functions
LEAST_MEAN_WHEN_SMALL = 4
BURST_MICROSECONDS = 2000
MOST_CALLS_IN_BURST = 128
WARM_UP_BURSTS, BURSTS = 1, 5
# As many as a fused kernel has outputs, so that it cannot share one read of an input among several calls.
COPIES = 8


def burst_of(label: str, arguments: Arguments, copies: list[Inputs]) -> Callable[[int], float]:
    """Return a function that makes so many calls, each on the next copy of the inputs, and gives the time per call."""
    xp = copies[0].xp
    calls = itertools.cycle([partial(function_named(xp, label), *arguments(each)) for each in copies])
    wait = xp.cuda.Device().synchronize if hasattr(xp, "cuda") else lambda: None
    return lambda count: time_calls([*itertools.islice(calls, count)], wait)


def times_of(label: str, arguments: Arguments, inputs: list[list[Inputs]], seconds: float) -> list[float]:
    """Return the microseconds per call. Both that list and `inputs` have gpupool's and then the peer's."""
    ours, theirs = (burst_of(label, arguments, copies) for copies in inputs)
    ours(1), theirs(1)  # these compile
    count = min(2 ** max(round(math.log2(BURST_MICROSECONDS / theirs(1))), 0), MOST_CALLS_IN_BURST)
    warm_until = time.monotonic() + seconds
    while time.monotonic() < warm_until:
        ours(count)
    return in_turns([partial(ours, count), partial(theirs, count)], WARM_UP_BURSTS, BURSTS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench sweep", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="time the functions with such names")
    parser.add_argument(
        "--warm-up", type=float, default=0.5, help="seconds for each call, in which the daemon fuses and replays it"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--peer", choices=["cupy", "numpy"], default="cupy", help="numpy only tries the benchmark out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    peer = import_module(options.peer)
    inputs = {
        size: [[Inputs(xp, SIDES[size]) for _ in range(COPIES)] for xp in (gpupool, peer)] for size in options.sizes
    }
    speeds: dict[str, list[float]] = {}
    untimed = []
    print(f"For each size: the microseconds of gpupool and of {options.peer}, and gpupool's relative speed")
    print(" " * 32 + "".join(f"{size:>28}" for size in options.sizes))
    for label, arguments in cases(gpupool, peer, options.only):
        try:
            if arguments is None:
                raise LookupError("sweep_cases.py has no arguments for it")
            times = [times_of(label, arguments, inputs[size], options.warm_up) for size in options.sizes]
        except Exception as error:  # one function's failure must not cost the figures of the others
            untimed.append(f"{label}: {error!r}")
        else:
            speeds[label] = [theirs / ours for ours, theirs in times]
            cells = (f"{ours:>10.1f}{theirs:>10.1f}{theirs / ours:>8.2f}" for ours, theirs in times)
            print(f"{label:<32}" + "".join(cells), flush=True)
    columns = zip(*speeds.values(), strict=True)
    means = {size: statistics.geometric_mean(column) for size, column in zip(options.sizes, columns, strict=False)}
    slow = sorted({label.partition(":")[0] for label, row in speeds.items() if min(row) < LEAST_SPEED})
    print(f"{'Geometric mean':<32}" + "".join(f"{mean:>28.2f}" for mean in means.values()))
    print(f"{len(slow)} functions are under {LEAST_SPEED}, and at most {MOST_EXCEPTIONS} may be: {', '.join(slow)}")
    print(*(f"Not timed: {each}" for each in untimed), sep="\n")
    is_met = len(slow) <= MOST_EXCEPTIONS and means.get("small", LEAST_MEAN_WHEN_SMALL) >= LEAST_MEAN_WHEN_SMALL
    return 0 if is_met and not untimed else 1


if __name__ == "__main__":
    sys.exit(main())
