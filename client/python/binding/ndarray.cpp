// The class gpupool.ndarray.

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<Array>;
using Self = nb::handle_t<Array>;

// A Python operator, and the elementwise function behind it.
struct Operator {
  const char* name;
  const char* function;
};

void assign(const Array& to, nb::handle value) { check(gpupool_assign(to.handle(), &Operand(value, &to).get())); }

Array cast(const Array& array, gpupool_dtype dtype) { return Array::from(gpupool_cast, array.handle(), dtype); }

// Both f(2, 3) and f((2, 3)).
Integers spread(const nb::args& args) { return Integers(args.size() == 1 ? nb::handle(args[0]) : nb::handle(args)); }

bool is_complex(const Array& array) { return array.layout().dtype >= GPUPOOL_COMPLEX64; }

Array part_of(const Array& array, int64_t which) {
  gpupool_layout layout = array.layout();
  if (is_complex(array)) layout.dtype = layout.dtype == GPUPOOL_COMPLEX64 ? GPUPOOL_FLOAT32 : GPUPOOL_FLOAT64;
  layout.offset_bytes += which * static_cast<int64_t>(gpupool_dtype_bytes(layout.dtype));
  return Array::from(gpupool_view, array.handle(), &layout);
}

Array imaginary_part(const Array& array) {
  if (is_complex(array)) return part_of(array, 1);
  const gpupool_layout layout = array.layout();
  Array zeros = Array::from(gpupool_empty, nullptr, layout.dtype, layout.rank, layout.shape);
  assign(zeros, nb::int_(0));
  return zeros;
}

nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

void define_attributes(Class& type) {
  type.def_prop_ro("shape", [](const Array& a) { return to_tuple(a.layout().shape, a.layout().rank); })
      .def_prop_ro("strides", [](const Array& a) { return to_tuple(a.layout().strides_bytes, a.layout().rank); })
      .def_prop_ro("dtype", [](const Array& a) { return numpy().dtypes[a.layout().dtype]; })
      .def_prop_ro("ndim", [](const Array& a) { return a.layout().rank; })
      .def_prop_ro("size", &Array::size)
      .def_prop_ro("nbytes", &Array::bytes)
      .def_prop_ro("itemsize", [](const Array& a) { return gpupool_dtype_bytes(a.layout().dtype); })
      .def_prop_ro("T", [](const Array& a) { return Array::from(gpupool_transpose, a.handle(), 0, nullptr); })
      .def_prop_ro("real", [](const Array& a) { return part_of(a, 0); })
      .def_prop_ro("imag", imaginary_part);
}

void define_methods(Class& type) {
  type.def("get", download, "Wait for the values, and return them as a row-major NumPy array.")
      .def(
          "astype",
          [](Self self, nb::handle dtype, bool copy) {
            return copy ? nb::cast(cast(*as_array(self), to_dtype(dtype))) : asarray(self, dtype);
          },
          "dtype"_a, nb::kw_only(), "copy"_a = true)
      .def("copy", [](const Array& a) { return cast(a, a.layout().dtype); })
      .def("__copy__", [](const Array& a) { return cast(a, a.layout().dtype); })
      .def("__deepcopy__", [](const Array& a, nb::handle /*memo*/) { return cast(a, a.layout().dtype); })
      .def("fill", assign, "value"_a)
      .def("conj", [](Self self) { return apply("conjugate", self, {}, nb::none()); })
      .def("reshape",
           [](const Array& a, const nb::args& args) {
             const Integers shape = spread(args);
             return Array::from(gpupool_reshape, a.handle(), shape.count, shape.values.data());
           })
      .def("transpose",
           [](const Array& a, const nb::args& args) {
             if (args.begin() == args.end() || args[0].is_none())
               return Array::from(gpupool_transpose, a.handle(), 0, nullptr);
             const Integers axes = spread(args);
             return Array::from(gpupool_transpose, a.handle(), axes.count, axes.values.data());
           })
      .def("__getitem__", index, "key"_a.none())
      .def(
          "__setitem__", [](const Array& a, nb::handle key, nb::handle value) { assign(index(a, key), value); },
          "key"_a.none(), "value"_a)
      .def("__len__",
           [](const Array& a) {
             if (a.layout().rank == 0) raise(PyExc_TypeError, "len() of unsized object");
             return a.layout().shape[0];
           })
      .def("__iter__", [](Self self) {
        return nb::builtins()["map"](self.attr("__getitem__"), nb::builtins()["range"](nb::len(self)));
      });
}

// What needs the values on the host waits for them, and is NumPy's doing.
void define_conversions(Class& type) {
  for (const char* name : {"item", "tolist", "__bool__", "__int__", "__float__", "__complex__", "__str__"}) {
    type.def(name, [name](const Array& a) { return download(a).attr(name)(); });
  }
  type.def("__format__", [](const Array& a, nb::handle spec) { return download(a).attr("__format__")(spec); });
  type.def("__repr__", [](const Array& a) { return nb::repr(download(a)); });
  type.def("__array__", [](const Array& /*a*/, const nb::args& /*args*/, const nb::kwargs& /*kwargs*/) {
    raise(PyExc_TypeError, "a gpupool array does not turn into a NumPy array by itself; call .get()");
  });
  type.def("__reduce__", [](const Array& /*a*/) {
    raise(PyExc_TypeError, "a gpupool array cannot be pickled or sent to another process; send its .get()");
  });
  type.attr("__array_ufunc__") = nb::none();  // so that NumPy's operators defer to ours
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
                            {"pow", "power"}}) {
    const std::string tail = std::string(op.name) + "__";
    define("__" + tail, [op](nb::handle a, nb::handle b) { return apply(op.function, a, b, nb::none()); });
    define("__r" + tail, [op](nb::handle a, nb::handle b) { return apply(op.function, b, a, nb::none()); });
    define("__i" + tail, [op](nb::handle a, nb::handle b) { return apply(op.function, a, b, a); });
  }
  for (const Operator op : {Operator{"__eq__", "equal"},
                            {"__ne__", "not_equal"},
                            {"__lt__", "less"},
                            {"__le__", "less_equal"},
                            {"__gt__", "greater"},
                            {"__ge__", "greater_equal"}}) {
    define(op.name, [op](nb::handle a, nb::handle b) { return apply(op.function, a, b, nb::none()); });
  }
  for (const Operator op : {Operator{"__neg__", "negative"}, {"__abs__", "absolute"}, {"__pos__", "copy"}}) {
    type.def(op.name, [op](Self self) { return apply(op.function, self, {}, nb::none()); });
  }
  define("__matmul__", matmul);
  define("__rmatmul__", [](nb::handle a, nb::handle b) { return matmul(b, a); });
  define("__imatmul__", [](nb::handle a, nb::handle b) { return apply("copy", matmul(a, b), {}, a); });
}

}  // namespace

void define_ndarray(nb::module_& module) {
  Class type(module, "ndarray", nb::is_final(), nb::is_weak_referenceable(),
             "An n-dimensional array in the daemon's device memory. Operations on it are asynchronous.");
  type.attr("__module__") = "gpupool";
  define_attributes(type);
  define_methods(type);
  define_conversions(type);
  define_operators(type);
}

}  // namespace gp::python
