// Gathering, scattering and joining.
//
// CUDA checks indices inside its kernels, and loses its context at a bad one. Here a call checks its indices before
// it submits a job, so that a bad one raises an error at that call and harms nothing. The check may have to wait.

#include <ATen/ExpandUtils.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/cat_meta.h>
#include <ATen/ops/gather_meta.h>
#include <ATen/ops/index_add_meta.h>
#include <ATen/ops/index_copy_meta.h>
#include <ATen/ops/scatter_add_meta.h>
#include <ATen/ops/scatter_meta.h>
#include <ATen/ops/scatter_reduce_meta.h>
#include <ATen/ops/tril_meta.h>
#include <ATen/ops/triu_meta.h>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

using gpupool::detail::check;

int64_t wrapped(int64_t axis, const Array& array) {
  return c10::maybe_wrap_dim(axis, static_cast<int64_t>(array.rank()));
}

// Returns the indices, having checked that they are from 0 to below `length`.
// PyTorch's operators differ in the exception for that.
template <class Exception = c10::Error>
Array checked_indices(const Tensor& tensor, int64_t length) {
  Array indices = with_an_axis(read(tensor));
  if (tensor.numel() == 0) return indices.astype(GPUPOOL_INT64);
  TORCH_CHECK(tensor.scalar_type() == at::kLong || tensor.scalar_type() == at::kInt,
              "Expected dtype int32 or int64 for index, but got ", tensor.scalar_type());
  int is_found = 0;
  int64_t outlier = 0;
  check(gpupool_find_outlier(indices.handle(), 0, length - 1, &is_found, &outlier));
  if (is_found == 0) return indices;
  throw Exception({__func__, __FILE__, __LINE__},
                  c10::str("index ", outlier, " is out of bounds for a dimension with size ", length));
}

// The corner of an array that has the given shape, except that `whole_axis` keeps its length.
Array corner(Array array, const Shape& shape, int64_t whole_axis = -1) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::cmp_not_equal(axis, whole_axis)) array = array.slice(static_cast<int64_t>(axis), 0, shape[axis]);
  }
  return array;
}

// ---- Along one axis.

void gather(Outputs& out, const Array& source, int64_t axis, const Tensor& index) {
  if (index.numel() == 0) return;
  const Array x = with_an_axis(source);
  const Array indices = checked_indices(index, x.shape()[wrapped(axis, x)]);
  out.set(gpupool::take_along_axis(corner(x, indices.shape(), wrapped(axis, x)), indices, axis, GPUPOOL_WRAP));
}

Array index_select(const Array& source, int64_t axis, const Tensor& index) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK_INDEX(source.rank() != 0 || index.numel() == 1, "index_select(): Index to scalar can have only 1 value");
  const Array x = with_an_axis(source);
  const Array indices = checked_indices<c10::IndexError>(index, x.shape()[wrapped(axis, x)]);
  const Array result = gpupool::take(x, indices, axis, GPUPOOL_WRAP);
  return source.rank() != 0 ? result : result.reshape({});
}

// An output that starts as a copy of `input`, and indices into it along one axis.
class Scatter {
 public:
  Scatter(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index)
      : axis_(c10::maybe_wrap_dim(axis, input.dim())),
        indices_(checked_indices(index, input.dim() != 0 ? input.size(axis_) : 1)),
        target_(with_an_axis(out.array())) {
    if (!out.tensor().is_same(input)) target_.assign(read(input));
  }

  const Array& target() const { return target_; }

  // The indices have one element for each value.
  void put(const Value& values, const char* function = nullptr) const { put_into(target_, values, function); }
  void put_into(const Array& target, const Value& values, const char* function) const {
    if (indices_.size() == 0) return;
    const gpupool::Operand operand = values.operand();
    check(gpupool_put_along_axis(corner(target, indices_.shape(), axis_).handle(), indices_.handle(), axis_,
                                 GPUPOOL_WRAP, function, &operand));
  }
  Array values_from(const Array& source) const {
    return indices_.size() != 0 ? corner(with_an_axis(source), indices_.shape()) : source;
  }

  // The indices are a vector, with one element for each slice of the values.
  void put_slices(const Value& values, const char* function = nullptr) const {
    if (indices_.size() == 0) return;
    std::vector<gpupool_index> key(axis_, gpupool::Index(gpupool::Slice{}));
    key.push_back({GPUPOOL_BOUNDED_ARRAY, 0, 0, 0, indices_.handle()});
    const gpupool::Operand operand = values.operand();
    check(gpupool_set(target_.handle(), key.size(), key.data(), function, &operand));
  }

 private:
  int64_t axis_;
  Array indices_;
  Array target_;
};

// gpupool's function for one of the reductions that PyTorch names. The meta class has checked the name.
const char* function_for(std::string_view reduction) {
  if (reduction == "amax" || reduction == "max") return "maximum";
  if (reduction == "amin" || reduction == "min") return "minimum";
  return reduction == "prod" || reduction == "multiply" ? "multiply" : "add";
}

void scatter(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source) {
  const Scatter into(out, input, axis, index);
  into.put(into.values_from(source));
}

void scatter_with(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source,
                  std::string_view reduction) {
  const Scatter into(out, input, axis, index);
  into.put(into.values_from(source), function_for(reduction));
}

void scatter_number(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const at::Scalar& number) {
  const Value value = checked_number(number, input.scalar_type());
  Scatter(out, input, axis, index).put(value);
}

void scatter_number_with(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const at::Scalar& number,
                         std::string_view reduction) {
  const Value value = checked_number(number, input.scalar_type());
  Scatter(out, input, axis, index).put(value, function_for(reduction));
}

void scatter_reduce(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source,
                    std::string_view reduction, bool includes_input) {
  const Scatter into(out, input, axis, index);
  const Array values = into.values_from(source);
  const std::string_view function = function_for(reduction);
  if (!includes_input) {
    // An extreme may start from any of its own values.
    into.put(function == "add" ? Value(false) : function == "multiply" ? Value(true) : Value(values));
  }
  into.put(values, function_for(reduction));
  if (reduction != "mean") return;
  const Array counts = Array::full(GPUPOOL_INT64, into.target().shape(), includes_input);
  into.put_into(counts, 1, "add");
  const Value divisors = Value::apply("maximum", {counts, 1}).to(widened(out.dtype()));
  const char* divide = is_integral(input.scalar_type()) ? "floor_divide" : "divide";
  Value::apply(divide, {into.target(), divisors}).write_to(into.target());
}

void index_add(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source,
               const at::Scalar& alpha) {
  const Value factor = Value::number(alpha, at::toOpMathType(input.scalar_type()));
  const Value values = factor.is_number(1) ? source : (source * factor).to(source.dtype());
  Scatter(out, input, axis, index).put_slices(values, "add");
}

void index_copy(Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source) {
  Scatter(out, input, axis, index).put_slices(source);
}

// The forward pass has checked the indices.
Array embedding_gradient(const Array& gradient, const Array& index, int64_t count, int64_t padding, bool scales) {
  const int64_t features = with_an_axis(gradient).shape().back();
  const Array indices = index.reshape({static_cast<int64_t>(index.size())});
  const Array sums = gpupool::zeros(widened(gradient.dtype()), {count, features});
  if (indices.size() == 0) return as_dtype(sums, gradient.dtype());
  const gpupool::Index rows(gpupool_index{GPUPOOL_BOUNDED_ARRAY, 0, 0, 0, indices.handle()});
  sums.set({rows}, gradient.reshape({static_cast<int64_t>(indices.size()), features}), "add");
  if (scales) sums /= gpupool::maximum(gpupool::zeros(sums.dtype(), {count, 1}).set({rows}, 1, "add"), 1);
  if (padding >= 0 && padding < count) sums[padding].assign(0);
  return as_dtype(sums, gradient.dtype());
}

// ---- Advanced indexing, whose rules are NumPy's.

class Key {
 public:
  Key(const Tensor& tensor, at::TensorList indices, bool is_checked) {
    for (const Tensor& index : indices) {
      if (!index.defined()) {
        items_.push_back(gpupool::Index(gpupool::Slice{}));
        continue;
      }
      const at::ScalarType type = index.scalar_type();
      const bool is_mask = type == at::kBool || type == at::kByte;
      TORCH_CHECK_INDEX(is_mask || type == at::kLong || type == at::kInt,
                        "tensors used as indices must be long, int, byte or bool tensors");
      const Array array = read(index.is_cpu() ? index.to(tensor.device()) : index);
      gpupool_index item{GPUPOOL_ARRAY, 0, 0, 0,
                         arrays_.emplace_back(is_mask ? as_dtype(array, GPUPOOL_BOOL) : array).handle()};
      if (!is_mask && index.numel() != 0 && (!is_checked || index.is_cpu())) {
        item.kind = GPUPOOL_BOUNDED_ARRAY;
        if (is_checked) item.start = index.min().item<int64_t>();
        if (is_checked) item.stop = index.max().item<int64_t>();
      }
      items_.push_back(item);
    }
  }

  size_t size() const { return items_.size(); }
  const gpupool_index* data() const { return items_.data(); }

 private:
  std::vector<Array> arrays_;
  std::vector<gpupool_index> items_;
};

template <bool kIsChecked>
Array index(const Tensor& tensor, at::TensorList indices) {
  const Key key(tensor, indices, kIsChecked);
  const Array result(std::in_place, gpupool_get, read(tensor).handle(), key.size(), key.data());
  return gpupool_same_buffer(result.handle(), read(tensor).handle()) != 0 ? result.copy() : result;
}

void index_put(const Tensor& tensor, at::TensorList indices, const Tensor& values, bool accumulates, bool is_unsafe) {
  const bool is_number = values.is_cpu() && values.dim() == 0;
  TORCH_CHECK(is_number || values.scalar_type() == tensor.scalar_type(),
              "Index put requires the source and destination dtypes match, got ", tensor.scalar_type(),
              " for the destination and ", values.scalar_type(), " for the source.");
  const Key key(tensor, indices, !is_unsafe);
  const Value source = Value::of(values, tensor.scalar_type());
  const gpupool::Operand operand = source.operand();
  check(gpupool_set(write(tensor).handle(), key.size(), key.data(), accumulates ? "add" : nullptr, &operand));
}

// ---- Rearranging.

void concatenate(Outputs& out, at::TensorList tensors, int64_t axis) {
  std::vector<Array> parts;
  for (const Tensor& each : tensors) {
    if (each.numel() != 0) parts.push_back(as_dtype(read(each), out.dtype()));
  }
  if (!parts.empty()) out.set(gpupool::concatenate(parts, axis));
}

Array flip(const Tensor& tensor, at::IntArrayRef axes) {
  const auto flipped = at::dim_list_to_bitset(axes, tensor.dim());
  Array array = read(tensor);
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (flipped[axis]) array = array.slice(axis, tensor.size(axis) - 1, tensor.size(axis), -1);
  }
  return array.copy();
}

}  // namespace

void register_indexing() {
  using namespace at::meta;
  structured<structured_gather>("gather", gather);
  implement("index_select", index_select);
  structured<structured_scatter_src>("scatter.src", scatter);
  structured<structured_scatter_value>("scatter.value", scatter_number);
  structured<structured_scatter_reduce>("scatter.reduce", scatter_with);
  structured<structured_scatter_value_reduce>("scatter.value_reduce", scatter_number_with);
  structured<structured_scatter_add>(
      "scatter_add", +[](Outputs& out, const Tensor& input, int64_t axis, const Tensor& index, const Array& source) {
        scatter_with(out, input, axis, index, source, "add");
      });
  structured<structured_scatter_reduce_two>("scatter_reduce.two", scatter_reduce);
  structured<structured_index_add>("index_add", index_add);
  structured<structured_index_copy>("index_copy", index_copy);
  implement("embedding_dense_backward", embedding_gradient);
  implement("index.Tensor", index<true>);
  implement("_unsafe_index.Tensor", index<false>);
  implement("_index_put_impl_", index_put);
  structured<structured_cat>("cat", concatenate);
  implement("flip", flip);
  structured<structured_tril>("tril", +[](Outputs& out, const Array& x, int64_t k) { out.set(gpupool::tril(x, k)); });
  structured<structured_triu>("triu", +[](Outputs& out, const Array& x, int64_t k) { out.set(gpupool::triu(x, k)); });
}

}  // namespace gpupool_torch
