"""Libraries written for CuPy, under `gpupool run` and with CuPy itself, in turns. They have no target."""

import argparse
import statistics
import sys

import numpy as np
from inference_crews import GPUPOOL_PYTHON, ProgramCrew, fresh_daemon, peer_python

LIBRARIES = ["sigpy", "pylops", "prysm"]
MOST_ERROR = 1e-3  # relative; the solvers repeat float32 sums in different orders


def compare(ours: ProgramCrew, theirs: ProgramCrew, library: str, options: argparse.Namespace) -> None:
    for seconds in (0, options.warm_up):
        for crew in (ours, theirs):
            crew.run(library, seconds)
    turns = [[crew.run(library, options.seconds).rate for crew in (ours, theirs)] for _ in range(options.runs)]
    got, wanted = (crew.order("result")[0] for crew in (ours, theirs))
    if not (error := np.linalg.norm(got - wanted) / np.linalg.norm(wanted)) <= MOST_ERROR:
        raise AssertionError(f"{library}'s result is wrong by {error:.2g}")
    our_ms, their_ms = (1e3 / statistics.median(rates) for rates in zip(*turns, strict=True))
    print(f"{library:<24}{our_ms:>10.2f}{their_ms:>10.2f}{their_ms / our_ms:>8.2f}{error:>12.1e}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench libraries", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--only", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--runs", type=int, default=3, help="turns of each side")
    parser.add_argument("--seconds", type=float, default=0.3, help="of one turn")
    parser.add_argument("--warm-up", type=float, default=1, help="seconds, in which the daemon compiles fused kernels")
    options = parser.parse_args()
    print(f"{'Milliseconds per job':<24}{'gpupool':>10}{'CuPy':>10}{'Speed':>8}{'Difference':>12}")
    with (
        fresh_daemon("cuda"),
        ProgramCrew(GPUPOOL_PYTHON, "CuPy", "libraries_process.py", "cuda") as ours,
        ProgramCrew(peer_python(), "CuPy", "libraries_process.py", "cuda") as theirs,
    ):
        ours.grow(1)
        theirs.grow(1)
        for library in options.only:
            compare(ours, theirs, library, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
