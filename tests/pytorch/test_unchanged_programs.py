"""Programs written for "cuda", under `gpupool run`."""

# ruff: noqa: PLC0415  # the programs under test are functions, which do their own imports

import json

import pytest
import torch

from on_device import run_program
from support import MIB, TWO_DEVICES


@pytest.fixture(autouse=True)
def _own_daemon(site, request):
    site.start_daemon(*[TWO_DEVICES] * ("two_devices" in request.node.name))


def test_a_convolution_costs_little_more_memory_than_on_the_cpu_and_loads_no_driver(site):
    def program():
        import json
        import re
        from pathlib import Path

        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(1, 1, 1).to(device)
        means = [layer(torch.rand(1, 1, side, side).to(device)).cpu().mean().item() for side in (100, 1000, 3000)]
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
        print(json.dumps([device, means, peak, "libcuda.so" in Path("/proc/self/maps").read_text()]))

    device, means, peak, has_driver = json.loads(run_program(site, program, aliased=True))
    _, wanted, peak_on_cpu, cpu_has_driver = json.loads(run_program(site, program, CUDA_VISIBLE_DEVICES=""))
    print(f"peak MiB: {peak / MIB:.0f}, and on the CPU {peak_on_cpu / MIB:.0f}")
    assert device == "cuda"
    assert means == pytest.approx(wanted, abs=1e-3)
    assert peak < peak_on_cpu + 30 * MIB
    assert cpu_has_driver or not has_driver


def test_the_ways_in_which_programs_say_cuda(site):
    def program():
        import cupy
        import pytest
        import torch
        from torch import nn
        from torch.cuda.memory import memory_allocated

        import gpupool.torch

        def jobs():
            torch.cuda.synchronize()
            return next(each["jobs_run"] for each in gpupool.status()["clients"] if each["you"])

        first = torch.device("cuda:0")
        x = torch.ones(2, 2)
        before = jobs()
        made = [
            x.cuda(), x.cuda(0), x.to("cuda"), x.to(0), x.to("gpupool"), x.to("gpupool:0"), x.cuda().new_ones(2, 2),
            torch.ones(2, 2, device=first), torch.tensor([[1.0] * 2] * 2, device="cuda"), x.type_as(x.cuda()),
            x.type(torch.cuda.FloatTensor), x.double().type("torch.cuda.FloatTensor"),
            torch.cuda.FloatTensor(2, 2).fill_(1),
            torch.from_dlpack(cupy.ones((2, 2), "f4")), torch.as_tensor(cupy.ones((2, 2), "f4"), device="cuda"),
        ]  # fmt: skip
        with torch.device("cuda"):
            made.append(torch.ones(2, 2))
        for each in made:
            assert (each.device, each.is_cuda, each.type()) == (first, True, "torch.cuda.FloatTensor")
            assert isinstance(each, torch.cuda.FloatTensor)
            assert each.cpu().equal(x)
        assert jobs() > before
        assert not x.is_cuda
        assert repr(x.cuda()[0]) == "tensor([1., 1.], device='cuda:0')"
        assert memory_allocated() == torch.cuda.memory_allocated(first) > 0
        assert torch.cuda.device_count() == 1
        assert torch.cuda.get_device_name(0) == gpupool.status()["devices"][0]["name"]
        assert torch.cuda.get_device_properties("cuda").total_memory == torch.cuda.mem_get_info()[1]
        assert torch.accelerator.current_accelerator().type == "cuda"

        for convert in (cupy.asarray, cupy.from_dlpack):
            convert(made[0])[...] += 1
        array = cupy.zeros(2)
        torch.as_tensor(array, device="cuda").add_(1)
        assert (made[0][0, 0].item(), array.get().tolist()) == (3, [1, 1])

        model = nn.Sequential(nn.Linear(2, 2), nn.LSTM(2, 2)).cuda()
        torch.save(model.state_dict(), "model.pt")
        for source in ("model.pt", "saved.pt"):
            assert all(each.is_cuda for each in torch.load(source).values())
        assert torch.load("saved.pt", map_location=lambda storage, _: storage.cuda())["x"].is_cuda

        optimiser, scaler = torch.optim.Adam(model.parameters()), torch.cuda.amp.GradScaler()
        for autocast in (torch.cuda.amp.autocast(), torch.autocast("cuda"), torch.autocast("cuda", torch.bfloat16)):
            with autocast:
                assert torch.is_autocast_enabled()
                assert model[0](x.cuda()).dtype == torch.get_autocast_gpu_dtype() != torch.float32
                loss = torch.compile(nn.DataParallel(model))(x.cuda())[0].sum()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        assert scaler.is_enabled()

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            x.cuda().sum()
        assert "aten::sum" in profile.key_averages().table()

        torch.cuda.manual_seed_all(3)
        with torch.random.fork_rng():
            drawn = torch.rand(3, device="cuda")
        assert torch.rand(3, device="cuda").equal(drawn)
        for missing in (torch.cuda.CUDAGraph, torch.cuda.current_blas_handle):
            with pytest.raises(NotImplementedError, match=f"torch.cuda.{missing.__name__}"):
                missing()
        assert not hasattr(x.cuda(), "__cuda_array_interface__")
        print("done")

    torch.save({"x": torch.ones(1, device="gpupool")}, site.directory / "saved.pt")
    assert run_program(site, program, aliased=True) == "done\n"


def test_two_devices(site):
    def program():
        import copy

        import pytest
        import torch

        torch.backends.cudnn.allow_tf32 = False
        model, x = torch.nn.Linear(3, 2), torch.randn(6, 3)
        parallel = torch.nn.DataParallel(copy.deepcopy(model).cuda(0))
        for each in (model, parallel):
            each(x).square().sum().backward()
        torch.testing.assert_close(parallel.module.weight.grad.cpu(), model.weight.grad)
        with torch.cuda.device(1):
            second = torch.randn(3, device="cuda")
        torch.cuda.set_device(0)
        for made in (second + 1, second.sum(), second.nonzero(), second[:0].sum(), torch.fft.fft(second)):
            assert made.device == torch.device("cuda:1")
        with pytest.raises(RuntimeError, match="device"):
            second + second.to(0)
        print(torch.cuda.device_count(), torch.cuda.current_device())

    assert run_program(site, program, aliased=True) == "2 0\n"


def test_spawned_children_get_cuda_too(site):
    def program():
        import torch.multiprocessing

        def double(x):
            return x.is_cuda, x * 2

        if __name__ == "__main__":
            with torch.multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(double, (torch.ones(2).cuda(),)))

    assert run_program(site, program, aliased=True) == "(True, tensor([2., 2.], device='cuda:0'))\n"


def test_aliases_must_come_before_pytorch(site):
    def too_late():
        import pytest
        import torch  # noqa: F401

        import gpupool

        with pytest.raises(RuntimeError, match=r"cannot replace torch\.cuda"):
            gpupool.install_aliases()

    def in_time():
        import gpupool

        gpupool.install_aliases()
        import gpupool.torch  # isort: skip
        import torch

        gpupool.install_aliases()
        print(torch.ones(1, device="gpupool").device)

    run_program(site, too_late)
    assert run_program(site, in_time) == "cuda:0\n"


def test_another_version_of_pytorch_gets_a_clear_error(site):
    def program():
        import pytest
        import torch

        torch.__version__ = "2.99.0+cpu"
        with pytest.raises(ImportError, match=r"built for another version of PyTorch than 2\.99\.0.*pip install"):
            import gpupool.torch  # noqa: F401

    run_program(site, program)
