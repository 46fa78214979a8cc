"""Run ONNX models with gpupool and with ONNX Runtime, check their results, and compare with the targets.

The parts:
  one       speed in 1 process, beside the runtime and the runtime with CUDA graphs
  mps       speed in 12 processes, beside those two under MPS
  twelve    memory and speed in 12 processes, beside the runtime without MPS
  start-up  a new process's time to its first result, and its memory
  realtime  late frames while another process loads a model
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import psutil
from crews import ask_mps, mps
from inference_crews import GPUPOOL_PYTHON, ModelCrew, Results, error_of, fresh_daemon, peer_python
from inference_report import GRAPHS, OURS, PEER, Figures, Report
from jobs import MIB, device_status, gpu_mib
from jobs_report import MANY
from run import medians

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
EXPORTED = ("resnet50", "swapper", "encoder")  # by models.py
YUNET_SOURCE = "onnx/yunet_n_320_320.onnx of https://github.com/ShiqiYu/libfacedetection.train"
PARTS = ("one", "mps", "twelve", "start-up", "realtime")


def exported_models(folder: Path) -> dict[str, str]:
    """Return the paths of models.py's models, after exporting those that the folder lacks."""
    paths = {name: folder / f"{name}.onnx" for name in EXPORTED}
    if missing := [path for path in paths.values() if not path.exists()]:
        print(f"exporting the models to {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # so that an interruption leaves no partial model
            if subprocess.call([sys.executable, HERE / "models.py", scratch], stdout=sys.stderr) != 0:
                sys.exit("the models could not be exported; that needs torch, torchvision and onnx")
            for path in missing:
                Path(scratch, path.name).rename(path)
    return {name: str(path) for name, path in paths.items()}


def daemon_pids() -> list[int]:
    supervisor = psutil.Process(device_status()["pids"][0])
    return [process.pid for process in (supervisor, *supervisor.children(recursive=True))]


def host_mib(pids: list[int]) -> float:
    """Return the processes' proportional set size, but with every open memory file counted whole, and once.

    A memory file takes RAM even while no process maps it, which a set size would miss.
    """
    files = {}
    for link in (link for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()):
        try:
            if os.readlink(link).startswith("/memfd:"):
                status = link.stat()
                files[status.st_ino] = status.st_blocks * 512
        except FileNotFoundError:  # closed meanwhile
            continue
    maps = [each for pid in pids for each in psutil.Process(pid).memory_maps()]
    in_files = sum(each.pss for each in maps if each.path.startswith("/memfd:"))
    return float(sum(each.pss for each in maps) + max(sum(files.values()) - in_files, 0)) / MIB


class Bench:
    def __init__(self, arguments: argparse.Namespace, paths: dict[str, str]) -> None:
        self.runs, self.seconds, self.device, self.paths = arguments.runs, arguments.seconds, arguments.provider, paths
        self.on_gpu = self.device == "cuda"
        self.many = MANY if self.on_gpu else 2

    def crew(self, stack: ExitStack, python: list[str], size: int) -> ModelCrew:
        # gpupool's programs always ask for CUDA, which the daemon's CPU backend serves too.
        crew = ModelCrew(python, "cuda" if python == GPUPOOL_PYTHON else self.device)
        stack.enter_context(crew)
        crew.grow(size)
        return crew

    def warm_gpupool(self, stack: ExitStack, size: int) -> ModelCrew:
        """gpupool captures instances in the background. Run the models until a whole round has added none."""
        stack.enter_context(fresh_daemon(self.device))
        crew = self.crew(stack, GPUPOOL_PYTHON, size)
        crew.version()
        crew.load(self.paths)
        instances, deadline = -1, time.monotonic() + 30 * self.seconds
        while time.monotonic() < deadline:
            for name in self.paths:
                crew.run(name, 2 * self.seconds)
            if instances == (instances := device_status()["model_instances"]):
                break
        return crew

    def memory(self, crew: ModelCrew, with_daemon: bool) -> dict[str, float]:
        """Return the most that the processes hold just after any of the models."""
        samples = []
        for name in self.paths:
            crew.run(name, self.seconds / 4)
            pids = [process.pid for process in crew.processes] + (daemon_pids() if with_daemon else [])
            samples.append({"host": host_mib(pids)} | ({"GPU": gpu_mib(pids)} if self.on_gpu else {}))
        return {kind: max(sample[kind] for sample in samples) for kind in samples[0]}

    def speeds(self, forms: dict[str, ModelCrew], wanted: dict[str, Results]) -> Figures:
        cells: Figures = {name: {form: defaultdict(list) for form in forms} for name in self.paths}
        for _ in range(self.runs):
            for name in self.paths:
                for form, crew in forms.items():
                    crew.run(name, self.seconds / 4)
                    sample, cell = crew.run(name, self.seconds), cells[name][form]
                    cell["rates"].append(sample.rate)
                    cell["p99_us"].append(sample.p99_us)
                    cell["errors"].append(max(error_of(got, wanted[name]) for got in crew.results(name)))
        return {"processes": len(forms[OURS].processes), "version": forms[PEER].version(), "speeds": cells}

    def beside_graphs(self, size: int, under_mps: bool) -> Figures:
        with ExitStack() as stack:
            environment = stack.enter_context(mps()) if under_mps else {}
            peer, graphs = (self.crew(stack, peer_python(environment), size) for _ in range(2))
            peer.load(self.paths)
            if under_mps and not ask_mps(environment, "get_server_list").strip():
                raise RuntimeError("MPS has started no server, so ONNX Runtime is not running under it")
            wanted = {name: peer.results(name)[0] for name in self.paths}
            graphs.load(self.paths, graphs_like=wanted)
            ours = self.warm_gpupool(stack, size)
            return self.speeds({OURS: ours, PEER: peer, GRAPHS: graphs}, wanted) | {"mps": under_mps}

    def one(self) -> Figures:
        return self.beside_graphs(1, under_mps=False)

    def mps(self) -> Figures:
        return self.beside_graphs(self.many, under_mps=self.on_gpu)

    def twelve(self) -> Figures:
        with ExitStack() as stack:
            ours = self.warm_gpupool(stack, self.many)
            # Before the peer starts, since libraries' pages count for less the more processes share them.
            memory = {OURS: self.memory(ours, with_daemon=True)}
            peer = self.crew(stack, peer_python(), self.many)
            peer.load(self.paths)
            wanted = {name: peer.results(name)[0] for name in self.paths}
            memory[PEER] = self.memory(peer, with_daemon=False)
            return self.speeds({OURS: ours, PEER: peer}, wanted) | {"mps": False, "memory": memory}

    def start_up(self) -> Figures:
        probe = str(HERE / "inference_probe.py")

        def probes(*paths: str) -> dict[str, list[str]]:
            return {OURS: [*GPUPOOL_PYTHON, probe, "cuda", *paths], PEER: [*peer_python(), probe, self.device, *paths]}

        with ExitStack() as stack:
            self.warm_gpupool(stack, 1)
            # This goes first, so that the timed processes find every library and model in the page cache.
            held = medians({"numpy": [sys.executable, probe, self.device]} | probes(*self.paths.values()), 1, False)
            times = {name: medians(probes(path), self.runs, warm=False) for name, path in self.paths.items()}
        return {
            "above_numpy_mib": {
                form: held[form]["resident_mib"] - held["numpy"]["resident_mib"] for form in (OURS, PEER)
            },
            "first_result_ms": {
                name: {form: figures["first_result_ms"] for form, figures in forms.items()}
                for name, forms in times.items()
            },
        }

    def frames_while_loading(self, loaded: str) -> Figures:
        """The daemon is fresh and the realtime client runs another model, so that the whole load happens."""
        running = next(name for name in self.paths if name != loaded)
        with fresh_daemon(self.device), ExitStack() as stack:
            realtime, loader = (self.crew(stack, GPUPOOL_PYTHON, 1) for _ in range(2))
            realtime.load({running: self.paths[running]})
            realtime.order("realtime")
            realtime.run(running, 6 * self.seconds)
            realtime.order("start frames", running)
            loader.load({loaded: self.paths[loaded]})
            loader.run(loaded, 6 * self.seconds)  # the daemon captures the model meanwhile
            return {"running": running, "seconds": realtime.order("stop frames")[0]}

    def realtime(self) -> Figures:
        return {"frames": {name: self.frames_while_loading(name) for name in self.paths}}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench models", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    add("--yunet", type=Path, metavar="FILE", help=YUNET_SOURCE)
    add("--models", type=Path, metavar="FOLDER", default=BUILD / "models", help="for the others; default: build/models")
    add("--only", choices=PARTS, nargs="+", metavar="PART", default=PARTS, help="default: all")
    add("--runs", type=int, choices=range(1, 100), metavar="N", default=3, help="default: 3")
    add("--seconds", type=float, default=0.5, help="of each measurement, and warm-ups scale with it; default: 0.5")
    add("--json", type=Path, default=BUILD / "models.json", help="default: build/models.json")
    add("--provider", choices=("cuda", "cpu"), default="cuda", help="cpu is a rehearsal: 2 processes, and no targets")
    arguments = parser.parse_args()
    if not 0 < arguments.seconds <= 30:
        parser.error("--seconds must be above 0, and at most 30")
    if arguments.yunet and not arguments.yunet.is_file():
        parser.error(f"--yunet: {arguments.yunet} is not a file")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that MPS and the daemon are stopped
    paths = ({"yunet": str(arguments.yunet)} if arguments.yunet else {}) | exported_models(arguments.models)
    bench = Bench(arguments, paths)
    report = Report(rehearsal=not bench.on_gpu)
    query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
    device = subprocess.check_output(query, text=True).strip() if bench.on_gpu else "A rehearsal on the CPU"
    cores = len(os.sched_getaffinity(0))
    print(f"{device}, {cores} cores; medians of {bench.runs} interleaved runs of {bench.seconds:g} s", flush=True)
    if not arguments.yunet:
        print(f"YuNet is left out. To include it, give --yunet the file {YUNET_SOURCE}", flush=True)

    figures: Figures = {"device": device, "cores": cores, "runs": bench.runs, "seconds": bench.seconds}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for part in arguments.only:
        start = time.monotonic()
        try:
            figures[part] = getattr(bench, part.replace("-", "_"))()
            arguments.json.write_text(json.dumps(figures, indent=1))
            report.show(part, figures[part])
        except Exception:  # the other parts' figures are still worth having
            traceback.print_exc()
            print(f"\nThe part '{part}' FAILED")
            report.passed = False
        sys.stdout.flush()
        print(f"({part} took {time.monotonic() - start:.0f} s)", file=sys.stderr)
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
