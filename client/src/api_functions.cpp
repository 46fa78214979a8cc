// The C API: indexing, reductions, sorting, new arrays and linear algebra.

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "client/src/api.hpp"
#include "client/src/compose.hpp"
#include "client/src/fold.hpp"
#include "client/src/generate.hpp"
#include "client/src/indexing.hpp"
#include "client/src/interpolation.hpp"
#include "client/src/linalg.hpp"
#include "client/src/median.hpp"
#include "client/src/pad.hpp"
#include "client/src/range_check.hpp"
#include "client/src/sort.hpp"

using namespace gp;
using namespace gp::client;

namespace {

using SequenceKind = ops::Sequence::Kind;

std::optional<DType> optional_dtype(gpupool_dtype dtype) {
  return dtype == GPUPOOL_DEFAULT_DTYPE ? std::nullopt : std::optional(checked_dtype(dtype));
}

Reduction reduction_of(const gpupool_reduction* how) {
  if (how == nullptr) return {};
  return {how->axes != nullptr ? std::optional(dims_of(how->axes, how->axis_count)) : std::nullopt, how->keep_axes != 0,
          optional_dtype(how->dtype)};
}

auto key_of(size_t count, const gpupool_index* items) {
  if (count > GPUPOOL_MAX_INDICES) fail(Code::kInvalidIndex, "too many indices for array");
  boost::container::small_vector<Index, 8> key;
  for (const auto& [number, start, stop, step, array] : required(items, count)) {
    const Index::Kind kind = enum_of(number, Index::Kind::kBoundedArray, "kind of index");
    key.push_back({kind, start, stop, step, kind >= Index::Kind::kArray ? &array_of(array) : nullptr});
  }
  return key;
}

std::vector<const Array*> arrays_of(const gpupool_array* const* arrays, size_t count) {
  std::vector<const Array*> values;
  for (const gpupool_array* array : required(arrays, count)) values.push_back(&array_of(array));
  return values;
}

PadSide pad_side_of(const gpupool_pad_side& side) { return {side.width, input_of(side.value), side.stat_length}; }

ops::Function combiner_of(const char* function) {
  return function != nullptr ? ops::find_function(function) : ops::Function::kCopy;
}
Bounds bounds_of(gpupool_bounds bounds) { return enum_of(bounds, Bounds::kClip, "treatment of bounds"); }

// Runs a call that has several results, of which `make` may leave out the last. Either all results are set, or none.
template <class Make>
gpupool_status several(std::string_view call, std::initializer_list<gpupool_array**> results, size_t least,
                       const Make& make) noexcept {
  return guarded(call, [&] {
    const size_t given = std::ranges::find(results, nullptr) - results.begin();
    if (given != results.size() && given != least) fail(Code::kInvalidValue, "a required pointer is null");
    std::vector<std::unique_ptr<gpupool_array>> made;
    for (Array& array : make(given == results.size()))
      made.push_back(std::make_unique<gpupool_array>(std::move(array)));
    for (size_t i = 0; i < made.size(); ++i) *results.begin()[i] = made[i].release();
  });
}

}  // namespace

gpupool_status gpupool_get(const gpupool_array* array, size_t count, const gpupool_index* items,
                           gpupool_array** result) {
  return guarded("", result, [&] {
    const auto key = key_of(count, items);
    return index(array_of(array), {key.data(), key.size()});
  });
}

gpupool_status gpupool_set(const gpupool_array* array, size_t count, const gpupool_index* items, const char* function,
                           const gpupool_operand* values) {
  return guarded(or_else(function, ""), [&] {
    const auto key = key_of(count, items);
    update(array_of(array), {key.data(), key.size()}, input_of(required(values)), combiner_of(function));
  });
}

gpupool_status gpupool_find_outlier(const gpupool_array* array, int64_t least, int64_t greatest, int* is_found,
                                    int64_t* outlier) {
  return guarded("find_outlier", [&] {
    const auto found = RangeCheck(array_of(array), {least, greatest}).find_outlier();
    required(is_found) = found ? 1 : 0;
    required(outlier) = found.value_or(0);
  });
}

gpupool_status gpupool_take(const gpupool_array* array, const gpupool_array* indices, int64_t axis,
                            gpupool_bounds bounds, gpupool_array** result) {
  return guarded("take", result, [&] { return take(array_of(array), array_of(indices), axis, bounds_of(bounds)); });
}

gpupool_status gpupool_take_along_axis(const gpupool_array* array, const gpupool_array* indices, int64_t axis,
                                       gpupool_bounds bounds, gpupool_array** result) {
  return guarded("take_along_axis", result,
                 [&] { return take_along_axis(array_of(array), array_of(indices), axis, bounds_of(bounds)); });
}

gpupool_status gpupool_put_along_axis(const gpupool_array* array, const gpupool_array* indices, int64_t axis,
                                      gpupool_bounds bounds, const char* function, const gpupool_operand* values) {
  return guarded("put_along_axis", [&] {
    put_along_axis(array_of(array), array_of(indices), axis, bounds_of(bounds), input_of(required(values)),
                   combiner_of(function));
  });
}

gpupool_status gpupool_concatenate(size_t count, const gpupool_array* const* arrays, int64_t axis, gpupool_dtype dtype,
                                   gpupool_array** result) {
  return guarded("concatenate", result,
                 [&] { return concatenate(arrays_of(arrays, count), axis, optional_dtype(dtype)); });
}

gpupool_status gpupool_stack(size_t count, const gpupool_array* const* arrays, int64_t axis, gpupool_dtype dtype,
                             gpupool_array** result) {
  return guarded("stack", result, [&] { return stack(arrays_of(arrays, count), axis, optional_dtype(dtype)); });
}

gpupool_status gpupool_pad(const gpupool_array* array, gpupool_pad_mode mode, size_t rank, const gpupool_padding* axes,
                           gpupool_array** result) {
  return guarded("pad", result, [&] {
    std::vector<PadSides> sides;
    for (const auto& [before, after] : required(axes, rank)) sides.push_back({pad_side_of(before), pad_side_of(after)});
    return pad(array_of(array), enum_of(mode, GPUPOOL_PAD_EMPTY, "mode"), sides);
  });
}

gpupool_status gpupool_triangle(const gpupool_array* array, int upper, int64_t diagonal, gpupool_array** result) {
  return guarded(upper != 0 ? "triu" : "tril", result, [&] { return triangle(array_of(array), upper != 0, diagonal); });
}

gpupool_status gpupool_reduce(const char* function, const gpupool_array* array, const gpupool_reduction* how,
                              gpupool_array** result) {
  return guarded("reduce", result,
                 [&] { return reduce(ops::find_function(&required(function)), array_of(array), reduction_of(how)); });
}

gpupool_status gpupool_mean(const gpupool_array* array, const gpupool_reduction* how, gpupool_array** result) {
  return guarded("mean", result, [&] { return mean(array_of(array), reduction_of(how)); });
}

gpupool_status gpupool_median(const gpupool_array* array, const gpupool_reduction* how, gpupool_array** result) {
  return guarded("median", result, [&] { return median(array_of(array), reduction_of(how)); });
}

gpupool_status gpupool_var(const gpupool_array* array, const gpupool_reduction* how, double correction,
                           gpupool_array** result) {
  return guarded("var", result, [&] { return variance(array_of(array), reduction_of(how), correction); });
}

gpupool_status gpupool_argmax(const gpupool_array* array, const gpupool_reduction* how, gpupool_array** result) {
  return guarded("argmax", result,
                 [&] { return find_extreme(ops::Function::kMaximum, array_of(array), reduction_of(how)); });
}

gpupool_status gpupool_argmin(const gpupool_array* array, const gpupool_reduction* how, gpupool_array** result) {
  return guarded("argmin", result,
                 [&] { return find_extreme(ops::Function::kMinimum, array_of(array), reduction_of(how)); });
}

gpupool_status gpupool_accumulate(const char* function, const gpupool_array* array, int64_t axis, gpupool_dtype dtype,
                                  gpupool_array** result) {
  return guarded("accumulate", result, [&] {
    return scan(ops::find_function(&required(function)), array_of(array), axis, optional_dtype(dtype));
  });
}

gpupool_status gpupool_sort(const gpupool_array* array, int64_t axis, int descending, gpupool_array** result) {
  return guarded("sort", result, [&] { return sort(array_of(array), axis, descending != 0); });
}

gpupool_status gpupool_argsort(const gpupool_array* array, int64_t axis, int descending, gpupool_array** result) {
  return guarded("argsort", result, [&] { return argsort(array_of(array), axis, descending != 0); });
}

gpupool_status gpupool_interp(const gpupool_array* x, const gpupool_array* xp, const gpupool_array* fp,
                              const gpupool_array* left, const gpupool_array* right, gpupool_array** result) {
  return guarded("interp", result, [&] {
    return interpolate(array_of(x), array_of(xp), array_of(fp), optional_array(left), optional_array(right));
  });
}

gpupool_status gpupool_searchsorted(const gpupool_array* sorted, const gpupool_array* values, int after_equals,
                                    gpupool_array** result) {
  return guarded("searchsorted", result,
                 [&] { return search_sorted(array_of(sorted), array_of(values), after_equals != 0); });
}

gpupool_status gpupool_flatnonzero(const gpupool_array* array, gpupool_array** result) {
  return guarded("nonzero", result, [&] { return flat_nonzero(array_of(array)); });
}

gpupool_status gpupool_range(gpupool_client* client, gpupool_dtype dtype, int64_t count, gpupool_scalar first,
                             gpupool_scalar step, gpupool_array** result) {
  return guarded("arange", result, [&] {
    return generate(client_of(client)->session(), checked_dtype(dtype), {count}, range(first, step));
  });
}

gpupool_status gpupool_random(gpupool_client* client, const gpupool_distribution* from, gpupool_dtype dtype,
                              size_t rank, const int64_t* shape, gpupool_array** result) {
  return guarded("random", result, [&] {
    const auto& [kind, seed, stream, least, greatest] = required(from);
    const DType type = checked_dtype(dtype);
    const ops::Sequence sequence =
        enum_of(kind, GPUPOOL_INTEGERS, "distribution") == GPUPOOL_INTEGERS
            ? random_integers(type, least, greatest, seed, stream)
            : random_reals(kind == GPUPOOL_UNIFORM ? SequenceKind::kUniform : SequenceKind::kNormal, type, seed,
                           stream);
    return generate(client_of(client)->session(), type, dims_of(shape, rank), sequence);
  });
}

gpupool_status gpupool_clock(gpupool_client* client, gpupool_array** result) {
  return guarded("clock", result, [&] {
    return generate(client_of(client)->session(), DType::kInt64, {}, {SequenceKind::kClock, 0, 0, 0, 0, 0, 0});
  });
}

gpupool_status gpupool_cholesky(const gpupool_array* a, int upper, gpupool_array** result) {
  return guarded("cholesky", result, [&] { return cholesky(array_of(a), upper != 0); });
}

gpupool_status gpupool_solve(const gpupool_array* a, const gpupool_array* b, gpupool_array** result) {
  return guarded("solve", result, [&] { return solve(array_of(a), array_of(b)); });
}

gpupool_status gpupool_inv(const gpupool_array* a, gpupool_array** result) {
  return guarded("inv", result, [&] { return inverse(array_of(a)); });
}

gpupool_status gpupool_det(const gpupool_array* a, gpupool_array** result) {
  return guarded("det", result, [&] { return determinant(array_of(a)); });
}

gpupool_status gpupool_slogdet(const gpupool_array* a, gpupool_array** sign, gpupool_array** logarithm) {
  return several("slogdet", {sign, logarithm}, 2, [&](bool /*all*/) { return log_determinant(array_of(a)); });
}

gpupool_status gpupool_lu(const gpupool_array* a, gpupool_array** factors, gpupool_array** pivots) {
  return several("lu", {factors, pivots}, 2, [&](bool /*all*/) { return lu(array_of(a)); });
}

gpupool_status gpupool_qr(const gpupool_array* a, int complete, gpupool_array** q, gpupool_array** r) {
  return several("qr", {q, r}, 2, [&](bool /*all*/) { return qr(array_of(a), complete != 0); });
}

gpupool_status gpupool_svd(const gpupool_array* a, int complete, gpupool_array** s, gpupool_array** u,
                           gpupool_array** vh) {
  return several("svd", {s, u, vh}, 1, [&](bool vectors) { return svd(array_of(a), vectors, complete != 0); });
}

gpupool_status gpupool_eigh(const gpupool_array* a, int upper, gpupool_array** values, gpupool_array** vectors) {
  return several("eigh", {values, vectors}, 1, [&](bool all) { return hermitian_eig(array_of(a), all, upper != 0); });
}

gpupool_status gpupool_eig(const gpupool_array* a, gpupool_array** values, gpupool_array** vectors) {
  return several("eig", {values, vectors}, 1, [&](bool all) { return eig(array_of(a), all); });
}
