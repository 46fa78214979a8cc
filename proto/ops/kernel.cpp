#include "proto/ops/kernel.hpp"

#include <cstring>

#include "proto/base/error.hpp"

namespace gp::ops {
namespace {

void check_extents(const char* what, const std::array<uint32_t, 3>& extents, const std::array<uint32_t, 3>& limits) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (extents[axis] == 0 || extents[axis] > limits[axis]) {
      fail(Code::kInvalidValue, what, ".", std::string_view("xyz").substr(axis, 1), " is ", extents[axis],
           " but must be from 1 to ", limits[axis]);
    }
  }
}

}  // namespace

std::string pack_parameters(const std::vector<Parameter>& parameters) {
  std::string bytes;
  for (const Parameter& parameter : parameters)
    bytes.append(reinterpret_cast<const char*>(&parameter), sizeof parameter);
  return bytes;
}

std::vector<Parameter> unpack_parameters(std::string_view bytes) {
  std::vector<Parameter> parameters(bytes.size() / sizeof(Parameter));
  for (size_t i = 0; i < parameters.size(); ++i) {
    std::memcpy(&parameters[i], bytes.data() + i * sizeof(Parameter), sizeof(Parameter));
  }
  return parameters;
}

void Signature::check_launch(const LaunchShape& shape, size_t argument_count) const {
  if (argument_count != parameters.size()) {
    fail(Code::kInvalidType, "takes ", parameters.size(), " arguments but got ", argument_count);
  }
  check_extents("grid", shape.grid, {0x7fffffff, 65535, 65535});
  check_extents("block", shape.block, {1024, 1024, 64});
  const uint32_t threads = shape.block[0] * shape.block[1] * shape.block[2];
  if (threads > max_block_threads) {
    fail(Code::kInvalidValue, "a block of ", threads, " threads is more than the ", max_block_threads,
         " that this kernel can have");
  }
  if (shape.shared_bytes > max_shared_bytes) {
    fail(Code::kInvalidValue, shape.shared_bytes, " bytes of dynamic shared memory is more than the ", max_shared_bytes,
         " that this kernel can have");
  }
}

}  // namespace gp::ops
