// Passing arrays between processes.

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

template <auto kMake>
nb::bytes token_of(const Array& array) {
  gpupool_token token;
  check(kMake(array.handle(), &token));
  return nb::bytes(token.bytes, token.size);
}

nb::tuple export_memory(const Array& array) {
  gpupool_memory memory{};
  check(gpupool_export(array.handle(), &memory));
  return nb::make_tuple(memory.descriptor, memory.bytes, memory.offset_bytes);
}

// Another language may send an array of a dtype that NumPy lacks.
Array of_numpy_dtype(Array array) {
  if (array.layout().dtype == GPUPOOL_BFLOAT16)
    raise(PyExc_TypeError, "NumPy, and so gpupool.ndarray, has no bfloat16");
  return array;
}

// Other extensions exchange arrays with this one in capsules, each of which owns a gpupool_array.
constexpr const char* kCapsuleName = "gpupool_array";

nb::capsule to_capsule(const Array& array) {
  return {same_view(array.handle()), kCapsuleName,
          [](void* view) noexcept { gpupool_array_free(static_cast<gpupool_array*>(view)); }};
}

Array from_capsule(const nb::capsule& capsule) {
  return of_numpy_dtype(Array(same_view(static_cast<const gpupool_array*>(capsule.data(kCapsuleName)))));
}

}  // namespace

void define_sharing(nb::module_& module) {
  module.def("open", [](const nb::bytes& token) {
    return of_numpy_dtype(Array::from(gpupool_open, nullptr, token.data(), token.size()));
  });
  module.def("send", token_of<gpupool_send>);
  module.def("share", token_of<gpupool_share>);
  module.def("release", [](const nb::bytes& token) { check(gpupool_release(nullptr, token.data(), token.size())); });
  module.def("lend", [](const Array& array) {
    gpupool_token token;
    gpupool_token keeper;
    check(gpupool_lend(array.handle(), &token, &keeper));
    return nb::make_tuple(nb::bytes(token.bytes, token.size), nb::bytes(keeper.bytes, keeper.size));
  });
  module.def("to_capsule", to_capsule);
  module.def("from_capsule", from_capsule);
  module.def("export_memory", export_memory);
}

}  // namespace gp::python
