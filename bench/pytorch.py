"""PyTorch's networks under `gpupool run`, beside eager CUDA, with the same program and PyTorch's default settings."""

import argparse
import contextlib
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from crews import ask_mps, mps
from inference_crews import GPUPOOL_PYTHON, ProgramCrew, fresh_daemon, peer_python
from jobs import device_status, gpu_mib

NETWORKS = ["resnet18", "mobilenet_v3", "vit_b_16", "bert"]
MOST_ERROR = 0.01  # relative; the convolutions use TF32
MOST_GPU_MEMORY = 0.25  # of the peer's, with many processes
MANY = 12


class Case(NamedTuple):
    batch: int
    trains: bool
    processes: int
    least_speed: float  # as a multiple of the peer's


CASES = {
    "batch-1": Case(1, False, 1, 1.0),
    "batch-32": Case(32, False, 1, 0.8),
    "training": Case(32, True, 1, 0.7),
    "mps": Case(1, False, MANY, 1.0),
}


class Pair(NamedTuple):
    ours: ProgramCrew
    theirs: ProgramCrew
    mps_environment: dict[str, str] | None


@contextlib.contextmanager
def crews_of(processes: int, backend: str) -> Iterator[Pair]:
    """With several processes, the peer's run under MPS."""
    with (
        fresh_daemon(backend),
        mps() if processes > 1 and backend == "cuda" else contextlib.nullcontext() as environment,
        ProgramCrew(GPUPOOL_PYTHON, "PyTorch", "pytorch_process.py", "cuda") as ours,
        ProgramCrew(peer_python(environment), "PyTorch", "pytorch_process.py", backend) as theirs,
    ):
        ours.grow(processes)
        theirs.grow(processes)
        yield Pair(ours, theirs, environment)


def check_results(pair: Pair, case: Case) -> None:
    """Dropout draws other numbers on each side, and they take different numbers of steps, so losses cannot match."""
    wanted = pair.theirs.order("result")[0]
    for got in pair.ours.order("result"):
        if case.trains and not 0 <= got < np.inf:
            raise AssertionError(f"the loss is {got}")
        if not case.trains and not (error := np.linalg.norm(got - wanted) / np.linalg.norm(wanted)) <= MOST_ERROR:
            raise AssertionError(f"the result is wrong by {error:.2g}")


def memory_ratio(pair: Pair, environment: dict[str, str]) -> float:
    servers = [int(pid) for pid in ask_mps(environment, "get_server_list").split()]
    if not servers:
        raise RuntimeError("MPS has started no server, so PyTorch is not running under it")
    return gpu_mib(device_status()["pids"]) / gpu_mib([process.pid for process in pair.theirs.processes] + servers)


def compare(pair: Pair, label: str, network: str, options: argparse.Namespace) -> bool:
    case = CASES[label]
    for crew in (pair.theirs, pair.ours):  # gpupool goes last, since it gives back the memory of an idle process
        crew.order("load", network, case.batch, case.trains)
        crew.run(network, 0)
        crew.run(network, options.warm_up)
    turns = [[crew.run(network, options.seconds).rate for crew in pair[:2]] for _ in range(options.runs)]
    check_results(pair, case)
    ours, theirs = (statistics.median(rates) for rates in zip(*turns, strict=True))
    is_met = bool(ours / theirs >= case.least_speed)
    line = f"{label:<10}{network:<14}{ours:>10,.1f}{theirs:>10,.1f}{ours / theirs:>8.2f}{case.least_speed:>8.2f}"
    if pair.mps_environment:
        memory = memory_ratio(pair, pair.mps_environment)
        is_met &= memory <= MOST_GPU_MEMORY
        line += f"  GPU memory {memory:.2f}, at most {MOST_GPU_MEMORY}"
    print(line + ("" if is_met else "  MISSED"), flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench pytorch", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--runs", type=int, default=3, help="turns of each side")
    parser.add_argument("--seconds", type=float, default=0.5, help="of one turn")
    parser.add_argument("--warm-up", type=float, default=3, help="seconds, in which the daemon compiles fused kernels")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu only tries the benchmark out")
    options = parser.parse_args()
    print(f"{'Batches per second':<24}{'gpupool':>10}{'PyTorch':>10}{'Speed':>8}{'Target':>8}")
    met = []
    for processes in sorted({CASES[label].processes for label in options.only}):
        labels = [label for label in options.only if CASES[label].processes == processes]
        with crews_of(processes, options.backend) as pair:
            met += [compare(pair, label, network, options) for label in labels for network in options.networks]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
