// Reductions, scans and sorting.

#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/all_meta.h>
#include <ATen/ops/amax_meta.h>
#include <ATen/ops/amin_meta.h>
#include <ATen/ops/any_meta.h>
#include <ATen/ops/argmax_meta.h>
#include <ATen/ops/argmin_meta.h>
#include <ATen/ops/cumprod_meta.h>
#include <ATen/ops/cumsum_meta.h>
#include <ATen/ops/linalg_vector_norm_meta.h>
#include <ATen/ops/max_meta.h>
#include <ATen/ops/mean_meta.h>
#include <ATen/ops/min_meta.h>
#include <ATen/ops/prod_meta.h>
#include <ATen/ops/sort_meta.h>
#include <ATen/ops/sum_meta.h>
#include <ATen/ops/topk_meta.h>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

using gpupool::Reduction;
using Axes = at::OptionalIntArrayRef;

// No axes mean all of them, as they do in gpupool.
Reduction over(Axes axes, DType dtype = GPUPOOL_DEFAULT_DTYPE) {
  return {.axes = axes ? axes->vec() : Shape(), .dtype = dtype};
}

template <Array (*kReduce)(const Array&, const Reduction&)>
void reduce(Outputs& out, const Array& x, Axes axes) {
  out.set(kReduce(with_an_axis(x), over(axes, out.dtype())));
}

template <Array (*kReduce)(const Array&, const Reduction&)>
void reduce_along(Outputs& out, const Array& x, int64_t axis) {
  reduce<kReduce>(out, x, at::IntArrayRef(axis));
}

template <Array (*kReduce)(const Array&, const Reduction&)>
Array reduce_all(const Array& x) {
  TORCH_CHECK(x.size() != 0,
              "Expected reduction dim to be specified for input.numel() == 0. Specify the reduction dim "
              "with the 'dim' argument.");
  TORCH_CHECK_NOT_IMPLEMENTED(!c10::isComplexType(scalar_type_of(x.dtype())), "complex numbers have no order");
  return kReduce(x, {});
}

Array product(const Array& x, std::optional<at::ScalarType> type) {
  const DType natural = is_integral(scalar_type_of(x.dtype())) ? GPUPOOL_INT64 : x.dtype();
  return gpupool::prod(x, {.dtype = type ? dtype_of(*type) : natural});
}

// For `all` and `any`, an empty list of axes means none.
template <Array (*kReduce)(const Array&, const Reduction&)>
void reduce_truths(Outputs& out, const Array& x, Axes axes) {
  out.set(axes && axes->empty() ? x.astype(GPUPOOL_BOOL) : kReduce(with_an_axis(x), over(axes)));
}

template <Array (*kReduce)(const Array&, const Reduction&), class OfAll, class OfAxis, class OfAxes>
void register_truths(const std::string& name) {
  structured<OfAll>(name.c_str(), +[](Outputs& out, const Array& x) { reduce_truths<kReduce>(out, x, {}); });
  structured<OfAxis>((name + ".dim").c_str(), +[](Outputs& out, const Array& x, int64_t axis) {
    reduce_truths<kReduce>(out, x, at::IntArrayRef(axis));
  });
  structured<OfAxes>((name + ".dims").c_str(), reduce_truths<kReduce>);
}

template <Array (*kFind)(const Array&, const Reduction&)>
void find_extreme(Outputs& out, const Array& x, std::optional<int64_t> axis) {
  out.set(kFind(with_an_axis(x), {.axes = axis ? Shape{*axis} : Shape()}));
}

template <Array (*kFind)(const Array&, const Reduction&)>
void extreme_and_position(Outputs& out, const Array& x, int64_t axis) {
  const Array positions = kFind(with_an_axis(x), {.axes = {axis}, .keep_axes = true});
  out.set(gpupool::take_along_axis(with_an_axis(x), positions, axis, GPUPOOL_WRAP));
  out.set(positions, 1);
}

void vector_norm(Outputs& out, const Tensor& tensor, const at::Scalar& order, Axes axes) {
  const double p = order.toDouble();
  const DType wide = widened(out.dtype());
  const Value magnitudes = Value::apply("absolute", {with_an_axis(read(tensor))}).to(wide);
  const auto sum = [&](const Value& terms) { return Value(gpupool::sum(terms.array(), over(axes, wide))); };
  if (tensor.numel() == 0 || p == 0) return out.set(sum(magnitudes != 0).array());
  if (std::isinf(p)) return out.set((p > 0 ? gpupool::max : gpupool::min)(magnitudes.array(), over(axes)));
  if (p == 1) return out.set(sum(magnitudes).array());
  if (p == 2) return out.set(Value::apply("sqrt", {sum(magnitudes * magnitudes)}).array());
  out.set(Value::apply("power", {sum(Value::apply("power", {magnitudes, p})), 1 / p}).array());
}

// The variance, or its root, and the mean.
template <bool kTakesRoot>
std::array<Array, 2> spread_and_mean(const Tensor& tensor, Axes axes, const std::optional<at::Scalar>& correction,
                                     bool keep_axes) {
  TORCH_CHECK(!is_integral(tensor.scalar_type()), "std and var only support floating point and complex dtypes");
  at::dim_list_to_bitset(axes, tensor.dim());  // checks the axes
  const Array x = read(tensor);
  const Shape chosen = tensor.dim() != 0 ? over(axes).axes : Shape();
  const Array centre = gpupool::mean(x, {chosen, true, widened(x.dtype())});
  const Array squares = gpupool::sum(Value::apply("squared_distance", {x, centre}).array(), {chosen, keep_axes});
  const auto count = static_cast<double>(x.size() / std::max<size_t>(centre.size(), 1));  // NOLINT(*-integer-division)
  const Value variance = Value(squares) / std::max(count - correction.value_or(1).toDouble(), 0.0);
  const DType real = dtype_of(c10::toRealValueType(tensor.scalar_type()));
  return {(kTakesRoot ? Value::apply("sqrt", {variance}) : variance).to(real),
          as_dtype(centre, x.dtype()).reshape(squares.shape())};
}

void scan(const char* function, Outputs& out, const Array& x, int64_t axis) {
  out.set(gpupool::accumulate(function, with_an_axis(x), axis, out.dtype()));
}

Array reversed(const Array& array, int64_t axis) {
  const int64_t length = array.shape()[c10::maybe_wrap_dim(axis, static_cast<int64_t>(array.rank()))];
  return array.slice(axis, length - 1, length, -1);
}

// The first `count` values and their positions, by a stable sort.
void sort_first(Outputs& out, const Tensor& tensor, int64_t count, int64_t axis, bool descending) {
  TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_complex(), "complex numbers have no order");
  const Array x = with_an_axis(read(tensor));
  // PyTorch counts NaN as the greatest, and gpupool sorts it last in either direction. So sort upwards, backwards.
  const Array order =
      descending ? reversed(gpupool::argsort(reversed(x, axis), axis), axis) : gpupool::argsort(x, axis);
  const Array first = order.slice(axis, 0, count);
  const Array positions = descending ? (tensor.dim() != 0 ? tensor.size(axis) - 1 : 0) - first : first.copy();
  out.set(gpupool::take_along_axis(x, positions, axis, GPUPOOL_WRAP));
  out.set(positions, 1);
}

}  // namespace

void register_reductions() {
  using namespace at::meta;
  structured<structured_sum_dim_IntList>("sum.dim_IntList", reduce<gpupool::sum>);
  structured<structured_mean_dim>("mean.dim", reduce<gpupool::mean>);
  structured<structured_prod_dim_int>("prod.dim_int", reduce_along<gpupool::prod>);
  structured<structured_amax>("amax", reduce<gpupool::max>);
  structured<structured_amin>("amin", reduce<gpupool::min>);
  implement("prod", product);
  implement("max", reduce_all<gpupool::max>);
  implement("min", reduce_all<gpupool::min>);
  register_truths<gpupool::all, structured_all, structured_all_dim, structured_all_dims>("all");
  register_truths<gpupool::any, structured_any, structured_any_dim, structured_any_dims>("any");
  structured<structured_argmax>("argmax", find_extreme<gpupool::argmax>);
  structured<structured_argmin>("argmin", find_extreme<gpupool::argmin>);
  structured<structured_max_dim>("max.dim", extreme_and_position<gpupool::argmax>);
  structured<structured_min_dim>("min.dim", extreme_and_position<gpupool::argmin>);
  structured<structured_linalg_vector_norm>("linalg_vector_norm", vector_norm);
  // An operator takes as many of a kernel's results as it returns.
  for (const char* name : {"var.correction", "var_mean.correction"}) implement(name, spread_and_mean<false>);
  for (const char* name : {"std.correction", "std_mean.correction"}) implement(name, spread_and_mean<true>);

  structured<structured_cumsum>(
      "cumsum", +[](Outputs& out, const Array& x, int64_t axis) { scan("add", out, x, axis); });
  structured<structured_cumprod>(
      "cumprod", +[](Outputs& out, const Array& x, int64_t axis) { scan("multiply", out, x, axis); });
  structured<structured_sort_stable>(
      "sort.stable", +[](Outputs& out, const Tensor& x, std::optional<bool> /*stable*/, int64_t axis, bool descending) {
        sort_first(out, x, x.dim() != 0 ? x.size(axis) : 1, axis, descending);
      });
  structured<structured_topk>("topk", sort_first);
}

}  // namespace gpupool_torch
