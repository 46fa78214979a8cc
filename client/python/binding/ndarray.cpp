// The class gpupool.ndarray. Attributes and operators are here, and views.cpp adds the methods that rearrange axes. The
// other methods are Python's, loaded on first use.

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<Array>;

// A Python operator, and the elementwise function behind it.
struct Operator {
  const char* name;
  const char* function;
};

void assign(const Array& to, nb::handle value) {
  const Operand source(value, &to);
  warn_of_loss(source.get(), to.layout().dtype);
  check(gpupool_assign(to.handle(), &source.get()));
}

void fill(const Array& array, nb::handle value) {
  const Operand operand(value, &array);
  if (operand.get().array != nullptr && gpupool_array_layout(operand.get().array).rank != 0) {
    raise(PyExc_ValueError, "fill takes one value, not a sequence; a[...] = values broadcasts one");
  }
  warn_of_loss(operand.get(), array.layout().dtype);
  check(gpupool_assign(array.handle(), &operand.get()));
}

// Accepts both f(2, 3) and f((2, 3)).
Integers spread(const nb::args& args) { return Integers(args.size() == 1 ? nb::handle(args[0]) : nb::handle(args)); }

nb::object copy(Self self) { return derive(self, gpupool_cast, array_of(self).layout().dtype); }
bool is_complex(Self self) { return array_of(self).layout().dtype >= GPUPOOL_COMPLEX64; }

nb::object part_of(Self self, int64_t which) {
  gpupool_layout layout = array_of(self).layout();
  if (is_complex(self)) layout.dtype = layout.dtype == GPUPOOL_COMPLEX64 ? GPUPOOL_FLOAT32 : GPUPOOL_FLOAT64;
  layout.offset_bytes += which * static_cast<int64_t>(gpupool_dtype_bytes(layout.dtype));
  return derive(self, gpupool_view, &layout);
}

nb::object imaginary_part(Self self) {
  if (is_complex(self)) return part_of(self, 1);
  const gpupool_layout layout = array_of(self).layout();
  const Beside beside(array_of(self));
  Array zeros = Array::from(gpupool_empty, nullptr, layout.dtype, layout.rank, layout.shape);
  assign(zeros, nb::int_(0));
  return derived(self, std::move(zeros));
}

void set_imaginary_part(Self self, nb::handle value) {
  if (!is_complex(self)) raise(PyExc_TypeError, "array does not have imaginary part to set");
  assign(*as_array(part_of(self, 1)), value);
}

void set_shape(Array& array, nb::handle shape) {
  const Integers lengths(shape);
  Array reshaped = Array::from(gpupool_reshape, array.handle(), lengths.count, lengths.values.data());
  if (gpupool_same_buffer(array.handle(), reshaped.handle()) == 0) {
    raise(PyExc_AttributeError, "Incompatible shape for in-place modification. Use `.reshape()` to make a copy");
  }
  array.become(std::move(reshaped));
}

nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

// A placeholder in the class for a function of a Python module. Its first use imports the module, and replaces the
// placeholder with the function.
struct LazyMethod {
  const char* name;
  const char* module;
  const char* function;

  nb::object get(nb::handle instance, nb::handle owner) const {
    const auto [attribute, from, called] = *this;  // copied, since the setattr below destroys *this
    const nb::object found = python_function(from, called);
    nb::setattr(nb::type<Array>(), attribute, found);
    return found.attr("__get__")(instance, owner.is_none() ? nb::type<Array>() : owner);
  }
};

nb::object method(const char* name) { return python_function("gpupool._methods", name); }

void define_attributes(Class& type) {
  type.def_prop_rw(
          "shape", [](const Array& a) { return to_tuple(a.layout().shape, a.layout().rank); }, set_shape)
      .def_prop_ro("strides", [](const Array& a) { return to_tuple(a.layout().strides_bytes, a.layout().rank); })
      .def_prop_ro("dtype", [](const Array& a) { return numpy().dtypes[a.layout().dtype]; })
      .def_prop_ro("ndim", [](const Array& a) { return a.layout().rank; })
      .def_prop_ro("size", &Array::size)
      .def_prop_ro("nbytes", &Array::bytes)
      .def_prop_ro("itemsize", [](const Array& a) { return gpupool_dtype_bytes(a.layout().dtype); })
      .def_prop_ro("base", [](const Array& a) { return a.base.is_valid() ? a.base : nb::none(); })
      .def_prop_ro("_offset", [](const Array& a) { return a.layout().offset_bytes; })
      .def_prop_ro("T", [](Self self) { return derive(self, gpupool_transpose, 0, nullptr); })
      .def_prop_rw(
          "real", [](Self self) { return part_of(self, 0); },
          [](Self self, nb::handle value) { assign(*as_array(part_of(self, 0)), value); })
      .def_prop_rw("imag", imaginary_part, set_imaginary_part)
      .def_prop_rw(
          "flat", [](Self self) { return method("Flat")(self); },
          [](Self self, nb::handle value) { method("Flat")(self)[nb::ellipsis()] = value; });
  for (const char* name : {"flags", "device"}) type.attr(name) = LazyMethod{name, "gpupool._methods", name};
  type.def_prop_ro("__cuda_array_interface__", [](Self self) { return method("__cuda_array_interface__")(self); });
  type.def_prop_ro("data", [](Self self) { return python_function("gpupool._pointer", "MemoryPointer")(self); });
}

void define_methods(Class& type) {
  type.def("get", get, "stream"_a = nb::none(), "order"_a = "C", "out"_a = nb::none(), "blocking"_a = true,
           "Wait for the values, and return them as a NumPy array.")
      .def(
          "astype",
          [](Self self, nb::handle dtype, nb::handle order, nb::handle casting, nb::handle /*subok*/, bool copies) {
            if (order.is_none() && casting.is_none() && gpupool_is_contiguous(array_of(self).handle()) != 0) {
              if (!copies) return asarray(self, dtype);
              const gpupool_dtype wanted = to_dtype(dtype);
              warn_of_loss({array_of(self).handle(), {}}, wanted);
              return derive(self, gpupool_cast, wanted);
            }
            return method("astype")(self, dtype, order, casting, copies);
          },
          "dtype"_a, "order"_a = nb::none(), "casting"_a = nb::none(), "subok"_a = nb::none(), "copy"_a = true)
      .def(
          "copy",
          [](Self self, nb::handle order) {
            return order.is_none() ? copy(self) : python_function("gpupool", "copy")(self, order);
          },
          "order"_a = nb::none())
      .def("__copy__", copy)
      .def("__deepcopy__", [](Self self, nb::handle /*memo*/) { return copy(self); })
      .def("fill", fill, "value"_a)
      .def("reshape",
           [](Self self, const nb::args& args, const nb::kwargs& kwargs) {
             const Integers shape = spread(args);
             if (kwargs.empty()) return derive(self, gpupool_reshape, shape.count, shape.values.data());
             return python_function("gpupool", "reshape")(self, to_tuple(shape.values.data(), shape.count), **kwargs);
           })
      .def("transpose",
           [](Self self, const nb::args& args) {
             if (args.begin() == args.end() || args[0].is_none()) return derive(self, gpupool_transpose, 0, nullptr);
             const Integers axes = spread(args);
             return derive(self, gpupool_transpose, axes.count, axes.values.data());
           })
      .def(
          "__getitem__", [](Self self, nb::handle key) { return derived(self, index(array_of(self), key)); },
          "key"_a.none())
      .def(
          "__setitem__", [](const Array& a, nb::handle key, nb::handle value) { update(a, key, value, nullptr); },
          "key"_a.none(), "value"_a)
      .def("__len__",
           [](const Array& a) {
             if (a.layout().rank == 0) raise(PyExc_TypeError, "len() of unsized object");
             return a.layout().shape[0];
           })
      .def("__iter__", [](Self self) {
        return nb::builtins()["map"](self.attr("__getitem__"), nb::builtins()["range"](nb::len(self)));
      });

  for (const char* name :
       {"all",    "any",   "argmax",       "argmin", "argpartition", "argsort", "choose", "clip", "cumprod",
        "cumsum", "dot",   "max",          "mean",   "min",          "nonzero", "prod",   "ptp",  "put",
        "repeat", "round", "searchsorted", "std",    "sum",          "take",    "trace",  "var"}) {
    type.attr(name) = LazyMethod{name, "gpupool", name};
  }
  for (const char* name :
       {"compress", "conj", "conjugate", "flatten", "partition", "sort", "to_device", "tobytes", "tofile",
        "__array_namespace__", "__contains__", "__divmod__", "__rdivmod__", "__repr__", "__str__"}) {
    type.attr(name) = LazyMethod{name, "gpupool._methods", name};
  }
  for (const char* name : {"byteswap", "dump", "dumps", "__bytes__"})
    type.attr(name) = LazyMethod{name, "gpupool._methods", name};
  for (const char* name : {"set", "wait"}) type.attr(name) = LazyMethod{name, "gpupool._transfers", name};
  for (const char* name : {"__dlpack__", "__dlpack_device__", "toDlpack"})
    type.attr(name) = LazyMethod{name, "gpupool._dlpack", name};
  type.attr("__array_priority__") = 100;  // as CuPy's
  type.attr("view") = LazyMethod{"view", "gpupool._subclasses", "view"};
  type.attr("to_numpy") = LazyMethod{"to_numpy", "gpupool", "asnumpy"};  // xarray's as_numpy() calls it
  type.attr("share") = LazyMethod{"share", "gpupool._sharing", "share"};
  type.attr("__reduce_ex__") = LazyMethod{"__reduce_ex__", "gpupool._pickles", "reduce"};
  type.attr("__array_ufunc__") = LazyMethod{"__array_ufunc__", "gpupool._dispatch", "array_ufunc"};
  type.attr("__array_function__") = LazyMethod{"__array_function__", "gpupool._dispatch", "array_function"};
}

// A conversion that needs the values on the host waits for them, and then leaves the work to NumPy.
void define_conversions(Class& type) {
  for (const char* name : {"__bool__", "__int__", "__float__", "__complex__"}) {
    type.def(name, [name](const Array& a) {
      const nb::object values = download(a);
      return (a.size() == 1 ? values.attr("reshape")(nb::tuple()) : values).attr(name)();
    });
  }
  type.def("__index__", [](const Array& a) {
    if (a.layout().rank != 0) raise(PyExc_TypeError, "only integer scalar arrays can be converted to a scalar index");
    return download(a).attr("__index__")();
  });
  type.def("item", [](const Array& a, const nb::args& args) { return download(a).attr("item")(*args); });
  type.def("tolist", [](const Array& a) { return download(a).attr("tolist")(); });
  type.def("__format__", [](const Array& a, nb::handle spec) { return download(a).attr("__format__")(spec); });
  type.def("__array__", [](const Array& /*a*/, const nb::args& /*args*/, const nb::kwargs& /*kwargs*/) {
    raise(PyExc_TypeError, "a gpupool array does not turn into a NumPy array by itself; call .get()");
  });
  type.attr("__hash__") = nb::none();
}

void define_operators(Class& type) {
  const auto define = [&](const std::string& name, auto operation) {
    type.def(
        name.c_str(),
        [operation](Self self, nb::handle other) {
          return is_array_like(other) ? operation(self, other) : not_implemented();
        },
        nb::is_operator());
  };
  for (const Operator op : {Operator{"add", "add"},
                            {"sub", "subtract"},
                            {"mul", "multiply"},
                            {"truediv", "divide"},
                            {"floordiv", "floor_divide"},
                            {"mod", "remainder"},
                            {"pow", "power"},
                            {"and", "bitwise_and"},
                            {"or", "bitwise_or"},
                            {"xor", "bitwise_xor"},
                            {"lshift", "left_shift"},
                            {"rshift", "right_shift"}}) {
    const std::string tail = std::string(op.name) + "__";
    define("__" + tail, [op](nb::handle a, nb::handle b) { return python::apply(op.function, std::array{a, b}); });
    define("__r" + tail, [op](nb::handle a, nb::handle b) { return python::apply(op.function, std::array{b, a}); });
    define("__i" + tail, [op](nb::handle a, nb::handle b) { return python::apply(op.function, std::array{a, b}, a); });
  }
  // Python would answer NotImplemented with one bool, from the objects' identities.
  for (const Operator op : {Operator{"__eq__", "equal"}, {"__ne__", "not_equal"}}) {
    type.def(
        op.name,
        [op](Self self, nb::handle other) {
          return is_array_like(other) ? python::apply(op.function, std::array<nb::handle, 2>{self, other})
                                      : method("compare_with_object")(self, other, op.function);
        },
        "other"_a.none(), nb::is_operator());
  }
  for (const Operator op :
       {Operator{"__lt__", "less"}, {"__le__", "less_equal"}, {"__gt__", "greater"}, {"__ge__", "greater_equal"}}) {
    define(op.name, [op](nb::handle a, nb::handle b) { return python::apply(op.function, std::array{a, b}); });
  }
  for (const Operator op :
       {Operator{"__neg__", "negative"}, {"__abs__", "absolute"}, {"__pos__", "positive"}, {"__invert__", "invert"}}) {
    type.def(op.name, [op](Self self) { return python::apply(op.function, std::array<nb::handle, 1>{self}); });
  }
  define("__matmul__", matmul);
  define("__rmatmul__", [](nb::handle a, nb::handle b) { return matmul(b, a); });
  define("__imatmul__", [](nb::handle a, nb::handle b) { return python_function("gpupool", "matmul")(a, b, a); });
}

}  // namespace

void define_ndarray(nb::module_& module) {
  nb::class_<LazyMethod>(module, "LazyMethod")
      .def("__get__", &LazyMethod::get, "instance"_a.none(), "owner"_a = nb::none());
  Class type(module, "ndarray", nb::type_slots(construction_slots()), nb::is_weak_referenceable(),
             "An n-dimensional array in the daemon's device memory. Operations on it are asynchronous.");
  type.attr("__module__") = "gpupool";
  define_attributes(type);
  define_methods(type);
  define_conversions(type);
  define_operators(type);
}

}  // namespace gp::python
