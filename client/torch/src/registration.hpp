// The calls into PyTorch's dispatcher, and the list of all that this library registers there.
#pragma once

#include <ATen/core/stack.h>
#include <c10/core/DispatchKey.h>

namespace c10 {
class OperatorHandle;
}

namespace gpupool_torch {

// Replaces the operator's arguments on the stack with its results.
using StackKernel = std::function<void(const c10::OperatorHandle&, torch::jit::Stack&)>;

// `name` is that of an operator of ATen, with its overload. The registration is never undone.
void register_on_stack(c10::DispatchKey key, const std::string& name, StackKernel kernel);

// The names of an operator's variants. Each is empty if there is no such variant.
struct Variants {
  std::string in_place;
  std::string out;
  size_t outputs;
};
Variants variants_of(const std::string& name);

// Each of these is in the file of its name.
void register_activations();
void register_arithmetic();
void register_autocast();
void register_convolution();
void register_copies();
void register_indexing();
void register_logic();
void register_math();
void register_matmul();
void register_normalisation();
void register_pinned();
void register_pooling();
void register_random();
void register_reductions();
void register_views();

}  // namespace gpupool_torch
