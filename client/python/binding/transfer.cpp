// Transfers between NumPy's arrays and gpupool's.

#include <algorithm>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;

// A smaller result is copied out of the arena, so that keeping many does not pin memory.
constexpr size_t kMinPinnedResultBytes = size_t{64} << 10;
// CuPy's name for the method by which an object that wraps an array gives that array.
constexpr const char* kUnwrap = "__cupy_get_ndarray__";

class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  // Leaves a Python exception set on failure.
  bool try_open(nb::handle source, int flags = 0) {
    return PyObject_GetBuffer(source.ptr(), &view_, PyBUF_C_CONTIGUOUS | flags) == 0;
  }
  void open(nb::handle source, int flags = 0) {
    if (!try_open(source, flags)) throw nb::python_error();
  }
  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_{};
};

// The base of a NumPy array that lives in the arena.
struct PinnedMemory {
  Owned<gpupool_host, gpupool_host_free> host;
  size_t bytes;

  static int export_buffer(PyObject* exporter, Py_buffer* view, int flags) {
    const PinnedMemory& self = *nb::inst_ptr<PinnedMemory>(exporter);
    return PyBuffer_FillInfo(view, exporter, gpupool_host_data(self.host.get()), static_cast<Py_ssize_t>(self.bytes), 0,
                             flags);
  }
};

// The result's memory is pinned if it is large enough, and there is room under the quota.
nb::object allocate_result(const Array& array, size_t min_pinned_bytes = kMinPinnedResultBytes) {
  const gpupool_layout layout = array.layout();
  const nb::tuple shape = to_tuple(layout.shape, layout.rank);
  const nb::handle dtype = numpy().dtypes[layout.dtype];
  if (array.bytes() >= min_pinned_bytes) {
    const Beside beside(array);
    gpupool_host* host = nullptr;
    const gpupool_status status = gpupool_result_alloc(nullptr, array.bytes(), &host);
    if (status == GPUPOOL_OK)
      return numpy().ndarray(shape, dtype, PinnedMemory{decltype(PinnedMemory::host)(host), array.bytes()});
    if (status == GPUPOOL_INTERRUPTED) raise(status);
  }
  return numpy().empty(shape, dtype);
}

Array upload(nb::handle source, nb::handle dtype, bool blocking) {
  const bool as_it_is = dtype.is_none() && source.type().is(numpy().ndarray);
  nb::object values = as_it_is ? nb::borrow(source) : numpy().asarray(source, dtype);
  const nb::object given = values.attr("dtype");
  const gpupool_dtype type = to_dtype(given);
  Buffer buffer;
  if (!given.is(numpy().dtypes[type]) || !buffer.try_open(values)) {
    PyErr_Clear();
    buffer.open(numpy().asarray(values, numpy().dtypes[type], "C"));
  }
  Integers shape;
  for (const Py_ssize_t length : std::span(buffer->shape, buffer->ndim)) shape.push(length);
  Array array = Array::from(gpupool_empty, nullptr, type, shape.count, shape.values.data());
  check((blocking ? gpupool_upload : gpupool_start_upload)(array.handle(), buffer->buf, buffer->len));
  return array;
}

// Whether a list or tuple has a gpupool array in it, no deeper than an array's axes go.
bool holds_arrays(nb::handle source, size_t depth = 0) {
  if (!PyList_Check(source.ptr()) && !PyTuple_Check(source.ptr())) return as_array(source) != nullptr;
  if (depth >= GPUPOOL_MAX_RANK) return false;
  for (const nb::handle item : source) {  // NOLINT(readability-use-anyofallof): an nb::handle is no C++20 range
    if (holds_arrays(item, depth + 1)) return true;
  }
  return false;
}

void download_into(const Array& array, nb::handle result) {
  Buffer buffer;
  buffer.open(result, PyBUF_WRITABLE);
  check(gpupool_download(array.handle(), buffer->buf, buffer->len));
}

Future start_download(const Array& array, nb::handle result) {
  Buffer buffer;
  buffer.open(result, PyBUF_WRITABLE);
  return Future(create<gpupool_future>(gpupool_start_download, array.handle(), buffer->buf, buffer->len));
}

PinnedMemory pin(size_t bytes) {
  return {decltype(PinnedMemory::host)(create<gpupool_host>(gpupool_host_alloc, nullptr, bytes)), bytes};
}

}  // namespace

void warn_of_loss(const gpupool_operand& source, gpupool_dtype dtype) {
  if (dtype <= GPUPOOL_BOOL || dtype >= GPUPOOL_COMPLEX64) return;
  if (source.array == nullptr && source.scalar.weak != 0) return;  // storing a Python complex number is an error
  const gpupool_dtype from = source.array != nullptr ? gpupool_array_layout(source.array).dtype : source.scalar.dtype;
  if (from >= GPUPOOL_COMPLEX64) python_function("gpupool._common", "warn_of_dropped_imaginary_part")();
}

nb::object asarray(nb::handle source, nb::handle dtype, bool blocking) {  // NOLINT(misc-no-recursion)
  const Array* array = as_array(source);
  if (array == nullptr) {
    // A wrapper of a gpupool array, such as a device array of numba.cuda, gives that array.
    if (!is_array_like(source) && nb::hasattr(source, "__gpupool_array__")) {
      const nb::object wrapped = source.attr("__gpupool_array__")();
      if (as_array(wrapped) != nullptr) return asarray(wrapped, dtype, blocking);
    }
    try {
      return nb::cast(upload(source, dtype, blocking));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError) || !(holds_arrays(source) || nb::hasattr(source, kUnwrap))) throw;
    }
    if (nb::hasattr(source, kUnwrap)) return asarray(source.attr(kUnwrap)(), dtype);
    return python_function("gpupool._creation", "from_nested")(source, dtype);
  }
  if (dtype.is_none() || to_dtype(dtype) == array->layout().dtype) return nb::borrow(source);
  warn_of_loss({array->handle(), {}}, to_dtype(dtype));
  return nb::cast(Array::from(gpupool_cast, array->handle(), to_dtype(dtype)));
}

nb::object download(const Array& array) {
  nb::object result = allocate_result(array);
  download_into(array, result);
  return result;
}

nb::list download_all(std::span<const Array> arrays) {
  nb::list results;
  std::vector<const gpupool_array*> from;
  std::vector<void*> to;
  std::vector<size_t> bytes;
  for (const Array& array : arrays) {
    const nb::object result = allocate_result(array);
    results.append(result);
    Buffer buffer;
    buffer.open(result, PyBUF_WRITABLE);
    from.push_back(array.handle());
    to.push_back(buffer->buf);
    bytes.push_back(buffer->len);
  }
  check(gpupool_download_all(arrays.size(), from.data(), to.data(), bytes.data()));
  return results;
}

nb::object get(const Array& array, nb::handle /*stream*/, nb::handle order, nb::handle out, bool blocking) {
  const bool row_major = PyUnicode_Check(order.ptr()) && PyUnicode_CompareWithASCIIString(order.ptr(), "C") == 0;
  if (out.is_none() && row_major && blocking) return download(array);
  return python_function("gpupool._transfers", "get")(nb::find(array), order, out, blocking);
}

void define_transfers(nb::module_& module) {
  static std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(PinnedMemory::export_buffer)}, {}}};
  const nb::class_<PinnedMemory> pinned(module, "PinnedMemory", nb::type_slots(slots.data()), nb::is_final());

  module.def("asarray", asarray, "a"_a.none(), "dtype"_a = nb::none(), "blocking"_a = true);
  module.def("download_into", download_into);
  module.def("start_download", start_download);
  module.def("empty_result", [](const Array& array) { return allocate_result(array, 1); });
  module.def("pin", pin);
}

}  // namespace gp::python
