// NumPy's basic indexing: integers, slices, None and Ellipsis. The result is always a view.

#include "client/python/binding/binding.hpp"

namespace gp::python {

Array index(const Array& array, nb::handle key) {
  const nb::tuple items = PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  gpupool_layout layout = array.layout();
  size_t indexed = 0;
  size_t ellipses = 0;
  for (const nb::handle item : items) {
    if (item.ptr() == Py_Ellipsis) ++ellipses;
    if (item.ptr() != Py_Ellipsis && !item.is_none()) ++indexed;
  }
  if (ellipses > 1) raise(PyExc_IndexError, "an index can only have a single ellipsis ('...')");
  if (indexed > layout.rank) {
    raise(PyExc_IndexError, "too many indices for array: array is " + std::to_string(layout.rank) +
                                "-dimensional, but " + std::to_string(indexed) + " were indexed");
  }

  Integers shape;
  Integers strides;
  size_t axis = 0;
  const auto add_axis = [&](int64_t length, int64_t stride) {
    shape.push(length);
    strides.push(stride);
  };
  const auto keep_axes = [&](size_t count) {
    for (; count != 0; --count, ++axis) add_axis(layout.shape[axis], layout.strides_bytes[axis]);
  };
  for (const nb::handle item : items) {
    PyObject* object = item.ptr();
    if (item.is_none()) {
      add_axis(1, 0);
    } else if (object == Py_Ellipsis) {
      keep_axes(layout.rank - indexed);
    } else if (PySlice_Check(object)) {
      const auto [start, stop, step, count] = nb::borrow<nb::slice>(item).compute(layout.shape[axis]);
      const int64_t stride = layout.strides_bytes[axis++];
      if (count != 0) layout.offset_bytes += start * stride;
      add_axis(static_cast<int64_t>(count), count > 1 ? stride * step : stride);
    } else if (PyIndex_Check(object) != 0 && !PyBool_Check(object) && PySequence_Check(object) == 0) {
      const int64_t position = to_index(item);
      const int64_t length = layout.shape[axis];
      if (position < -length || position >= length) {
        raise(PyExc_IndexError, "index " + std::to_string(position) + " is out of bounds for axis " +
                                    std::to_string(axis) + " with size " + std::to_string(length));
      }
      layout.offset_bytes += (position < 0 ? position + length : position) * layout.strides_bytes[axis++];
    } else if (is_array_like(item) && !PyFloat_Check(object)) {
      raise(nb::module_::import_("gpupool._errors").attr("UnsupportedError").ptr(),
            "indexing with arrays, lists or booleans is not supported; use integers, slices, None and ...");
    } else {
      raise(PyExc_IndexError, "only integers, slices (`:`), ellipsis (`...`) and None are valid indices");
    }
  }
  keep_axes(layout.rank - axis);
  const gpupool_layout view{layout.dtype, shape.count, shape.values.data(), strides.values.data(), layout.offset_bytes};
  return Array::from(gpupool_view, array.handle(), &view);
}

}  // namespace gp::python
