"""On a GPU, the general kernels run a job at once, and give the bits that the job's own kernel gives."""

import itertools
import time

import numpy as np
import pytest

import gpupool as gp
from arrays import DTYPES, bits_of, random
from support import SLOW_KERNEL, eventually

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore")]

EDGES = [0.0, -0.0, 1, -1, 0.5, 3, 1e-40, 1e30, np.inf, -np.inf, np.nan]
# The daemon's own functions are among these.
NAMES = [*dir(np), "erf", "erfc", "lgamma", "rsqrt", "squared_distance", "multiply_add"]
NAMES += ["sigmoid", "silu", "gelu", "hardsigmoid", "hardswish"]


def sample(rng, dtype):
    return gp.asarray(rng.permutation(np.concatenate([np.tile(EDGES, 30).astype(dtype), random(rng, 700, dtype)])))


def elementwise_results(rng):
    for dtype in DTYPES:
        a, b = sample(rng, dtype), sample(rng, dtype)
        for name, arity in itertools.product(NAMES, (1, 2, 3)):
            try:
                yield (name, dtype), gp._core.apply(name, (a, b, a)[:arity])
            except (TypeError, ValueError, gp.UnsupportedError):
                continue  # the daemon has no such function for these inputs
        yield from ((("cast", dtype, to), a.astype(to)) for to in DTYPES)
        yield ("where", dtype), gp.where(sample(rng, "bool"), a, 1)
    cube = gp.asarray(random(rng, (70, 50, 40), "f4"))
    yield "broadcast", cube[::2, ::-1] / sample(rng, "i2")[:40]
    yield "transposed", cube.T.copy()
    yield "many axes", 2 ** cube.reshape(7, 10, 5, 10, 4, 10).transpose(5, 3, 1, 0, 2, 4)[1:, 1:, 1:, 1:, 1:]


def reduction_results(rng):
    # One part, several parts in vectors, several parts along a line, and several parts across lines.
    layouts = [((9, 77), 1), ((2**18,), 0), ((100_001,), 0), ((30_000, 3), 0)]
    for dtype, (shape, axis) in itertools.product(["u1", "i8", "f2", "f4", "c16"], layouts):
        a = gp.asarray(random(rng, shape, dtype))
        for name in ("sum", "max", "argmax", "argmin", "any"):
            yield (name, dtype, shape), getattr(a, name)(axis)
    near_one = gp.asarray(1 + rng.standard_normal(2**17, "f4") / 1000)
    yield "prod", near_one.prod()
    yield "logaddexp", gp.logaddexp.reduce(near_one)
    yield "NaN", sample(rng, "f4").argmax()


def all_results():
    rng = np.random.default_rng(0)
    results = dict(itertools.chain(elementwise_results(rng), reduction_results(rng)))
    return {case: bits_of(result.get()) for case, result in results.items()}


@pytest.mark.timeout(900)
def test_they_run_beside_a_long_kernel_and_give_the_same_bits(site):
    def hog(source):
        kernel, x = gp.RawKernel(source, "slow"), gp.zeros(1, "i4")
        kernel((1,), (1,), (x, 50_000))
        time.sleep(0.5)
        print(flush=True)
        gp.synchronize()

    site.start_daemon("--without", "fusion", "--no-warm", "--drain-timeout", "0")
    site.wait_for_general_kernels()
    process = site.spawn(hog, SLOW_KERNEL)
    process.stdout.readline()
    loaded = site.device()["kernels"]
    general = all_results()
    assert (process.poll(), site.device()["kernels"]) == (None, loaded)
    site.tool("stop")

    site.start_daemon("--without", "fusion,general")
    own = all_results()
    assert len(own) > 1000
    assert [case for case in own if own[case] != general[case]] == []


def test_a_jobs_own_kernel_takes_over_though_others_always_have_long_jobs(site):
    def busy(source):
        kernel, x = gp.RawKernel(source, "slow"), gp.zeros(1, "i4")
        for launches in range(600):
            kernel((1,), (1,), (x, 100))
            if launches == 1:
                print(flush=True)
            gp.synchronize()

    site.start_daemon("--no-warm", "--without", "direct", "--drain-timeout", "0")
    site.wait_for_general_kernels()
    others = [site.spawn(busy, SLOW_KERNEL) for _ in range(3)]
    for other in others:
        other.stdout.readline()
    loaded = site.device()["kernels"]
    assert gp.cbrt(gp.asarray([8.0])).tolist() == [2]
    eventually(lambda: site.device()["kernels"] > loaded, deadline=30)
    assert gp.cbrt(gp.asarray([27.0])).tolist() == [3]
