"""Compare this build with another, in turns: the five jobs, and updates in place beside custom kernels."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import in_place
import workloads
from crews import Crew

LEAST_FOR_JOBS = 0.95  # their geometric mean
LEAST_FOR_STENCILS = 1 / 1.15
WARM_UP_ROUNDS = 6  # in which gpupool compiles its fused kernels


class Build(NamedTuple):
    crew: Crew
    neighbour: Crew


@contextmanager
def start(package: Path, processes: int) -> Iterator[Build]:
    """Give processes that import gpupool from that directory, and have a daemon of their own."""
    with ExitStack() as stack:
        socket = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "socket"
        stop = [str(package / "gpupool/bin/gpupool"), "--socket", str(socket), "stop"]
        stack.callback(lambda: subprocess.run(stop, capture_output=True, check=False))
        environment = {"GPUPOOL_SOCKET": str(socket), "GPUPOOL_AUTOSTART": "1"}
        crews = [stack.enter_context(Crew("gpupool", environment=environment, package=package)) for _ in Build._fields]
        build = Build(*crews)
        build.crew.grow(processes)
        build.neighbour.grow(1)
        yield build


def beside_neighbour(build: Build, name: str, seconds: float) -> tuple[float, float]:
    """Return the job's rate and the neighbour's."""
    with ThreadPoolExecutor(1) as pool:
        neighbour = pool.submit(build.neighbour.run, in_place.NEIGHBOUR, seconds)
        return build.crew.run(name, seconds, 1).rate, neighbour.result().rate


def show(label: str, turns: list[list[float]]) -> float:
    """Each turn has this build's rate and the other's. Returns the median of their ratios."""
    ours, other = (statistics.median(rates) for rates in zip(*turns, strict=True))
    ratio = statistics.median(a / b for a, b in turns)
    print(f"{label:<52}{ours:>12,.0f}{other:>12,.0f}{ratio:>8.2f}", flush=True)
    return ratio


def compare_jobs(builds: list[Build], processes: int, runs: int, seconds: float) -> bool:
    for _ in range(WARM_UP_ROUNDS):
        for build in builds:
            for name in workloads.JOBS:
                build.crew.run(name, seconds / 2, processes)
    ratios = []
    for name, make in workloads.JOBS.items():
        turns = []
        for _ in range(runs):
            rates = []
            for build in builds:
                build.crew.run(name, seconds / 10, processes)
                rates.append(build.crew.run(name, seconds, processes).rate)
            turns.append(rates)
        builds[0].crew.check(name, make(*workloads.modules("numpy"))(), processes)
        ratios.append(show(f"{name}, {processes} processes", turns))
    mean = statistics.geometric_mean(ratios)
    print(f"Geometric mean: {mean:.3f}; the target is {LEAST_FOR_JOBS}\n")
    return mean >= LEAST_FOR_JOBS


def compare_stencils(builds: list[Build], runs: int, seconds: float) -> bool:
    ratios = []
    for name in in_place.STENCILS:
        for _ in range(WARM_UP_ROUNDS // 2):
            for build in builds:
                beside_neighbour(build, name, seconds)
        beside = [[beside_neighbour(build, name, seconds) for build in builds] for _ in range(runs)]
        ratios.append(show(f"{name}, beside custom kernels", [[job for job, _ in turn] for turn in beside]))
        show("  those kernels", [[neighbour for _, neighbour in turn] for turn in beside])
        show("  alone", [[build.crew.run(name, seconds, 1).rate for build in builds] for _ in range(runs)])
    print(f"Worst beside custom kernels: {min(ratios):.2f}; the target is {LEAST_FOR_STENCILS:.2f}")
    return min(ratios) >= LEAST_FOR_STENCILS


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench builds", description=__doc__)
    add = parser.add_argument
    add("--programs", type=Path, required=True, help="the bench directory of this build")
    add("other", type=Path, help="the directory that has the other build's gpupool package, such as build/main/python")
    add("--runs", type=int, choices=range(1, 100), metavar="N", default=5, help="default: 5")
    add("--seconds", type=float, default=0.3, help="of each measurement; default: 0.3")
    add("--processes", type=int, default=12, help="besides one; default: 12")
    arguments = parser.parse_args()
    packages = arguments.programs.resolve().parent / "python", arguments.other.resolve()
    with ExitStack() as stack:
        builds = [stack.enter_context(start(package, arguments.processes)) for package in packages]
        print(f"{'Per second':<52}{'This build':>12}{'The other':>12}{'Ratio':>8}")
        met = [compare_jobs(builds, size, arguments.runs, arguments.seconds) for size in (1, arguments.processes)]
        met.append(compare_stencils(builds, arguments.runs, arguments.seconds))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
