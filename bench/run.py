"""Measure gpupool beside its peers, in one run, and compare each figure with its target."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

import gpupool

Figures = dict[str, float]
PROBE, THROUGHPUT, IMAGES, CONVOLUTION, PASSING, NEIGHBOURS = (
    [sys.executable, str(Path(__file__).with_name(f"{name}.py"))]
    for name in ("probe", "throughput", "images", "convolution", "passing", "neighbours")
)
SPEEDS = {"sort": 0.7, "scan": 0.7, "image": 1}  # the least, as a part of CuPy's; otherwise 0.95
IDLE_CLIENTS = 32
IDLE_SECONDS = 10


@dataclass
class Row:
    name: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    at_most: float | None = None
    target: str = ""

    def missed(self) -> bool:
        return self.at_most is not None and self.ours > self.at_most


def medians(commands: dict[str, list[str]], runs: int, warm: bool = True) -> dict[str, Figures]:
    """Run the commands in turn, `runs` times, perhaps after once to warm them, and take each figure's median."""
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in commands}
    for run in range(0 if warm else 1, runs + 1):
        for name, command in commands.items():
            for line in subprocess.check_output(command, text=True, timeout=600).splitlines():
                figure, value = line.split()
                samples[name][figure] += [float(value)] if run else []
    return {name: {figure: statistics.median(v) for figure, v in figures.items()} for name, figures in samples.items()}


def stop_daemon() -> None:
    subprocess.run(["gpupool", "stop"], check=True, capture_output=True)


def start_up(runs: int) -> list[Row]:
    found = medians({name: [*PROBE, "first", name] for name in ("numpy", "cupy", "gpupool")}, runs)
    numpy, cupy, ours = found["numpy"], found["cupy"], found["gpupool"]
    rows = [
        Row(
            f"Python: {kind} MiB above NumPy", ours[key] - numpy[key], cupy[key] - numpy[key], "CuPy", limit, f"{limit}"
        )
        for kind, key, limit in (("resident", "resident_mib", 5), ("virtual", "virtual_mib", 128))
    ]
    theirs = cupy["first_result_ms"]
    return [
        *rows,
        Row("Python: import to first result, ms", ours["first_result_ms"], theirs, "CuPy", theirs / 20, "peer / 20"),
    ]


def submission(runs: int) -> list[Row]:
    found = medians({name: [*PROBE, "submit", name] for name in ("cupy", "gpupool")}, runs)
    rows = []
    for figure, value in found["gpupool"].items():
        call = " ".join(figure.split("_")[1:-1])
        most = 3 if call.endswith(" kernel") else 2
        rows.append(Row(f"Python: submit {call}, us", value, found["cupy"][figure], "CuPy", most, str(most)))
    return rows


def native(programs: Path, runs: int) -> list[Row]:
    found = medians({name: [str(programs / f"bench_{name}")] for name in ("in_process", "client")}, runs)
    ours, peer = found["client"], found["in_process"]
    trip = peer["round_trip_us"]
    return [
        Row("C++: peak resident MiB", ours["peak_resident_mib"], at_most=8, target="8"),
        Row("C++: one-kernel round trip, us", ours["round_trip_us"], trip, "in process", 1.3 * trip, "1.3 x peer"),
        Row("  when the client sleeps", ours["client_sleeps_us"]),
        Row("  when both sides sleep", ours["both_sleep_us"]),
        *(
            Row(f"C++: pinned 6 MB {way}, us", ours[key], peer[key], "cudaMemcpyAsync", peer[key] / 0.9, "peer / 0.9")
            for way, key in (("upload", "upload_us"), ("download", "download_us"))
        ),
    ]


def throughput(program: list[str], runs: int) -> list[Row]:
    # Fused, a burst of one operation would load its inputs once for several results.
    stop_daemon()
    unfused = ["env", "GPUPOOL_WITHOUT=fusion,general", *program]
    found = medians({name: [*unfused, name] for name in ("cupy", "gpupool")}, runs, warm=False)
    stop_daemon()
    rows = []
    for figure, ours in found["gpupool"].items():
        family, case = figure.split(":")
        theirs, speed = found["cupy"][figure], SPEEDS.get(family, 0.95)
        rows.append(
            Row(f"{family}: {case.replace('_', ' ')}, us", ours, theirs, "CuPy", theirs / speed, f"peer / {speed}")
        )
    return rows


def convolution() -> list[Row]:
    found = medians({name: [*CONVOLUTION, name] for name in ("compare", "numpy", "torch", "gpupool")}, 1, warm=False)
    ours, theirs = (found[name]["peak_mib"] - found["numpy"]["peak_mib"] for name in ("gpupool", "torch"))
    return [
        Row("conv2d: peak MiB above NumPy and data", ours, theirs, "PyTorch", 10, "10"),
        Row("  largest difference from PyTorch, 1e-6", found["compare"]["difference"] * 1e6, at_most=2, target="2"),
    ]


def passing(runs: int) -> list[Row]:
    found = medians({"gpupool": PASSING}, runs)["gpupool"]
    rows = []
    for way in ("one_at_a_time", "in_a_stream"):
        ours, peer = found[f"{way}:frame"], found[f"{way}:tuple"]
        rows.append(
            Row(f"queue: frames {way.replace('_', ' ')}, us", ours, peer, "a small tuple", 2 * peer, "2 x peer")
        )
    return rows


def neighbours() -> list[Row]:
    stop_daemon()
    with tempfile.TemporaryDirectory() as empty:  # or the driver would know the FFT lengths from the last run
        daemon = ["env", f"CUDA_CACHE_PATH={empty}", "gpupoold", "--detach", "--job-timeout=1", "--fault-limit=0"]
        subprocess.run(daemon, check=True)
        found = medians({"gpupool": NEIGHBOURS}, 1, warm=False)["gpupool"]
        stop_daemon()
    return [
        Row("20 faults: others' longest pause, ms", found["fault:pause_ms"], at_most=1000, target="1000"),
        Row("5 hangs, with a deadline of 1 s", found["hang:pause_ms"], at_most=2000, target="2000"),
        Row("realtime, new kernels: frames over 33 ms", found["kernels:late_frames"], at_most=0, target="0"),
        Row("  longest, ms", found["kernels:longest_ms"]),
        Row("  equal clients' most over least", found["kernels:most_over_least"], at_most=1.2, target="1.2"),
        Row("realtime, new FFTs: frames over 33 ms", found["plans:late_frames"], at_most=0, target="0"),
        Row("  longest, ms", found["plans:longest_ms"]),
    ]


def idle() -> list[Row]:
    command = [*PROBE, "hold", "gpupool"]
    clients = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(IDLE_CLIENTS)]
    try:
        if not all(client.stdout and client.stdout.readline() for client in clients):
            sys.exit("an idle client failed")
        time.sleep(2)  # for the standby
        supervisor = psutil.Process(gpupool.status()["pid"])
        processes = [supervisor, *(child for child in supervisor.children() if "worker" in child.name())]
        query = ["nvidia-smi", "--query-compute-apps=used_memory", "--format=csv,noheader,nounits"]
        on_gpu = [float(used) for used in subprocess.check_output(query, text=True).split()]

        def cpu_seconds() -> float:
            # Counted in nanoseconds; the process-wide figure has ticks of 10 ms.
            threads = [path for process in processes for path in Path(f"/proc/{process.pid}/task").iterdir()]
            return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

        time.sleep(1)
        before = cpu_seconds()
        time.sleep(IDLE_SECONDS)
        percent = (cpu_seconds() - before) / IDLE_SECONDS * 100
        return [
            Row(f"Daemon, {IDLE_CLIENTS} idle clients: % of a core", percent, at_most=1, target="1"),
            Row("  processes on the GPU", len(on_gpu), at_most=1, target="1"),
            Row("  GPU MiB", sum(on_gpu)),
            Row("  resident MiB", sum(process.memory_info().rss for process in processes) / 2**20),
        ]
    finally:
        for client in clients:
            client.communicate()


def report(device: str, runs: int, rows: list[Row], json_path: Path | None) -> int:
    """Print the rows, and return the exit status, which is 1 if a target was missed."""
    print(f"{device}; medians of {runs} interleaved runs\n")
    print(f"{'':<40}{'gpupool':>9}{'peer':>10}  {'':<16}{'at most':<12}")
    for row in rows:
        peer = "" if row.peer is None else f"{row.peer:.2f}"
        verdict = "MISSED" if row.missed() else "ok" if row.target else ""
        print(f"{row.name:<40}{row.ours:>9.2f}{peer:>10}  {row.peer_name:<16}{row.target:<12}{verdict}")
    if json_path:
        json_path.write_text(json.dumps({"device": device, "rows": [asdict(row) for row in rows]}, indent=2))
    return 1 if any(row.missed() for row in rows) else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="where bench_client and bench_in_process are")
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=5, help="default: 5")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parts: dict[str, Callable[[], list[Row]]] = {
        "start-up": lambda: start_up(arguments.runs),
        "submission": lambda: submission(arguments.runs),
        "native": lambda: native(arguments.programs, arguments.runs),
        "idle": idle,
        "throughput": lambda: throughput(THROUGHPUT, arguments.runs),
        "images": lambda: throughput(IMAGES, arguments.runs),
        "convolution": convolution,
        "passing": lambda: passing(arguments.runs),
        "neighbours": neighbours,
    }
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts), help="default: all")
    arguments: argparse.Namespace = parser.parse_args()

    device = gpupool.status()["devices"][0]["name"]
    rows = [row for part in arguments.only for row in parts[part]()]
    return report(device, arguments.runs, rows, arguments.json)


if __name__ == "__main__":
    sys.exit(main())
