"""RawModule, ElementwiseKernel and ReductionKernel."""

import pickle

import numpy as np
import pytest

import gpupool as gp
from arrays import Scattered, assert_near, assert_same, random, scatter, wide

squared_difference = gp.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "squared_difference")
length = gp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "length")


@pytest.mark.parametrize("dtype", ["int16", "float16", "float64", "complex64"])
def test_a_placeholder_takes_the_arrays_dtype(dtype, rng):
    x, y = (rng.integers(-9, 9, shape).astype(dtype) for shape in ((3, 1, 50), (4, 1)))
    assert_same(squared_difference(scatter(rng, x), scatter(rng, y)), (x - y) ** 2)
    assert_same(squared_difference(gp.asarray(x), 2), (x - 2) ** 2)


def test_outputs_may_be_given_strided_updated_or_overlapping(rng):
    x, y = random(rng, (2, 6, 70), "f8")
    out = Scattered(rng, y)
    assert gp.ElementwiseKernel("float64 x", "float64 y", "y += x")(x, out.view) is out.view
    assert_same(out.written(), x + y)
    a = gp.arange(5000.0)
    squared_difference(a[::-1], 0, a)
    assert_same(a, np.arange(5000.0)[::-1] ** 2)
    assert squared_difference(gp.empty((0, 3)), 1).shape == (0, 3)
    assert squared_difference(5, 2).item() == 9


def test_raw_arrays_indices_and_the_other_settings(rng):
    x = random(rng, (4, 5), "f4")
    reverse = gp.ElementwiseKernel("raw T x", "raw T y", "y[i] = x[_ind.size() - 1 - i]", "reverse")
    assert_same(reverse(scatter(rng, x), gp.empty(20, "f4"), size=20), x.ravel()[::-1])
    coordinates = gp.ElementwiseKernel(
        "raw X x, int32 step",
        "int64 row, X right",
        "row = twice(_ind.get()[0]) + start; ptrdiff_t at[] = {_ind.get()[0], x.shape()[1] - 1}; right = x[at]",
        reduce_dims=False,
        preamble="__device__ int twice(int n) { return FACTOR * n; }",
        loop_prep="int start = step",
        options=("-DFACTOR=2",),
    )
    rows, right = coordinates(scatter(rng, x), 1, gp.empty((4, 2), "i8"), gp.empty((4, 2), "f4"))
    assert_same(rows, np.repeat(2 * np.arange(4)[:, None] + 1, 2, 1))
    assert_same(right, x[:, [-1, -1]])


def test_complex_numbers_mix_with_others(rng):
    z = random(rng, 50, "c8")
    kernel = gp.ElementwiseKernel(
        "complex64 z", "complex64 w, float32 r", "w = 2 * conj(z) + 0.5; r = abs(z) + z.real()"
    )
    w, r = kernel(z)
    assert_near(w, 2 * np.conj(wide(z)) + 0.5, "c8")
    assert_near(r, abs(wide(z)) + z.real, "f4")


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((), None),
        ((7, 9), None),
        ((7, 9), 0),
        ((3, 4, 5), (0, -1)),
        ((40_000,), 0),
        ((9000, 3), 0),
        ((2, 0), 1),
        ((0, 2), 1),
    ],
)
def test_reductions(shape, axis, rng):
    x = random(rng, shape, "f8")
    for keepdims in (False, True):
        assert_near(
            length(scatter(rng, x), axis=axis, keepdims=keepdims), np.sqrt((x * x).sum(axis, keepdims=keepdims)), "f8"
        )


def test_a_reduction_with_a_struct_several_inputs_and_out(rng):
    x, weights = random(rng, (3, 20_000), "f4"), rng.random(20_000, "f4")
    means = gp.ReductionKernel(
        "T x, T w, T shift",
        "float64 weighted, float64 plain",
        "Sums(x * w + shift, x)",
        "Sums(a.first + b.first, a.second + b.second)",
        "weighted = a.first; plain = a.second / (_in_ind.size() / _out_ind.size())",
        None,
        "means",
        "Sums",
        preamble="struct Sums { double first, second;"
        " __device__ Sums(double a = 0, double b = 0) : first(a), second(b) {} };",
    )
    weighted, plain = means(x, weights, 1, axis=1)
    np.testing.assert_allclose(weighted.get(), (wide(x) * weights + 1).sum(1), rtol=1e-6)
    np.testing.assert_allclose(plain.get(), wide(x).mean(1), rtol=1e-9)
    out = Scattered(rng, np.zeros(3, "f4"))
    assert length(x, axis=1, out=out.view) is out.view
    assert_near(out.written(), np.linalg.norm(wide(x), axis=1), "f4")
    with pytest.raises(ValueError, match="no identity"):
        means(x[:, :0], weights[:0], 1, axis=1)


def test_kernels_can_be_pickled():
    length(gp.ones(4))
    assert pickle.loads(pickle.dumps(length))(gp.ones(4)).item() == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: squared_difference(gp.ones(2, "f4"), gp.ones(2)),
            TypeError,
            "y is an array of float64, but its type is float32",
        ),
        (lambda: squared_difference(gp.ones(2, "i4"), 0.5), TypeError, "y is a number of float64"),
        (lambda: squared_difference(gp.ones(2)), TypeError, "takes 2 or 3 arguments"),
        (lambda: squared_difference(gp.ones(2), gp.ones(3)), ValueError, "broadcast"),
        (lambda: squared_difference(gp.ones(2), 1, gp.ones(1)), ValueError, "must be writable with shape"),
        (lambda: squared_difference(gp.ones(2), 1, np.ones(2)), TypeError, "must be a gpupool array"),
        (lambda: squared_difference(gp.ones(2), 1, size=2), ValueError, "size must be given if"),
        (lambda: gp.ElementwiseKernel("T x", "U y", "y = x")(1), TypeError, "no argument decides the type of y"),
        (lambda: gp.ElementwiseKernel("x", "T y", "y = x"), ValueError, "'x' is not a parameter"),
        (lambda: gp.ElementwiseKernel("T x", "T y", "y = nothing")(1), gp.CompileError, "nothing"),
        (lambda: gp.RawKernel("", "k", enable_cooperative_groups=True), gp.UnsupportedError, "cooperative"),
        (lambda: gp.RawModule(code="nonsense").compile(), gp.CompileError, "nonsense"),
        (lambda: gp.RawModule(code="").get_function("absent"), gp.CompileError, "absent"),
        (lambda: gp.RawModule(code="").get_global("table"), ValueError, "no variable 'table'; it has none"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_module_has_templates_and_plain_kernels():
    module = gp.RawModule(
        code="""
        __device__ const int kOne = 1;  // __device__ int not_a_variable;
        __device__ int one() { return kOne; }
        template <class T, int kBy> __global__ void scale(T* x) { x[threadIdx.x] *= kBy; }
        extern "C" __global__ void bump(int* x) { x[threadIdx.x] += one(); }""",
        options=("--std=c++14",),
        name_expressions=["scale<int, 3>", "scale<double, 2>"],
    )
    a, b = gp.arange(3, dtype="i4"), gp.ones(3)
    for name, array in [("scale<int, 3>", a), ("bump", a), ("scale<double, 2>", b)]:
        module.get_function(name)((1,), (3,), (array,))
    assert (a.tolist(), b.tolist()) == ([1, 4, 7], [2, 2, 2])


@pytest.mark.parametrize("order", "CF")
def test_a_raw_argument_keeps_its_shape(order):
    kernel = gp.ElementwiseKernel(
        "raw T x",
        "T by_index, T by_number, T shape",
        """const ptrdiff_t index[] = {i % 2, i / 2};
        by_index = x[index], by_number = x[i], shape = 100 * x.ndim + 10 * x.shape()[0] + x.shape()[1]""",
    )
    x = gp.asarray(gp.arange(6).reshape(2, 3), order=order)
    results = kernel(x, *(gp.empty(6, x.dtype) for _ in range(3)))
    assert [each.tolist() for each in results] == [[0, 3, 1, 4, 2, 5], list(range(6)), [223] * 6]


def test_half_and_complex_headers():
    kernel = gp.RawKernel(
        """
        #include <cuComplex.h>
        #include <cuda_fp16.h>
        #include <cupy/complex.cuh>
        __global__ void k(__half* h, cuFloatComplex* c, complex<double>* z, complex<double> by) {
          *h = __hadd(*h, __float2half(1.5f));
          *c = cuCmulf(*c, make_cuFloatComplex(0, 1));
          *z *= by;
        }""",
        "k",
    )
    arrays = [gp.ones(1, dtype) for dtype in ("f2", "c8", "c16")]
    kernel(1, 1, (*arrays, 2 + 3j))
    assert [a.item() for a in arrays] == [2.5, 1j, 2 + 3j]


@pytest.mark.gpu
def test_cub():
    source = """
    #include <cub/block/block_reduce.cuh>
    __global__ void total(const int* x, int* out) {
      __shared__ cub::BlockReduce<int, 128>::TempStorage storage;
      const int sum = cub::BlockReduce<int, 128>(storage).Sum(x[threadIdx.x]);
      if (threadIdx.x == 0) *out = sum;
    }"""
    out = gp.zeros((), "i4")
    gp.RawKernel(source, "total")(1, 128, (gp.arange(128, dtype="i4"), out))
    assert out == 127 * 64


def test_a_repeated_call_takes_its_own_arrays_numbers_and_overlaps():
    shift = gp.ElementwiseKernel("T x, T by", "T y", "y = x + by")
    base, values = gp.arange(4000), np.arange(4000)
    # Equal layouts, first far apart in the buffer and then overlapping.
    for source, target, by in [(0, 2000, 1), (5, 2005, 2), (0, 1, 3), (7, 8, 4), (9, 9, 5), (0, 2000, 6)] * 2:
        shift(base[source : source + 1500], by, base[target : target + 1500])
        values[target : target + 1500] = values[source : source + 1500] + by
    assert_same(base, values)
    small = gp.zeros(2, "i1")
    assert [shift(small, by).tolist() for by in (1, 2, True, np.int8(3))] == [[1, 1], [2, 2], [1, 1], [3, 3]]
    with pytest.raises(OverflowError):
        shift(small, 300)
    with pytest.raises(TypeError, match="by is a number of float64"):
        shift(small, 1.5)


def test_repeated_reductions_differ_by_their_options_and_stay_picklable():
    x = gp.ones((4, 9), "f4")
    for _ in range(2):
        assert [length(x, axis=axis).shape for axis in (None, 0, 1, [0, 1], ())] == [(), (9,), (4,), (), (4, 9)]
        assert length(x, axis=1, keepdims=True).tolist() == [[3]] * 4
    assert [length(gp.ones(n * n)).item() for n in range(1, 300)] == list(range(1, 300))  # more than are kept
    assert pickle.loads(pickle.dumps(length))(x).item() == 6
