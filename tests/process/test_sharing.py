"""Arrays between processes."""

import os
import sys
import time

import psutil
import pytest
from peers import receive, send

import gpupool as gp
from support import MIB, SANITIZED, SLOW_KERNEL, UNRELATED, count, eventually


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_arrays_go_through_all_of_multiprocessing(site, method):
    def program(method):
        import multiprocessing  # noqa: PLC0415
        from concurrent.futures import ProcessPoolExecutor  # noqa: PLC0415

        import peers  # noqa: PLC0415

        context = multiprocessing.get_context(method)
        frame = gp.ones((1080, 1920, 3), "u1")
        results = []
        inbox, outbox, (here, there) = context.Queue(), context.SimpleQueue(), context.Pipe()
        for target, arguments, give, take in (
            (peers.relay_queues, (inbox, outbox), inbox.put, outbox.get),
            (peers.relay_pipe, (there,), here.send, here.recv),
        ):
            stage = context.Process(target=target, args=arguments)
            stage.start()
            give(frame)
            give(None)
            stage.join()
            results.append(take())
        with context.Pool(2) as pool:
            results += pool.map(peers.doubled, [frame] * 3, chunksize=1)
            assert not pool.apply(peers.maps_cuda)
        with ProcessPoolExecutor(1, context) as executor:
            results.append(executor.submit(peers.doubled, frame).result())
            counter = gp.zeros((), int)
            list(executor.map(peers.add_one, [counter.share()] * 3))
        device = gp.status()["devices"][0]
        print(device["bytes_downloaded"], device["bytes_uploaded"], int(counter))
        print([float(a.mean()) for a in (frame, *results)])

    site.start_daemon()
    assert site.run(program, method)[0] == f"0 0 3\n{[1.0] + [2.0] * 6}\n"


def test_importing_multiprocessing_first_works_too(site):
    program = (
        "import multiprocessing.reduction as r, gpupool; print(len(r.ForkingPickler.dumps(gpupool.ones(9999))) < 200)"
    )
    site.start_daemon()

    def run(program):
        os.execv(sys.executable, [sys.executable, "-c", program])

    assert site.run(run, program)[0] == "True\n"


def slow_sender(source, milliseconds, end):
    import peers  # noqa: PLC0415

    x = gp.zeros(1000, "i4")
    slow = gp.RawKernel(source, "slow")
    (x + 1).wait()  # on a GPU, loading its kernel later would wait for the slow one, and hold up every client
    slow((1,), (1,), (x, milliseconds))
    for _ in range(500):  # more than the worker launches ahead
        x += 1
    print(peers.send(x).hex(), bytes((x + 1).share()).hex())
    if end == "stays":
        sys.stdin.read()
    os.kill(os.getpid(), 9) if end == "killed" else sys.exit()


def offers_of(sender):
    handle, token = map(bytes.fromhex, sender.stdout.readline().split())
    return handle, gp.Token(token)


@pytest.mark.parametrize("end", ["stays", "exits", "killed"])
def test_a_receiver_sees_all_the_senders_work_whatever_becomes_of_the_sender(site, end):
    site.start_daemon()
    gp.ones(1)
    handle, token = offers_of(site.spawn(slow_sender, SLOW_KERNEL, 700, end))
    assert receive(handle)[:2].tolist() == [501, 500]
    assert token.open()[:2].tolist() == [502, 501]


def test_waiting_for_a_slow_sender_holds_up_nobody_else(site):
    def bystander():
        print(gp.asarray([0, 1, 2]).tolist())  # with no kernel, whose loading would wait for the slow one

    site.start_daemon("--drain-timeout", "0")
    handle, _ = offers_of(site.spawn(slow_sender, SLOW_KERNEL, 60_000, "stays"))
    arrived = receive(handle)
    with pytest.raises(TimeoutError):
        arrived.wait(0.1)
    assert site.run(bystander)[0] == "[0, 1, 2]\n"


@pytest.mark.parametrize("end", ["exits", "killed"])
def test_a_handle_ends_with_a_receiver_that_leaves_before_its_array_has_arrived(site, end):
    def receiver(handles, end):
        import peers  # noqa: PLC0415

        arrays = [peers.receive(handle) for handle in handles]
        os.kill(os.getpid(), 9) if end == "killed" else os._exit(len(arrays))

    site.start_daemon()
    ready = send(gp.ones(1000))
    x = gp.zeros(1000, "i4")
    gp.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (x, 2000))
    site.spawn(receiver, [send(x), ready], end).wait()  # the second handle waits behind the first
    del x
    gp.synchronize()
    eventually(lambda: site.device()["handles"] == site.device()["bytes_in_use"] == 0, show=site.status)


def test_an_idle_daemon_stays_until_its_handles_are_opened(site):
    def receiver(handle):
        import peers  # noqa: PLC0415

        print(peers.receive(handle).tolist())

    def sender():
        import peers  # noqa: PLC0415

        print(peers.send(gp.arange(3)).hex())

    daemon = site.start_daemon("--idle-exit", "10" if SANITIZED else "3")
    handle = bytes.fromhex(site.run(sender)[0])
    time.sleep(11 if SANITIZED else 4)
    assert site.run(receiver, handle)[0] == "[0, 1, 2]\n"
    eventually(lambda: daemon.poll() == 0)


@pytest.mark.parametrize("value", ["0", "-1", "nan", "soon"])
def test_a_bad_timeout_is_named(site, value):
    result = site.tool(program="gpupoold", env={"GPUPOOL_HANDLE_TIMEOUT": value})
    assert result.returncode != 0
    assert "GPUPOOL_HANDLE_TIMEOUT: " in result.stderr


@pytest.mark.skipif(SANITIZED, reason="too slow there")
def test_past_the_daemons_limit_on_handles_the_largest_sender_loses_its_oldest(site):
    def sender():
        print(gp._core.send(gp.ones(3)).hex())

    site.start_daemon("--client-handles", str(2**20))
    others = bytes.fromhex(site.run(sender)[0])
    a = gp.ones(3)
    first, second = send(a), send(a)
    for _ in range(2**20 - 2):
        gp._core.send(a)
    with pytest.raises(gp.StaleHandle):
        receive(first).get()
    assert receive(second).tolist() == gp._core.open(others).tolist() == [1, 1, 1]


def test_another_daemon_knows_no_handle_or_token(site):
    site.start_daemon()
    handle, token = send(gp.ones(3)), gp.ones(3).share()
    assert site.tool("stop").returncode == 0
    site.start_daemon()
    decoys = [gp.zeros(3).share() for _ in range(3)]
    for use in (lambda: receive(handle).get(), token.open):
        with pytest.raises(gp.StaleHandle, match="daemon has gone or is another"):
            use()
    assert decoys[0].open().tolist() == [0, 0, 0]


def test_quota_follows_the_holder(site):
    def sender():
        import peers  # noqa: PLC0415

        for _ in range(3):
            print(peers.send(gp.ones(6 * 2**20, "u1").wait()).hex())
            sys.stdin.readline()

    site.start_daemon("--client-memory", "16MiB")
    other = site.spawn(sender, bufsize=1)
    held = []
    for _ in range(2):
        held.append(receive(bytes.fromhex(other.stdout.readline())).wait())
        held[-1] += 1  # its copy takes its place
        other.stdin.write("\n")
    last = bytes.fromhex(other.stdout.readline())
    third = receive(last)
    with pytest.raises(gp.OutOfMemoryError, match="cannot take 6 MiB beside the 12 MiB"):
        held[0] += third
    assert held.pop()[-1].item() == held[0][-1].item() == 2
    assert third[-1].item() == 1  # the refusal has not used it up


def test_what_has_been_passed_survives_a_worker_and_its_makers_exit(site):
    def maker():
        import peers  # noqa: PLC0415

        print(*(peers.send(gp.full(1000, value)).hex() for value in range(3)), bytes(gp.zeros(5).share()).hex())
        gp.synchronize()

    site.start_daemon()
    *handles, token = map(bytes.fromhex, site.run(maker)[0].split())
    first, common = receive(handles[0]).wait(), gp.Token(token).open()
    for value in (1, 2):
        site.kill_worker()
        scribbles = [gp.full(1000, -1) for _ in range(20)]
        assert (receive(handles[value]) == value).all()
        gp.Token(token).open()[value] = value
        gp.synchronize()
    assert (first.max().item(), common.tolist()) == (0, [0, 1, 2, 0, 0])
    gp.Token(token).release()
    del first, common, scribbles
    eventually(lambda: site.device()["handles"] == site.device()["bytes_reserved"] == 0)


@pytest.mark.parametrize("end", ["stays", "killed"])
def test_what_was_unfinished_when_the_worker_died_never_passes_for_good(site, end):
    def sender(source, end):
        import peers  # noqa: PLC0415

        x, y = gp.zeros(1, "i4"), gp.zeros(1, "i4")
        slow = gp.RawKernel(source, "slow")
        y.share()  # shared memory has no undo copy
        gp.synchronize()
        slow((1,), (1,), (y, 60_000))
        print(peers.send(x + y).hex(), bytes(y.share()).hex())
        sys.stdin.read() if end == "stays" else os._exit(0)

    site.start_daemon()
    handle, token = offers_of(site.spawn(sender, SLOW_KERNEL, end))
    eventually(lambda: site.device()["kernels"] and len(site.status()["clients"]) == (end == "stays"))
    time.sleep(0.5)  # for the launch
    site.kill_worker()
    for use in (lambda: receive(handle).get(), token.open):
        with pytest.raises(gp.DeviceLost, match="unfinished when the worker"):
            use()


def test_a_copy_on_write_that_the_workers_death_cuts_short_is_made_again(site):
    site.start_daemon()
    slow = gp.RawKernel(SLOW_KERNEL, "slow")
    written, shared, untouched = (gp.full(100, 7) for _ in range(3))
    handle = send((written, shared))
    gp.synchronize()
    slow((1,), (1,), (gp.empty(1, "i4"), 2000))
    written[:1].fill(0)  # with no kernel, whose loading would wait for the slow one
    tokens = shared.share(), untouched.share()
    eventually(lambda: gp.status()["devices"][0]["copies_on_write"])
    site.kill_worker()
    assert written.tolist() == [0] + [7] * 99
    assert all((a.get() == 7).all() for a in (*receive(handle), shared, untouched, *(each.open() for each in tokens)))


def test_killing_the_worker_under_a_pipeline_never_gives_a_wrong_value(site, rng):
    def program():
        import multiprocessing  # noqa: PLC0415
        import select  # noqa: PLC0415

        import peers  # noqa: PLC0415

        here, there = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=peers.relay_pipe, args=(there,), daemon=True).start()
        step = right = 0
        while not select.select([0], [], [], 0)[0]:
            a = gp.full(50_000, step := step + 1)
            here.send(a)
            a += 1
            try:
                assert (here.recv().get() == 2 * step).all()
                assert (a.get() == step + 1).all()
            except gp.DeviceLost:
                continue
            if (right := right + 1) == 1:
                print("started")
        print(right > step - 50)

    site.start_daemon("--handle-timeout", "5")
    client = site.spawn(program, **UNRELATED)
    client.stdout.readline()
    for _ in range(count(30, 8)):
        eventually(lambda: site.device()["state"] == "ready")
        time.sleep(0.2 + 0.1 * rng.random())
        site.kill_worker()
    assert client.communicate("\n") == ("True\n", "")
    eventually(lambda: site.device()["handles"] == site.device()["bytes_reserved"] == 0)


def test_killed_stages_and_dropped_handles_leave_memory_where_it_started(site):
    def program(kills, drops):
        import multiprocessing  # noqa: PLC0415
        import random  # noqa: PLC0415

        import peers  # noqa: PLC0415

        chance = random.Random(0)
        for _ in range(kills):
            here, there = multiprocessing.Pipe()
            stage = multiprocessing.get_context("fork").Process(target=peers.relay_pipe, args=(there,))
            stage.start()
            for _ in range(6):
                here.send(gp.ones((270, 480, 3), "u1"))
            here.recv()
            time.sleep(0.002 * chance.random())
            stage.kill()
            stage.join()
        for _ in range(drops):
            peers.send(gp.ones(10_000, "u1"))
        print("done")
        sys.stdin.read()

    def level():
        device = site.device()
        return device["handles"], device["bytes_in_use"], device["bytes_reserved"], len(site.status()["clients"])

    def usage():
        return sum(each.memory_info().rss for each in daemon), sum(each.num_fds() for each in daemon)

    site.start_daemon("--handle-timeout", "1")
    daemon = [psutil.Process(site.daemon.pid), psutil.Process(site.device()["worker_pid"])]
    figures = []
    for kills, drops in ((2, 100), (count(100, 100), count(10_000, 10_000))):
        client = site.spawn(program, kills, drops, **UNRELATED)
        assert client.stdout.readline() == "done\n"
        eventually(lambda: level()[1:] == (0, 0, 1))  # while the sender still lives, they wait on disk
        assert client.communicate("") == ("", "")
        eventually(lambda: level() == (0, 0, 0, 0) and site.device()["bytes_spilled"] == 0)
        figures.append(usage())
    print(figures)
    (memory_before, descriptors_before), (memory, descriptors) = figures
    assert descriptors <= descriptors_before + 2  # the last status query may still hold two
    assert SANITIZED or memory - memory_before < 3 * MIB
    assert receive(send(gp.arange(3))).tolist() == [0, 1, 2]
    assert site.device()["restarts"] == 0


def test_indices_that_another_process_can_write_are_checked_at_every_use(site):
    def program():
        table, indices = gp.arange(9.0), gp.arange(4)
        token = indices.share()
        table[indices]
        if os.fork() == 0:
            token.open()[1] = 999
            gp.synchronize()
            os._exit(0)
        os.wait()
        try:
            table[indices]
        except IndexError as error:
            print(error)

    site.start_daemon()
    assert site.run(program)[0] == "index 999 is out of bounds for axis 0 with size 9\n"
