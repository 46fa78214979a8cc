"""Forked and spawned processes, and loaders."""

# ruff: noqa: PLC0415  # the programs under test are functions, which do their own imports

import json

import pytest

from on_device import run_program
from support import MIB, eventually


def eventually_nothing_is_held(site):
    eventually(lambda: site.device()["handles"] == site.device()["bytes_in_use"] == 0, show=site.status)


@pytest.fixture(autouse=True)
def _own_daemon(site):
    site.start_daemon("--fault-limit", "0")


def test_forked_workers_share_one_model_and_carry_on_through_a_fault(site):
    def program():
        import json
        import multiprocessing
        import os

        import psutil
        import torch
        import torchvision

        import gpupool.torch
        from bystanders import FAULT

        def infer():
            with torch.inference_mode():
                return model(image.to("gpupool")).cpu()

        def work(pipe):
            torch.set_num_threads(1)
            for _ in iter(pipe.recv, None):
                is_right = torch.allclose(infer(), wanted, atol=1e-4)
                pipe.send((is_right, psutil.Process().memory_full_info().uss))

        def ask_all():
            for pipe in pipes:
                pipe.send(True)

        def bytes_in_use():
            return gpupool.status()["devices"][0]["bytes_in_use"]

        torch.set_num_threads(1)
        model, image = torchvision.models.resnet18().eval().to("gpupool"), torch.randn(1, 3, 64, 64)
        wanted, alone = infer(), bytes_in_use()
        context, pipes = multiprocessing.get_context("fork"), []
        for _ in range(8):
            ours, theirs = context.Pipe()
            context.Process(target=work, args=(theirs,), daemon=True).start()
            pipes.append(ours)
        ask_all()
        answers, together = [pipe.recv() for pipe in pipes], bytes_in_use()
        ask_all()
        if os.fork() == 0:
            x = gpupool.zeros(1, "i4")
            gpupool.RawKernel(FAULT, "stray")((1,), (1,), (x, 0))
            try:
                x.get()
            finally:
                os._exit(0)
        os.wait()
        ask_all()
        answers += [pipe.recv() for pipe in pipes * 2]
        print(json.dumps([alone, together, answers]))

    alone, together, answers = json.loads(run_program(site, program))
    print(f"{alone=} {together=} private MiB: {max(private for _, private in answers) / MIB:.1f}")
    assert site.device()["restarts"] >= 1
    assert all(is_right for is_right, _ in answers)
    assert 40 * MIB < alone <= together + MIB < 1.2 * alone
    assert max(private for _, private in answers) < 16 * MIB


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_tensors_pass_between_processes_in_shared_memory_with_no_transfer(site, method):
    def program():
        import os

        import torch
        import torch.multiprocessing

        import gpupool.torch

        def work(counts, weights, inbox, outbox):
            received = inbox.get()
            counts += 1
            weights.data.mul_(2)
            outbox.put({"sum": received[0] + received[1], "empty": received[0][:0].clone()})
            inbox.get()
            counts += 1  # with no wait before the process ends

        if __name__ == "__main__":
            context = torch.multiprocessing.get_context(os.environ["METHOD"])
            counts = torch.zeros(2**18, device="gpupool").share_memory_()
            weights = torch.nn.Parameter(torch.ones(3, device="gpupool", dtype=torch.bfloat16)).share_memory_()
            inbox, outbox = context.Queue(), context.Queue()
            worker = context.Process(target=work, args=(counts, weights, inbox, outbox))
            worker.start()
            inbox.put(torch.arange(2.0**19, device="gpupool").view(2, -1).unbind())  # the sender keeps no reference
            answer = outbox.get()
            clients = gpupool.status()["clients"]
            assert sum(each["bytes_uploaded"] + each["bytes_downloaded"] for each in clients) == 0
            inbox.put(None)
            worker.join()
            assert worker.exitcode == 0
            assert answer["sum"].equal(torch.arange(2.0**18, device="gpupool") * 2 + 2**18)
            assert answer["empty"].shape == (0,)
            assert (counts == 2).all()
            assert (weights == 2).all()
            del answer, counts, weights
            gpupool.synchronize()
            print(gpupool.get_default_memory_pool().used_bytes())

    assert run_program(site, program, METHOD=method) == "0\n"
    eventually_nothing_is_held(site)


def test_without_share_memory_a_forked_child_has_its_own_values(site):
    def program():
        import os

        import torch

        import gpupool.torch  # noqa: F401

        x = torch.ones(4, device="gpupool")
        pinned = torch.ones(4).pin_memory()
        if os.fork() == 0:
            x += pinned.to("gpupool", non_blocking=True)
            weight = torch.ones(4, device="gpupool", requires_grad=True)
            (weight * x).sum().backward()
            print(weight.grad.tolist(), flush=True)
            os._exit(0)
        os.wait()
        print(x.tolist())

    assert run_program(site, program) == "[2.0, 2.0, 2.0, 2.0]\n[1.0, 1.0, 1.0, 1.0]\n"


def test_a_loaders_workers_make_batches_on_the_device_or_pin_them(site):
    def program():
        import torch

        import gpupool.torch

        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return 12

            def __getitem__(self, index):
                return table[index] * 2, index

        table = torch.arange(12 * 2.0**14, device="gpupool").view(12, -1)
        batches = []
        for rows, _ in torch.utils.data.DataLoader(Rows(), 4, num_workers=2, multiprocessing_context="fork"):
            assert sum(each["bytes_downloaded"] for each in gpupool.status()["clients"]) == 0
            batches.append(rows / 2)
        assert torch.cat(batches).equal(table)
        on_host = torch.utils.data.TensorDataset(table.cpu())
        batches = [rows for (rows,) in torch.utils.data.DataLoader(on_host, 4, num_workers=1, pin_memory=True)]
        assert all(rows.is_pinned() for rows in batches)
        print(torch.cat([rows.to("gpupool", non_blocking=True) for rows in batches]).equal(table))

    assert run_program(site, program) == "True\n"
    eventually_nothing_is_held(site)


def test_ctrl_c_ends_a_wait_and_the_daemons_death_only_raises(site):
    def program():
        import signal

        import psutil
        import torch

        import gpupool.torch
        from support import SLOW_KERNEL

        x = torch.zeros(1, dtype=torch.int32, device="gpupool")
        gpupool.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (gpupool.asarray(x), 4000))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            x.item()
        except KeyboardInterrupt:
            print("interrupted", x.item())
        daemon = psutil.Process(gpupool.status()["pid"])
        for process in (*daemon.children(), daemon):
            process.kill()
        try:
            (x + 1).item()
        except RuntimeError as error:
            print("gpupool" in str(error))

    assert run_program(site, program) == "interrupted 1\nTrue\n"
