"""Functions of cupyx.scipy on large inputs, with gpupool and with CuPy in turns."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

import ndimage_cases
import scipy_cases
from bursts import burst, in_turns

LEAST_SPEED = 0.8  # of CuPy's
CALLS_IN_BURST = 3
WARM_UP_BURSTS, BURSTS = 2, 3


def bursts_of(module: str, scipy_module: str) -> Iterator[tuple[str, Callable[[], float]]]:
    """Yield each case's label, and a function that returns its microseconds per call."""
    xp, scipy = import_module(module), import_module(scipy_module)
    for name in ("fft", "linalg", "signal", "special"):
        import_module(f"{scipy_module}.{name}")
    wait = xp.cuda.Device().synchronize
    for family in (scipy_cases, ndimage_cases):
        for label, call in family.cases(xp, scipy):
            yield label, partial(burst, call, wait, CALLS_IN_BURST)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench functions", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="time the cases with such labels")
    only, missed = parser.parse_args().only, []
    print(f"{'Microseconds per call':<56}{'gpupool':>12}{'CuPy':>12}{'Speed':>8}")
    pairs = zip(bursts_of("gpupool", "gpupool.scipy"), bursts_of("cupy", "cupyx.scipy"), strict=True)
    for (label, our_burst), (_, their_burst) in pairs:
        if not any(text in label for text in only):
            continue
        ours, theirs = in_turns([our_burst, their_burst], WARM_UP_BURSTS, BURSTS)
        print(f"{label:<56}{ours:>12,.1f}{theirs:>12,.1f}{theirs / ours:>8.2f}", flush=True)
        missed += [label] * (theirs < LEAST_SPEED * ours)
    print(f"The target is a speed of {LEAST_SPEED}. Under it: {'; '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
