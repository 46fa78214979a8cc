"""Kernels that fault or hang: who is told, and who is spared."""

import os
import signal
import subprocess
import sys
import time

import pytest

import gpupool as gp
from bystanders import FAULT, work
from support import BACKEND, SANITIZED, SLOW_KERNEL, count, eventually, is_gone, suspend

TIMEOUT = "4" if SANITIZED else "1"
# Takes its time, and then gives its input plus one. It faults there instead unless the address is negative.
LATE = (
    SLOW_KERNEL.replace('extern "C" __global__', "__device__")
    + """extern "C" __global__ void late(const int* x, int* y, int milliseconds, long long address) {
      int value = *x;
      slow(&value, milliseconds);
      *y = address < 0 ? value : *(volatile int*)address;
    }"""
)


def late(x, milliseconds, address=-1, y=None):
    y = gp.empty_like(x) if y is None else y
    gp.RawKernel(LATE, "late")((1,), (1,), (x, y, milliseconds, address))
    return y


def ready(values):
    array = gp.asarray(values, "i4")
    gp.synchronize()
    return array


def fault(kernel):
    x = gp.zeros(1, "i4")
    kernel((1,), (1,), (x, 0))
    x.get()


def await_jobs(site, pid, jobs):
    eventually(lambda: any(each["pid"] == pid and each["jobs_run"] >= jobs for each in site.status()["clients"]))


def launch_late(source, milliseconds, address, in_place):
    kernel = gp.RawKernel(source, "late")
    kernel.compile()
    x = gp.asarray([5], "i4")
    y = x if in_place else gp.empty_like(x)
    gp.synchronize()
    print("ready")
    sys.stdin.readline()
    kernel((1,), (1,), (x, y, milliseconds, address))
    try:
        print(y.item())
    except gp.Error as error:
        print(type(error).__name__, str(error).split(":")[0])


def test_bystanders_see_nothing_of_faults_and_hangs(site):
    site.start_daemon("--job-timeout", TIMEOUT, "--fault-limit", "0")
    faults, hangs = count(20, 4), count(5, 1)
    kinds = ["InPlace", "Scatters", "LibraryCalls", "OwnKernels"] * count(2, 1) + ["OutOfPlace"]
    others = [site.spawn(work, kind, seed) for seed, kind in enumerate(kinds)]
    for other in others:
        assert other.stdout.readline() == "working\n"
    for milliseconds, address, told in [(0, 0, "KernelFault")] * faults + [(60_000, -1, "JobTimeout")] * hangs:
        culprit = site.spawn(launch_late, LATE, milliseconds, address, False)
        assert culprit.communicate("\n") == (f"ready\n{told} late\n", "")
    assert [other.communicate("\n") for other in others] == [("done\n", "")] * len(others)
    assert faults + hangs <= site.device()["restarts"] <= 2 * (faults + hangs)


@pytest.mark.parametrize("in_place", [False, True])
def test_the_culprit_is_found_among_several_suspects(site, in_place):
    site.start_daemon()
    suspects = [site.spawn(launch_late, LATE, *how, in_place) for how in [(1500, -1), (500, 0), (1500, -1)]]
    for suspect in suspects:
        suspect.stdout.readline()
    for suspect in suspects:
        print(file=suspect.stdin, flush=True)
    assert [suspect.communicate()[0] for suspect in suspects] == ["6\n", "KernelFault late\n", "6\n"]
    assert site.device()["restarts"] == 2


def test_of_one_clients_kernels_only_the_faulty_one_fails(site):
    site.start_daemon()
    stray, x = gp.RawKernel(FAULT, "stray"), ready([5])
    stray.compile()
    before, bad = late(x, 300), gp.zeros(1, "i4")
    stray((1,), (1,), (bad, 0))
    after = late(before, 0)
    with pytest.raises(gp.KernelFault, match=r"^stray: this kernel faulted"):
        bad.get()
    assert (before.item(), after.item()) == (6, 7)


def test_unfinished_jobs_run_again_though_their_inputs_were_freed(site):
    site.start_daemon()
    y = late(ready([5]) * 2, 1000) * 3 + ready([1])
    eventually(lambda: site.status()["clients"][0]["jobs_run"] >= 3)
    z = late(y, 1000)
    del y
    time.sleep(0.3)
    site.kill_worker()
    assert z.item() == 35
    gp.synchronize()


def test_an_array_outlives_its_sender_and_then_the_worker(site):
    def sender(source):
        x, y = gp.asarray([5], "i4"), gp.empty(1, "i4")
        gp.RawKernel(source, "late")((1,), (1,), (x, y, 2000, -1))
        print(gp._core.send(y).hex())
        os._exit(0)

    site.start_daemon()
    handle = bytes.fromhex(site.run(sender, LATE)[0])
    eventually(lambda: not site.status()["clients"])
    site.kill_worker()
    assert gp._core.open(handle).item() == 6


def test_holders_learn_of_a_write_that_a_departed_one_left_unfinished(site):
    def holder(source, token):
        import pickle  # noqa: PLC0415

        gp.RawKernel(source, "slow")((1,), (1,), (pickle.loads(token).open(), 20_000))
        sys.stdin.readline()

    import pickle  # noqa: PLC0415

    site.start_daemon()
    x = ready([5])
    other = site.spawn(holder, SLOW_KERNEL, pickle.dumps(x.share()))
    await_jobs(site, other.pid, 1)
    other.kill()
    eventually(lambda: len(site.status()["clients"]) == 1)
    site.kill_worker()
    eventually(lambda: site.device()["state"] == "ready")
    time.sleep(0.1)
    with pytest.raises(gp.DeviceLost):
        x.get()


def test_a_failure_keeps_its_words_and_is_reported_once_across_workers(site):
    site.start_daemon("--job-timeout", TIMEOUT)
    x = ready([5])
    endless = late(x, 60_000)
    assert (x + 1).item() == 6
    site.kill_worker()
    with pytest.raises(gp.JobTimeout, match=r"^late: this job ran for more than"):
        gp.synchronize()
    site.kill_worker()
    gp.synchronize()
    with pytest.raises(gp.JobTimeout, match=r"^late: this job ran for more than"):
        endless.get()


def test_a_job_under_which_three_workers_end_is_given_up(site):
    site.start_daemon()
    y = late(ready([5]), 20_000)
    for tries in (1, 2, 3):
        await_jobs(site, os.getpid(), 1 + tries)
        site.kill_worker()
    with pytest.raises(gp.DeviceLost, match=r"^late: 3 workers in a row ended during this job"):
        y.get()


def test_a_kernel_that_keeps_faulting_is_refused_but_not_to_those_who_use_it_well(site):
    def newcomer(source):
        try:
            gp.RawKernel(source, "late").compile()
        except gp.KernelFault as error:
            print(error)

    site.start_daemon()
    careful = site.spawn(launch_late, LATE, 0, -1, False)
    careful.stdout.readline()
    kernel, x = gp.RawKernel(LATE, "late"), ready([5])
    for words in ["this kernel faulted"] * 2 + ["this kernel", "refused: it has faulted or timed out 3 times"]:
        y = gp.empty_like(x)
        kernel((1,), (1,), (x, y, 0, 0))
        with pytest.raises(gp.KernelFault, match=words):
            y.get()
    assert site.device()["restarts"] == 3
    assert "refused" in site.run(newcomer, LATE)[0]
    assert careful.communicate("\n")[0] == "6\n"


def test_back_off_holds_only_the_offenders_kernels(site):
    site.start_daemon("--fault-limit", "0")
    other = site.spawn(launch_late, LATE, 0, -1, False)
    other.stdout.readline()
    stray = gp.RawKernel(FAULT, "stray")
    for _ in range(5):
        last = time.monotonic()
        with pytest.raises(gp.KernelFault):
            fault(stray)
    assert other.communicate("\n")[0] == "6\n"
    assert gp.ones(1).item() == 1
    assert late(ready([5]), 0).item() == 6
    assert time.monotonic() - last >= 2  # what a fifth fault costs


def test_a_job_past_its_deadline_fails_alone_and_is_not_retried(site):
    site.start_daemon("--job-timeout", TIMEOUT)
    x = ready([5])
    before, endless, after = late(x, 0), late(x, 60_000), x + 2
    with pytest.raises(gp.JobTimeout, match=f"^late: this job ran for more than {TIMEOUT} s.*--job-timeout"):
        gp.synchronize()
    with pytest.raises(gp.JobTimeout):
        (endless + 1).get()
    assert (before.item(), after.item(), site.device()["restarts"]) == (6, 7, 1)


# Holds the device until the time is up: on a GPU with all of its threads, and on the CPU with a lock on the file.
CROWD = """
#ifndef __CUDACC_RTC__
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#endif
extern "C" __global__ void __launch_bounds__(256) crowd(const char* path, int* y, int milliseconds) {
#ifdef __CUDACC_RTC__
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < milliseconds * 1000000ull);
#else
  const int file = open(path, O_RDONLY);
  flock(file, LOCK_EX);
  usleep(milliseconds * 1000);
  close(file);
#endif
  *y = 1;
}"""


def launch_crowd(source, path, milliseconds):
    """Print a line once it runs. Then launch it until stdin ends, or once if it is slow, and print the outcome."""
    import select  # noqa: PLC0415

    limits = gp.cuda.Device().attributes
    threads = limits["MultiProcessorCount"] * limits["MaxThreadsPerMultiProcessor"]
    shape = ((threads // 256,), (256,)) if os.environ["GPUPOOL_BACKEND"] == "cuda" else ((1,), (1,))
    kernel, name = gp.RawKernel(source, "crowd"), gp.asarray(list(f"{path}\0".encode()), "i1")

    def launch(milliseconds):
        y = gp.empty(1, "i4")
        kernel(*shape, (name, y, milliseconds))
        assert y.item() == 1

    try:
        launch(0)
        print("working")
        while not select.select([sys.stdin], [], [], 0)[0]:
            launch(milliseconds)
            assert milliseconds == 0, "the kernel was never ended"
        print("done")
    except gp.Error as error:
        print(type(error).__name__)


@pytest.mark.skipif(os.name == "nt", reason="its kernel locks a file")
@pytest.mark.parametrize("flag", ["--job-timeout", pytest.param("--blocking-timeout", marks=pytest.mark.gpu)])
def test_a_kernel_that_waits_behind_a_hung_one_is_not_blamed(site, flag):
    site.start_daemon(flag, TIMEOUT, "--fault-limit", "0")
    path = str(site.directory / "log")
    others = [site.spawn(launch_crowd, CROWD, path, 0) for _ in range(2)]
    for other in others:
        assert other.stdout.readline() == "working\n"
    for _ in range(count(5, 2)):
        hung = site.spawn(launch_crowd, CROWD, path, 15_000)
        assert (hung.stdout.readline(), hung.stdout.readline()) == ("working\n", "JobTimeout\n")
    assert [other.communicate("") for other in others] == [("done\n", "")] * 2


def test_the_deadline_is_for_each_job_and_not_for_the_queue(site):
    site.start_daemon("--job-timeout", "1")
    kernel, x = gp.RawKernel(SLOW_KERNEL, "slow"), ready([0])
    for _ in range(8):
        kernel((1,), (1,), (x, 250))
    assert (x.item(), site.device()["restarts"]) == (8, 0)


@pytest.mark.skipif(SANITIZED, reason="making the input would pass the deadline")
@pytest.mark.parametrize("name", ["gemm", "convolution"] if BACKEND == "cpu" else ["gemm"])
def test_built_in_jobs_have_the_deadline_too(site, name):
    site.start_daemon("--job-timeout", "2")
    side, dtype = (6000, "i4") if BACKEND == "cpu" else (32_768, "i1")  # a product that takes many seconds
    a = gp.ones((1, side), dtype if name == "gemm" else "f4") * gp.ones((side, 1), "i1")
    with pytest.raises(gp.JobTimeout, match=f"^{name}: "):
        (a @ a if name == "gemm" else gp.nn.conv2d(a[None, None], a[None, None, :100, :100])).get()
    assert a[0, 5].item() == 1


def test_the_default_deadline_spares_a_kernel_that_holds_nobody_up(site):
    site.start_daemon("--blocking-timeout", "0.5")
    idle = site.spawn(launch_late, LATE, 0, -1, False)
    idle.stdout.readline()
    assert (late(ready([5]), 2000).item(), site.device()["restarts"]) == (6, 0)


def test_the_default_deadline_ends_a_kernel_that_holds_another_client_up(site):
    def hog(source):
        x = gp.zeros(1, "i4")
        x.share()  # an update of shared memory keeps other clients' kernels waiting
        gp.RawKernel(source, "slow")((1,), (1,), (x, 60_000))
        print("launched")
        try:
            x.get()
        except gp.JobTimeout as error:
            print(error)

    site.start_daemon("--blocking-timeout", TIMEOUT)
    kernel, x = gp.RawKernel(SLOW_KERNEL, "slow"), ready([5])
    kernel.compile()
    other = site.spawn(hog, SLOW_KERNEL)
    other.stdout.readline()
    await_jobs(site, other.pid, 2)
    kernel((1,), (1,), (x, 0))
    assert x.item() == 6
    assert f"ran for more than {TIMEOUT} s and held up another client" in other.communicate()[0]


def test_a_worker_that_shows_no_life_is_replaced(site):
    site.start_daemon()
    x = ready([5])
    suspend(site.device()["worker_pid"])
    assert ((x + 1).item(), site.device()["restarts"]) == (6, 1)
    assert "shown no life" in site.log()


def test_a_kernel_is_not_blamed_for_the_workers_own_crash(site):
    site.start_daemon()
    kernel, x = gp.RawKernel(LATE, "late"), ready([5])
    for crashes in range(1, 5):
        y, before = gp.empty_like(x), gp.status()["clients"][0]["jobs_run"]
        kernel((1,), (1,), (x, y, 1000, -1))
        await_jobs(site, os.getpid(), before + 1)
        os.kill(site.device()["worker_pid"], signal.SIGSEGV)
        assert (y.item(), site.device()["restarts"]) == (6, crashes)


@pytest.mark.parametrize("flags", [(), ("--no-pin",)])
def test_calls_that_update_nothing_survive_any_end_of_a_worker(site, rng, flags):
    site.start_daemon(*flags)
    others = [site.spawn(work, kind, 0) for kind in ("LibraryCalls", "OutOfPlace")]
    for other in others:
        assert other.stdout.readline() == "working\n"

    def jobs_run():
        assert [other.stderr.read() for other in others if other.poll() is not None] == []
        return {each["pid"]: each["jobs_run"] for each in site.status()["clients"]}

    for _ in range(count(30, 8)):
        before = jobs_run()  # each must get on, so that no job meets three ends in a row
        eventually(lambda before=before: all(jobs_run().get(pid, 0) >= jobs + 100 for pid, jobs in before.items()))
        time.sleep(0.02 * rng.random())
        site.kill_worker()
    assert [other.communicate("\n") for other in others] == [("done\n", "")] * len(others)


def test_updates_in_place_cost_no_copy_while_nobody_could_fault(site):
    def update():
        for _ in range(5):
            x.__iadd__(1).wait()
        return gp.status()["clients"][0]["undo_copies"]

    site.start_daemon()
    x = ready([5])
    assert update() == update()


@pytest.mark.parametrize("flag", ["--job-timeout", "--blocking-timeout"])
def test_the_deadline_ends_the_kernel_of_a_client_that_was_killed(site, flag):
    site.start_daemon(flag, TIMEOUT)
    gone = site.spawn(launch_late, LATE, 60_000, -1, False)
    print(file=gone.stdin, flush=True)
    await_jobs(site, gone.pid, 2)
    gone.kill()
    eventually(lambda: site.device()["restarts"] == 1 and site.device()["bytes_reserved"] == 0, deadline=45)
    assert late(ready([5]), 0).item() == 6
    assert site.device()["restarts"] == 1


def test_the_standby_takes_over_and_is_replaced(site):
    site.start_daemon()
    x, lost = ready([5]), eventually(lambda: site.device()["standby_pid"])
    site.kill_worker()
    assert x.item() == 5
    assert site.device()["worker_pid"] == lost
    lost = eventually(lambda: site.device()["standby_pid"])
    os.kill(lost, signal.SIGKILL)
    eventually(lambda: is_gone(lost) and site.device()["standby_pid"] is None)
    site.kill_worker()
    assert x.item() == 5


def test_there_need_be_no_standby(site):
    site.start_daemon("--no-standby")
    x = ready([5])
    site.kill_worker()
    assert x.item() == 5
    assert site.device()["standby_pid"] is None


LOCAL = """extern "C" __global__ void hoard(int* x) {
  volatile int local[65536];
  for (int i = 0; i < 65536; ++i) local[i] = i;
  *x = local[*x] + 1;
}"""


@pytest.mark.gpu
def test_a_large_local_array_is_refused_with_the_figures(site):
    site.start_daemon("--local-memory", "1GiB")
    x = ready([5])
    gp.RawKernel(LOCAL, "hoard")((1,), (1,), (x,))
    with pytest.raises(gp.OutOfMemoryError, match=r"^hoard: .* reserve [\d.]+ GiB: 256 KiB .* budget is 1 GiB"):
        x.get()


@pytest.mark.gpu
def test_local_memory_within_the_budget_is_returned(site):
    def mib(which):
        query = ["nvidia-smi", f"--query-gpu=memory.{which}", "--format=csv,noheader,nounits", "--id=0"]
        return int(subprocess.check_output(query))

    site.start_daemon("--local-memory", "1TiB")
    limits = gp.cuda.Device().attributes
    if mib("free") < limits["MultiProcessorCount"] * limits["MaxThreadsPerMultiProcessor"] / 4 + 1024:
        pytest.skip("the GPU has no room for 256 KiB for each of its threads")
    x = ready([5])
    gp.RawKernel(LOCAL, "hoard")((1,), (1,), (x,))
    assert x.item() == 6
    reserved = mib("used")
    eventually(lambda: mib("used") < reserved / 2)
