"""Work for clients that must come through other clients' faults. Each checks every result."""

import select
import signal

import numpy as np

import gpupool as gp
from support import BACKEND

LARGE = 2**26 if BACKEND == "cuda" else 2**19
FAULT = 'extern "C" __global__ void stray(int* x, long long address) { *x = *(volatile int*)address; }'
SCALE = """extern "C" __global__ void scale(const int* x, int* y, int factor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i] * factor;
}"""

BUMP = """__device__ long long launches = 0;
extern "C" __global__ void bump(long long* x, long long* count, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] += amount;
  if (i == 0) *count = ++launches;
}"""


def told_to_stop():
    return bool(select.select([0], [], [], 0)[0])


def through_a_handle(array):
    """SIGTERM waits between the two calls. The daemon must keep a handle that was sent and never opened."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        return gp._core.open(gp._core.send(array))
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


class OutOfPlace:
    """Transfers, elementwise chains, transforms, products, a custom kernel and a handle, none of them in place."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.weights = self.rng.integers(-3, 4, (64, 64)).astype("f4")
        self.resident = gp.asarray(self.weights)
        self.kernel = gp.RawKernel(SCALE, "scale")
        self.step()

    def step(self):
        values = self.rng.integers(-9, 10, (64 * int(self.rng.choice([1, 8, 80])), 64)).astype("i4")
        scaled = self.scaled(gp.asarray(values))
        product = through_a_handle((scaled + 1).astype("f4")) @ self.resident
        spectrum = gp.fft.fft(product)
        wanted = (3 * values + 1).astype("f4") @ self.weights
        assert (product.get() == wanted).all()
        assert np.abs(spectrum.get() - np.fft.fft(wanted)).max() < 0.1
        assert int(scaled.sum()) == 3 * values.sum()

    def scaled(self, x):
        y = gp.empty_like(x)
        self.kernel((len(x),), (64,), (x, y, 3))
        return y

    def finish(self):
        gp.synchronize()
        assert self.resident.get().tobytes() == self.weights.tobytes()


class InPlace:
    """Sums that are updated in place: a small one, and parts of one that is too large to be copied every time."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.small, self.large, self.wanted = gp.zeros(50_000, "i8"), gp.zeros((2, LARGE), "i4"), 0
        self.step()

    def step(self):
        for amount in self.rng.integers(0, 100, 5).tolist():
            self.small += amount
            self.large[0] += amount
            self.large[1] = self.large[0] - self.large[1] + self.large[1]
            self.wanted += amount
        assert (self.small.get() == self.wanted).all()
        assert (self.large.min().item(), self.large.max().item()) == (self.wanted, self.wanted)

    finish = step


class MayLoseUpdates:
    """For when the worker itself is killed: a sum in place may then be lost, but is never wrong."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.total, self.wanted = gp.zeros(50_000, "i8"), 0

    def step(self):
        for amount in self.rng.integers(0, 100, 5).tolist():
            self.total += amount
            self.wanted += amount
        try:
            assert (self.total.get() == self.wanted).all()
        except gp.DeviceLost:
            self.total[...] = self.wanted

    finish = step


class Scatters:
    """Counts that are added to and swapped through index arrays."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.wanted = np.zeros(4000, "i4")
        self.counts = gp.asarray(self.wanted)
        self.step()

    def step(self):
        for _ in range(3):
            places, order = self.rng.integers(0, 4000, 9000), self.rng.permutation(4000)
            for xp, counts in ((np, self.wanted), (gp, self.counts)):
                xp.add.at(counts, xp.asarray(places), 1)
                counts[xp.asarray(order)] = counts.copy()
        assert (self.counts.get() == self.wanted).all()

    finish = step


class LibraryCalls:
    """Calls that work in place on temporaries of their own, and update nothing of the user's."""

    def __init__(self, seed):
        self.matrix = np.random.default_rng(seed).normal(size=(96, 96)) + 30 * np.eye(96)
        self.resident = gp.asarray(self.matrix)
        self.step()

    def step(self):
        for call in (
            lambda xp, m: xp.linalg.inv(m),
            lambda xp, m: xp.linalg.slogdet(m)[1],
            lambda xp, m: xp.linalg.cholesky(m @ m.T),
            lambda xp, m: xp.linalg.eigvalsh(m + m.T),
            lambda xp, m: xp.fft.irfft2(xp.fft.rfft2(m)),
            lambda xp, m: xp.pad(m, 3, "reflect"),
            lambda xp, m: xp.bincount((m > 0).ravel().astype("i4")),
        ):
            np.testing.assert_allclose(call(gp, self.resident).get(), call(np, self.matrix), atol=1e-9)

    finish = step


class OwnKernels:
    """A custom kernel that updates an array in place, and counts its launches in a variable."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.kernel = gp.RawKernel(BUMP, "bump")
        self.total, self.count, self.wanted, self.launches = gp.zeros(4096, "i8"), gp.zeros((), "i8"), 0, 0
        self.step()

    def step(self):
        for amount in self.rng.integers(0, 100, 5).tolist():
            self.kernel((64,), (64,), (self.total, self.count, amount))
            self.wanted += amount
            self.launches += 1
        assert (self.total.get() == self.wanted).all()
        assert self.count.item() == self.launches

    finish = step


def work(kind, seed):
    """For `Site.spawn`. It prints a line when it is at work, and another once its input has told it to stop."""
    import bystanders  # noqa: PLC0415

    worker = getattr(bystanders, kind)(seed)
    print("working")
    while not bystanders.told_to_stop():
        worker.step()
    worker.finish()
    print("done")
