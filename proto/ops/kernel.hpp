// What is known about a custom kernel, and the check of a launch against it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gp::ops {

inline constexpr size_t kMaxKernelParameters = 512;
inline constexpr size_t kMaxKernelArgumentBytes = 4096;
inline constexpr size_t kMaxKernelCodeBytes = size_t{16} << 20;
inline constexpr size_t kMaxKernelNameBytes = 1024;
inline constexpr size_t kMaxKernelVariables = 128;
inline constexpr size_t kMaxKernelArrays = 128;
inline constexpr size_t kMaxViews = kMaxKernelArrays + kMaxKernelVariables;  // of any one job
// Given in place of a kernel's name, to load a module only for its variables.
inline constexpr std::string_view kNoKernel = "gpupool_no_kernel";

// daemon/compiler/signature.cuh makes these from the kernel's declaration.
struct Parameter {
  enum class Form : uint8_t {
    kUnknown,  // PTX and cubins tell only the size
    kValue,
    kPointer,
    kConstPointer,
  };
  static constexpr uint8_t kNoDType = 0xff;

  uint16_t bytes;
  Form form;
  uint8_t dtype;  // of the value, or of what is pointed to; kNoDType for void, char and structs

  bool is_pointer() const { return form == Form::kPointer || form == Form::kConstPointer; }
};
static_assert(sizeof(Parameter) == 4);

std::string pack_parameters(const std::vector<Parameter>& parameters);
std::vector<Parameter> unpack_parameters(std::string_view bytes);

// A module's __device__ or __constant__ variable. Its value lives at the start of one of the client's buffers, and so
// is that client's alone, and outlives a worker. The worker uses the rest of the buffer.
struct Variable {
  std::string name;
  uint64_t bytes;
  uint64_t buffer_bytes;
};

struct LaunchShape {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
};

struct Signature {
  std::string name;  // printable
  std::vector<Parameter> parameters;
  uint32_t max_block_threads = 0;
  uint32_t max_shared_bytes = 0;  // dynamic
  std::vector<Variable> variables = {};
  uint64_t registers = 0, static_shared_bytes = 0, constant_bytes = 0, local_bytes = 0;  // only the client has these

  // Throws unless the kernel can be launched with this shape and this many arguments.
  void check_launch(const LaunchShape& shape, size_t argument_count) const;
};

}  // namespace gp::ops
