// NVRTC needs no GPU, so device code is at least compiled wherever there is a toolkit.

#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "daemon/backend/cuda/fused_kernel.hpp"
#include "daemon/backend/cuda/general_kernels.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/own_kernels.hpp"
#include "daemon/common/cubin.hpp"
#include "daemon/common/disk_cache.hpp"
#include "daemon/compiler/toolchain.hpp"
#include "daemon/worker/intake/decode.hpp"
#include "proto/os/confine.hpp"
#include "tests/common/records.hpp"

namespace gp {
namespace {

pb::Compile request_for(const std::string& code, const std::string& name) {
  pb::Compile request;
  request.set_architecture("sm_80");
  request.set_builtin(name.empty());
  request.mutable_source()->set_code(code);
  request.mutable_source()->set_name(name);
  return request;
}

using test::checked_job;

void expect_compiles(const Job& job) {
  const bool fused = !job.fused_kernel.empty();
  const cuda::Variant variant = fused ? cuda::Variant() : cuda::variant_of_any(job.checked());
  ASSERT_TRUE(fused || !variant.empty());
  const std::string source = fused ? cuda::fused_kernel_source(job.checked()) : variant.source().text();
  std::string image;
  try {
    image = compile(request_for(source, "")).image();
  } catch (const Error& error) {
    FAIL() << source << error.what();
  }
  for (const std::string& entry : fused ? cuda::fused_kernel_entries(job.checked()) : variant.source().entries()) {
    EXPECT_NE(image.find(entry), std::string::npos) << source;
  }
}

// Each name, followed by "!" if a kernel may write it.
std::set<std::string> variables_of(const std::string& code, const std::string& name = "k") {
  std::set<std::string> names;
  const pb::KernelImage image = compile(request_for(code, name));
  for (const auto& each : image.variables()) names.insert(each.name() + (each.is_constant() ? "" : "!"));
  return names;
}

TEST(Nvrtc, TheGeneralKernelsCompileForEachKindOfDtype) {
  using enum DType;
  for (const DType loop : {kBool, kUInt8, kFloat16, kFloat64, kComplex64}) {
    const cuda::ModuleSource source = cuda::general_kernels::source(loop);
    const std::string image = compile(request_for(source.text(), "")).image();
    for (const std::string& entry : source.entries()) EXPECT_NE(image.find(entry), std::string::npos) << cat(loop);
  }
}

TEST(Nvrtc, HeadersLiteralsAndConstantsAreNoVariables) {
  const std::string code = R"(
    #include <cub/block/block_reduce.cuh>
    #include <cuda_fp16.h>
    #include <cupy/complex.cuh>
    constexpr int kThreads = 128;
    const double kHalf = 0.5;
    extern "C" __global__ void k(complex<double>* x) {
      __shared__ cub::BlockReduce<double, kThreads>::TempStorage room;
      const double local[] = {1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233};
      const double sum = cub::BlockReduce<double, kThreads>(room).Sum(sin(x->real()) * local[threadIdx.x] * kHalf);
      if (sum > 3) printf("%f", sum);
      *x = pow(*x, *x);
    })";
  EXPECT_EQ(variables_of(code), std::set<std::string>{});
  pb::Compile as_cubin = request_for(compile(request_for(code, "k")).image(), "k");
  as_cubin.mutable_source()->set_format(pb::KernelSource::CUBIN);
  const pb::KernelImage image = compile(as_cubin);
  // The two constants, since a cubin does not tell that they are unused.
  EXPECT_EQ(image.variables_size(), 2) << image.DebugString().substr(image.DebugString().find("variables {"));
}

TEST(Nvrtc, AVariableInANamespaceNamedLikeTheToolkitsIsFoundInACubin) {
  const std::string code = R"(
    namespace nv { __device__ int a; }
    namespace cub { __device__ int b; }
    namespace cuda { __device__ int c; }
    namespace mine::cuda { static __device__ int d; }
    extern "C" __global__ void k(int* x) { *x = ++nv::a + ++cub::b + ++cuda::c + ++mine::cuda::d; })";
  pb::Compile as_cubin = request_for(compile(request_for(code, "k")).image(), "k");
  as_cubin.mutable_source()->set_format(pb::KernelSource::CUBIN);
  EXPECT_EQ(compile(as_cubin).variables_size(), 4);
}

TEST(Nvrtc, AVariableCountsAsWrittenUnlessItsAddressGoesOnlyToLoads) {
  const std::string code = R"(
    __constant__ float rates[4];
    __device__ const float table[4] = {1, 2, 3, 4};
    __device__ int read_only[4], stored[4], added, passed[4], pointed_to[4], chosen[4], kept[4], unused;
    __device__ int* pointer = pointed_to;
    __device__ __noinline__ void set(int* place, int n) { place[n] = 1; }
    extern "C" __global__ void k(int* x, int** out, int n) {
      stored[n] = table[n] * rates[n] + read_only[n];
      atomicAdd(&added, 1);
      set(passed, n), set(x, n);
      (n > 2 ? chosen : x)[n] = pointer[n];
      *out = kept;
    })";
  const std::set<std::string> used{"rates",  "table",   "read_only",   "pointer", "stored!",
                                   "added!", "passed!", "pointed_to!", "chosen!", "kept!"};
  EXPECT_EQ(variables_of(code), used);
  EXPECT_TRUE(variables_of(cat(code, "__global__ void ", ops::kNoKernel, "() {}"), std::string(ops::kNoKernel))
                  .contains("unused"));
}

// The driver is asked for each by the name that the PTX gave it.
TEST(Nvrtc, AVariableIsFoundUnderItsCubinsNameHoweverItIsDeclared) {
  for (const char* declaration :
       {"__device__ int calls = 0;", "static __device__ int calls;", "namespace { __device__ int calls; }",
        "namespace inner { __device__ int calls; }\nusing inner::calls;",
        "inline __device__ int& counter() { static int value; return value; }\n#define calls counter()",
        "template <class T> __device__ T counter;\n#define calls counter<int>",
        "__device__ int pool[4];\n__device__ int* place = pool + 2;\n#define calls (*place)",
        R"(__device__ int one() { return 1; }
           __device__ int two() { return 2; }
           __device__ int turn, (*table[2])() = {one, two};
           #define calls (turn += table[turn % 2]()))"}) {
    SCOPED_TRACE(declaration);
    const pb::KernelImage image =
        compile(request_for(cat(declaration, "\nextern \"C\" __global__ void k(int* x) { *x = ++calls; }"), "k"));
    const std::vector<cubin::Variable> in_cubin = cubin::variables_of(image.image());
    int written = 0;
    for (const auto& each : image.variables()) {
      EXPECT_EQ(std::ranges::count(in_cubin, each.name(), &cubin::Variable::name), 1) << each.name();
      written += each.is_constant() ? 0 : 1;
    }
    EXPECT_EQ(written, 1);
  }
}

constexpr std::array kSomeDTypes{DType::kBool,    DType::kInt8,     DType::kUInt64,
                                 DType::kFloat16, DType::kBFloat16, DType::kComplex128};

// With several axes, it has gaps, so that no two of them can be merged.
Layout spread_out(DType dtype, const Dims& shape) {
  Layout layout = Layout::contiguous(dtype, Dims(shape.size(), shape[0] + 1));
  layout.shape = shape;
  return layout;
}

TEST(Nvrtc, EveryFunctorCompilesForEveryKindOfDTypeAndLayout) {
  const std::array<Dims, 3> shapes{{{8}, {2, 2}, {2, 2, 2, 2, 2}}};
  size_t turn = 0;
  for (size_t function = 0; function < ops::kFunctions.size(); ++function) {
    const ops::Traits& traits = ops::kFunctions[function].traits;
    for (const DType loop : kSomeDTypes) {
      if (!ops::has_loop(traits, loop)) continue;
      const ops::Elementwise op{static_cast<ops::Function>(function), loop,
                                static_cast<uint8_t>(++turn % 2 != 0 && function != 0)};
      std::vector<Layout> layouts;
      for (size_t i = op.scalar_mask; i <= traits.arity; ++i) {
        const auto dtype = checked_dtype(static_cast<int64_t>((turn + 5 * i) % kDTypes.size()));
        layouts.push_back(spread_out(dtype, shapes[turn % 3]));
      }
      expect_compiles(checked_job(op, layouts));
    }
  }
}

TEST(Nvrtc, PortableKernelsCompileInHalfAndDoublePrecision) {
  std::set<size_t> compiled;  // an operation's samples share one kernel
  for (const test::Record& record : test::sample_records()) {
    Job job;
    decode(record, 0, job);
    const auto is_portable = []<class Op>(const Op& /*op*/) { return ops::HasPortableKernel<Op>; };
    if (job.is_transfer() || !std::visit(is_portable, job.operation) || !compiled.insert(job.operation.index()).second)
      continue;
    for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat64}) {
      std::vector<Layout> layouts;
      layouts.reserve(job.operands.size());
      for (const Operand& each : job.operands) {
        layouts.push_back(Layout::contiguous(each.dtype == DType::kFloat32 ? dtype : each.dtype, each.shape));
      }
      expect_compiles(checked_job(job.operation, layouts));
    }
  }
}

TEST(Nvrtc, EveryOtherKernelCompilesInEachOfItsForms) {
  using enum ops::Function;
  const std::array<Dims, 3> lines{{{2, 33, 1}, {1, 33, 2}, {1, 1 << 16, 1}}};
  const auto integers = [](const Dims& shape) { return Layout::contiguous(DType::kInt64, shape); };
  size_t turn = 0;
  for (const DType dtype : kSomeDTypes) {
    const auto of = [&](const Dims& shape) { return Layout::contiguous(dtype, shape); };
    Layout transposed = of({256, 256});
    std::swap(transposed.strides[0], transposed.strides[1]);
    expect_compiles(checked_job(ops::Elementwise{kCopy, dtype}, {of({256, 256}), transposed}));

    const auto reduced = [](const Dims& line) { return Dims{line[0], 1, line[2]}; };
    const Dims* line = &lines[turn++ % 3];
    expect_compiles(checked_job(ops::Reduce{kAdd, dtype}, {of(reduced(*line)), of(*line)}));
    line = &lines[turn++ % 3];
    expect_compiles(checked_job(ops::Reduce{kMinimum, dtype, 1}, {integers(reduced(*line)), of(*line)}));
    line = &lines[turn++ % 3];
    expect_compiles(checked_job(ops::Scan{kAdd, dtype}, {of(*line), of(*line)}));

    expect_compiles(checked_job(ops::Gather{}, {of({256, 256}), integers({256, 256}), of({256, 256, 4})}));
    expect_compiles(checked_job(ops::Gather{}, {of({4}), integers({4}), of({4, 4})}));
    Job scatter = checked_job(ops::Scatter{is_complex(dtype) ? kCopy : kAdd},
                              {spread_out(dtype, Dims(5, 2)), integers(Dims(5, 2)), of(Dims(6, 2))});
    expect_compiles(scatter);
    scatter.deterministic = true;
    expect_compiles(scatter);

    ops::Generate generate;
    generate.sequence.kind = static_cast<ops::Sequence::Kind>(++turn % 6);
    expect_compiles(checked_job(generate, {of({4})}));
    const Layout matrix =
        Layout::contiguous(is_inexact(dtype) ? real_of(promote(dtype, DType::kFloat32)) : dtype, {1, 4, 4});
    expect_compiles(checked_job(ops::Gemm{}, {matrix, matrix, matrix}));
    if (is_complex(dtype)) continue;
    expect_compiles(checked_job(ops::Search{}, {integers({4}), of({4}), of({4})}));
    const Dims with_positions{1, turn % 8 < 4 ? 5 : 5000};
    const Dims without{1, turn % 8 < 4 ? 5000 : 5};
    expect_compiles(checked_job(ops::Sort{}, {of(with_positions), of(with_positions), integers(with_positions)}));
    expect_compiles(checked_job(ops::Sort{}, {of(without), of(without)}));
  }
}

TEST(Nvrtc, FusedKernelsCompileInEachOfTheirForms) {
  using enum FusedKernel::Step::Kind;
  for (size_t turn = 0; turn < 2 * kSomeDTypes.size(); ++turn) {
    const DType dtype = kSomeDTypes[turn / 2];
    const Layout layout = Layout::contiguous(dtype, Dims(1 + turn % 4, turn % 3 == 0 ? 100 : 2));
    const bool reduces = turn % 4 == 1;
    const bool generates = turn % 3 != 0;
    Job job;
    job.reset(wire::Opcode::kOperation, 0);
    if (reduces) {
      job = checked_job(ops::Reduce{ops::Function::kAdd, dtype},
                        {Layout::contiguous(dtype, {1, 1, 1}), Layout::contiguous(dtype, {1, 9, 1})});
    }
    job.fused_kernel = {{{kLoad, dtype, {}, {}, 0, turn % 2 == 0},
                         {generates ? kGenerate : kScalar, dtype},
                         {kApply, dtype, ops::Function::kAdd, dtype, 0, false, {0, 1}}},
                        layout.shape,
                        {{layout}},
                        {{}},
                        {{static_cast<ops::Sequence::Kind>(turn % 5), 0, 0, 0, 0, 0, 0}},
                        1,
                        turn % 2 == 0};
    if (!reduces) {
      job.fused_kernel.steps.push_back({kStore, dtype, {}, {}, 1, false, {2}});
      job.fused_kernel.operands.push_back({layout});
    }
    job.check();
    expect_compiles(job);
  }
  EXPECT_NE(compile(request_for(cuda::OwnKernels::kCopyKernelsSource, "")).image().find("gpupool_copy"),
            std::string::npos);
}

TEST(Nvrtc, ImageKernelsCompile) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (unsigned turn = 0; turn < 5; ++turn) {
      const Layout weights = Layout::contiguous(dtype, Dims(1 + turn % 4, 3));
      const auto kind = static_cast<ops::Filter::Kind>(std::min(turn, 3U));
      expect_compiles(checked_job(ops::ImageFilter{{kind, {}, 0, 0, {0, 1, 2, 3}, {}}}, {weights, weights, weights}));

      const unsigned axes = 1 + turn % 3;
      const Layout image = Layout::contiguous(dtype, Dims(axes, 3));
      Dims map = turn % 2 != 0 ? Dims{0, axes + 1} : Dims(axes + 1, 3);
      map[0] = axes;
      const ops::Resample resample{{static_cast<ops::Sampling::Kernel>(turn % 4), {}, axes, turn % 2, 0, 0, 0}};
      expect_compiles(checked_job(resample, {image, image, Layout::contiguous(dtype, map)}));
    }
  }
}

TEST(Nvrtc, PicturesAreResampledInBytesAndByWholePixels) {
  for (const int64_t channels : {1, 2, 3, 4}) {
    const Layout picture = Layout::contiguous(DType::kUInt8, {5, 5, channels});
    const ops::Resample resample{{static_cast<ops::Sampling::Kernel>(channels - 1), {}, 2, 1, 0, 0, 255}};
    expect_compiles(checked_job(resample, {picture, picture, Layout::contiguous(DType::kFloat64, {2, 3})}));
  }
}

TEST(Nvrtc, AKernelMayIncludeHalfComplexAndCubHeaders) {
  const auto image = compile(request_for(R"(
    #include <cupy/carray.cuh>
    #include <cupy/complex.cuh>
    #include <cuComplex.h>
    #include <cub/block/block_reduce.cuh>
    __global__ void k(const float16* a, complex<float>* z) {
      __shared__ cub::BlockReduce<float, 64>::TempStorage storage;
      *z = conj(*z) * 2 + 0.5 * *z * cub::BlockReduce<float, 64>(storage).Sum(a[threadIdx.x] * a[0]);
    })",
                                         "k"));
  EXPECT_TRUE(image.typed());
}

TEST(Nvrtc, AKernelCannotIncludeTheDaemonsFiles) {
  if (const std::string why = os::why_no_confinement(); !why.empty()) GTEST_SKIP() << why;
  const std::string path = scratch_path(testing::TempDir());
  std::ofstream(path) << "swordfish";
  std::string climbing;
  for (int level = 0; level < 16; ++level) climbing += "../";
  for (const std::string& name :
       {cat("\"", path, "\""), cat("<", climbing, path, ">"), cat("</proc/self/root", path, ">")}) {
    try {
      compile(request_for(cat("#include ", name, "\n__global__ void k() {}"), "k"));
      ADD_FAILURE() << name << " compiles";
    } catch (const Error& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find("only the CUDA toolkit's headers"), std::string::npos) << message;
      EXPECT_EQ(message.find("swordfish"), std::string::npos) << message;
    }
  }
  EXPECT_EQ(read_file(path), "swordfish");  // this thread is as free as it was
  std::filesystem::remove(path);
}

TEST(NvrtcDeathTest, ASourceThatNeedsAllTheMemoryFailsAtTheLimit) {
  std::string source = "#define A0 1 +\n";
  for (int n = 0; n < 40; ++n) source += cat("#define A", n + 1, " A", n, " A", n, "\n");
  source += "#define SAME(x) x\n__global__ void k(int* x) { *x = SAME(A40) 1; }";
  const auto attempt = [&] {
    os::limit_memory(96 * kMiB);
    compile(request_for("__global__ void k() {}", "k"));
    try {
      compile(request_for(source, "k"));
    } catch (const Error& error) {
      std::cerr << "refused: " << error.what();
    }
    std::_Exit(1);
  };
  EXPECT_DEATH(attempt(), "refused: .*(memory|MEMORY)");
}

TEST(Nvrtc, TheSignatureComesFromTheDeclaration) {
  using Form = ops::Parameter::Form;
  const auto image = compile(request_for(
      "struct S { char c[12]; };\n"
      "template <class T> __global__ void k(const T* __restrict__ a, void* b, const unsigned short c, S d) {}",
      "k<double>"));
  EXPECT_TRUE(image.entry().starts_with("_Z1kIdE"));
  EXPECT_EQ(image.parameters(), ops::pack_parameters({{8, Form::kConstPointer, static_cast<uint8_t>(DType::kFloat64)},
                                                      {8, Form::kPointer, ops::Parameter::kNoDType},
                                                      {2, Form::kValue, static_cast<uint8_t>(DType::kUInt16)},
                                                      {12, Form::kValue, ops::Parameter::kNoDType}}));
}

TEST(Nvrtc, AKernelMayShareItsNameWithABuiltInFunction) {
  EXPECT_EQ(compile(request_for(R"(extern "C" __global__ void all(int* x) {})", "all")).entry(), "all");
  EXPECT_EQ(compile(request_for("__global__ void norm(int* x) {}", "norm")).entry(), "_Z4normPi");
}

}  // namespace
}  // namespace gp
