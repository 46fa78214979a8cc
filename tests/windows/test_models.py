"""An unchanged ONNX Runtime program under `gpupool run`."""

import json
import sys

import numpy as np

PROGRAM = """
import json, multiprocessing, os
import numpy as np, onnxruntime, onnxruntime.datasets

def infer(value):
    session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
    [result] = session.run(None, {"x": np.full((3, 4, 5), value, "f4")})
    return onnxruntime.__name__, os.getpid(), float(result.mean())

if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(json.dumps([os.getpid(), pool.map(infer, range(4), 1)]))
"""


def test_a_model_runs_in_a_spawned_pool(site):
    site.start_daemon()
    program = site.directory / "an app.py"
    program.write_text(PROGRAM)
    done = site.tool("run", sys.executable, program)
    assert done.returncode == 0, done.stderr
    parent, answers = json.loads(done.stdout)
    modules, pids, means = zip(*answers, strict=True)
    assert set(modules) == {"gpupool.onnxruntime"}
    assert parent not in pids
    np.testing.assert_allclose(means, 1 / (1 + np.exp(-np.arange(4))), rtol=1e-5)
    assert site.device()["jobs_run"] >= 4


def test_the_self_test_passes_and_names_no_path(site):
    done = site.tool("doctor", "--report", env={"GPUPOOL_AUTOSTART": None})
    assert done.returncode == 0, done.stdout
    assert "\nok       model " in done.stdout
    assert "Windows 10." in done.stdout
    assert "\\" not in done.stdout
