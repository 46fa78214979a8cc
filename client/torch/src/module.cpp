// The extension module. gpupool_torch/__init__.py says in which order to call it.

#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "device.hpp"
#include "errors.hpp"
#include "generator.hpp"
#include "registration.hpp"
#include "tensors.hpp"

namespace gpupool_torch {
namespace {

namespace py = pybind11;

// gpupool._core's capsules of this name each own a gpupool_array.
constexpr const char* kCapsuleName = "gpupool_array";

gpupool_array* another_view(const gpupool_array* array) {
  const gpupool_layout layout = gpupool_array_layout(array);
  gpupool_array* view = nullptr;
  gpupool::detail::check(gpupool_view(array, &layout, &view));
  return view;
}

py::capsule to_capsule(const Tensor& tensor) {
  return translating_errors("converting a tensor", [&] {
    const c10::DeviceGuard guard(tensor.device());
    const Array array = tensor.is_conj() || tensor.is_neg() ? read(tensor) : write(tensor);
    return py::capsule(another_view(array.handle()), kCapsuleName,
                       [](void* view) { gpupool_array_free(static_cast<gpupool_array*>(view)); });
  });
}

Tensor from_capsule(const py::capsule& capsule) {
  const auto* array = static_cast<const gpupool_array*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  if (array == nullptr) throw py::error_already_set();
  return translating_errors("converting an array", [&] { return tensor_of(Array::adopt(another_view(array))); });
}

// The bytes from a tensor's data_ptr() to the end of its storage, or nothing for any other number.
std::optional<Tensor> bytes_from(uintptr_t number) {
  const auto* address = std::bit_cast<const void*>(number);
  if (!is_stand_in(address)) return std::nullopt;
  const Location location = locate(address);
  TORCH_CHECK(std::cmp_less(location.offset_bytes, location.storage_bytes), "this address lies past its storage's end");
  return translating_errors(
      "data_ptr", [&] { return tensor_of(bytes_at(address, location.storage_bytes - location.offset_bytes)); });
}

void register_all() {
  for (const auto step :
       {register_device, register_views, register_copies, register_arithmetic, register_math, register_logic,
        register_activations, register_reductions, register_indexing, register_matmul, register_convolution,
        register_pooling, register_normalisation, register_random, register_autocast, register_pinned}) {
    step();
  }
}

}  // namespace

void throw_python_error() {
  python_error error;
  error.persist();
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference): it must take Python's exception before it is thrown
}

}  // namespace gpupool_torch

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  using namespace gpupool_torch;
  module.def("register_all", torch::wrap_pybind_function(register_all));
  module.def("forget_cuda", forget_cuda);
  module.def("to_capsule", torch::wrap_pybind_function(to_capsule));
  module.def("from_capsule", torch::wrap_pybind_function(from_capsule));
  module.def("bytes_from", torch::wrap_pybind_function(bytes_from));
  module.def("default_generator", torch::wrap_pybind_function(default_generator), pybind11::return_value_policy::copy);
  module.def("seed_default_generators", seed_default_generators);
}
