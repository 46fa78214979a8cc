// NVRTC needs no GPU, so device code is at least compiled wherever there is a toolkit.

#include <gtest/gtest.h>

#include "daemon/backend/cuda/elementwise_source.hpp"
#include "daemon/compiler/toolchain.hpp"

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

TEST(Nvrtc, EveryFunctorCompilesForEveryKindOfDTypeAndLayout) {
  const std::array<Dims, 3> shapes{{{8}, {2, 2}, {2, 2, 2, 2, 2}}};
  size_t turn = 0;
  for (size_t function = 0; function < ops::kFunctions.size(); ++function) {
    const ops::Traits& traits = ops::kFunctions[function].traits;
    for (const DType loop : {DType::kBool, DType::kInt8, DType::kUInt64, DType::kFloat16, DType::kComplex128}) {
      if (!ops::has_loop(traits, loop)) continue;
      Job job;
      job.elementwise = {static_cast<ops::Function>(function), loop, static_cast<unsigned>(++turn % 2), {}};
      for (size_t i = 0; i <= traits.arity; ++i) {
        Layout layout =
            Layout::contiguous(checked_dtype(static_cast<int64_t>((turn + 5 * i) % kDTypes.size())), shapes[turn % 3]);
        layout.strides[0] *= layout.rank() == 1 ? 1 : 2;
        job.operands.push_back({layout});
      }
      const std::string source = cuda::ElementwiseVariant(job).source();
      ASSERT_TRUE(compile(request_for(source, "")).image().starts_with("\177ELF")) << source;
    }
  }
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
