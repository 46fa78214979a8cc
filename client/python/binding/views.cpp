// Views that rearrange an array's axes. They submit no job, so their whole cost is the time that they take here.

#include <algorithm>
#include <bitset>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;
using AxisSet = std::bitset<GPUPOOL_MAX_RANK>;

// The layout of a view that is being put together, axis by axis.
class ViewBuilder {
 public:
  explicit ViewBuilder(Self source) : source_(source), from_(array_of(source).layout()) {}

  size_t rank() const { return from_.rank; }
  int64_t length(size_t axis) const { return from_.shape[axis]; }
  int64_t stride(size_t axis) const { return from_.strides_bytes[axis]; }

  void add_axis(int64_t length, int64_t stride_bytes) {
    shape_.push(length);
    strides_.push(stride_bytes);
  }
  void keep_axis(size_t axis) { add_axis(length(axis), stride(axis)); }
  // Makes the view start at this position of one of the source's axes.
  void start_at(size_t axis, int64_t position) { shift_bytes_ += position * stride(axis); }

  nb::object finish() const {
    const gpupool_layout layout{from_.dtype, shape_.count, shape_.values.data(), strides_.values.data(),
                                from_.offset_bytes + shift_bytes_};
    return derive(source_, gpupool_view, &layout);
  }

 private:
  Self source_;
  gpupool_layout from_;
  Integers shape_, strides_;
  int64_t shift_bytes_ = 0;
};

// Counts a negative axis from the end. Raises NumPy's AxisError if it is out of range.
size_t checked_axis(nb::handle given, size_t rank) {
  const int64_t axis = to_index(given);
  const auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count) return axis < 0 ? axis + count : axis;
  const nb::object error = python_function("numpy.exceptions", "AxisError")(given, rank);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

// One axis or an iterable of them, in the given order and as a set.
struct Axes {
  Axes(nb::handle given, size_t rank) {
    const auto add = [&](nb::handle item) {
      const size_t axis = checked_axis(item, rank);
      if (set.test(axis)) raise(PyExc_ValueError, "repeated axis");
      set.set(axis);
      listed.push(static_cast<int64_t>(axis));
    };
    if (PyIndex_Check(given.ptr()) == 0 || is_sequence(given)) {
      for (const nb::handle item : given) add(item);
    } else {
      add(given);
    }
  }

  Integers listed;
  AxisSet set;
};

nb::object swapaxes(Self self, nb::handle axis1, nb::handle axis2) {
  ViewBuilder view(self);
  const size_t first = checked_axis(axis1, view.rank());
  const size_t second = checked_axis(axis2, view.rank());
  for (size_t axis = 0; axis < view.rank(); ++axis)
    view.keep_axis(axis == first ? second : axis == second ? first : axis);
  return view.finish();
}

nb::object matrix_transpose(Self self) {
  if (const size_t rank = array_of(self).layout().rank; rank < 2) {
    raise(PyExc_ValueError, "a matrix transpose needs two dimensions, but the array has " + std::to_string(rank));
  }
  return swapaxes(self, nb::int_(-1), nb::int_(-2));
}

nb::object moveaxis(Self self, nb::handle source, nb::handle destination) {
  ViewBuilder view(self);
  const Axes moved(source, view.rank());
  const Axes places(destination, view.rank());
  if (moved.listed.count != places.listed.count) {
    raise(PyExc_ValueError, "`source` and `destination` arguments must have the same number of elements");
  }
  std::array<size_t, GPUPOOL_MAX_RANK> moved_to{};
  for (size_t i = 0; i < moved.listed.count; ++i) moved_to[places.listed.values[i]] = moved.listed.values[i];
  for (size_t place = 0, other = 0; place < view.rank(); ++place) {
    while (other < view.rank() && moved.set[other]) ++other;
    view.keep_axis(places.set[place] ? moved_to[place] : other++);
  }
  return view.finish();
}

nb::object expand_dims(Self self, nb::handle axis) {
  ViewBuilder view(self);
  const size_t rank = view.rank() + (is_sequence(axis) ? nb::len(axis) : 1);
  Integers::check_count(rank);
  const AxisSet added = Axes(axis, rank).set;
  for (size_t place = 0, old = 0; place < rank; ++place) added[place] ? view.add_axis(1, 0) : view.keep_axis(old++);
  return view.finish();
}

nb::object squeeze(Self self, nb::handle given) {
  ViewBuilder view(self);
  // As in NumPy, an array of no dimensions accepts the axes 0 and -1.
  const bool takes_all =
      given.is_none() || (view.rank() == 0 && (given.equal(nb::int_(0)) || given.equal(nb::int_(-1))));
  AxisSet removed = takes_all ? AxisSet() : Axes(given, view.rank()).set;
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (takes_all) removed[axis] = view.length(axis) == 1;
    if (!removed[axis]) {
      view.keep_axis(axis);
    } else if (view.length(axis) != 1) {
      raise(PyExc_ValueError, "cannot select an axis to squeeze out which has size not equal to one");
    }
  }
  return takes_all && removed.none() ? nb::borrow(self) : view.finish();
}

nb::object flip(Self self, nb::handle given) {
  ViewBuilder view(self);
  const AxisSet reversed = given.is_none() ? AxisSet().set() : Axes(given, view.rank()).set;
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    const bool turns = reversed[axis] && view.length(axis) > 1;
    if (turns) view.start_at(axis, view.length(axis) - 1);
    view.add_axis(view.length(axis), turns ? -view.stride(axis) : view.stride(axis));
  }
  return view.finish();
}

nb::object diagonal(Self self, nb::handle offset, nb::handle axis1, nb::handle axis2) {
  ViewBuilder view(self);
  if (view.rank() < 2) raise(PyExc_ValueError, "a diagonal needs an array of at least two dimensions");
  const size_t rows = checked_axis(axis1, view.rank());
  const size_t columns = checked_axis(axis2, view.rank());
  if (rows == columns) raise(PyExc_ValueError, "axis1 and axis2 cannot be the same");
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (axis != rows && axis != columns) view.keep_axis(axis);
  }
  const int64_t shift = std::clamp(to_index(offset), -view.length(rows), view.length(columns));
  const int64_t first_row = std::max<int64_t>(-shift, 0);
  const int64_t first_column = std::max<int64_t>(shift, 0);
  const int64_t length = std::min(view.length(rows) - first_row, view.length(columns) - first_column);
  if (length != 0) view.start_at(shift < 0 ? rows : columns, std::abs(shift));
  view.add_axis(length, view.stride(rows) + view.stride(columns));
  return view.finish();
}

nb::object ravel(Self self, nb::handle order) {
  const bool is_row_major = PyUnicode_Check(order.ptr()) && PyUnicode_CompareWithASCIIString(order.ptr(), "C") == 0;
  if (!is_row_major || gpupool_is_contiguous(array_of(self).handle()) == 0) {
    return python_function("gpupool._manipulation", "ravel_in_order")(self, order);
  }
  const int64_t length = -1;
  return derive(self, gpupool_reshape, 1, &length);
}

// The first parts are one longer than the others if the axis does not divide evenly.
nb::list split_evenly(Self self, nb::handle sections, nb::handle given, bool must_be_equal) {
  const gpupool_layout layout = array_of(self).layout();
  const auto axis = static_cast<int64_t>(checked_axis(given, layout.rank));
  const int64_t count = to_index(sections);
  if (count <= 0) raise(PyExc_ValueError, "number sections must be larger than 0.");
  const int64_t longer = layout.shape[axis] % count;
  if (must_be_equal && longer != 0) raise(PyExc_ValueError, "array split does not result in an equal division");
  auto parts = nb::steal<nb::list>(checked(PyList_New(static_cast<Py_ssize_t>(count))).release());
  for (int64_t part = 0, start = 0; part < count; ++part) {
    const int64_t length = layout.shape[axis] / count + (part < longer ? 1 : 0);
    PyList_SetItem(parts.ptr(), part, derive(self, gpupool_slice, axis, start, length, 1).release().ptr());
    start += length;
  }
  return parts;
}

nb::tuple broadcast_arrays(const nb::tuple& sources) {
  nb::list arrays;
  std::array<int64_t, GPUPOOL_MAX_RANK> lengths;  // the common shape is the last `rank` of these
  lengths.fill(1);
  size_t rank = 0;
  for (const nb::handle source : sources) {
    const nb::object array = asarray(source, nb::none());
    const gpupool_layout layout = as_array(array)->layout();
    const auto own = std::span(lengths).last(layout.rank);
    for (size_t axis = 0; axis < layout.rank; ++axis) own[axis] = own[axis] == 1 ? layout.shape[axis] : own[axis];
    rank = std::max(rank, layout.rank);
    arrays.append(array);
  }
  const auto common = std::span(lengths).last(rank);
  nb::list views;
  for (const nb::handle array : arrays) {
    const gpupool_layout layout = array_of(array).layout();
    const bool has_shape = std::ranges::equal(std::span(layout.shape, layout.rank), common);
    views.append(has_shape ? nb::borrow(array) : derive(array, gpupool_broadcast, rank, common.data()));
  }
  return nb::tuple(views);
}

nb::object strided_view(Self self, nb::handle shape, nb::handle strides, int64_t shift_bytes, nb::handle dtype) {
  const gpupool_layout old = array_of(self).layout();
  const Integers lengths(shape);
  const Integers steps(strides);
  if (lengths.count != steps.count) raise(PyExc_ValueError, "there must be as many strides as lengths");
  const gpupool_layout layout{dtype.is_none() ? old.dtype : to_dtype(dtype), lengths.count, lengths.values.data(),
                              steps.values.data(), old.offset_bytes + shift_bytes};
  return derive(self, gpupool_view, &layout);
}

}  // namespace

void define_views(nb::module_& module) {
  nb::borrow<nb::class_<Array>>(nb::type<Array>())
      .def_prop_ro("mT", matrix_transpose)
      .def("diagonal", diagonal, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1)
      .def("ravel", ravel, "order"_a.none() = "C")
      .def("squeeze", squeeze, "axis"_a = nb::none())
      .def("swapaxes", swapaxes, "axis1"_a, "axis2"_a);
  module.def("moveaxis", moveaxis);
  module.def("expand_dims", expand_dims);
  module.def("flip", flip, "a"_a, "axis"_a.none());
  module.def("split_evenly", split_evenly);
  module.def("broadcast_arrays", broadcast_arrays);
  module.def("view", strided_view, "a"_a, "shape"_a, "strides"_a, "shift_bytes"_a = 0, "dtype"_a = nb::none());
  module.def("broadcast", [](Self self, nb::handle shape) {
    const Integers lengths(shape);
    return derive(self, gpupool_broadcast, lengths.count, lengths.values.data());
  });
  module.def("checked_axes", [](nb::handle axis, size_t rank) {
    Integers::check_count(rank);
    const Integers axes = Axes(axis, rank).listed;
    return to_tuple(axes.values.data(), axes.count);
  });
  module.def("same_buffer",
             [](const Array& a, const Array& b) { return gpupool_same_buffer(a.handle(), b.handle()) != 0; });
  module.def("is_contiguous", [](const Array& a) { return gpupool_is_contiguous(a.handle()) != 0; });
}

}  // namespace gp::python
