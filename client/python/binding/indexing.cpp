// Converts Python's indexing keys to the C API's.

#include <vector>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

class Key {
 public:
  explicit Key(nb::handle key) {
    if (!PyTuple_Check(key.ptr())) {
      add(key);
      return;
    }
    for (const nb::handle item : nb::borrow<nb::tuple>(key)) add(item);
  }

  size_t size() const { return count_; }
  const gpupool_index* data() const { return items_.data(); }

 private:
  void add(nb::handle item) {
    if (count_ == items_.size()) raise(PyExc_IndexError, "too many indices for array");
    items_[count_++] = convert(item);
  }

  gpupool_index convert(nb::handle item) {
    PyObject* object = item.ptr();
    if (PyLong_CheckExact(object)) return {GPUPOOL_INTEGER, to_index(item), 0, 0, nullptr};
    if (item.is_none()) return {GPUPOOL_NEW_AXIS, 0, 0, 0, nullptr};
    if (object == Py_Ellipsis) return {GPUPOOL_ELLIPSIS, 0, 0, 0, nullptr};
    if (PySlice_Check(object)) {
      Py_ssize_t start = 0;
      Py_ssize_t stop = 0;
      Py_ssize_t step = 0;
      if (PySlice_Unpack(object, &start, &stop, &step) != 0) {
        if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
        PyErr_Clear();
        const nb::object whole = python_function("gpupool._slices", "with_integers")(item);
        if (PySlice_Unpack(whole.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
      }
      return {GPUPOOL_SLICE, start, stop, step, nullptr};
    }
    if (const Array* array = as_array(item)) return {GPUPOOL_ARRAY, 0, 0, 0, array->handle()};
    if (PyIndex_Check(object) != 0 && !PyBool_Check(object) && PySequence_Check(object) == 0 &&
        !item.type().is(numpy().dtypes[GPUPOOL_BOOL].attr("type"))) {
      return {GPUPOOL_INTEGER, to_index(item), 0, 0, nullptr};
    }
    // The bounds of an array of integers are known if the array comes from the host.
    const auto found = nb::borrow<nb::tuple>(python_function("gpupool._indexing", "index_array")(item));
    const Array* array = as_array(uploaded_.emplace_back(found[0]));
    if (found.size() == 1) return {GPUPOOL_ARRAY, 0, 0, 0, array->handle()};
    return {GPUPOOL_BOUNDED_ARRAY, to_index(found[1]), to_index(found[2]), 0, array->handle()};
  }

  std::array<gpupool_index, GPUPOOL_MAX_INDICES> items_;
  size_t count_ = 0;
  std::vector<nb::object> uploaded_;
};

}  // namespace

Array index(const Array& array, nb::handle key) {
  const Beside beside(array);
  const Key items(key);
  return Array::from(gpupool_get, array.handle(), items.size(), items.data());
}

void update(const Array& array, nb::handle key, nb::handle values, const char* function) {
  const Beside beside(array);
  const Key items(key);
  const Operand source(values, &array);
  warn_of_loss(source.get(), array.layout().dtype);
  check(gpupool_set(array.handle(), items.size(), items.data(), function, &source.get()));
}

}  // namespace gp::python
