"""Run examples/video with gpupool, and with CuPy and ONNX Runtime, and compare with the targets.

Both forms find the face in 1080p frames with YuNet, and redraw it with the swapper of models.py. Neither decodes nor
encodes video. The frame rate is for eight frames in flight, and the latency is for one, so that it leaves out queueing.
"""

import argparse
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from inference import BUILD, HERE, YUNET_SOURCE, daemon_pids, exported_models, host_mib
from inference_crews import fresh_daemon, peer_python
from jobs import gpu_mib
from run import Figures, Row, report

PIPELINE = HERE.parent / "examples" / "video" / "pipeline.py"
STAGES = 6
SEVERAL = 4
WARM_FRAMES = 24  # the example leaves its first 16 out of its figures


class Pipeline:
    """One run of the example, which goes on until it is stopped."""

    def __init__(self, command: list[str], directory: Path) -> None:
        self.report = directory / "figures.json"
        flags = ["--no-codec", f"--frames={10**9}", f"--output={directory / 'video.mp4'}", f"--json={self.report}"]
        self.process = subprocess.Popen(command + flags, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def wait_until_warm(self) -> None:
        lines = []
        for line in self.process.stderr or ():
            if (progress := re.match(r"frame (\d+)", line)) and int(progress[1]) >= WARM_FRAMES:
                return
            lines.append(line)
        sys.exit(f"the pipeline failed:\n{''.join(lines)}")

    def stage_pids(self) -> list[int]:
        children = psutil.Process(self.process.pid).children()  # one is multiprocessing's resource tracker
        return [child.pid for child in children if "spawn_main" in str(child.cmdline())]

    def stop(self) -> Any:
        self.process.send_signal(signal.SIGINT)
        errors = self.process.communicate(timeout=600)[1]
        if self.process.returncode != 0:
            sys.exit(f"the pipeline failed:\n{errors}")
        figures = json.loads(self.report.read_text())
        if figures["faces"] != figures["frames"] or figures["restarts"]:
            sys.exit("{frames} frames had {faces} faces and {restarts} restarts; want a face each".format(**figures))
        return figures


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.backend, self.seconds = arguments.provider, arguments.seconds
        model = arguments.model or exported_models(BUILD / "models")["swapper"]
        self.flags = [f"--detector={arguments.yunet}", f"--model={model}", "--size", *map(str, arguments.size)]

    @contextmanager
    def running(self, module: str, count: int, in_flight: int) -> Iterator[list[Pipeline]]:
        """Start pipelines, with a daemon of their own if they need one, and let them run for a while."""
        python = [sys.executable] if module == "gpupool" else peer_python()
        command = [*python, str(PIPELINE), f"--module={module}", f"--in-flight={in_flight}", *self.flags]
        with fresh_daemon(self.backend), tempfile.TemporaryDirectory() as directory:
            pipelines = [Pipeline(command, Path(tempfile.mkdtemp(dir=directory))) for _ in range(count)]
            try:
                for pipeline in pipelines:
                    pipeline.wait_until_warm()
                time.sleep(self.seconds)
                yield pipelines
            finally:
                for pipeline in pipelines:
                    pipeline.process.kill()  # its stages end with it
                    pipeline.process.wait()

    def memory(self, module: str, pipelines: list[Pipeline]) -> tuple[float, float]:
        """Return the MiB that the stages and the daemon hold on the GPU, and on the host."""
        pids = [pid for pipeline in pipelines for pid in pipeline.stage_pids()]
        pids += daemon_pids() if module == "gpupool" else []
        return gpu_mib(pids) if self.backend == "cuda" else 0, host_mib(pids)

    def measure(self, module: str) -> Figures:
        with self.running(module, 1, in_flight=8) as pipelines:
            gpu, host = self.memory(module, pipelines)
            found = pipelines[0].stop()
        with self.running(module, 1, in_flight=1) as pipelines:
            latency_ms = pipelines[0].stop()["latency_ms"][0]
        with self.running(module, SEVERAL, in_flight=8) as pipelines:
            several_gpu, several_host = self.memory(module, pipelines)
            for pipeline in pipelines:
                pipeline.stop()
        stages, whole = found["processes"][:STAGES], found["frames"] * found["frame_bytes"]
        return {
            "ms": 1e3 / found["rate"],
            "latency_ms": latency_ms,
            "gpu": gpu,
            "host": host,
            "several_gpu": several_gpu,
            "several_host": several_host,
            "heavy": sum(stage["maps_cuda"] or stage["maps_onnxruntime"] for stage in stages),
            "up": sum(stage.get("bytes_uploaded", 0) for stage in stages) / whole,
            "down": sum(stage.get("bytes_downloaded", 0) for stage in stages) / whole,
        }


def rows_of(ours: Figures, peer: Figures, on_gpu: bool) -> list[Row]:
    peer_name = "CuPy" if on_gpu else "NumPy"

    def beside_peer(name: str, key: str, divisor: float | None) -> Row:
        limit = (peer[key] / divisor, f"peer / {divisor}") if divisor and on_gpu else (None, "")
        return Row(name, ours[key], peer[key], peer_name, *limit)

    return [
        beside_peer("One pipeline: ms per frame", "ms", 3),
        beside_peer("  latency, ms", "latency_ms", 3),
        beside_peer("  GPU MiB", "gpu", 2),
        beside_peer("  host MiB, with the daemon", "host", 1.5),
        Row("  stages that map CUDA or ONNX Runtime", ours["heavy"], peer["heavy"], peer_name, 0, "0"),
        Row("  frames' worth uploaded, per frame", ours["up"], at_most=1.01, target="1.01"),
        Row("  and downloaded", ours["down"], at_most=1.01, target="1.01"),
        beside_peer(f"{SEVERAL} pipelines: GPU MiB", "several_gpu", 4),
        beside_peer("  host MiB, with the daemon", "several_host", None),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench video", description=__doc__)
    add = parser.add_argument
    add("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    add("--yunet", type=Path, metavar="FILE", required=True, help=YUNET_SOURCE)
    add("--model", type=Path, metavar="FILE", help="default: the swapper, which is exported to build/models")
    add("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"), help="default: 1920 1080")
    add("--runs", type=int, choices=range(1, 100), metavar="N", default=3, help="default: 3")
    add("--seconds", type=int, choices=range(60), metavar="N", default=3, help="of each run, once warm; default: 3")
    add("--json", type=Path, help="also write the figures here")
    add("--provider", choices=("cuda", "cpu"), default="cuda", help="cpu is a rehearsal, beside NumPy and OpenCV")
    arguments = parser.parse_args()
    if not arguments.yunet.is_file():
        parser.error(f"--yunet: {arguments.yunet} is not a file")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the pipelines are stopped

    bench, on_gpu = Bench(arguments), arguments.provider == "cuda"
    pairs = [(bench.measure("cupy" if on_gpu else "numpy"), bench.measure("gpupool")) for _ in range(arguments.runs)]
    peer, ours = (
        {key: statistics.median(run[key] for run in form) for key in form[0]} for form in zip(*pairs, strict=True)
    )
    query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
    device = subprocess.check_output(query, text=True).strip() if on_gpu else "A rehearsal on the CPU"
    return report(device, arguments.runs, rows_of(ours, peer, on_gpu), arguments.json)


if __name__ == "__main__":
    sys.exit(main())
