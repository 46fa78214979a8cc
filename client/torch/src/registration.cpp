#include "registration.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <map>

namespace gpupool_torch {
namespace {

class BoxedKernel final : public c10::OperatorKernel {
 public:
  explicit BoxedKernel(StackKernel kernel) : kernel_(std::move(kernel)) {}
  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, torch::jit::Stack* stack) const {
    kernel_(op, *stack);
  }

 private:
  StackKernel kernel_;
};

// Whether `variant` takes the arguments of `schema`, followed by `outputs` arguments of the kind of `out=`.
bool extends(const c10::FunctionSchema& variant, const c10::FunctionSchema& schema, size_t outputs) {
  const auto& inputs = schema.arguments();
  const auto& all = variant.arguments();
  const auto same = [](const c10::Argument& a, const c10::Argument& b) {
    return !b.is_out() && *a.type() == *b.type();
  };
  return all.size() == inputs.size() + outputs && std::equal(inputs.begin(), inputs.end(), all.begin(), same) &&
         std::all_of(all.end() - outputs, all.end(), [](const c10::Argument& each) { return each.is_out(); });
}

std::string find_variant(const std::string& base_name, const c10::FunctionSchema& schema, size_t outputs) {
  static const auto overloads = [] {
    std::multimap<std::string, std::string> all;
    for (const auto& [name, overload] : c10::Dispatcher::singleton().getAllOpNames()) all.emplace(name, overload);
    return all;
  }();
  for (auto [each, end] = overloads.equal_range(base_name); each != end; ++each) {
    const auto op = c10::Dispatcher::singleton().findSchema({each->first, each->second});
    if (op && extends(op->schema(), schema, outputs)) return c10::toString(op->operator_name());
  }
  return {};
}

}  // namespace

void register_on_stack(c10::DispatchKey key, const std::string& name, StackKernel kernel) {
  static auto* const library = new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  auto boxed = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<BoxedKernel>(std::move(kernel)));
  library->impl(name.c_str(), torch::dispatch(key, std::move(boxed)));
}

Variants variants_of(const std::string& name) {
  const size_t dot = name.find('.');
  const std::string base_name = "aten::" + name.substr(0, dot);
  const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  const c10::FunctionSchema& schema =
      c10::Dispatcher::singleton().findSchemaOrThrow(base_name.c_str(), overload.c_str()).schema();
  const size_t outputs = schema.returns().size();
  return {find_variant(base_name + "_", schema, 0), find_variant(base_name, schema, outputs), outputs};
}

}  // namespace gpupool_torch
