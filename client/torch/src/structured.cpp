#include "structured.hpp"

#include <ATen/native/Resize.h>

#include "registration.hpp"

namespace gpupool_torch {

Outputs::Outputs(Variant variant, size_t count, Arguments arguments) : variant_(variant), tensors_(count) {
  if (variant == Variant::kPlain) return;
  const size_t first = variant == Variant::kInPlace ? 0 : arguments.size() - count;
  for (size_t index = 0; index < count; ++index) tensors_[index] = arguments[first + index].toTensor();
}

void Outputs::declare(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options,
                      bool allocates) {
  Tensor& tensor = tensors_[index];
  const at::ScalarType type = options.dtype().toScalarType();
  TORCH_CHECK(options.device().type() == kDeviceType,
              "Expected all tensors to be on the same device, but found at least two devices, ", kDeviceType, " and ",
              options.device(), "!");
  if (variant_ == Variant::kPlain) {
    tensor = !allocates        ? tensor_without_memory(sizes, type, options.device())
             : strides.empty() ? empty_tensor(sizes, type)
                               : empty_strided_tensor(sizes, strides, type);
    return;
  }
  TORCH_CHECK(tensor.scalar_type() == type, "Expected out tensor to have dtype ", options.dtype(), ", but got ",
              tensor.dtype(), " instead");
  TORCH_CHECK(tensor.device() == options.device(), "Expected out tensor to have device ", options.device(),
              ", but got ", tensor.device(), " instead");
  if (variant_ == Variant::kInPlace) {
    TORCH_CHECK(tensor.sizes() == sizes, "Bad in-place call: input tensor size ", tensor.sizes(),
                " and output tensor size ", sizes, " should match");
  } else if (at::native::resize_output(tensor, sizes) && !strides.empty()) {
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  }
}

Results Outputs::results() const {
  Results boxed;
  boxed.append(tensors_.begin(), tensors_.end());
  return boxed;
}

bool Outputs::lacks_memory(size_t index) const {
  return variant_ == Variant::kPlain && tensors_[index].storage().data() == nullptr;
}

Array Outputs::array(size_t index) {
  if (!lacks_memory(index)) return write(tensors_[index]);
  const Array fresh = Array::empty(dtype(index), tensors_[index].sizes().vec());
  give_memory(tensors_[index], fresh);
  return fresh;
}

void Outputs::set(const Array& result, size_t index) {
  const Tensor& tensor = tensors_[index];
  const bool is_whole_buffer =
      gpupool_is_contiguous(result.handle()) != 0 && gpupool_array_layout(result.handle()).offset_bytes == 0;
  if (lacks_memory(index) && is_whole_buffer && result.dtype() == dtype(index) &&
      std::cmp_equal(result.size(), tensor.numel())) {
    give_memory(tensor, result);
  } else {
    array(index).assign(result.reshape(tensor.sizes().vec()));
  }
}

void register_structured(const char* name, const std::function<void(Arguments, Outputs&)>& kernel) {
  const auto [in_place, out, count] = variants_of(name);
  const auto add = [&, count = count](const std::string& variant_name, Outputs::Variant variant) {
    if (variant_name.empty()) return;
    register_boxed(variant_name, [=](Arguments arguments) {
      Outputs outputs(variant, count, arguments);
      kernel(arguments, outputs);
      return outputs.results();
    });
  };
  add(name, Outputs::Variant::kPlain);
  add(in_place, Outputs::Variant::kInPlace);
  add(out, Outputs::Variant::kOut);
}

void register_elementwise(const char* name, ElementwiseCheck check, Formula formula, Numbers numbers) {
  register_structured(name, [=, formula = std::move(formula)](Arguments arguments, Outputs& outputs) {
    const at::ScalarType common = check(arguments, outputs);
    const Value result = formula(arguments, {common, numbers == Numbers::kWidened ? at::toOpMathType(common) : common});
    const at::ScalarType wanted = outputs.tensor().scalar_type();
    // A job that computes in a signed dtype cannot write to an unsigned one.
    const bool is_direct = wanted == common || wanted == at::kBool || at::isSignedType(wanted);
    (is_direct ? result : Value(result.array())).write_to(outputs.array());
  });
}

Formula function_of(const char* function, size_t inputs) {
  return [function, inputs](Arguments arguments, Precision precision) {
    const auto input = [&](size_t index) { return Argument(arguments[index], precision).as<Value>(); };
    return inputs == 1 ? Value::apply(function, {input(0)}) : Value::apply(function, {input(0), input(1)});
  };
}

}  // namespace gpupool_torch
