"""Run by `scripts/test wheel`, with only what `pip install .` gave on the paths."""

import json
import os
import subprocess
import tempfile

import gpupool as gp

with tempfile.TemporaryDirectory(dir="/tmp") as directory:
    os.environ.update(GPUPOOL_SOCKET=f"{directory}/socket", GPUPOOL_AUTOSTART="1")
    try:
        x = gp.fft.fft(gp.ones(4, "f4")).real.copy()
        gp.RawKernel("__global__ void add(float* x) { x[threadIdx.x] += 1; }", "add")((1,), (4,), (x,))
        assert x.tolist() == [5, 1, 1, 1]
        doubled = gp.ElementwiseKernel("T x", "T y", "y = 2 * x")(x)  # which needs the package's data files
        assert gp.ndimage.maximum_filter(doubled, 3).tolist() == [10, 10, 2, 2]
        status = json.loads(subprocess.check_output(["gpupool", "status", "--json"]))
        assert os.readlink(f"/proc/{status['pid']}/exe").startswith(os.path.dirname(gp.__file__))
        assert subprocess.check_output(["gpupoold", "--version"], text=True) == f"gpupoold {gp.__version__}\n"
    finally:
        subprocess.run(["gpupool", "stop"], check=True)
print(f"The installed package works, on the {status['devices'][0]['backend']} backend.")
