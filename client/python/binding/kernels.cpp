// Custom kernels, and the plans by which an ElementwiseKernel or ReductionKernel repeats a call.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

uint32_t to_unsigned(int64_t value, const char* what) {
  if (value < 0 || value > UINT32_MAX)
    raise(PyExc_ValueError, std::string(what) + " cannot be " + std::to_string(value));
  return value;
}

std::array<uint32_t, 3> to_extent(nb::handle source, const char* what) {
  const Integers given(source);
  if (given.count < 1 || given.count > 3) raise(PyExc_ValueError, std::string(what) + " has one to three dimensions");
  std::array<uint32_t, 3> extent{1, 1, 1};
  for (size_t i = 0; i < given.count; ++i) extent[i] = to_unsigned(given.values[i], what);
  return extent;
}

class Kernel {
 public:
  Kernel(gpupool_code_format format, const nb::bytes& code, const std::string& name,
         const std::vector<std::string>& options) {
    std::vector<const char*> flags;
    flags.reserve(options.size());
    for (const std::string& option : options) flags.push_back(option.c_str());
    handle_.reset(create<gpupool_kernel>(gpupool_kernel_create, nullptr, format, code.c_str(), code.size(),
                                         name.c_str(), flags.size(), flags.data()));
  }

  const gpupool_kernel* handle() const { return handle_.get(); }
  void mark_read_only(size_t parameter) { check(gpupool_kernel_mark_read_only(handle_.get(), parameter)); }

  void launch(nb::handle grid, nb::handle block, const nb::tuple& values, int64_t shared_bytes) const {
    std::vector<gpupool_argument> arguments;
    std::vector<nb::bytes> structs;
    arguments.reserve(values.size());
    for (const nb::handle value : values) {
      gpupool_argument& argument = arguments.emplace_back();
      if (const Array* array = as_array(value)) {
        argument.operand.array = array->handle();
      } else if (is_struct(value)) {
        const nb::bytes& bytes = structs.emplace_back(
            PyBytes_Check(value.ptr()) ? nb::borrow<nb::bytes>(value) : nb::cast<nb::bytes>(value.attr("tobytes")()));
        argument = {{}, bytes.c_str(), bytes.size()};
      } else if (const auto scalar = to_scalar(value)) {
        argument.operand.scalar = *scalar;
      } else {
        raise(PyExc_TypeError, "argument " + std::to_string(arguments.size() - 1) + " is a " + class_name_of(value) +
                                   ", but a kernel takes gpupool arrays (see asarray), numbers and structs");
      }
    }
    check(gpupool_launch(handle_.get(), to_extent(grid, "grid").data(), to_extent(block, "block").data(),
                         to_unsigned(shared_bytes, "shared_mem"), arguments.size(), arguments.data()));
  }

  uint64_t attribute(const char* name) const {
    uint64_t value = 0;
    check(gpupool_kernel_attribute(handle_.get(), name, &value));
    return value;
  }

  Array variable(const std::string& name) const {
    return Array::from(gpupool_kernel_variable, handle_.get(), name.c_str());
  }

 private:
  // Whether the value is bytes, or one element of a structured dtype.
  static bool is_struct(nb::handle value) {
    if (PyBytes_Check(value.ptr())) return true;
    return PySequence_Check(value.ptr()) != 0 && nb::hasattr(value, "dtype") &&
           !value.attr("dtype").attr("names").is_none();
  }

  Owned<gpupool_kernel, gpupool_kernel_free> handle_;
};

// All that a plan may depend on: each array's layout, which arrays share a buffer and how far apart they lie there, and
// each number's type. Returns None for arguments that must be converted first.
nb::object signature(const nb::tuple& arguments) {
  std::string text;
  const auto append = [&](const auto* values, size_t count) {
    text.append(reinterpret_cast<const char*>(values), count * sizeof *values);
  };
  const auto add = [&](std::initializer_list<int64_t> values) { append(values.begin(), values.size()); };
  constexpr int64_t kNumber = -1;
  constexpr int64_t kSharedBuffer = -2;
  text.reserve(64 * arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Array* array = as_array(arguments[i]);
    if (array == nullptr) {
      PyObject* object = arguments[i].ptr();
      if (!PyLong_Check(object) && !PyFloat_Check(object) && !PyComplex_Check(object) &&
          !nb::isinstance(object, numpy().generic)) {
        return nb::none();
      }
      // The dtype of a Python integer depends on its size.
      const auto integer = PyLong_Check(object) ? to_scalar(object, true) : std::nullopt;
      add({kNumber, std::bit_cast<intptr_t>(Py_TYPE(object)), integer ? integer->dtype : 0});
      continue;
    }
    const gpupool_layout layout = array->layout();
    add({layout.dtype, static_cast<int64_t>(layout.rank)});
    append(layout.shape, layout.rank);
    append(layout.strides_bytes, layout.rank);
    for (size_t earlier = 0; earlier < i; ++earlier) {
      const Array* other = as_array(arguments[earlier]);
      if (other == nullptr || gpupool_same_buffer(array->handle(), other->handle()) == 0) continue;
      add({kSharedBuffer, static_cast<int64_t>(earlier), layout.offset_bytes - other->layout().offset_bytes});
    }
  }
  return nb::bytes(text.data(), text.size());
}

// The launches for calls of one signature. A call's *values* are its arguments, followed by the arrays that it makes.
class CallPlan {
 public:
  // The outputs are the values from `first_output` up to `end_output`.
  CallPlan(size_t first_output, size_t end_output) : first_output_(first_output), end_output_(end_output) {}

  void add_array(nb::handle shape, nb::handle dtype) { made_.push_back({Integers(shape), to_dtype(dtype)}); }

  // Each parameter is constant bytes, or the position of a value and what converts it, which is None for an array.
  void add_launch(const nb::object& kernel, nb::handle grid, nb::handle block, const nb::list& parameters) {
    Launch launch{
        kernel, nb::cast<const Kernel&>(kernel).handle(), to_extent(grid, "grid"), to_extent(block, "block"), {}};
    for (const nb::handle each : parameters) {
      launch.parameters.push_back(PyBytes_Check(each.ptr()) ? Parameter{kConstant, nb::borrow(each)}
                                                            : Parameter{nb::cast<size_t>(each[0]), each[1]});
    }
    launches_.push_back(std::move(launch));
  }

  nb::object run(const nb::tuple& given) const {
    std::vector<nb::object> values;
    values.reserve(given.size() + made_.size());
    for (const nb::handle each : given) values.push_back(nb::borrow(each));
    for (const auto& [shape, dtype] : made_) {
      values.push_back(nb::cast(Array::from(gpupool_empty, nullptr, dtype, shape.count, shape.values.data())));
    }
    for (const Launch& launch : launches_) submit(launch, values);
    nb::object outputs = checked(PyTuple_New(static_cast<Py_ssize_t>(end_output_ - first_output_)));
    for (size_t i = first_output_; i < end_output_; ++i) {
      PyTuple_SetItem(outputs.ptr(), static_cast<Py_ssize_t>(i - first_output_), values.at(i).inc_ref().ptr());
    }
    return outputs;
  }

 private:
  static constexpr size_t kConstant = SIZE_MAX;

  struct NewArray {
    Integers shape;
    gpupool_dtype dtype;
  };
  struct Parameter {
    size_t position;
    nb::object object;  // the constant, or what converts the value
  };
  struct Launch {
    nb::object owner;  // of the kernel
    const gpupool_kernel* kernel;
    std::array<uint32_t, 3> grid, block;
    std::vector<Parameter> parameters;
  };

  static void submit(const Launch& launch, const std::vector<nb::object>& values) {
    std::vector<gpupool_argument> arguments;
    arguments.reserve(launch.parameters.size());
    for (const auto& [position, object] : launch.parameters) {
      gpupool_argument& argument = arguments.emplace_back();
      if (position == kConstant) {
        argument = {{}, PyBytes_AsString(object.ptr()), static_cast<size_t>(PyBytes_Size(object.ptr()))};
      } else if (const Array* array = as_array(values.at(position))) {
        argument.operand.array = array->handle();
      } else if (const auto number = to_scalar(object(values.at(position)))) {
        argument.operand.scalar = *number;
      }
    }
    check(
        gpupool_launch(launch.kernel, launch.grid.data(), launch.block.data(), 0, arguments.size(), arguments.data()));
  }

  size_t first_output_, end_output_;
  std::vector<NewArray> made_;
  std::vector<Launch> launches_;
};

}  // namespace

void define_kernels(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<gpupool_code_format, const nb::bytes&, const std::string&, const std::vector<std::string>&>())
      .def("mark_read_only", &Kernel::mark_read_only)
      .def("launch", &Kernel::launch)
      .def("attribute", &Kernel::attribute)
      .def("variable", &Kernel::variable);
  module.def("signature", signature);
  nb::class_<CallPlan>(module, "CallPlan")
      .def(nb::init<size_t, size_t>())
      .def("add_array", &CallPlan::add_array)
      .def("add_launch", &CallPlan::add_launch)
      .def("run", &CallPlan::run);
}

}  // namespace gp::python
