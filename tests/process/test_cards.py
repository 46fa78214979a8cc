"""The real CUDA worker on mocks of GeForce cards, of WSL2, and of drivers that lack features."""

from pathlib import Path

import numpy as np
import pytest

import cards
import gpupool as gp
from support import MIB, eventually

pytestmark = cards.needs_mocks

TOTAL = 12288 * MIB  # the mock's memory
WSL = {"wsl": 1, "holds": 1}
VALUES = np.arange(1, 1001, dtype=np.int32)


def round_trip():
    np.testing.assert_array_equal(gp.asarray(VALUES).copy().get(), VALUES)


def assert_lost(array):
    with pytest.raises(gp.DeviceLost, match="lost"):
        array.get()


@pytest.mark.parametrize("system", [{}, WSL], ids=["linux", "wsl"])
def test_arrays_outlive_a_killed_worker(card, site, system):
    card.start(**system)
    array = gp.asarray(VALUES).wait()
    for _ in range(2):
        site.kill_worker()
        np.testing.assert_array_equal(array.get(), VALUES)
    assert "write by kernel" not in card.events()


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {"attributes": {cards.CAN_USE_64_BIT_STREAM_MEM_OPS: 0}}),
        ([], {"refusals": {"cuStreamBatchMemOp": cards.NOT_SUPPORTED}, **WSL}),
        (["--no-stream-memory-ops"], {}),
    ],
    ids=["absent", "refused", "turned off"],
)
def test_without_stream_memory_operations_a_kernel_writes_the_fences(card, site, flags, settings):
    card.start(*flags, **settings)
    round_trip()
    assert "write by stream" not in card.events()
    assert site.device()["features"]["stream_memory_ops"] == "no"


@pytest.mark.parametrize(
    "refusal",
    [
        {"cuMemCreate": cards.INVALID_DEVICE},
        {"cuMemSetAccess": cards.UNKNOWN},
        {"cuMemExportToShareableHandle": cards.INVALID_VALUE},
    ],
    ids=lambda refusal: next(iter(refusal)),
)
def test_a_gpu_whose_export_fails_is_served_without_it(card, site, refusal):
    card.start(refusals=refusal, **WSL)
    array = gp.asarray(VALUES).wait()
    eventually(lambda: "cannot export this GPU's memory" in site.log())
    assert site.device()["features"]["exported_memory"] == "no"
    site.kill_worker()
    assert_lost(array)
    round_trip()


def test_a_gpu_that_pins_nothing_is_served(card, site):
    card.start(refusals={"cuMemHostRegister": cards.NOT_SUPPORTED})
    round_trip()
    assert site.status()["workers"][0]["pin_failures"] > 0


def test_under_wsl_every_fence_is_sent_off(card):
    # This mock holds nothing back, so the worker's check for stalled streams has no cause to query one.
    card.start(wsl=1)
    before = len(card.events())
    for _ in range(20):
        round_trip()
    eventually(lambda: (new := card.events()[before:]).count("query") >= new.count("write by stream") >= 20)


@pytest.mark.parametrize(
    ("settings", "least_spared"),
    [({}, 512 * MIB), ({"attributes": {cards.KERNEL_EXEC_TIMEOUT: 1}}, 1536 * MIB), (WSL, 1536 * MIB)],
    ids=["headless", "display", "wsl"],
)
def test_the_default_budget_leaves_room_for_the_context_and_the_desktop(card, site, settings, least_spared):
    card.start(**settings)
    assert least_spared <= TOTAL - site.device()["bytes_total"] <= least_spared + 512 * MIB
    with pytest.raises(gp.OutOfMemoryError):
        gp.empty(TOTAL - least_spared, "u1")


def test_a_budget_that_is_given_is_a_share_of_the_whole_gpu(card, site):
    card.start("--device-memory=100%", **WSL)
    assert site.device()["bytes_total"] == TOTAL


@pytest.mark.parametrize("flags", [[], ["--no-export"]])
def test_a_full_gpu_under_wsl_is_out_of_memory(card, flags):
    card.start(*flags, free_mib=1024, **WSL)
    with pytest.raises(gp.OutOfMemoryError):
        gp.empty(2048 * MIB, "u1")
    round_trip()


def eigh_batches(card, shape):
    """Return how many matrices each of the library's calls took."""
    values = gp.linalg.eigh(gp.empty(shape, np.complex128))[0]
    np.testing.assert_array_equal(values.get(), np.ones(shape[:-1]))
    batches = [int(event.split()[-1]) for event in card.events() if event.startswith("eigh")]
    assert sum(batches) == shape[0]
    return batches


def test_a_stack_whose_workspace_would_not_fit_is_factorised_in_batches(card):
    card.start(free_mib=6144)
    assert eigh_batches(card, (4096, 54, 54)) == [512] * 8


@pytest.mark.parametrize(
    ("flags", "settings"),
    [([], {"free_mib": 400}), (["--device-memory=200MiB"], {}), (["--client-memory=200MiB"], {})],
    ids=["gpu", "budget", "quota"],
)
def test_a_workspace_shrinks_to_what_is_free(card, flags, settings):
    card.start(*flags, **settings)
    assert 32 <= max(eigh_batches(card, (501, 54, 54))) <= 100


def test_a_workspace_that_cannot_shrink_enough_is_out_of_memory_and_leaves_no_trace(card):
    card.start("--client-memory=64MiB")
    with pytest.raises(gp.OutOfMemoryError, match="a workspace"):
        gp.linalg.eigh(gp.empty((3, 400, 400)))
    assert eigh_batches(card, (20, 54, 54)) == [20]


def test_an_older_cusolver_lacks_only_eig(card):
    card.start(cusolver="old-cusolver")
    assert eigh_batches(card, (3, 54, 54)) == [1] * 3
    with pytest.raises(gp.UnsupportedError, match=r"needs cuSOLVER 11\.7\.1"):
        gp.linalg.eigvals(gp.empty((4, 4)))


def test_cublas_is_not_looked_for_through_cusolver(card):
    card.start()
    assert gp.linalg.inv(gp.empty((3, 70, 70))).wait().shape == (3, 70, 70)


@pytest.mark.parametrize("error", [cards.LAUNCH_TIMEOUT, cards.LAUNCH_FAILED, cards.UNKNOWN])
@pytest.mark.parametrize("cause", ["built-in", "custom"])
def test_a_reset_loses_every_array_and_its_job_is_not_run_again(card, error, cause):
    card.start(reset=error, **WSL)
    old, target = gp.asarray(VALUES).wait(), gp.asarray(VALUES).wait()
    if cause == "custom":
        gp.RawKernel('extern "C" __global__ void hang(int* x) {}', "hang")((1,), (1,), (target,))
    else:
        target = gp.sort(target)
    with pytest.raises((gp.JobTimeout, gp.DeviceLost)):
        target.get()
    assert_lost(old)
    round_trip()
    assert card.events().count("reset") == 1


def test_a_trap_that_looks_like_a_reset_loses_no_other_array(card):
    card.start(**WSL)
    old, target = gp.asarray(VALUES).wait(), gp.asarray(VALUES).wait()
    gp.RawKernel('extern "C" __global__ void trap(int* x) {}', "trap")((1,), (1,), (target,))
    with pytest.raises(gp.JobTimeout):
        target.get()
    np.testing.assert_array_equal(old.get(), VALUES)


def test_a_reset_that_no_worker_reported_is_found(card, site):
    card.start(**WSL)
    old = gp.asarray(VALUES).wait()
    slabs = [each for each in Path(f"/proc/{site.daemon.pid}/fd").iterdir() if "mock-gpu" in str(each.resolve())]
    for slab in slabs:
        slab.write_bytes(bytes(slab.stat().st_size))
    site.kill_worker()
    assert_lost(old)
    new = gp.asarray(VALUES).wait()
    site.kill_worker()
    np.testing.assert_array_equal(new.get(), VALUES)


def test_a_gpu_that_is_newer_than_nvrtc_gets_ptx(card):
    card.start(attributes={cards.MAJOR: 20, cards.MINOR: 0})
    array = gp.asarray(VALUES)
    (array + array).wait()
    gp.RawKernel('extern "C" __global__ void mine(int* x) {}', "mine")((1,), (1,), (array,))
    array.wait()
    assert {event for event in card.events() if event.startswith("load")} == {"load ptx"}


@pytest.mark.parametrize(
    ("settings", "reason", "cure"),
    [
        ({"attributes": {cards.MAJOR: 6, cards.MINOR: 1}}, "compute capability 6.1", "use a newer GPU"),
        ({"version": 12020}, "supports CUDA 12.2", "install a newer driver"),
        (
            {"refusals": {"cuDevicePrimaryCtxRetain": cards.DEVICE_UNAVAILABLE}},
            "cannot create a context",
            "--compute-mode",
        ),
        (
            {"refusals": {"cuDevicePrimaryCtxRetain": cards.OUT_OF_MEMORY}},
            "cannot create a context",
            "free the GPU's memory",
        ),
    ],
    ids=["old gpu", "old driver", "exclusive", "full"],
)
def test_a_gpu_that_cannot_be_served_is_explained_with_the_cure(card, site, settings, reason, cure):
    doctor = site.tool("doctor", env={**card.variables(**settings), "GPUPOOL_AUTOSTART": "1"}).stdout
    card.start(backend="cpu", **settings)
    warning = site.run(first_result, env={"GPUPOOL_BACKEND": None})[1]
    for text in (doctor, warning):
        assert reason in text
        assert cure in text


def first_result():
    gp.ones(1).get()
