"""Arrays for other libraries. The tests with PyTorch run where it is installed."""

import importlib.util
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from peers import receive, send

import gpupool as gp
from arrays import DTYPES, assert_same, random
from support import BACKEND

on_cpu = pytest.mark.skipif(BACKEND != "cpu", reason="NumPy cannot take the GPU's memory")
with_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"


def test_a_copy_on_the_host_needs_no_cuda():
    assert_same(np.from_dlpack(gp.arange(3), device="cpu", copy=True), np.arange(3))
    with pytest.raises(BufferError, match=r"device \(10, 0\) cannot have"):
        gp.ones(1).__dlpack__(dl_device=(10, 0))


class OnAnotherDevice:
    """A producer that is older than DLPack's `dl_device`, as PyTorch is before 2.9. Its memory is really the host's."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 3, 0  # kDLCUDAHost

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


def test_a_producer_need_not_know_the_newest_keywords():
    values = np.arange(12.0).reshape(3, 4)[::-1, 1::2]
    assert_same(gp.from_dlpack(OnAnotherDevice(values)).get(), values)


@pytest.mark.gpu
def test_a_process_without_cuda_gets_no_pointer_and_still_has_no_cuda(site):
    def program():
        import peers  # noqa: PLC0415

        try:
            np.from_dlpack(gp.ones(3))
        except BufferError as error:
            print("has not loaded CUDA" in str(error), peers.maps_cuda())

    site.start_daemon()
    assert site.run(program)[0] == "True False\n"


@on_cpu
def test_every_dtype_and_layout_is_taken(rng):
    for dtype in DTYPES:
        values = random(rng, (3, 4, 5), dtype)
        for view in (
            lambda a: a.T,
            lambda a: a[1:, ::2],
            lambda a: a[::-1],
            lambda a: a[1, 1, 1, ...],
            lambda a: a[:0],
        ):
            assert_same(np.from_dlpack(view(gp.asarray(values))), view(values))
    with pytest.raises(BufferError, match="must be copied"):
        np.from_dlpack(gp.ones(3)[::-1], copy=False)


@on_cpu
def test_the_memory_is_the_arrays_own_and_lasts_as_long_as_either(site):
    site.start_daemon()
    a = gp.arange(4) + 1
    earlier = send(a)
    taken, copied = np.from_dlpack(a[1:]), np.from_dlpack(a, copy=True)
    a.__imul__(2).wait()
    a.__dlpack__()  # a capsule that nobody takes
    assert receive(earlier).tolist() == copied.tolist() == [1, 2, 3, 4]
    if taken.flags.writeable:  # NumPy before 2.2 never allows it
        taken[0] = 4
        assert a[1].item() == 4
    del a
    others = [gp.zeros(4, int).wait() for _ in range(4)]
    assert taken.tolist() == [4, 6, 8]
    del taken, copied, others
    device = gp.status()["devices"][0]
    assert (device["bytes_in_use"], device["handles"]) == (0, 0)


@on_cpu
@pytest.mark.skipif(not (CUDA_HEADERS / "cuda.h").exists(), reason="needs CUDA's headers")
def test_the_drivers_calls_against_a_mock(site):
    def program(library):
        import ctypes  # noqa: PLC0415

        from gpupool import _core, _driver  # noqa: PLC0415

        try:
            _driver.Driver()
        except BufferError:
            print("refused")
        ctypes.CDLL(library)
        a = gp.arange(5, dtype="u1")
        descriptor, size, offset = _core.export_memory(a[2:])
        try:
            _driver.Driver().map(999, size, a)
        except BufferError as error:
            print(str(error).split(": ")[1])
        mapping = _driver.Driver().map(descriptor, size, a)
        print(mapping.device, list(ctypes.string_at(mapping.address + offset, 3)))
        del mapping

    library = site.directory / "libcuda.so.1"
    source = Path(__file__).parent.parent / "common" / "mock_driver.c"
    command = ["cc", "-shared", "-fPIC", f"-I{CUDA_HEADERS}", "-Wl,-soname,libcuda.so.1", source, "-o", library]
    subprocess.run(command, check=True, env=site.environment())
    site.start_daemon()
    output, calls = site.run(program, str(library))
    assert output == "refused\ncuMemMap gave CUDA error 1\n3 [2, 3, 4]\n"
    assert calls.split() == "free release synchronize pop drop-context unmap free release".split()  # noqa: SIM905


@with_torch
def test_pytorch_takes_a_result_where_it_lies(site):
    def program():
        import torch  # noqa: PLC0415

        a = gp.arange(6.0).reshape(2, 3) * 2
        tensor = torch.from_dlpack(a.T)
        tensor += 1
        print(tensor.device.type, tensor.tolist(), gp.status()["devices"][0]["downloads"], a[0].tolist())
        del a, tensor
        print(gp.status()["devices"][0]["bytes_in_use"])

    site.start_daemon()
    assert site.run(program)[0] == f"{BACKEND} [[1.0, 7.0], [3.0, 9.0], [5.0, 11.0]] 0 [1.0, 3.0, 5.0]\n0\n"


@with_torch
def test_a_data_loaders_forked_workers_transform_on_the_device(site):
    def program():
        import torch  # noqa: PLC0415

        class Blurred(torch.utils.data.Dataset):
            def __len__(self):
                return 8

            def __getitem__(self, index):
                return torch.from_numpy(gp.ndimage.gaussian_filter(gp.full((200, 200), index, "f4") * gain, 2).get())

        gain = gp.ones((), "f4")
        loader = torch.utils.data.DataLoader(Blurred(), batch_size=2, num_workers=2, multiprocessing_context="fork")
        for _ in range(2):
            print([round(batch.mean().item(), 3) for batch in loader])
            gain *= 2

    site.start_daemon()
    assert site.run(program)[0] == "[0.5, 2.5, 4.5, 6.5]\n[1.0, 5.0, 9.0, 13.0]\n"
