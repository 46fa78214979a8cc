// Works through each row in runs: cast the inputs to the loop's dtype, apply the functor, cast to the output's.
// That needs one loop per functor and dtype, rather than one per combination of dtypes.

#include <algorithm>
#include <utility>

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {
namespace {

constexpr int64_t kRun = 512;

struct alignas(64) RunBuffer {
  std::array<std::byte, kRun * sizeof(ops::Complex128)> bytes;
};
using Inputs = std::array<const std::byte*, ops::kMaxInputs>;
using Loop = void (*)(std::byte* out, const Inputs& inputs, int64_t count);

template <class Functor, class T, size_t... kInput>
void apply_all(std::byte* out, const Inputs& inputs, int64_t count) {
  using Result = decltype(ops::evaluate<Functor>((static_cast<void>(kInput), T{})...));
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<Result*>(out)[i] = ops::evaluate<Functor>(reinterpret_cast<const T*>(inputs[kInput])[i]...);
  }
}

template <class Functor, class T, DType kDType>
constexpr Loop loop_if_any() {
  if constexpr (ops::has_loop(Functor::kTraits, kDType)) {
    return []<size_t... kInput>(std::index_sequence<kInput...>) -> Loop {
      return apply_all<Functor, T, kInput...>;
    }(std::make_index_sequence<Functor::kTraits.arity>());
  } else {
    return nullptr;
  }
}

#define GP_LOOP(id, name, kind, Storage) loop_if_any<Functor, ops::Storage, DType::id>(),
template <class Functor>
constexpr std::array kLoopsOf{GP_DTYPES(GP_LOOP)};
#define GP_LOOPS(Functor) kLoopsOf<ops::Functor>,
constexpr std::array kLoops{GP_FUNCTORS(GP_LOOPS)};

// An operand or scalar, as it is walked.
struct Walked {
  std::byte* row;
  Dims strides;
  Converter convert;  // null if the loop can use its memory as it is
};

}  // namespace

void run_elementwise(const Job& job) {
  const Job::Elementwise& step = job.elementwise;
  const Operand& out = job.operands[0];
  const size_t arity = ops::traits(step.function).arity;
  const DType result = ops::result_dtype(step.function, step.loop);
  const Loop loop = kLoops[static_cast<size_t>(step.function)][static_cast<size_t>(step.loop)];
  const auto is_dense = [](const Operand& operand, DType dtype) {
    return operand.dtype == dtype && operand.strides.back() == itemsize(dtype);
  };

  std::array<Walked, ops::kMaxInputs + 1> walked;  // the output last
  auto scalars = step.scalars;
  for (size_t input = 0, next = 1; input < arity; ++input) {
    if (step.is_scalar(input)) {
      walked[input] = {scalars[input].bytes.data(), Dims(out.rank(), 0), converter(step.loop, step.loop)};
    } else {
      const Operand& operand = job.operands[next++];
      walked[input] = {operand.data, operand.strides,
                       is_dense(operand, step.loop) ? nullptr : converter(step.loop, operand.dtype)};
    }
  }
  Walked& output = walked[arity];
  output = {out.data, out.strides, is_dense(out, result) ? nullptr : converter(out.dtype, result)};

  std::array<RunBuffer, ops::kMaxInputs + 1> buffers;
  Dims index(out.rank(), 0);
  for (int64_t rows = out.count() / out.shape.back(); rows > 0; --rows) {
    for (int64_t first = 0; first < out.shape.back(); first += kRun) {
      const int64_t count = std::min(kRun, out.shape.back() - first);
      Inputs inputs{};
      for (size_t i = 0; i < arity; ++i) {
        inputs[i] = walked[i].row + first * walked[i].strides.back();
        if (walked[i].convert == nullptr) continue;
        walked[i].convert(buffers[i].bytes.data(), itemsize(step.loop), inputs[i], walked[i].strides.back(), count);
        inputs[i] = buffers[i].bytes.data();
      }
      std::byte* place = output.row + first * output.strides.back();
      std::byte* staged = buffers[arity].bytes.data();
      loop(output.convert != nullptr ? staged : place, inputs, count);
      if (output.convert != nullptr) output.convert(place, output.strides.back(), staged, itemsize(result), count);
    }
    for (size_t axis = out.rank() - 1; axis-- > 0;) {
      const bool carry = ++index[axis] == out.shape[axis];
      for (size_t i = 0; i <= arity; ++i) walked[i].row += walked[i].strides[axis] * (carry ? 1 - out.shape[axis] : 1);
      if (!carry) break;
      index[axis] = 0;
    }
  }
}

}  // namespace gp::cpu
