// How a client runs a model, and how values that are not arrays are encoded. This file is the specification.
//
// A client must make a run's outputs before it submits the run. If it knows their shapes, one kRun record does all.
// Otherwise the run is a *call* of several records: kDescribe runs the model and has the worker hold the results, the
// client makes outputs to match, and kCollect fills them. What the worker holds for a call is lost with that worker,
// and after kCallLifetime. The call's next record then fails with kStaleHandle, and the client starts again.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "proto/base/dims.hpp"
#include "proto/base/units.hpp"

namespace gp::wire {

inline constexpr size_t kMaxRunOutputs = 2048;
inline constexpr size_t kMaxModelFiles = 4096;
inline constexpr Duration kCallLifetime = 10s;
// An operand starts at a multiple of this, since the runtime's kernels assume that they can load whole vectors.
inline constexpr int64_t kModelOperandAlignment = 64;

// In a *packed* run, the small outputs follow one another in one buffer, so that one copy moves them all. This is the
// room that an output takes there, or 0 if it has a buffer of its own.
constexpr int64_t packed_bytes(int64_t bytes) {
  return std::cmp_less(bytes, 64 * kKiB) ? static_cast<int64_t>(round_up(bytes, kModelOperandAlignment)) : 0;
}

// In each comment: the views that follow those of the inputs.
enum class ModelStep : uint32_t {  // NOLINT(performance-enum-size): the records have no padding
  kRun,                            // the outputs
  kStage,     // one byte, to wait for. Holds inputs for the call's kDescribe, if they do not fit in that record
  kDescribe,  // an OutputShape for each output, as bytes
  kCollect,   // the outputs. It has no inputs
};

// The parameters of Opcode::kRunModel. After them come two lists of uint16_t, each padded: the positions of these
// inputs among the model's, and those of these outputs. Every view is contiguous.
struct RunModel {
  uint64_t model;
  uint64_t call;  // the client's number for it; unused by kRun
  ModelStep step;
  uint16_t input_count;
  uint16_t output_count;
  uint64_t staged_count;  // kDescribe: how many more inputs the call has staged
};

struct OutputShape {
  uint64_t rank;
  std::array<int64_t, kMaxRank> lengths;
};

// An input or output that no array can hold is *encoded*: it passes as a vector of bytes, in this form. Every number is
// an int64_t, and a text or a tensor's data is its length in bytes, those bytes, and zeros up to a multiple of 8.
//
//   kNone                                         an optional value that is absent
//   kTensor    element type, rank, lengths, data  a tensor of strings has one text per element in place of the data
//   kSequence  element type, count, values        the element type matters only if the sequence is empty
//   kMap       a tensor of keys, a tensor of values
//
// An element type is a value of ONNX Runtime's ONNXTensorElementDataType.
enum class EncodedKind : uint8_t { kNone, kTensor, kSequence, kMap };

}  // namespace gp::wire
