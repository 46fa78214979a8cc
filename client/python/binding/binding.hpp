// The Python package's compiled part. It uses nothing but the C API.
#pragma once

#include <gpupool/gpupool.h>
#include <nanobind/nanobind.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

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

// Takes over a new reference. If `result` is null, raises the exception that Python has set.
nb::object checked(PyObject* result);
// Imports the module if need be.
nb::object python_function(const char* module, const char* name);

// Calls a C function whose last parameter is the new object.
template <class T, class Function, class... Arguments>
T* create(Function function, Arguments... arguments) {
  T* created = nullptr;
  check(function(arguments..., &created));
  return created;
}

// A new view of the same elements, which the caller owns.
inline gpupool_array* same_view(const gpupool_array* array) {
  const gpupool_layout layout = gpupool_array_layout(array);
  return create<gpupool_array>(gpupool_view, array, &layout);
}

// gpupool.ndarray
class Array {
 public:
  Array() = default;
  explicit Array(gpupool_array* made) : handle_(made) {}
  Array(Array&&) = default;
  Array& operator=(Array&&) = default;
  template <class Function, class... Arguments>
  static Array from(Function function, Arguments... arguments) {
    return Array(create<gpupool_array>(function, arguments...));
  }

  // Makes this array another view of the same buffer. The old view is kept, since a call that is waiting on another
  // thread may be using it.
  void become(Array view);

  const gpupool_array* handle() const { return handle_.get(); }
  gpupool_layout layout() const { return gpupool_array_layout(handle()); }
  size_t size() const;
  size_t bytes() const { return size() * gpupool_dtype_bytes(layout().dtype); }

  nb::object base;  // the array that this is a view of, which has no base itself

 private:
  using Handle = Owned<gpupool_array, gpupool_array_free>;
  Handle handle_;
  std::vector<Handle> former_;
};

// While a Beside exists, new arrays and pinned memory go to the given array's device.
class Beside {
 public:
  explicit Beside(const Array& array) : before_(gpupool_use_device(gpupool_array_device(array.handle()))) {}
  Beside(const Beside&) = delete;
  Beside& operator=(const Beside&) = delete;
  ~Beside() { gpupool_use_device(before_); }

 private:
  uint32_t before_;
};

// A future that completes when all the jobs submitted before it have.
class Future {
 public:
  explicit Future(gpupool_future* made) : handle_(made) {}
  explicit Future(const Array& array) : Future(create<gpupool_future>(gpupool_array_future, array.handle())) {}

  // False if the time runs out.
  bool wait(double timeout_seconds) const {
    const gpupool_status status = gpupool_future_wait(handle_.get(), timeout_seconds);
    if (status != GPUPOOL_TIMEOUT) check(status);
    return status == GPUPOOL_OK;
  }

 private:
  Owned<gpupool_future, gpupool_future_free> handle_;
};

// A shape, or axes.
struct Integers {
  Integers() = default;
  // From one integer or a sequence of them.
  explicit Integers(nb::handle source);
  void push(int64_t value);
  // Raises ValueError if no array has so many dimensions.
  static void check_count(size_t count);

  std::array<int64_t, GPUPOOL_MAX_RANK> values;
  size_t count = 0;
};

// NumPy's objects, which are held for the life of the process.
struct NumPy {
  nb::handle ndarray, generic, dtype, asarray, empty;
  std::array<nb::handle, GPUPOOL_COMPLEX128 + 1> dtypes;
};
const NumPy& numpy();

// Takes anything that numpy.dtype takes. Raises TypeError for a dtype that gpupool lacks.
gpupool_dtype to_dtype(nb::handle source);
nb::tuple to_tuple(const int64_t* values, size_t count);
int64_t to_index(nb::handle source);
// False for an array of no dimensions, which has no length.
bool is_sequence(nb::handle source);
// Null if `source` is not a gpupool.ndarray.
const Array* as_array(nb::handle source);
// Gives `result` the class of the first of `sources` that belongs to a subclass of gpupool.ndarray, if any does.
nb::object like_first_subclass(std::span<const nb::handle> sources, Array result);

using Self = nb::handle_t<Array>;
inline const Array& array_of(Self self) { return nb::cast<const Array&>(self); }
// Gives `result` the class of `source`, and its base if it is a view of `source`.
nb::object derived(Self source, Array result);
// Calls a C function that makes one array from another.
template <class Function, class... Arguments>
nb::object derive(Self source, Function function, Arguments... arguments) {
  return derived(source, Array::from(function, array_of(source).handle(), arguments...));
}

// Returns nothing if `source` is not a Python or NumPy number. An integer past 64 bits raises OverflowError, unless
// `may_be_float`.
std::optional<gpupool_scalar> to_scalar(nb::handle source, bool may_be_float = false);
// Such as "str" or "numpy.ndarray".
std::string class_name_of(nb::handle object);

// An elementwise input: an array, a number, or (uploaded for the purpose) whatever NumPy makes an array of.
class Operand {
 public:
  Operand() = default;
  // `beside` is the array that the operand will be combined with.
  Operand(nb::handle source, const Array* beside);
  const gpupool_operand& get() const { return operand_; }

 private:
  gpupool_operand operand_{};
  nb::object kept_;
};

// Whether an operator should take `source`, rather than leave the operation to the other operand's type.
bool is_array_like(nb::handle source);

// Returns `out` unless that is None.
nb::object apply(const char* function, std::span<const nb::handle> inputs, nb::handle out = Py_None);
nb::object matmul(nb::handle a, nb::handle b);

nb::object asarray(nb::handle source, nb::handle dtype, bool blocking = true);
// Gives NumPy's ComplexWarning if a cast of `source` to the dtype drops imaginary parts.
void warn_of_loss(const gpupool_operand& source, gpupool_dtype dtype);
nb::object download(const Array& array);
nb::list download_all(std::span<const Array> arrays);
// ndarray.get
nb::object get(const Array& array, nb::handle stream, nb::handle order, nb::handle out, bool blocking);
Array index(const Array& array, nb::handle key);
// `function` is as for gpupool_set.
void update(const Array& array, nb::handle key, nb::handle values, const char* function);

void define_constants(nb::module_& module);
// The slots that construct a gpupool.ndarray, or an instance of a subclass.
const PyType_Slot* construction_slots();
void define_subclassing(nb::module_& module);
void define_ndarray(nb::module_& module);
void define_views(nb::module_& module);
void define_transfers(nb::module_& module);
void define_sharing(nb::module_& module);
void define_dlpack(nb::module_& module);
void define_jobs(nb::module_& module);
void define_kernels(nb::module_& module);
void define_functions(nb::module_& module);
void define_nn(nb::module_& module);
void define_cv(nb::module_& module);
void define_models(nb::module_& module);

}  // namespace gp::python
