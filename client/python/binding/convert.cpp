// Converts Python's values to the C API's.

#include <algorithm>

#include <nanobind/stl/complex.h>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

bool is_instance(nb::handle source, nb::handle type) {
  return PyObject_TypeCheck(source.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

gpupool_scalar from_integer(nb::handle source, bool may_be_float) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(source.ptr(), &overflow);
  if (overflow == 0) return {GPUPOOL_INT64, 1, {.integer = value}};
  const uint64_t large = PyLong_AsUnsignedLongLong(source.ptr());
  if (PyErr_Occurred() == nullptr) return {GPUPOOL_UINT64, 1, {.unsigned_integer = large}};
  PyErr_Clear();
  if (!may_be_float) raise(PyExc_OverflowError, "a Python integer does not fit 64 bits");
  return {GPUPOOL_FLOAT64, 1, {.parts = {PyFloat_AsDouble(checked(PyNumber_Float(source.ptr())).ptr()), 0}}};
}

gpupool_scalar from_numpy(nb::handle source) {
  const gpupool_dtype dtype = to_dtype(source.attr("dtype"));
  gpupool_scalar scalar{};
  if (dtype <= GPUPOOL_UINT64) {
    scalar = from_integer(checked(PyNumber_Long(source.ptr())), false);
  } else {
    const auto value = nb::cast<std::complex<double>>(source);
    scalar.value = {.parts = {value.real(), value.imag()}};
  }
  return {dtype, 0, scalar.value};
}

}  // namespace

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object python_function(const char* module, const char* name) {
  return nb::module_::import_("gpupool._lazy").attr("load")(module).attr(name);
}

void raise(PyObject* type, const std::string& message) {
  PyErr_SetString(type, message.c_str());
  throw nb::python_error();
}

void raise(gpupool_status status) {
  // An interruption has left its own exception, such as KeyboardInterrupt.
  if (status != GPUPOOL_INTERRUPTED || PyErr_Occurred() == nullptr) {
    const nb::bytes message(gpupool_last_error());
    const nb::object error = python_function("gpupool._errors", "from_status")(status, message);
    PyErr_SetObject(error.type().ptr(), error.ptr());
  }
  throw nb::python_error();
}

const NumPy& numpy() {
  static const NumPy names = [] {
    const nb::module_ module = nb::module_::import_("numpy");
    const auto keep = [&](const char* name) { return nb::object(module.attr(name)).release(); };
    NumPy found{keep("ndarray"), keep("generic"), keep("dtype"), keep("asarray"), keep("empty"), {}};
    for (gpupool_dtype dtype = 0; dtype < std::ssize(found.dtypes); ++dtype) {
      found.dtypes[dtype] = found.dtype(gpupool_dtype_name(dtype)).release();
    }
    return found;
  }();
  return names;
}

size_t Array::size() const {
  const gpupool_layout view = layout();
  size_t count = 1;
  for (const int64_t length : std::span(view.shape, view.rank)) count *= length;
  return count;
}

void Array::become(Array view) {
  const gpupool_layout wanted = view.layout();
  const auto same = std::ranges::find_if(former_, [&](const Handle& earlier) {
    const gpupool_layout had = gpupool_array_layout(earlier.get());
    return std::ranges::equal(std::span(had.shape, had.rank), std::span(wanted.shape, wanted.rank));
  });
  handle_.swap(same != former_.end() ? *same : former_.emplace_back(std::move(view.handle_)));
}

Integers::Integers(nb::handle source) {
  const auto add = [&](nb::handle item) {
    if (PyBool_Check(item.ptr())) raise(PyExc_TypeError, "a length or an axis must be an integer, not a bool");
    push(to_index(item));
  };
  if (PyTuple_Check(source.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(source)) add(item);
  } else if (is_sequence(source)) {
    for (const nb::handle item : source) add(item);
  } else {
    add(source);
  }
}

void Integers::push(int64_t value) {
  check_count(count + 1);
  values[count++] = value;
}

void Integers::check_count(size_t count) {
  if (count <= GPUPOOL_MAX_RANK) return;
  raise(PyExc_ValueError, "an array may have at most " + std::to_string(GPUPOOL_MAX_RANK) + " dimensions");
}

bool is_sequence(nb::handle source) {
  if (PySequence_Check(source.ptr()) == 0) return false;
  if (PySequence_Size(source.ptr()) >= 0) return true;
  PyErr_Clear();
  return false;
}

int64_t to_index(nb::handle source) {
  const Py_ssize_t value = PyNumber_AsSsize_t(source.ptr(), nullptr);  // clamps, and then fails a range check
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

nb::tuple to_tuple(const int64_t* values, size_t count) {
  const nb::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(count)));
  for (size_t i = 0; i < count; ++i) PyTuple_SetItem(tuple.ptr(), i, nb::int_(values[i]).release().ptr());
  return nb::borrow<nb::tuple>(tuple);
}

gpupool_dtype to_dtype(nb::handle source) {
  const auto& dtypes = numpy().dtypes;
  const auto find = [&](const auto& matches) {
    return static_cast<gpupool_dtype>(std::ranges::find_if(dtypes, matches) - dtypes.begin());
  };
  gpupool_dtype found = find([&](nb::handle known) { return known.is(source); });
  if (found < std::ssize(dtypes)) return found;
  const nb::object dtype = numpy().dtype(source);
  found = find([&](nb::handle known) { return known.is(dtype); });
  if (found < std::ssize(dtypes)) return found;
  const nb::object name = dtype.attr("name");  // the same for either byte order, and for long and long long
  found = find([&](nb::handle known) { return name.equal(known.attr("name")); });
  if (found < std::ssize(dtypes)) return found;
  raise(PyExc_TypeError, std::string("gpupool has no arrays of ") + nb::repr(dtype).c_str());
}

const Array* as_array(nb::handle source) {
  static const nb::handle type = nb::type<Array>();
  const bool is_array = PyObject_TypeCheck(source.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
  return is_array && nb::inst_ready(source) ? nb::inst_ptr<Array>(source) : nullptr;
}

std::optional<gpupool_scalar> to_scalar(nb::handle source, bool may_be_float) {
  PyObject* object = source.ptr();
  if (PyBool_Check(object)) return gpupool_scalar{GPUPOOL_BOOL, 1, {.integer = object == Py_True ? 1 : 0}};
  if (PyLong_Check(object)) return from_integer(source, may_be_float);
  if (!PyFloat_CheckExact(object) && is_instance(source, numpy().generic)) return from_numpy(source);
  if (PyFloat_Check(object)) return gpupool_scalar{GPUPOOL_FLOAT64, 1, {.parts = {PyFloat_AsDouble(object), 0}}};
  if (!PyComplex_Check(object)) return std::nullopt;
  return gpupool_scalar{
      GPUPOOL_COMPLEX128, 1, {.parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}}};
}

std::string class_name_of(nb::handle object) {
  const auto part = [&](const char* name) { return std::string(nb::str(object.type().attr(name)).c_str()); };
  return part("__module__") == "builtins" ? part("__name__") : part("__module__") + "." + part("__name__");
}

bool is_array_like(nb::handle source) {
  PyObject* object = source.ptr();
  return as_array(source) != nullptr || PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object) ||
         PyList_Check(object) || PyTuple_Check(object) || is_instance(source, numpy().generic) ||
         is_instance(source, numpy().ndarray);
}

Operand::Operand(nb::handle source, const Array* beside) {
  if (const Array* array = as_array(source)) {
    kept_ = nb::borrow(source);
    operand_.array = array->handle();
  } else if (const auto scalar = to_scalar(source, beside != nullptr && beside->layout().dtype >= GPUPOOL_FLOAT16)) {
    operand_.scalar = *scalar;
  } else {
    std::optional<Beside> place;
    if (beside != nullptr) place.emplace(*beside);
    kept_ = asarray(source, nb::none());
    operand_.array = as_array(kept_)->handle();
  }
}

}  // namespace gp::python
