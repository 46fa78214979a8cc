"""What the array library needs of whole processes."""

import os
import sys
import time

import numpy as np
import psutil
import pytest

import gpupool as gp
from support import BACKEND, MIB, SANITIZED, eventually

HUGE = 2**31 + 8


@pytest.mark.skipif(SANITIZED, reason="too slow under a sanitizer")
def test_the_last_of_more_than_two_billion_elements_is_right(site):
    site.start_daemon()
    a = gp.zeros(HUGE, "i1")
    a[-1] = 5
    a += 1
    assert a[-2:].tolist() == [1, 6]
    assert a[gp.asarray([HUGE - 1, -2])].tolist() == [6, 1]
    assert int(a.sum()) == HUGE + 5
    for shape in [(2**32, 2**32), (2**31, 2**31, 4), (2**64,)]:
        for make in (gp.zeros, lambda shape: gp.broadcast_to(a[0], shape), lambda shape: gp.random.rand(*shape)):
            with pytest.raises(ValueError, match="too big"):
                make(shape)
    if BACKEND == "cpu":
        return
    assert int(a.argmax()) == HUGE - 1
    assert int(a.cumsum()[-1]) == HUGE + 5
    assert gp.flatnonzero(a > 1).tolist() == [HUGE - 1]
    assert gp.sort(a[::-1])[-2:].tolist() == [1, 6]
    assert a.reshape(-1, 8).T.copy()[-1, -2:].tolist() == [1, 6]
    assert int(gp.arange(HUGE)[-1]) == HUGE - 1
    assert gp.ElementwiseKernel("T x", "T y", "y = x + (i >> 31)")(a)[[0, -1]].tolist() == [1, 7]


def test_forked_children_draw_different_numbers_and_the_same_in_every_run(site):
    def program():
        gp.random.seed(1)
        generator = gp.random.default_rng(2)

        def draw():
            print(int(gp.random.randint(2**62)), int(generator.integers(2**62)), flush=True)

        for _ in range(3):
            if os.fork() == 0:
                if os.fork() == 0:
                    draw()
                    os._exit(0)
                os.wait()
                draw()
                os._exit(0)
            os.wait()
        draw()

    site.start_daemon()
    numbers = site.run(program)[0].split()
    assert len(set(numbers)) == len(numbers) == 14
    assert site.run(program)[0].split() == numbers


def test_submodules_load_only_when_used(site):
    def program():
        (gp.asarray(np.ones(3)) + 1).get()
        print(*sorted(name.removeprefix("gpupool.") for name in sys.modules if name.startswith("gpupool.")))

    site.start_daemon()
    loaded = ["_common", "_core", "_core.nn", "_creation", "_errors", "_lazy", "_numpy_versions"]
    assert site.run(program)[0].split() == loaded


def test_a_fork_while_another_thread_loads_a_submodule_is_safe(site):
    def program():
        import threading  # noqa: PLC0415

        class SlowFinder:
            def find_spec(self, name, *_):
                if name == "gpupool._sorting" and not started.is_set():
                    started.set()
                    time.sleep(0.3)

        started = threading.Event()
        sys.meta_path.insert(0, SlowFinder())
        threading.Thread(target=lambda: gp.sort).start()
        started.wait()
        if os.fork() == 0:
            print(gp.sort([2, 1]))
            os._exit(0)
        os.wait()

    site.start_daemon()
    assert site.run(program)[0] == "[1 2]\n"


@pytest.mark.gpu
def test_the_worker_loads_cusolver_and_cudnn_at_their_first_use(site):
    def loaded():
        maps = " ".join(each.path for each in psutil.Process(site.device()["worker_pid"]).memory_maps())
        return ["libcusolver" in maps, "libcudnn" in maps]

    site.start_daemon()
    a = gp.eye(3)
    assert ((a @ a).sum().item(), loaded()) == (3, [False, False])
    assert (gp.linalg.det(a).item(), loaded()) == (1, [False, False])
    assert (gp.linalg.det(gp.eye(70)).item(), loaded()) == (1, [True, False])
    assert (gp.nn.conv2d(a[None], a[None, None]).item(), loaded()) == (3, [True, True])


def test_a_kernels_printf_goes_to_the_daemons_log(site):
    site.start_daemon()
    gp.RawKernel('__global__ void say(int n) { printf("thread %d says %d\\n", threadIdx.x, n); }', "say")(1, 2, (42,))
    eventually(lambda: "thread 1 says 42" in site.log())


def test_free_all_blocks_returns_memory_at_once(site):
    site.start_daemon()
    kept, dropped = gp.ones(10), gp.ones(2**27, "u1")
    gp.synchronize()
    del dropped
    assert site.device()["bytes_reserved"] >= 2**27
    gp.get_default_memory_pool().free_all_blocks()
    assert site.device()["bytes_reserved"] < 2**23
    assert kept.sum() == 10


def test_a_factorisation_holds_up_only_its_own_client_which_may_die_meanwhile(site):
    def factorise():
        a = gp.random.rand(300, 20, 20)
        print(flush=True)
        while True:
            gp.linalg.svd(a)

    site.start_daemon()
    victims = [site.spawn(factorise) for _ in range(5)]  # more than there are threads for them
    for victim in victims:
        victim.stdout.readline()
    for step in range(50):
        assert gp.full(3, step).sum() == 3 * step
    for victim in victims:
        victim.kill()
    eventually(lambda: len(site.status()["clients"]) == 1)
    assert gp.linalg.det(gp.eye(70)) == 1
    assert site.device()["restarts"] == 0


def test_results_that_keep_growing_leave_no_trail_of_pinned_memory(site):
    site.start_daemon()
    for size in range(8 * MIB, 48 * MIB, MIB):
        assert gp.asarray(np.full(size, 7, "u1")).get()[-1] == 7
    assert site.status()["clients"][0]["pinned_bytes"] < 6 * 48 * MIB  # they come to over 1,000 MiB
