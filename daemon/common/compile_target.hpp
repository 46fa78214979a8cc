// What NVRTC should compile for a GPU. The compiler follows the answer, and the worker asks as it starts, so that it
// can refuse a GPU for which no kernel would compile.
#pragma once

#include <algorithm>
#include <span>

#include "proto/base/error.hpp"

namespace gp {

// A compute capability is written as in an architecture's name: 86 for sm_86.
inline constexpr int kLeastCapability = 70;  // gpupool's kernels use __grid_constant__ and __match_any_sync

struct CompileTarget {
  int capability;
  bool is_ptx;  // the GPU cannot run that capability's cubin, so the driver must compile the PTX
};

// `known` is what nvrtcGetSupportedArchs gives, in ascending order. Throws the reason and the cure if none will do.
inline CompileTarget compile_target(int capability, std::span<const int> known) {
  const auto text = [](int each) { return cat(each / 10, ".", each % 10); };
  if (capability < kLeastCapability) {
    fail(Code::kUnsupported, "the GPU has compute capability ", text(capability), ", and gpupool needs ",
         text(kLeastCapability), " or later; use a newer GPU, or --backend cpu");
  }
  const auto past = std::ranges::upper_bound(known, capability);
  if (past == known.begin()) {
    fail(Code::kUnsupported, "the GPU has compute capability ", text(capability),
         ", for which this NVRTC no longer compiles; pip install 'gpupool[cuda12]' and set GPUPOOL_CUDA_MAJOR=12");
  }
  const int nearest = *std::prev(past);
  if (nearest == capability) return {capability, false};
  // The cubin for the first GPU of a major version runs on the later ones. PTX runs on every later GPU.
  const int first = capability / 10 * 10;
  return std::ranges::binary_search(known, first) ? CompileTarget{first, false} : CompileTarget{nearest, true};
}

}  // namespace gp
