// Arrays between processes.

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

// A function of Python's own kind, since pickle finds those by name, and quickest.
PyObject* open(PyObject* /*module*/, PyObject* token) {
  char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(token, &bytes, &size) != 0) return nullptr;
  try {
    return nb::cast(Array::from(gpupool_open, nullptr, bytes, size)).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception&) {
    PyErr_NoMemory();
  }
  return nullptr;
}

}  // namespace

void define_sharing(nb::module_& module) {
  static std::array<PyMethodDef, 2> plain{{{"open", open, METH_O, nullptr}, {}}};
  if (PyModule_AddFunctions(module.ptr(), plain.data()) != 0) throw nb::python_error();
  // What multiprocessing's pickler calls.
  module.def("reduce_to_handle", [opener = nb::object(module.attr("open")).release()](const Array& array) {
    return nb::make_tuple(opener, nb::make_tuple(token_of<gpupool_send>(array)));
  });
  module.def("share", token_of<gpupool_share>);
  module.def("release", [](const nb::bytes& token) { check(gpupool_release(nullptr, token.data(), token.size())); });
  module.def("export_memory", export_memory);
}

}  // namespace gp::python
