// The Python package's compiled part. It uses nothing but the C API.
#pragma once

#include <gpupool/gpupool.h>
#include <nanobind/nanobind.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace gp::python {

namespace nb = nanobind;

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};
template <class T, auto kFree>
using Owned = std::unique_ptr<T, Free<kFree>>;

// Raises the exception for a status.
[[noreturn]] void raise(gpupool_status status);
[[noreturn]] void raise(PyObject* type, const std::string& message);
inline void check(gpupool_status status) {
  if (status != GPUPOOL_OK) raise(status);
}

// Calls a C function whose last parameter is the new object.
template <class T, class Function, class... Arguments>
T* create(Function function, Arguments... arguments) {
  T* created = nullptr;
  check(function(arguments..., &created));
  return created;
}

// gpupool.ndarray
class Array {
 public:
  Array() = default;
  template <class Function, class... Arguments>
  static Array from(Function function, Arguments... arguments) {
    Array array;
    array.handle_.reset(create<gpupool_array>(function, arguments...));
    return array;
  }

  const gpupool_array* handle() const { return handle_.get(); }
  gpupool_layout layout() const { return gpupool_array_layout(handle()); }
  size_t size() const;
  size_t bytes() const { return size() * gpupool_dtype_bytes(layout().dtype); }

 private:
  Owned<gpupool_array, gpupool_array_free> handle_;
};

// A shape, or axes.
struct Integers {
  Integers() = default;
  // From one integer or a sequence of them.
  explicit Integers(nb::handle source);
  void push(int64_t value);

  std::array<int64_t, GPUPOOL_MAX_RANK> values;
  size_t count = 0;
};

// Held for the life of the process.
struct NumPy {
  nb::handle ndarray, generic, dtype, asarray, empty;
  std::array<nb::handle, GPUPOOL_COMPLEX128 + 1> dtypes;
};
const NumPy& numpy();

// From anything that numpy.dtype takes. Raises TypeError for one that gpupool lacks.
gpupool_dtype to_dtype(nb::handle source);
nb::tuple to_tuple(const int64_t* values, size_t count);
int64_t to_index(nb::handle source);
// Null if it is not a gpupool.ndarray.
const Array* as_array(nb::handle source);
// Nothing if it is not a Python or NumPy number. An integer past 64 bits raises OverflowError, unless it may stand
// as a float.
std::optional<gpupool_scalar> to_scalar(nb::handle source, bool may_be_float = false);

// An elementwise input: an array, a number, or (uploaded for the purpose) whatever NumPy makes an array of.
class Operand {
 public:
  // `beside` is what it will be combined with.
  Operand(nb::handle source, const Array* beside);
  const gpupool_operand& get() const { return operand_; }

 private:
  gpupool_operand operand_{};
  Array uploaded_;
};

// Whether an operator should take it, or leave it to the other operand's type.
bool is_array_like(nb::handle source);

// `second` is null for a function of one input. Returns `out` unless that is None.
nb::object apply(const char* function, nb::handle first, nb::handle second, nb::handle out);
nb::object matmul(nb::handle a, nb::handle b);

Array upload(nb::handle source, nb::handle dtype);
nb::object asarray(nb::handle source, nb::handle dtype);
nb::object download(const Array& array);
Array index(const Array& array, nb::handle key);

void define_ndarray(nb::module_& module);
void define_transfers(nb::module_& module);
void define_jobs(nb::module_& module);

}  // namespace gp::python
