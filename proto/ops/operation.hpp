// What every operation has in common: its operands, its properties and its cost, and the checks that many share.
// operations.hpp lists the operations.
#pragma once

#include <concepts>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

#include "proto/base/error.hpp"
#include "proto/base/layout.hpp"
#include "proto/wire/record.hpp"

namespace gp {

// One view of a record, as the worker holds it.
struct Operand : Layout {
  wire::Handle handle{};
  wire::Access access = wire::Access::kRead;
  std::byte* data = nullptr;  // the first element, on the device
  bool on_host = false;       // only in a fused kernel: the operand lies in the arena, in the segment `handle.slot`
};

using Operands = std::span<const Operand>;

}  // namespace gp

namespace gp::ops {

// What the size of a job's workspace depends on. A client asks the worker once for each such case, and then reserves
// that much with every job.
enum class Workspace : uint8_t {
  kNone,      // no backend needs a workspace
  kByLayout,  // the operands' dtypes, shapes and strides
  kByJob,     // those and the parameters
  kByPlan,    // as kByJob, but only the finished plan can tell the size
};

struct Properties {
  Workspace workspace = Workspace::kNone;
  // Set if, on a GPU, the first such job loads a large library. A new worker does not prepare such jobs ahead of time.
  bool loads_library = false;
  // The job waits on the host, and can fail on its data. So it runs on a library thread, not on a stream.
  bool blocks = false;
};

// A rough measure of a job's work, for telling long jobs from short ones.
struct Cost {
  double passes = 1;  // over the bytes of the operands
  double flops = 0;
  bool uses_half_precision = false;
};

// An operation is the struct of its parameters, which goes into a record as it is. So its bytes may be anything until
// `check` has passed. For that reason the struct must have no `bool`, and `name` must be safe before the check.
//
// `check` throws unless a backend that runs the job would touch only its operands' elements. Each operand has passed
// Layout::check_within. `check` may put the operands' axes in a faster order.
template <class Op>
concept IsOperation =
    std::is_trivially_copyable_v<Op> && sizeof(Op) % 8 == 0 && requires(const Op& op, std::span<Operand> operands) {
      { Op::kProperties } -> std::convertible_to<Properties>;
      { op.name() } -> std::same_as<std::string_view>;
      op.check(operands);
      { op.cost(operands) } -> std::same_as<Cost>;
    };

template <class Op>
inline constexpr bool kHasPlan = Op::kProperties.workspace == Workspace::kByPlan;
// Whether a backend must tell the size of the workspace from the job alone.
template <class Op>
inline constexpr bool kMeasuresWorkspace = Op::kProperties.workspace != Workspace::kNone && !kHasPlan<Op>;

// An operation may bring a portable kernel (see kernels/teams.hpp), and then needs no code in the backends. It has:
//
//   kKernel, kKernelHeader              the kernel's name, and the file that defines it
//   launch(operands, scratch, launch)   which calls `launch(kernel, teams)` for each of its launches
//   workspace_bytes(operands)           if it may need a workspace
//
// The kernel is compiled for the dtype of the second operand, which must be a real floating-point one.
template <class Op>
concept HasPortableKernel = requires { Op::kKernelHeader; };

// Each of these throws kInvalidValue, with the broken rule and the operands' layouts.

[[noreturn]] void refuse(Operands operands, const char* rule);
inline void require(bool holds, Operands operands, const char* rule) {
  if (!holds) refuse(operands, rule);
}
// Requires that the operand exists, is marked with at least that access, and is not empty.
void require_operand(Operands operands, size_t index, wire::Access access);
// Requires `count` operands, of which the first has the access `output`, and the others are inputs.
void require_operands(Operands operands, size_t count, wire::Access output);
void require_ranks(Operands operands, std::initializer_list<size_t> ranks, wire::Access output);
// Requires that all operands are contiguous, and that no output shares its buffer with another operand.
void require_packed_and_apart(Operands operands);
// The same for one of the operands.
void require_packed_and_apart(Operands operands, size_t index);

void require_float(Operands operands, size_t index);

// Throws kInvalidValue, naming the setting, unless its value is from `least` to the largest `int`.
void check_range(const char* name, int64_t value, int64_t least);

// Rewrites operands of one shape so that the first is written in the order of its addresses, with the fewest axes.
void order_axes(std::span<Operand> operands);

inline double count_of(const Operand& operand) { return static_cast<double>(operand.count()); }

}  // namespace gp::ops
