"""A source that would take the compiler for ever, or all the memory, fails alone."""

import pytest

import gpupool as gp
from support import SANITIZED

# It expands to 2**40 terms.
ENDLESS = "#define A0 1 +\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
ENDLESS += "#define SAME(x) x\n__global__ void k(int* x) { *x = SAME(A40) 1; }"


def fails_alone(match):
    kept = gp.ones(1, "i4")
    with pytest.raises(gp.CompileError, match=match):
        gp.RawKernel(ENDLESS, "k").compile()
    assert (kept + 1).tolist() == [2]


def test_a_compile_has_a_time_limit(site):
    site.start_daemon("--compile-timeout", "0.25")
    fails_alone("the compiler took more than 250 ms")


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's shadow memory counts as taken already")
def test_a_compile_has_a_memory_limit(site):
    site.start_daemon("--compile-memory", "256MiB")
    fails_alone("memory")
    x = gp.zeros(1, "i4")
    gp.RawKernel("__global__ void k(int* x) { *x = 7; }", "k")((1,), (1,), (x,))
    assert x.tolist() == [7]


@pytest.mark.parametrize("padding", ["", "x", "xx"])  # so that the cut falls inside a character
def test_a_long_log_is_cut_to_its_start(site, padding):
    site.start_daemon()
    source = f"#error first{padding} {'€' * 40_000} last\n__global__ void k() {{}}"
    with pytest.raises(gp.CompileError, match="first") as caught:
        gp.RawKernel(source, "k").compile()
    assert len(str(caught.value).encode()) < 65 * 1024
