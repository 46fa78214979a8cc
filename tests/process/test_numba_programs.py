"""Programs that were written for `numba.cuda`, under `gpupool run`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from needs import numba_for_kernels

import gpupool as gp
from gpupool import numba_cuda as cuda
from support import BACKEND, BIN, eventually, is_gone

numba = numba_for_kernels()
UNDER_RUN = {"wrapper": [BIN / "gpupool", "run"]}
BENCH = str(Path(__file__).parents[2] / "bench")


def test_numba_cuda_is_the_stand_in_and_the_rest_of_numba_is_real(site):
    def program():
        import numba.cuda.random  # noqa: PLC0415
        import pytest  # noqa: PLC0415
        from numba.cuda.cudadrv.devicearray import DeviceNDArray  # noqa: PLC0415

        @numba.cuda.jit
        def draw(states, out):
            out[numba.cuda.threadIdx.x] = 1 + numba.cuda.random.xoroshiro128p_uniform_float32(states, 0)

        out = numba.cuda.device_array(1)
        draw[1, 1](numba.cuda.random.create_xoroshiro128p_states(2, 0), out)
        print(numba.cuda.__name__, isinstance(out, DeviceNDArray), 1 < out[0] < 2)
        with pytest.raises(ModuleNotFoundError, match="has no module nvvmutils"):
            import numba.cuda.nvvmutils  # noqa: PLC0415
        with pytest.raises(gp.UnsupportedError, match="no ufuncs"):
            numba.vectorize(["f4(f4)"], target="cuda")(lambda x: x)

    site.start_daemon()
    assert site.run(program, **UNDER_RUN)[0] == "gpupool.numba_cuda True True\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(("size", "count"), [(12, 2), pytest.param(1000, 8, marks=pytest.mark.gpu)])
def test_forked_workers_get_right_results_and_map_no_cuda(site, size, count):
    def program(bench, size, count):
        import multiprocessing  # noqa: PLC0415
        import re  # noqa: PLC0415

        sys.path.append(bench)
        import numba_kernels  # noqa: PLC0415

        def work(seed):
            right = [name for name, case in numba_kernels.make_cases(size, seed).items() if case.is_right()]
            with open("/proc/self/maps") as maps:
                libraries = set(re.findall(r"/lib(?:cuda|nv|cublas)[^/]*\.so", maps.read()))
            os.write(1, f"{right} {libraries}\n".encode())

        assert numba_kernels.make_cases(12)["stencil"].is_right()  # the workers inherit what this has started
        workers = [multiprocessing.get_context("fork").Process(target=work, args=(seed,)) for seed in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0

    site.start_daemon()
    output, _ = site.run(program, BENCH, size, count, **UNDER_RUN)
    assert output == "['stencil', 'matmul', 'histogram'] set()\n" * count


@pytest.mark.skipif(BACKEND != "cpu", reason="about the simulator")
def test_the_simulator_ends_with_its_parent(site):
    def program():
        from gpupool import numba_cuda  # noqa: PLC0415

        def endless():
            while True:
                pass

        numba_cuda.jit(lambda: None)[1, 1]()
        print(numba_cuda._simulated._simulator._child._process.pid)
        numba_cuda.jit(endless)[1, 1]()

    site.start_daemon()
    parent = site.spawn(program)
    child = int(parent.stdout.readline())
    parent.kill()
    eventually(lambda: is_gone(child))


@pytest.mark.gpu
def test_a_fault_names_the_kernel_and_spares_its_inputs(site):
    @cuda.jit
    def stray(indices, out):
        out[indices[0]] = 1

    site.start_daemon()
    indices, out = gp.asarray([2**44]).wait(), gp.zeros(1).wait()
    stray[1, 1](indices, out)
    with pytest.raises(gp.KernelFault, match="numba_stray"):
        out.get()
    assert indices.item() == 2**44
    out = gp.zeros(1)
    stray[1, 1](gp.asarray([0]), out)
    assert out.item() == 1


def hoard(x):
    local = cuda.local.array(65536, numba.int32)
    for i in range(65536):
        local[i] = i * x[1]
    x[0] = local[x[0]]


@pytest.mark.gpu
def test_a_large_local_array_gives_its_memory_back(site):
    def used_mib():
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]
        return int(subprocess.check_output(query))

    site.start_daemon("--local-memory", "100%")
    x = gp.asarray([50000, 3], "i4").wait()
    before = used_mib()
    cuda.jit(hoard)[1, 1](x)
    assert x[0].item() == 150000
    finished, reserved = time.monotonic(), used_mib() - before
    assert reserved > 1024
    eventually(lambda: used_mib() - before < reserved / 10, deadline=5)
    print(f"{reserved} MiB came back in {time.monotonic() - finished:.1f} s")
