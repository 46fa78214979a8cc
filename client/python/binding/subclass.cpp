// Constructing a gpupool.ndarray, and subclasses of it. As in NumPy, __new__ makes the array and __init__ does nothing,
// and a subclass learns of each new instance through __array_finalize__.

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

nb::handle base_class() {
  static const nb::handle type = nb::type<Array>();
  return type;
}

nb::object instance_of(nb::handle type, Array array, nb::handle source) {
  nb::object made = nb::inst_alloc(type);
  new (nb::inst_ptr<Array>(made)) Array(std::move(array));
  nb::inst_mark_ready(made);
  if (!type.is(base_class())) made.attr("__array_finalize__")(source);
  return made;
}

nb::object construct(nb::handle type, const nb::args& args, const nb::kwargs& kwargs) {
  const nb::object made = python_function("gpupool._pointer", "construct")(*args, **kwargs);
  return instance_of(type, Array(same_view(nb::cast<const Array&>(made).handle())), nb::none());
}

// Calls `construct` as a Python function, so that nanobind translates its exceptions.
PyObject* new_slot(PyTypeObject* type, PyObject* args, PyObject* kwargs) {
  static const nb::handle function = nb::cpp_function(construct).release();
  const nb::object first = nb::steal(PyTuple_Pack(1, type));
  const nb::object all = nb::steal(first.is_valid() ? PySequence_Concat(first.ptr(), args) : nullptr);
  return all.is_valid() ? PyObject_Call(function.ptr(), all.ptr(), kwargs) : nullptr;
}

int init_slot(PyObject* /*self*/, PyObject* /*args*/, PyObject* /*kwargs*/) { return 0; }

}  // namespace

nb::object like_first_subclass(std::span<const nb::handle> sources, Array result) {
  for (const nb::handle source : sources) {
    if (!source.type().is(base_class()) && as_array(source) != nullptr) {
      return instance_of(source.type(), std::move(result), source);
    }
  }
  return nb::cast(std::move(result));
}

nb::object derived(Self source, Array result) {
  const Array& from = array_of(source);
  if (gpupool_same_buffer(from.handle(), result.handle()) != 0)
    result.base = from.base.is_valid() ? from.base : nb::borrow(source);
  return like_first_subclass(std::array<nb::handle, 1>{source}, std::move(result));
}

const PyType_Slot* construction_slots() {
  static const std::array<PyType_Slot, 3> kSlots{
      {{Py_tp_new, reinterpret_cast<void*>(new_slot)}, {Py_tp_init, reinterpret_cast<void*>(init_slot)}, {0, nullptr}}};
  return kSlots.data();
}

void define_subclassing(nb::module_& module) {
  nb::borrow<nb::class_<Array>>(base_class())
      .def("__array_finalize__", [](nb::handle /*self*/, nb::handle /*source*/) {}, nb::arg().none());
  base_class().attr("__class_getitem__") =
      python_function("builtins", "classmethod")(python_function("types", "GenericAlias"));
  module.def("view_as", [](const Array& array, nb::handle type, nb::handle source) {
    if (PyType_Check(type.ptr()) == 0 || PyObject_IsSubclass(type.ptr(), base_class().ptr()) != 1) {
      raise(PyExc_ValueError, "type must be a subclass of gpupool.ndarray");
    }
    Array view(same_view(array.handle()));
    view.base = array.base;
    return instance_of(type, std::move(view), source);
  });
}

}  // namespace gp::python
