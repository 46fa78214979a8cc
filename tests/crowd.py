"""Twelve processes repeat the benchmark's jobs against a running daemon, which so fuses, batches and replays them."""

import json
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "bench"))

import workloads
from crews import Crew

if __name__ == "__main__":
    with Crew("gpupool", start_method="fork") as crew:
        crew.grow(12)
        for name, make in workloads.JOBS.items():
            wanted = make(*workloads.modules("numpy"))()
            for seconds in (0, 1):
                crew.run(name, seconds)
                crew.check(name, wanted)
        status = json.loads(subprocess.check_output(["gpupool", "status", "--json"]))
    counts = {key: sum(client[key] for client in status["clients"]) for key in ("jobs_fused", "jobs_batched")}
    counts["graphs"] = status["devices"][0]["graphs"]
    print(counts)
    assert all(counts.values())
