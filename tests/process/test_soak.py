"""Random kills of clients and workers, for GPUPOOL_SOAK_SECONDS."""

import os
import signal
import time

import psutil

import gpupool as gp
from bystanders import FAULT, work
from support import MIB, SANITIZED, eventually

SECONDS = float(os.environ.get("GPUPOOL_SOAK_SECONDS", "8"))
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # another thread would take the signal that `through_a_handle` blocks


def offend(source):
    x = gp.zeros(1, "i4")
    gp.RawKernel(source, "stray")((1,), (1,), (x, 0))
    try:
        x.get()
    except gp.Error as error:
        print(type(error).__name__)


def holdings(site):
    """The daemon's descriptors and resident bytes, once it has nothing left of any client's."""

    def settled():
        status = site.status()
        device = status["devices"][0]
        return not (status["clients"] or device["bytes_reserved"] or device["handles"]) and device["standby_pid"]

    eventually(settled, show=site.status)
    site.kill_worker()  # a worker's caches are bounded, but not level
    eventually(settled, show=site.status)
    daemon = psutil.Process(site.daemon.pid)
    eventually(lambda: len(daemon.children()) == 2, show=daemon.children)  # idle compilers end
    return daemon.num_fds(), daemon.memory_info().rss


def test_every_result_is_right_and_nothing_leaks(site, rng):
    def start():
        kind = str(rng.choice(["OutOfPlace", "MayLoseUpdates"]))
        client = site.spawn(work, kind, int(rng.integers(2**31)), env=ONE_THREAD)
        assert client.stdout.readline() == "working\n", client.communicate()
        return client

    def end(client, how):
        if how != "ask":
            client.terminate()  # with no handler, it is as sudden as SIGKILL
        assert client.communicate("\n") == ("done\n" if how == "ask" else "", "")
        site.processes.remove(client)

    site.start_daemon("--fault-limit", "0", "--handle-timeout", "5")
    descriptors, resident = holdings(site)
    clients = [start() for _ in range(3)]
    done = dict.fromkeys(["ask", "kill client", "kill worker", "fault"], 0)
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline or not all(done.values()):
        time.sleep(0.1 + 0.4 * rng.random())
        action = str(rng.choice(list(done)))
        done[action] += 1
        if action == "fault":
            assert site.run(offend, FAULT)[0] == "KernelFault\n"
        elif action == "kill worker":
            os.kill(eventually(lambda: site.device()["standby_pid"] and site.device()["worker_pid"]), signal.SIGKILL)
        else:
            end(clients.pop(rng.integers(len(clients))), action)
            clients.append(start())
    for client in clients:
        end(client, "ask")
    after = holdings(site)
    print(done, site.device(), f"descriptors and resident bytes: {(descriptors, resident)}, then {after}")
    eventually(lambda: psutil.Process(site.daemon.pid).num_fds() <= descriptors)
    assert SANITIZED or after[1] < resident + 8 * MIB
