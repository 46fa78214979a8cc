#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/base/error.hpp"
#include "proto/base/layout.hpp"
#include "proto/ops/convolution.hpp"
#include "proto/ops/elementwise.hpp"
#include "proto/ops/image.hpp"
#include "proto/ops/kernel.hpp"
#include "proto/ops/sequence.hpp"
#include "proto/ops/solver.hpp"
#include "proto/wire/record.hpp"

namespace gp {

struct Operand : Layout {
  wire::Handle handle{};
  wire::Access access = wire::Access::kRead;
  std::byte* data = nullptr;  // the first element, on the device
};

// A compiled custom kernel. Clients that register the same one share it.
struct KernelCode {
  uint64_t serial;  // never reused
  std::string image;
  std::string entry;
};

// A record, copied out of the ring. A backend sees only one that has passed every check: its operands are as
// proto/wire/record.hpp describes them, inside their buffers, and (but for a custom kernel's) not empty.
struct Job {
  struct Elementwise {
    ops::Function function = ops::Function::kCopy;
    DType loop = DType::kBool;
    unsigned scalar_mask = 0;
    std::array<wire::Scalar, ops::kMaxInputs> scalars{};  // by input

    bool is_scalar(size_t input) const { return (scalar_mask >> input & 1U) != 0; }
  };

  struct Fold {
    ops::Function function = ops::Function::kCopy;
    DType loop = DType::kBool;
    bool find_index = false;
  };

  struct Launch {
    struct Argument {
      bool is_array;
      size_t index;  // into `operands`, or into `values`
      size_t bytes;
    };

    uint64_t kernel = 0;
    ops::LaunchShape shape{};
    std::vector<Argument> arguments;
    std::vector<std::byte> values;
  };

  wire::Opcode opcode = wire::Opcode::kFence;
  uint64_t ticket = 0;
  bool flush = false;
  bool unwatched = false;
  std::optional<Error> rejected;  // why the record is not a valid job
  bool unread = false;            // nothing can observe its result
  std::vector<Operand> operands;

  // By opcode.
  wire::Allocate buffer{};  // kFree has only the handle
  std::optional<wire::HostRef> reply;
  wire::HostRef host_ref{};
  std::byte* host = nullptr;
  Elementwise elementwise;
  Fold fold;
  bool reverse = false;  // an inverse FFT, or wire::Order's
  ops::Sequence sequence{};
  ops::Solver solver{};
  ops::Convolution convolution{};
  ops::Filter filter{};
  ops::Sampling sampling{};
  wire::Blas blas{};
  Launch launch;  // kDropKernel has only the kernel
  wire::Share share{};
  wire::Name name{};  // kOpen has `buffer` too

  // The address of each of a launch's arguments, as cuLaunchKernel takes them.
  std::vector<void*> argument_addresses() const {
    std::vector<void*> addresses;
    addresses.reserve(launch.arguments.size());
    for (const auto& [is_array, index, bytes] : launch.arguments) {
      const void* address = is_array ? static_cast<const void*>(&operands[index].data) : &launch.values[index];
      addresses.push_back(const_cast<void*>(address));
    }
    return addresses;
  }
};

// What identifies an FFT plan, on any backend.
struct FftProblem {
  enum class Type : uint8_t { kComplex, kRealToComplex, kComplexToReal };

  explicit FftProblem(const Job& job) {
    const Operand& out = job.operands[0];
    const Operand& in = job.operands[1];
    type = !is_complex(in.dtype) ? Type::kRealToComplex : is_complex(out.dtype) ? Type::kComplex : Type::kComplexToReal;
    is_double = real_of(in.dtype) == DType::kFloat64;
    const Dims& shape = type == Type::kComplexToReal ? out.shape : in.shape;
    interleaved = !in.is_contiguous();
    batch = shape[0];
    lengths = shape.part(1, shape.size() - 1);
  }

  Type type;
  bool is_double;
  bool interleaved;  // the batch is the fastest axis
  int64_t batch;
  Dims lengths;  // of the signal, not of a half spectrum
};

}  // namespace gp
