// The C API's indexing, reductions, sorting, sequences and linear algebra, for the package's modules to build on.

#include <nanobind/stl/array.h>

#include <algorithm>
#include <vector>

#include "client/python/binding/binding.hpp"

namespace gp::python {
namespace {

using namespace nb::literals;

gpupool_dtype optional_dtype(nb::handle dtype) { return dtype.is_none() ? GPUPOOL_DEFAULT_DTYPE : to_dtype(dtype); }
const char* optional_name(nb::handle name) { return name.is_none() ? nullptr : nb::cast<const char*>(name); }

gpupool_scalar required_scalar(nb::handle number) {
  if (const auto scalar = to_scalar(number)) return *scalar;
  raise(PyExc_TypeError, "a number is needed, not " + class_name_of(number));
}

double to_real(nb::handle number) {
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

// Calls `reduce` with the settings.
template <class Reduce>
Array reducing(const Array& a, nb::handle axis, nb::handle dtype, nb::handle keepdims, const Reduce& reduce) {
  warn_of_loss({a.handle(), {}}, optional_dtype(dtype));
  const Integers axes = axis.is_none() ? Integers() : Integers(axis);
  const gpupool_reduction how{axes.count, axis.is_none() ? nullptr : axes.values.data(), nb::bool_(keepdims) ? 1 : 0,
                              optional_dtype(dtype)};
  return reduce(&how);
}

// Calls a C function whose last kCount parameters are its results, and asks for the first `wanted` of them.
template <size_t kCount, class Function, class... Arguments>
nb::tuple several(size_t wanted, Function function, Arguments... arguments) {
  std::array<gpupool_array*, kCount> made{};
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    check(function(arguments..., (kIndex < wanted ? &made[kIndex] : nullptr)...));
  }(std::make_index_sequence<kCount>());
  nb::list results;
  for (gpupool_array* array : std::span(made).first(wanted)) results.append(Array(array));
  return nb::tuple(results);
}

Array pad(const Array& array, gpupool_pad_mode mode, nb::handle axes) {
  std::vector<Operand> values;  // these keep any arrays alive
  const auto to_side = [&](nb::handle side) {
    return gpupool_pad_side{to_index(side[0]), values.emplace_back(nb::object(side[1]), &array).get(),
                            to_index(side[2])};
  };
  std::vector<gpupool_padding> paddings;
  for (const nb::handle sides : axes)
    paddings.push_back({to_side(nb::object(sides[0])), to_side(nb::object(sides[1]))});
  return Array::from(gpupool_pad, array.handle(), mode, paddings.size(), paddings.data());
}

Array gaussian_filter(const Array& input, nb::handle passes, double truncate, double fill, nb::handle dtype) {
  std::vector<gpupool_gaussian> converted;
  for (const nb::handle pass : passes) {
    converted.push_back(
        {to_index(pass[0]), to_real(pass[1]), to_index(pass[2]), to_index(pass[3]), nb::cast<gpupool_border>(pass[4])});
  }
  return Array::from(gpupool_gaussian_filter, input.handle(), converted.size(), converted.data(), truncate, fill,
                     to_dtype(dtype));
}

void define_indexing(nb::module_& module) {
  module.def(
      "update",
      [](const Array& a, nb::handle key, nb::handle values, const char* function) { update(a, key, values, function); },
      "a"_a, "key"_a.none(), "values"_a, "function"_a);
  module.def("is_within", [](const Array& a, int64_t least, int64_t greatest) {
    int is_found = 0;
    int64_t outlier = 0;
    check(gpupool_find_outlier(a.handle(), least, greatest, &is_found, &outlier));
    return is_found == 0;
  });
  module.def("take", [](const Array& a, const Array& indices, int64_t axis, gpupool_bounds bounds) {
    return Array::from(gpupool_take, a.handle(), indices.handle(), axis, bounds);
  });
  module.def("take_along_axis", [](const Array& a, const Array& indices, int64_t axis, gpupool_bounds bounds) {
    return Array::from(gpupool_take_along_axis, a.handle(), indices.handle(), axis, bounds);
  });
  module.def(
      "put_along_axis",
      [](const Array& a, const Array& indices, int64_t axis, gpupool_bounds bounds, nb::handle values,
         nb::handle function) {
        check(gpupool_put_along_axis(a.handle(), indices.handle(), axis, bounds, optional_name(function),
                                     &Operand(values, &a).get()));
      },
      "a"_a, "indices"_a, "axis"_a, "bounds"_a, "values"_a, "function"_a = nb::none());
  module.def("flatnonzero", [](const Array& a) { return Array::from(gpupool_flatnonzero, a.handle()); });
}

void define_creation(nb::module_& module) {
  for (const auto& [name, function] : {std::pair{"concatenate", &gpupool_concatenate}, {"stack", &gpupool_stack}}) {
    module.def(
        name,
        [call = function](const nb::list& arrays, nb::handle axis, nb::handle dtype) {
          std::vector<const gpupool_array*> handles;
          for (const nb::handle array : arrays) {
            handles.push_back(nb::cast<const Array&>(array).handle());
            warn_of_loss({handles.back(), {}}, optional_dtype(dtype));
          }
          return Array::from(call, handles.size(), handles.data(), to_index(axis), optional_dtype(dtype));
        },
        "arrays"_a, "axis"_a, "dtype"_a = nb::none());
  }
  module.def("pad", pad);
  module.def("triangle", [](const Array& a, bool upper, nb::handle diagonal) {
    return Array::from(gpupool_triangle, a.handle(), static_cast<int>(upper), to_index(diagonal));
  });
  module.def("sequence", [](nb::handle dtype, nb::handle count, nb::handle first, nb::handle step) {
    return Array::from(gpupool_range, nullptr, to_dtype(dtype), to_index(count), required_scalar(first),
                       required_scalar(step));
  });
  module.def("random", [](int32_t kind, uint64_t seed, uint64_t stream, nb::handle dtype, nb::handle shape,
                          nb::handle least, nb::handle greatest) {
    const gpupool_distribution from{kind, seed, stream, required_scalar(least), required_scalar(greatest)};
    const Integers lengths(shape);
    return Array::from(gpupool_random, nullptr, &from, to_dtype(dtype), lengths.count, lengths.values.data());
  });
  module.def("clock", [] { return Array::from(gpupool_clock, nullptr); });
}

void define_reductions(nb::module_& module) {
  module.def(
      "reduce",
      [](const char* function, const Array& a, nb::handle axis, nb::handle dtype, nb::handle keepdims) {
        return reducing(a, axis, dtype, keepdims,
                        [&](auto* how) { return Array::from(gpupool_reduce, function, a.handle(), how); });
      },
      "function"_a, "a"_a, "axis"_a.none(), "dtype"_a.none(), "keepdims"_a.none());
  for (const auto& [name, function] : {std::pair{"mean", &gpupool_mean},
                                       {"median", &gpupool_median},
                                       {"argmax", &gpupool_argmax},
                                       {"argmin", &gpupool_argmin}}) {
    module.def(
        name,
        [call = function](const Array& a, nb::handle axis, nb::handle dtype, nb::handle keepdims) {
          return reducing(a, axis, dtype, keepdims, [&](auto* how) { return Array::from(call, a.handle(), how); });
        },
        "a"_a, "axis"_a.none(), "dtype"_a.none(), "keepdims"_a.none());
  }
  module.def(
      "var",
      [](const Array& a, nb::handle axis, nb::handle dtype, nb::handle keepdims, double correction) {
        return reducing(a, axis, dtype, keepdims,
                        [&](auto* how) { return Array::from(gpupool_var, a.handle(), how, correction); });
      },
      "a"_a, "axis"_a.none(), "dtype"_a.none(), "keepdims"_a.none(), "correction"_a);
  module.def(
      "accumulate",
      [](const char* function, const Array& a, nb::handle axis, nb::handle dtype) {
        warn_of_loss({a.handle(), {}}, optional_dtype(dtype));
        return Array::from(gpupool_accumulate, function, a.handle(), to_index(axis), optional_dtype(dtype));
      },
      "function"_a, "a"_a, "axis"_a, "dtype"_a.none());
  for (const auto& [name, function] : {std::pair{"sort", &gpupool_sort}, {"argsort", &gpupool_argsort}}) {
    module.def(name, [call = function](const Array& a, nb::handle axis, bool descending) {
      return Array::from(call, a.handle(), to_index(axis), static_cast<int>(descending));
    });
  }
  module.def(
      "interp",
      [](const Array& x, const Array& xp, const Array& fp, const Array* left, const Array* right) {
        const auto handle_of = [](const Array* array) { return array != nullptr ? array->handle() : nullptr; };
        return Array::from(gpupool_interp, x.handle(), xp.handle(), fp.handle(), handle_of(left), handle_of(right));
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a.none(), "right"_a.none());
  module.def("searchsorted", [](const Array& sorted, const Array& values, bool after_equals) {
    return Array::from(gpupool_searchsorted, sorted.handle(), values.handle(), static_cast<int>(after_equals));
  });
}

void define_linalg(nb::module_& module) {
  module.def("cholesky", [](const Array& a, bool upper) {
    return Array::from(gpupool_cholesky, a.handle(), static_cast<int>(upper));
  });
  module.def("solve",
             [](const Array& a, const Array& b) { return Array::from(gpupool_solve, a.handle(), b.handle()); });
  module.def("inv", [](const Array& a) { return Array::from(gpupool_inv, a.handle()); });
  module.def("det", [](const Array& a) { return Array::from(gpupool_det, a.handle()); });
  module.def("slogdet", [](const Array& a) { return several<2>(2, gpupool_slogdet, a.handle()); });
  module.def("lu", [](const Array& a) { return several<2>(2, gpupool_lu, a.handle()); });
  module.def("qr", [](const Array& a, bool complete) {
    return several<2>(2, gpupool_qr, a.handle(), static_cast<int>(complete));
  });
  module.def("svd", [](const Array& a, bool vectors, bool complete) {
    return several<3>(vectors ? 3 : 1, gpupool_svd, a.handle(), static_cast<int>(complete));
  });
  module.def("eigh", [](const Array& a, bool vectors, bool upper) {
    return several<2>(vectors ? 2 : 1, gpupool_eigh, a.handle(), static_cast<int>(upper));
  });
  module.def("eig", [](const Array& a, bool vectors) { return several<2>(vectors ? 2 : 1, gpupool_eig, a.handle()); });
}

void define_images(nb::module_& module) {
  module.def("filter", [](const Array& input, const Array& weights, int32_t kind, gpupool_border border, double fill,
                          int64_t rank, nb::handle axes, nb::handle origins, nb::handle dtype) {
    gpupool_filtering how{kind, border, fill, rank, {}, {}};
    for (const auto& [from, to] : {std::pair{Integers(axes), +how.axes}, {Integers(origins), how.origins}}) {
      std::copy_n(from.values.begin(), std::min<size_t>(from.count, GPUPOOL_MAX_IMAGE_AXES), to);
    }
    return Array::from(gpupool_filter, input.handle(), weights.handle(), &how, to_dtype(dtype));
  });
  module.def("gaussian_filter", gaussian_filter);
  module.def("resample", [](const Array& input, const Array& map, int32_t interpolation, gpupool_border border,
                            double fill, bool affine, nb::handle dtype, nb::handle shape) {
    const gpupool_sampling how{interpolation, border, fill, affine ? 1 : 0};
    const Integers lengths(shape);
    return Array::from(gpupool_resample, input.handle(), map.handle(), &how, to_dtype(dtype), lengths.count,
                       lengths.values.data());
  });
}

}  // namespace

void define_functions(nb::module_& module) {
  define_indexing(module);
  define_creation(module);
  define_reductions(module);
  define_linalg(module);
  define_images(module);
}

}  // namespace gp::python
