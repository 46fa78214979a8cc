// The C and C++ APIs, through the shared library and a real daemon, on whichever backend is under test.

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <gpupool/gpupool.hpp>
#include <numbers>
#include <numeric>
#include <random>
#include <thread>

#include "tests/common/expect_error.hpp"
#include "tests/common/processes.hpp"
#include "tests/conformance/fixture.hpp"

extern "C" gpupool_status double_in_c(const char* socket, const char* backend, float* values);

namespace gpupool {
namespace {

using namespace std::chrono_literals;
using gp::test::throws;
using Complex = std::complex<double>;

constexpr const char* kSlow = R"(
  #ifndef __CUDACC_RTC__
  #include <unistd.h>
  #endif
  __global__ void slow(int* x) {
  #ifdef __CUDACC_RTC__
    for (long long start = clock64(); clock64() - start < 2000000000;) {}
  #else
    for (int i = 0; i < 10; ++i) usleep(100000);
  #endif
    *x = 1;
  })";

class Api : public Connected {
 protected:
  // The smallest ring, so that it wraps and fills all the time.
  static void SetUpTestSuite() {
    daemon = std::make_unique<gp::test::Daemon>(std::vector<std::string>{"--ring-size", "16KiB"});
  }

  Array counting(const Shape& shape) const {
    std::vector<int32_t> values(Array::empty(GPUPOOL_BOOL, shape, client_).size());
    std::iota(values.begin(), values.end(), 0);
    return Array::from(values, shape, client_);
  }

  std::vector<Complex> noise(size_t count) {
    std::vector<Complex> values(count);
    for (Complex& value : values) value = {normal_(random_), normal_(random_)};
    return values;
  }

  std::normal_distribution<double> normal_;
};

void expect_near(const Array& got, const std::vector<Complex>& want, double tolerance) {
  const auto values = got.astype(GPUPOOL_COMPLEX128).get<Complex>();
  ASSERT_EQ(values.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i) ASSERT_LT(std::abs(values[i] - want[i]), tolerance) << "at " << i;
}

TEST_F(Api, PlainC) {
  std::array values{1.F, 2.F, 3.F, 4.F};
  ASSERT_EQ(double_in_c(daemon->socket().c_str(), gp::test::backend().c_str(), values.data()), GPUPOOL_OK)
      << gpupool_last_error();
  EXPECT_EQ(values, (std::array{2.F, 4.F, 6.F, 8.F}));
}

TEST_F(Api, ViewsAndArithmetic) {
  const Array a = counting({2, 3});
  EXPECT_EQ(client_.backend(), gp::test::backend());
  EXPECT_EQ((10 * a.transpose() + a.slice(1, 2, 1).reshape({2})).get<int32_t>(), (std::vector{2, 35, 12, 45, 22, 55}));
  EXPECT_EQ((-a / 2).slice(-1, 2, 2, -2).get<double>(), (std::vector{-1.0, 0.0, -2.5, -1.5}));
  a.slice(1, 0, 2, 2).upload(std::vector{7, 8, 9, 10}) += 1;
  EXPECT_EQ(a.get<int32_t>(), (std::vector{8, 1, 9, 10, 4, 11}));
}

TEST_F(Api, FftMatchesItsDefinition) {
  constexpr int kRows = 6;
  constexpr int kColumns = 37;
  const auto x = noise(size_t{kRows} * kColumns);
  std::vector<Complex> want(x.size());
  for (int out = 0; out < kRows * kColumns; ++out) {
    for (int in = 0; in < kRows * kColumns; ++in) {
      const int turns = out / kColumns * (in / kColumns) * kColumns + out % kColumns * (in % kColumns) * kRows;
      want[out] += x[in] * std::polar(1.0, -2 * std::numbers::pi * turns / (kRows * kColumns));
    }
  }
  const Array a = Array::from(x, {kRows, kColumns}, client_);
  expect_near(fftn(a), want, 1e-10);
  expect_near(fftn(a.astype(GPUPOOL_COMPLEX64)), want, 1e-4);
  expect_near(ifftn(fftn(a, {.axes = {0}, .norm = GPUPOOL_NORM_ORTHO}), {.axes = {0}, .norm = GPUPOOL_NORM_ORTHO}), x,
              1e-12);
  const Array real = a.astype(GPUPOOL_FLOAT64);
  expect_near(irfftn(rfftn(real), {.lengths = {kRows, kColumns}}), real.astype(GPUPOOL_COMPLEX128).get<Complex>(),
              1e-12);
}

TEST_F(Api, BlasMatchesItsDefinition) {
  const auto a = noise(15);  // 5 x 3
  const auto b = noise(20);  // 5 x 4
  auto c = noise(12);
  const Array left = Array::from(a, {5, 3}, client_);
  const Array right = Array::from(b, {5, 4}, client_);
  const Array out = Array::from(c, {3, 4}, client_);
  gemm({0, 2}, left, right, 3, out, GPUPOOL_CONJUGATE_TRANSPOSED);
  for (size_t i = 0; i < c.size(); ++i) {
    c[i] *= 3;
    for (size_t k = 0; k < 5; ++k) c[i] += Complex(0, 2) * std::conj(a[k * 3 + i / 4]) * b[k * 4 + i % 4];
  }
  expect_near(out, c, 1e-12);

  const Array x = Array::from(std::vector{3.F, 4.F}, {2}, client_);
  const Array y = x.copy();
  gemv(1, counting({2, 2}).astype(GPUPOOL_FLOAT32), x, -1, y);  // (1, 14)
  axpy(2, x, y);
  scal(0.5, y);
  expect_near(y, {3.5, 11}, 1e-6);
  expect_near(dot(x, y) + nrm2(x), {59.5}, 1e-5);
}

TEST_F(Api, KernelsTakeStructs) {
  struct Affine {
    int32_t scale, shift;
  };
  const Kernel kernel(
      "struct A { int m, b; }; __global__ void f(int* x, A a, size_t n) { x[threadIdx.x] = x[threadIdx.x] * a.m + a.b "
      "+ n; }",
      "f", {}, client_);
  const Array x = counting({3});
  kernel({.block = {3}}, x, Affine{10, 1}, 100);
  EXPECT_EQ(x.get<int32_t>(), (std::vector{101, 111, 121}));
}

TEST_F(Api, AFutureTimesOutAndThenCompletesWhileOthersGoOn) {
  const Client other(options());
  const Array theirs = Array::from(std::vector{5}, {}, other);
  const Array x = Array::full(GPUPOOL_INT32, {}, 0, client_);
  const HostBuffer<int32_t> host(2, client_);
  const Kernel slow(kSlow, "slow", {}, client_);
  theirs.wait();
  slow({}, x);
  const Future future = x.download_async(host, 1);
  EXPECT_FALSE(future.wait_for(10ms));
  EXPECT_EQ(theirs.get<int32_t>()[0], 5);
  EXPECT_FALSE(future.ready());
  EXPECT_TRUE(future.wait_for(120s));
  EXPECT_EQ(host[1], 1);
}

TEST_F(Api, HostMemoryFreedUnderAJobIsNotReusedBeforeIt) {
  const Array x = Array::empty(GPUPOOL_INT32, {1000}, client_);
  Kernel(kSlow, "slow", {}, client_)({}, x);
  {
    const HostBuffer<int32_t> source(1000, client_);
    std::ranges::fill(source, 7);
    x.upload_async(source);
  }
  const HostBuffer<int32_t> next(1000, client_);
  std::ranges::fill(next, 9);
  EXPECT_EQ(x.get<int32_t>(), std::vector(1000, 7));
}

// With no spinning, every wait goes through the sleep and wake protocol; the pauses let the worker sleep too.
TEST_F(Api, ThreadsShareAClientAndNoWakeUpIsLost) {
  Options sleepy = options();
  sleepy.spin = 0us;
  const Client shared(sleepy);
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int id = 0; id < 6; ++id) {
    threads.emplace_back([&, id] {
      Array total = Array::full(GPUPOOL_INT64, {3000}, id, shared);
      for (int round = 1; round <= 300; ++round) {
        for (int i = 0; i < 10; ++i) total = total + 1;
        ASSERT_EQ(total.get<int64_t>().back(), id + 10 * round);
        if (round % 50 == 0) std::this_thread::sleep_for(3ms);
      }
    });
  }
}

TEST_F(Api, MistakesAreNamedAndTheNextCallWorks) {
  const Array a = counting({2, 3});
  const Array foreign = Array::empty(GPUPOOL_INT32, {2, 3}, Client(options()));
  EXPECT_TRUE(throws("add: the arrays belong to different clients", [&] { a + foreign; }));
  EXPECT_TRUE(throws("a required pointer is null", [] { Array().wait(); }));
  EXPECT_TRUE(throws("empty: 99 is not a dtype", [&] { Array::empty(99, {1}, client_); }));
  EXPECT_TRUE(throws("the array is int32 but the host's elements are float32", [&] { a.get<float>(); }));
  EXPECT_TRUE(throws("the host memory has 4 bytes but (2, 3) of int32 has 24", [&] { a.upload(std::vector{1}); }));
  EXPECT_TRUE(throws("do not fit host memory of 24", [&] { a.download_async(HostBuffer<int32_t>(6, client_), 1); }));
  EXPECT_TRUE(throws("do not fit axis 1", [&] { a.slice(1, 1, 2, 2); }));
  EXPECT_TRUE(throws("no elementwise function named 'frob'", [&] { gpupool::apply("frob", {a}); }));
  EXPECT_TRUE(throws("add: takes 2 inputs but got 1", [&] { gpupool::apply("add", {a}); }));
  EXPECT_TRUE(throws("cannot pin", [&] { HostBuffer<int32_t>(SIZE_MAX, client_); }));
  EXPECT_TRUE(throws("there is no device 9", [] { Client({.socket = daemon->socket(), .device = 9}); }));
  const int64_t seven = 7;
  const int64_t four = 4;
  const gpupool_layout too_long{GPUPOOL_INT32, 1, &seven, &four, 0};
  gpupool_array* view = nullptr;
  EXPECT_EQ(gpupool_view(a.handle(), &too_long, &view), GPUPOOL_INVALID_VALUE);
  EXPECT_EQ((a + a).get<int32_t>().back(), 10);
}

using Integers = std::vector<int64_t>;

template <class Select>
constexpr bool kCanBeAssigned = requires(Select select, Array x) { select(x) = x; };
template <class Select>
constexpr bool kCanBeUpdated =
    requires(Select select, Array x) { select(x) += 1; } || requires(Select select, Array x) { select(x) -= 1; } ||
    requires(Select select, Array x) { select(x) *= 2; } || requires(Select select, Array x) { select(x) /= 2; };

TEST_F(Api, AnAssignmentToASelectionWritesOrDoesNotCompile) {
  const auto variable = [](Array& x) -> Array& { return x; };
  const auto element = [](Array& x) -> decltype(auto) { return x[0]; };
  const auto sliced = [](Array& x) -> decltype(auto) { return x.slice(0, 0, 1); };
  const auto masked = [](Array& x) -> decltype(auto) { return x[x > 2]; };
  const auto mixed = [](Array& x) -> decltype(auto) { return x[{kEllipsis, x > 2}]; };
  static_assert(kCanBeAssigned<decltype(variable)> && kCanBeUpdated<decltype(variable)>);
  static_assert(!kCanBeAssigned<decltype(element)> && !kCanBeAssigned<decltype(sliced)>);
  static_assert(!kCanBeAssigned<decltype(masked)> && !kCanBeUpdated<decltype(masked)>);
  static_assert(!kCanBeAssigned<decltype(mixed)> && !kCanBeUpdated<decltype(mixed)>);

  const Array x = counting({5});
  x[0] += 10;
  x[{kEllipsis, Slice{.start = 3}}] *= 2;
  x.slice(0, 1, 1) -= 3;
  EXPECT_EQ(x.get<int32_t>(), (std::vector{10, -2, 2, 6, 8}));
  auto copy = x[x > 2];
  copy += 100;
  x.set({x > 2}, copy);
  x.set({0}, x[1]);
  EXPECT_EQ(x.get<int32_t>(), (std::vector{-2, -2, 2, 106, 108}));
}

TEST_F(Api, IndexingIsNumPys) {
  const Array a = range<int64_t>(12, 0, 1, client_).reshape({3, 4});
  const Array rows = Array::from(Integers{2, -3}, {2}, client_);
  EXPECT_EQ((a[{rows, Slice{.step = -2}}].get<int64_t>()), (Integers{11, 9, 3, 1}));
  EXPECT_EQ((a[{kEllipsis, kNewAxis, 0}].shape()), (Shape{3, 1}));
  EXPECT_EQ(a[(a % 5 == 0) & (a > 0)].get<int64_t>(), (Integers{5, 10}));
  a.set({a < 8}, 0).set({rows * 0, 1}, 7, "add");
  EXPECT_EQ(a[0].get<int64_t>(), (Integers{0, 14, 0, 0}));
  EXPECT_EQ(flatnonzero(a).get<int64_t>(), (Integers{1, 8, 9, 10, 11}));
  EXPECT_EQ(take(a[2], rows * 3, 0, GPUPOOL_CLIP).get<int64_t>(), (Integers{11, 8}));
  EXPECT_TRUE(throws("index 4 is out of bounds for axis 0 with size 3", [&] { a[rows * 2]; }));
}

TEST_F(Api, AnOutlierIsFoundAmongIntegers) {
  const auto outlier_of = [](const Array& values, int64_t least, int64_t greatest) {
    int is_found = 0;
    int64_t outlier = 0;
    detail::check(gpupool_find_outlier(values.handle(), least, greatest, &is_found, &outlier));
    return is_found != 0 ? std::optional(outlier) : std::nullopt;
  };
  const Array values = Array::from(Integers{4, -3, 9}, {3}, client_);
  EXPECT_EQ(outlier_of(values, -3, 9), std::nullopt);
  EXPECT_EQ(outlier_of(values, -3, 8), 9);
  EXPECT_EQ(outlier_of(values, -2, 9), -3);
  EXPECT_TRUE(throws("find_outlier: takes integers, not float64", [&] { outlier_of(values / 2, 0, 9); }));
}

TEST_F(Api, ReductionsScansAndSortsHaveNumPysDTypes) {
  const Array a = Array::from(std::vector<int8_t>{100, 100, -3, 7, 120, 7}, {2, 3}, client_);
  EXPECT_EQ(sum(a, {.axes = {-1}}).get<int64_t>(), (Integers{197, 134}));
  EXPECT_EQ(max(a, {.axes = {0}, .keep_axes = true}).shape(), (Shape{1, 3}));
  EXPECT_EQ(argmax(a).item<int>(), 4);
  EXPECT_EQ(mean(a, {.axes = {0}}).get<double>(), (std::vector{53.5, 110.0, 2.0}));
  EXPECT_EQ(var(a, {.axes = {0}}, 1)[2].item<double>(), 50);
  EXPECT_EQ(cumsum(a, 1)[0].get<int64_t>(), (Integers{100, 200, 197}));
  EXPECT_EQ(argsort(a, 1, true).get<int64_t>(), (Integers{0, 1, 2, 1, 0, 2}));
  EXPECT_TRUE(all(take_along_axis(a, argsort(a), 1) == sort(a)).item<bool>());
  EXPECT_EQ(searchsorted(sort(a[1]), a[0]).get<int64_t>(), (Integers{2, 2, 0}));
  const Array xp = Array::from(std::vector{0.0, 14.0, 110.0}, {3}, client_);
  EXPECT_EQ(interp(a[1], xp, xp * 2).get<double>(), (std::vector{14.0, 220.0, 14.0}));
  EXPECT_EQ(interp(a, xp, xp, a[1][0], a[0][2]).get<double>(), (std::vector{100.0, 100.0, 7.0, 7.0, -3.0, 7.0}));
  EXPECT_TRUE(throws("single values", [&] { interp(a, xp, xp, xp, xp); }));
  EXPECT_EQ(sum(concatenate({tril(a), where(a > 0, clip(a, 0, 9), 1)})).item<int>(), 227 + 42);
  EXPECT_TRUE(throws("subtract cannot reduce", [&] { gpupool::reduce("subtract", a); }));
}

TEST_F(Api, LinearAlgebraRandomNumbersAndConvolution) {
  Random random(gp::test::seed(), client_);
  const Array a = random.normal(GPUPOOL_FLOAT64, {4, 3});
  const auto distance = [](const Array& x, const Array& y) {
    return max(gpupool::apply("absolute", {x - y})).item<double>();
  };
  const auto [u, s, vh] = svd(a, false);
  EXPECT_LT(distance(matmul(u * s, vh), a), 1e-12);
  const auto [q, r] = qr(a);
  EXPECT_LT(distance(matmul(q, r), a), 1e-12);
  const Array gram = matmul(a.transpose(), a);
  EXPECT_LT(distance(eigh(gram)[0], sort(s * s)), 1e-11);
  EXPECT_LT(distance(det(gram), prod(s * s)), 1e-9);
  EXPECT_LT(distance(matmul(gram, solve(gram, s)), s), 1e-6);
  try {
    cholesky(-gram);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), GPUPOOL_LINALG_ERROR);
  }
  const Array dice = random.integers(1, 6, {1000});
  EXPECT_EQ(std::pair(min(dice).item<int>(), max(dice).item<int>()), std::pair(1, 6));
  const Array ones = Array::full(GPUPOOL_FLOAT32, {1, 1, 2, 2}, 1, client_);
  EXPECT_EQ(conv2d(ones, ones, {}, {.padding = {0, 1}}).get<float>(), (std::vector<float>{2, 4, 2}));
}

TEST_F(Api, ArraysPassBetweenClientsByValueOrAsMemory) {
  const Array a = counting({3});
  const Token value = a.send();
  const Token memory = a.share();
  const Client other(options());
  const Array same = Token(memory.bytes()).open(other);
  same.assign(7).wait();
  EXPECT_EQ(a.get<int32_t>(), (std::vector{7, 7, 7}));
  EXPECT_EQ(value.open(other).get<int32_t>(), (std::vector{0, 1, 2}));
  EXPECT_EQ(value.bytes().size(), 64 + 16);
  EXPECT_TRUE(throws("opened already", [&] { value.open(other).wait(); }));
  EXPECT_TRUE(throws("open: these 5 bytes are not a token", [&] { Token("hello").open(other); }));

  const Token unwanted = counting({3}).send();
  unwanted.release(other);
  EXPECT_TRUE(throws("has been opened already", [&] { unwanted.open(other).wait(); }));
}

#ifndef _WIN32
TEST_F(Api, AForkedChildReconnectsAndHasItsOwnHostMemory) {
  const HostBuffer<int32_t> host(4, client_);
  const Array inherited = counting({4});
  inherited.download_async(host).wait();
  const pid_t child = fork();
  if (child == 0) {
    const bool right = host[3] == 3 && inherited.get<int32_t>()[2] == 2 && counting({5}).get<int32_t>()[4] == 4;
    host[3] = -1;
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(host[3], 3);
  EXPECT_EQ(inherited.get<int32_t>()[3], 3);
}

TEST_F(Api, AForkedChildHasAnArrayWhoseClientHasBeenFreed) {
  const Array a = Array::full(GPUPOOL_INT32, {1}, 5, Client(options()));
  const pid_t child = fork();
  if (child == 0) _exit((a + a).item<int32_t>());
  a.assign(0);
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 10);
}
#endif

TEST_F(Api, TheClientMapsNeitherCudaNorProtobuf) {
  matmul(fftn(counting({8, 8})), counting({8, 8})).wait();
  const std::string files = gp::test::loaded_libraries();
  ASSERT_TRUE(files.find("libgpupool") != std::string::npos || files.find("gpupool.dll") != std::string::npos);
  for (const char* name : {"libcuda", "nvcuda", "cublas", "cufft", "libnv", "nvidia", "protobuf"}) {
    EXPECT_EQ(files.find(name), std::string::npos) << name;
  }
}

TEST_F(Api, CommonFunctionsHaveNames) {
  const double x = 0.75;
  const Array a = Array::full(GPUPOOL_FLOAT64, {}, x, client_);
  const std::vector<std::pair<Array, double>> cases{{abs(-a), x},
                                                    {sqrt(a), std::sqrt(x)},
                                                    {exp(a), std::exp(x)},
                                                    {log(a), std::log(x)},
                                                    {sin(a), std::sin(x)},
                                                    {cos(a), std::cos(x)},
                                                    {tan(a), std::tan(x)},
                                                    {tanh(a), std::tanh(x)},
                                                    {floor(a), 0},
                                                    {ceil(a / 2), 1},
                                                    {rint(a + 1.75), 2},
                                                    {power(a, 2), x * x},
                                                    {arctan2(a, 2), std::atan2(x, 2)},
                                                    {maximum(a, 2), 2},
                                                    {minimum(a, 2), x}};
  for (const auto& [result, expected] : cases) EXPECT_NEAR(result.item<double>(), expected, 1e-14);
  EXPECT_EQ(conj(a * Complex(0, 4)).item<Complex>(), Complex(0, -3));
  EXPECT_EQ(zeros(GPUPOOL_INT32, {2}, client_).get<int>(), (std::vector{0, 0}));
  EXPECT_EQ(ones(GPUPOOL_FLOAT32, {2}, client_).get<float>(), (std::vector{1.F, 1.F}));
}

TEST(Functions, SayWhatDtypeTheyGive) {
  gpupool_gives gives = -1;
  for (const auto& [name, want] : {std::pair{"add", GPUPOOL_GIVES_SAME},
                                   {"absolute", GPUPOOL_GIVES_REAL},
                                   {"less", GPUPOOL_GIVES_BOOL},
                                   {"logical_or", GPUPOOL_GIVES_BOOL}}) {
    ASSERT_EQ(gpupool_function_gives(name, &gives), GPUPOOL_OK);
    EXPECT_EQ(gives, want) << name;
  }
  EXPECT_NE(gpupool_function_gives("plus", &gives), GPUPOOL_OK);
  EXPECT_EQ(gpupool_function_gives(nullptr, &gives), GPUPOOL_INVALID_VALUE);
}

TEST_F(Api, APriorityIsTheClientsOwn) {
  const Client other(options());
  other.set_priority(GPUPOOL_PRIORITY_BATCH);
  EXPECT_EQ(other.priority(), GPUPOOL_PRIORITY_BATCH);
  EXPECT_EQ(client_.priority(), GPUPOOL_PRIORITY_NORMAL);
  EXPECT_NE(other.status_json().find(R"("priority":"batch")"), std::string::npos);
  EXPECT_TRUE(throws("3 is no gpupool_priority", [&] { other.set_priority(3); }));
}

TEST(Devices, ClientsAreSpreadAndArraysAreCopiedBetweenThem) {
  const gp::test::Daemon daemon({"--devices", "0,0"});
  const Options options{.socket = daemon.socket(), .backend = gp::test::backend()};
  const Client first(options);
  const Client second(options);
  EXPECT_EQ(first.device_count(), 2);
  EXPECT_EQ(std::pair(first.device(), second.device()), std::pair(0U, 1U));

  const Array a = Array::from(std::vector{1, 2, 3, 4}, {2, 2}, first);
  const Array b = a.slice(1, 1, 1).copy_to(second);
  EXPECT_EQ(b.device(), 1);
  EXPECT_EQ(b.get<int>(), (std::vector{2, 4}));
  EXPECT_TRUE(throws("the arrays are on devices", [&] { a + b; }));

  const OnDevice only_the_default_client(1);
  EXPECT_EQ(first.device(), 0);
}

}  // namespace
}  // namespace gpupool
