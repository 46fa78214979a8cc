import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from distributed import Client, wait

import gpupool as gp
import gpupool.dask
from nodes import EXAMPLES, SCRIPTS, growth, kill_daemon_under_a_task, maps_cuda, paused_fft, traffic, two_nodes
from support import DEADLINE, eventually

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

OPERATIONS = {
    "arithmetic": lambda x: (x * 2 + 1) / (abs(x) + 1),
    "ufunc": lambda x: da.where(x > 0, np.exp(x), np.sin(x)),
    "sum": lambda x: x.sum(axis=0),
    "mean": lambda x: x.mean(axis=1) + x.mean(),
    "std": lambda x: x.std(axis=0),
    "extremes": lambda x: x.max(axis=0) - x.min(),
    "nanmean": lambda x: da.nanmean(x, axis=0),
    "argmax": lambda x: x.argmax(axis=0),
    "cumsum": lambda x: x.cumsum(axis=0),
    "matmul": lambda x: x @ x.T,
    "tensordot": lambda x: da.tensordot(x, x.T, 1),
    "einsum": lambda x: da.einsum("ij,kj->ik", x, x),
    "fft": lambda x: da.fft.fft2(x.rechunk(-1)) + da.fft.ifft(x.rechunk((3, -1))),
    "slices": lambda x: x[1::2, ::-1].reshape(-1),
    "take": lambda x: x[[7, 0, 3]],
    "joining": lambda x: da.stack([da.concatenate([x, x]), da.concatenate([x, -x])]),
    "overlap": lambda x: x.map_overlap(lambda block: block * 2, depth=1, boundary="reflect"),
    "like": lambda x: da.ones_like(x) + da.zeros_like(x),
    "svd": lambda x: da.linalg.svd(x[:, :3].rechunk((4, -1)))[1],
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_dask_arrays_have_gpupool_chunks(rng, name):
    host = da.from_array(rng.standard_normal((8, 6)), chunks=(4, 3))
    result = OPERATIONS[name](gpupool.dask.asarray(host)).compute(scheduler="threads")
    assert isinstance(result, gp.ndarray)
    np.testing.assert_allclose(result.get(), OPERATIONS[name](host).compute(scheduler="sync"), atol=1e-10)


@pytest.mark.parametrize("name", ["squeeze", "ravel", "transpose", "sum", "argmax", "real"])
def test_cupys_functions_leave_a_dask_array_to_dask(rng, name):
    host = rng.standard_normal((4, 1, 3))
    lazy = getattr(gp.cupy, name)(gpupool.dask.asarray(host, chunks=2))
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(scheduler="threads").get(), getattr(np, name)(host))


@pytest.fixture(scope="module")
def cluster():
    """The first node has the scheduler and the workers a and b. The second has c."""
    with two_nodes() as nodes:
        file = nodes[0].directory / "scheduler.json"
        nodes[0].launch([SCRIPTS / "dask", "scheduler", "--port=0", "--scheduler-file", file, *QUIET])
        for name, node in zip("abc", [nodes[0], *nodes], strict=True):
            options = ["--name", name, "--nthreads=1", "--scheduler-file", file, "--local-directory", node.directory]
            node.launch([SCRIPTS / "dask", "worker", *options, *QUIET])
        with Client(scheduler_file=file, timeout=DEADLINE) as client:
            client.wait_for_workers(3, DEADLINE)
            client.register_plugin(gpupool.dask.Plugin())
            yield client, nodes


def test_arrays_stay_on_the_gpu_within_a_node_and_go_by_value_beyond(cluster):
    client, nodes = cluster
    size = 8 << 20
    made = client.submit(lambda: gp.arange(1 << 20, dtype="f8").reshape(1024, -1).T, workers=["a"])
    wait(made)
    before = traffic(nodes)
    assert client.submit(lambda a: a[1, 2].item(), made, workers=["b"]).result(DEADLINE) == 2049
    assert growth(nodes, before) == [(0, 8), (0, 0)]

    before = traffic(nodes)
    assert client.submit(lambda a: a[2, 1].item(), made, workers=["c"]).result(DEADLINE) == 1026
    assert growth(nodes, before) == [(0, size), (size, 8)]
    # This one goes through the scheduler, which has the sender's daemon, to a process that has another.
    assert made.result(DEADLINE)[3, 0].item() == 3
    assert not any(client.run(maps_cuda).values())


def test_an_fft_across_the_nodes_survives_one_daemons_death(cluster, rng):
    client, nodes = cluster
    values = rng.standard_normal((12, 256))
    chunks = client.persist(gpupool.dask.asarray(values, chunks=(1, -1)))
    wait(chunks)
    assert all(node.device()["bytes_in_use"] > 0 for node in nodes)
    spectra = chunks.map_blocks(paused_fft, str(nodes[1].directory), meta=chunks._meta.astype(complex))
    answer = client.compute(gpupool.dask.asnumpy(da.fft.fft(spectra.rechunk((-1, 64)), axis=0)))
    killed = kill_daemon_under_a_task(nodes[1])
    np.testing.assert_allclose(answer.result(DEADLINE), np.fft.fft2(values), atol=1e-9)
    eventually(lambda: nodes[1].tool("status").returncode == 0)
    assert nodes[1].status()["pid"] != killed


def test_the_example(cluster):
    client, nodes = cluster
    env = nodes[0].environment(DASK_SCHEDULER_ADDRESS=client.scheduler.address)
    output = subprocess.check_output([sys.executable, EXAMPLES / "on_dask.py"], env=env, text=True, timeout=DEADLINE)
    assert output == "The tone is in bin 440.\n"
