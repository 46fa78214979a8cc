"""A module's __device__ and __constant__ variables are its client's."""

import ctypes
import sys

import pytest

import gpupool as gp
from bystanders import FAULT
from support import BACKEND, count

COUNTER = 'extern "C" __global__ void next(int* out) { out[0] = ++calls; }'
DECLARATIONS = {
    "plain": "__device__ int calls = 0;",
    "static": "static __device__ int calls;",
    "from a macro": "#define STATE(name) __dev##ice__ int name\nSTATE(calls);",
    "in a namespace": "namespace inner { __device__ int calls; }\nusing inner::calls;",
    "in a function": "inline __device__ int& counter() { static int value; return value; }\n#define calls counter()",
    "in a template": "template <class T> __device__ T counter;\n#define calls counter<int>",
    "behind a pointer": "__device__ int pool[4];\n__device__ int* place = pool + 2;\n#define calls (*place)",
}
PLAIN = DECLARATIONS["plain"] + COUNTER

# The block that finishes last adds up the parts.
ONE_PASS_SUM = """__device__ unsigned finished = 0;
extern "C" __global__ void total(const int* x, volatile int* parts, int* out) {
  int sum = 0;
  for (int i = 0; i < 256; ++i) sum += x[blockIdx.x * 256 + i];
  parts[blockIdx.x] = sum;
  __threadfence();
  if (atomicAdd(&finished, 1u) != gridDim.x - 1) return;
  finished = 0;
  *out = 0;
  for (int i = 0; i < gridDim.x; ++i) *out += parts[i];
}"""

ACCOUNT = """__constant__ float rates[3] = {1, 2, 3};
__device__ float balance = 10;
__device__ float* where;
extern "C" __global__ void point() { where = &balance; }
extern "C" __global__ void pay(int which) { *where += rates[which]; }
template <int kTimes> __global__ void look(float* out) { *out = kTimes * balance; }"""


def launch(kernel):
    out = gp.empty(1, "i4")
    kernel((1,), (1,), (out,))
    return out.item()


def count_to_three(source):
    out = gp.empty(1, "i4")
    for _ in range(3):
        gp.RawKernel(source, "next")((1,), (1,), (out,))
    print(out.item())


def fault(source):
    x = gp.zeros(1, "i4")
    gp.RawKernel(source, "stray")((1,), (1,), (x, 0))
    try:
        x.get()
    except gp.KernelFault:
        print("faulted")


@pytest.mark.parametrize("form", DECLARATIONS)
def test_each_client_counts_for_itself_and_through_a_neighbours_fault(site, form):
    site.start_daemon()
    source = f"{DECLARATIONS[form]}\n{COUNTER}"
    kernel = gp.RawKernel(source, "next")
    assert launch(kernel) == 1
    assert [site.run(count_to_three, source)[0] for _ in range(2)] == ["3\n"] * 2
    assert launch(kernel) == 2
    assert site.run(fault, FAULT)[0] == "faulted\n"
    assert launch(kernel) == 3


def test_processes_that_run_a_one_pass_sum_at_once_are_all_right(site):
    def add_up(source, seed, rounds):
        kernel, x, parts = gp.RawKernel(source, "total"), gp.full(512 * 256, seed, "i4"), gp.empty(512, "i4")
        kernel.compile()
        print("ready")
        sys.stdin.readline()
        sums = gp.zeros(rounds, "i4")
        for i in range(rounds):
            kernel((512,), (1,), (x, parts, sums[i:]))
        print(set(sums.tolist()))

    site.start_daemon()
    rounds = 3000 if BACKEND == "cuda" else count(1000, 200)
    clients = [site.spawn(add_up, ONE_PASS_SUM, seed, rounds) for seed in (1, 2, 3)]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        print(file=client.stdin, flush=True)
    assert [client.communicate()[0] for client in clients] == [f"{{{512 * 256 * seed}}}\n" for seed in (1, 2, 3)]


def test_a_modules_kernels_and_get_global_see_the_same_variables(site):
    def look(times=1):
        out = gp.empty(1, "f4")
        module.get_function(f"look<{times}>")((1,), (1,), (out,))
        return out.item()

    site.start_daemon()
    module = gp.RawModule(code=ACCOUNT, name_expressions=["look<1>", "look<2>"])
    rates = gp.ndarray(3, "f4", module.get_global("rates"))
    balance = gp.ndarray((), "f4", memptr=module.get_global("balance"))
    assert (rates.tolist(), balance.item()) == ([1, 2, 3], 10)
    module.get_function("point")((1,), (1,), ())
    pay = module.get_function("pay")
    pay((1,), (1,), (2,))
    assert (look(), look(2), balance.item()) == (13, 26, 13)
    rates *= 10
    balance -= 13
    pay((1,), (1,), (1,))
    gp.synchronize()
    site.kill_worker()
    pay((1,), (1,), (0,))
    assert look() == 30

    pointer, value = module.get_global("balance"), ctypes.c_float(2.5)
    pointer.copy_from_host(ctypes.addressof(value), 4)
    pay((1,), (1,), (0,))
    pointer.copy_to_host(ctypes.addressof(value), 4)
    assert value.value == 12.5
    pointer.memset(0, 4)
    assert look() == 0
    with pytest.raises(ValueError, match="8 bytes from byte 0 do not fit an allocation of 4"):
        gp.ndarray(2, "f4", pointer)
    with pytest.raises(ValueError, match=r"the module has no variable 'rate'; it has .*rates"):
        module.get_global("rate")


def test_a_table_of_functions_still_works_in_a_new_worker(site):
    source = """__device__ int one() { return 1; }
    __device__ int two() { return 2; }
    __device__ int (*table[2])() = {one, two};
    __device__ int turn;
    extern "C" __global__ void next(int* out) { *out = table[turn++ % 2](); }"""
    site.start_daemon()
    kernel = gp.RawKernel(source, "next")
    assert launch(kernel) == 1
    site.kill_worker()
    assert [launch(kernel), launch(kernel)] == [2, 1]


def test_a_forked_child_goes_on_from_its_parents_values_by_itself(site):
    def program(source):
        from peers import Child  # noqa: PLC0415

        def launch():
            out = gp.empty(1, "i4")
            kernel((1,), (1,), (out,))
            return out.item()

        kernel = gp.RawKernel(source, "next")
        launch()
        child = Child(lambda: [launch(), launch()])
        print([launch() for _ in range(4)], child.result(), launch())

    site.start_daemon()
    assert site.run(program, f"{DECLARATIONS['behind a pointer']}\n{COUNTER}")[0] == "[2, 3, 4, 5] [2, 3] 6\n"


def test_after_its_own_fault_has_been_reported_a_module_goes_on(site):
    site.start_daemon()
    module = gp.RawModule(code=PLAIN + FAULT)
    assert launch(module.get_function("next")) == 1
    module.get_function("stray")((1,), (1,), (gp.empty(1, "i4"), 0))
    with pytest.raises(gp.KernelFault):
        launch(module.get_function("next"))
    assert launch(module.get_function("next")) == 2


def test_variables_that_were_lost_with_a_worker_raise_once(site):
    site.start_daemon("--no-export")
    kernel = gp.RawKernel(PLAIN, "next")
    assert launch(kernel) == 1
    site.kill_worker()
    with pytest.raises(gp.DeviceLost):
        launch(kernel)
    assert launch(kernel) == 1


def test_kernels_without_variables_stay_shared(site):
    def hold(source):
        gp.RawKernel(source, "greet")((1,), (1,), (gp.zeros(1, "f8"),))
        gp.synchronize()
        print("loaded")
        sys.stdin.read()

    source = """#include <cuda_fp16.h>
    extern "C" __global__ void greet(double* x) { if (sin(*x) > 2) printf("never %f", *x); }"""
    site.start_daemon("--without", "general")  # so that each kernel is loaded before its job runs
    site.spawn(hold, source).stdout.readline()
    loaded = site.device()["kernels"]
    site.spawn(hold, source).stdout.readline()
    assert site.device()["kernels"] == loaded


@pytest.mark.gpu
def test_ptx_has_variables_too(site):
    ptx = """.version 7.0
    .target sm_70
    .address_size 64
    .global .align 4 .u32 calls = 10;
    .visible .entry next(.param .u64 out) {
      .reg .b32 %r<2>;
      .reg .b64 %rd<2>;
      ld.param.u64 %rd1, [out];
      atom.global.add.u32 %r1, [calls], 1;
      st.global.u32 [%rd1], %r1;
      ret;
    }"""
    site.start_daemon()
    (site.directory / "next.ptx").write_text(ptx)
    module = gp.RawModule(path=site.directory / "next.ptx")
    calls = gp.ndarray((), "i4", module.get_global("calls"))
    assert launch(module.get_function("next")) == 10
    site.kill_worker()
    assert (launch(module.get_function("next")), calls.item()) == (11, 12)
