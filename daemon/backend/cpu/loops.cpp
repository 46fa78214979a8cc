#include "daemon/backend/cpu/loops.hpp"

#include <utility>

namespace gp::cpu {
namespace {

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

}  // namespace

Loop loop_of(ops::Function function, DType dtype) {
  return kLoops[static_cast<size_t>(function)][static_cast<size_t>(dtype)];
}

}  // namespace gp::cpu
