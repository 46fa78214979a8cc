// The functions under the package's public ones.

#include <nanobind/stl/complex.h>

#include <complex>
#include <vector>

#include "client/python/binding/binding.hpp"
#include "proto/os/system.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;
using Complex = std::complex<double>;

gpupool_complex plain(Complex value) { return {value.real(), value.imag()}; }

gpupool_fft_norm to_norm(nb::handle norm) {
  if (norm.is_none()) return GPUPOOL_NORM_BACKWARD;
  for (const auto& [name, code] : {std::pair{"backward", GPUPOOL_NORM_BACKWARD},
                                   {"ortho", GPUPOOL_NORM_ORTHO},
                                   {"forward", GPUPOOL_NORM_FORWARD}}) {
    if (PyUnicode_Check(norm.ptr()) && PyUnicode_CompareWithASCIIString(norm.ptr(), name) == 0) return code;
  }
  raise(PyExc_ValueError,
        std::string("invalid norm value ") + nb::repr(norm).c_str() + "; should be 'backward', 'ortho' or 'forward'");
}

Array fft(gpupool_fft_kind kind, nb::handle source, nb::handle n, nb::handle axis, nb::handle norm) {
  const int64_t length = n.is_none() ? 1 : to_index(n);
  const int64_t which = to_index(axis);
  // The length is checked here, since the C API would take -1 as it does among the lengths of fftn.
  if (length < 1) raise(PyExc_ValueError, "invalid number of FFT data points (" + std::to_string(length) + ")");
  return Array::from(gpupool_fft, kind, as_array(asarray(source, nb::none()))->handle(), 1, &which,
                     n.is_none() ? nullptr : &length, to_norm(norm));
}

Array fftn(gpupool_fft_kind kind, nb::handle source, nb::handle lengths, nb::handle axes, nb::handle norm) {
  const nb::object object = asarray(source, nb::none());
  const Array& array = *as_array(object);
  const Integers s = lengths.is_none() ? Integers() : Integers(lengths);
  const Integers which = axes.is_none() ? Integers() : Integers(axes);
  if (!lengths.is_none() && !axes.is_none() && s.count != which.count) {
    raise(PyExc_ValueError,
          "fft: s has " + std::to_string(s.count) + " lengths but there are " + std::to_string(which.count) + " axes");
  }
  const size_t count = !axes.is_none() ? which.count : !lengths.is_none() ? s.count : array.layout().rank;
  return Array::from(gpupool_fft, kind, array.handle(), count, axes.is_none() ? nullptr : which.values.data(),
                     lengths.is_none() ? nullptr : s.values.data(), to_norm(norm));
}

void define_blas(nb::module_& module) {
  using Transposition = gpupool_transposition;
  module.def("matmul", matmul);
  module.def("gemm", [](Complex alpha, const Array& a, Transposition op_a, const Array& b, Transposition op_b,
                        Complex beta, const Array& c) {
    check(gpupool_gemm(plain(alpha), a.handle(), op_a, b.handle(), op_b, plain(beta), c.handle()));
  });
  module.def("gemv",
             [](Complex alpha, const Array& a, Transposition op_a, const Array& x, Complex beta, const Array& y) {
               check(gpupool_gemv(plain(alpha), a.handle(), op_a, x.handle(), plain(beta), y.handle()));
             });
  module.def("axpy", [](Complex alpha, const Array& x, const Array& y) {
    check(gpupool_axpy(plain(alpha), x.handle(), y.handle()));
  });
  module.def("scal", [](Complex alpha, const Array& x) { check(gpupool_scal(plain(alpha), x.handle())); });
  module.def("dot", [](const Array& x, bool conjugate, const Array& y) {
    return Array::from(gpupool_dot, x.handle(), static_cast<int>(conjugate), y.handle());
  });
  module.def("nrm2", [](const Array& x) { return Array::from(gpupool_nrm2, x.handle()); });
}

}  // namespace

nb::object apply(const char* function, std::span<const nb::handle> inputs, nb::handle out) {
  constexpr size_t kMaxInputs = 3;
  if (inputs.size() > kMaxInputs) raise(PyExc_TypeError, std::string(function) + ": too many inputs");
  const Array* beside = nullptr;
  for (const nb::handle input : inputs) {
    if (const Array* array = as_array(input)) beside = array;
  }
  std::array<Operand, kMaxInputs> operands;
  std::array<gpupool_operand, kMaxInputs> plain{};
  bool any_array = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands[i] = Operand(inputs[i], beside);
    plain[i] = operands[i].get();
    any_array |= plain[i].array != nullptr;
  }
  if (out.is_none()) {
    if (!any_array && !inputs.empty()) {
      // One input must become an array. A NumPy scalar loses nothing by that, whereas a Python number would stop being
      // weak.
      const size_t which = inputs.size() > 1 && plain[0].scalar.weak != 0 && plain[1].scalar.weak == 0 ? 1 : 0;
      operands[which] = Operand(asarray(inputs[which], nb::none()), nullptr);
      plain[which] = operands[which].get();
    }
    return like_first_subclass(inputs, Array::from(gpupool_apply, function, inputs.size(), plain.data()));
  }
  if (as_array(out) == nullptr) raise(PyExc_TypeError, std::string(function) + ": out must be a gpupool array");
  check(gpupool_apply_into(function, inputs.size(), plain.data(), as_array(out)->handle()));
  return nb::borrow(out);
}

nb::object matmul(nb::handle a, nb::handle b) {
  const nb::object left = asarray(a, nb::none());
  const nb::object right = asarray(b, nb::none());
  return nb::cast(Array::from(gpupool_matmul, as_array(left)->handle(), as_array(right)->handle()));
}

void define_jobs(nb::module_& module) {
  module.def(
      "empty",
      [](nb::handle shape, nb::handle dtype, const Array* beside) {
        const Integers lengths(shape);
        std::optional<Beside> place;
        if (beside != nullptr) place.emplace(*beside);
        return Array::from(gpupool_empty, nullptr, to_dtype(dtype), lengths.count, lengths.values.data());
      },
      "shape"_a, "dtype"_a.none(), "beside"_a = nb::none());
  module.def(
      "apply",
      [](const char* function, const nb::tuple& inputs, nb::handle out) {
        std::vector<nb::handle> items;
        items.reserve(inputs.size());
        for (const nb::handle input : inputs) items.push_back(input);
        return python::apply(function, items, out);
      },
      "function"_a, "inputs"_a, "out"_a = nb::none());
  module.def("gives", [](const char* function) {
    gpupool_gives gives = 0;
    check(gpupool_function_gives(function, &gives));
    return gives;
  });
  module.def("fft", fft, "kind"_a, "a"_a, "n"_a.none(), "axis"_a, "norm"_a.none());
  module.def("fftn", fftn, "kind"_a, "a"_a, "s"_a.none(), "axes"_a.none(), "norm"_a.none());
  define_blas(module);
  module.def("cache_directory", [] {
    const std::string path = os::cache_directory();
    return nb::bytes(path.data(), path.size());
  });
}

}  // namespace gp::python
