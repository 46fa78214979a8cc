// The operators and functions of the C++ API. Include <gpupool/gpupool.hpp>.
#ifndef GPUPOOL_FUNCTIONS_HPP_
#define GPUPOOL_FUNCTIONS_HPP_

#include <gpupool/core.hpp>

namespace gpupool {

// `function` is NumPy's name for the elementwise function: apply("maximum", {a, 0}).
inline Array apply(const char* function, std::initializer_list<Operand> inputs) {
  return Array(std::in_place, gpupool_apply, function, inputs.size(), inputs.begin());
}
inline Array apply(const char* function, std::initializer_list<Operand> inputs, const Array& out) {
  detail::check(gpupool_apply_into(function, inputs.size(), inputs.begin(), out.handle()));
  return out;
}

inline Array operator-(const Array& a) { return gpupool::apply("negative", {a}); }
inline Array operator+(const Operand& a, const Operand& b) { return gpupool::apply("add", {a, b}); }
inline Array operator-(const Operand& a, const Operand& b) { return gpupool::apply("subtract", {a, b}); }
inline Array operator*(const Operand& a, const Operand& b) { return gpupool::apply("multiply", {a, b}); }
inline Array operator/(const Operand& a, const Operand& b) { return gpupool::apply("divide", {a, b}); }
inline Array operator~(const Array& a) { return gpupool::apply("invert", {a}); }
inline Array operator%(const Operand& a, const Operand& b) { return gpupool::apply("remainder", {a, b}); }
inline Array operator&(const Operand& a, const Operand& b) { return gpupool::apply("bitwise_and", {a, b}); }
inline Array operator|(const Operand& a, const Operand& b) { return gpupool::apply("bitwise_or", {a, b}); }
inline Array operator^(const Operand& a, const Operand& b) { return gpupool::apply("bitwise_xor", {a, b}); }
inline Array operator==(const Operand& a, const Operand& b) { return gpupool::apply("equal", {a, b}); }
inline Array operator!=(const Operand& a, const Operand& b) { return gpupool::apply("not_equal", {a, b}); }
inline Array operator<(const Operand& a, const Operand& b) { return gpupool::apply("less", {a, b}); }
inline Array operator<=(const Operand& a, const Operand& b) { return gpupool::apply("less_equal", {a, b}); }
inline Array operator>(const Operand& a, const Operand& b) { return gpupool::apply("greater", {a, b}); }
inline Array operator>=(const Operand& a, const Operand& b) { return gpupool::apply("greater_equal", {a, b}); }

namespace detail {

// What a compound assignment writes to: a variable, or a temporary view such as `a[0]`.
struct Target {
  Target(const Array& variable) : array(variable) {}
  Target(Array&& view) : array(view) {}
  // `a[mask] += 1` would change only a copy. Write a.set({mask}, a[mask] + 1).
  Target(const Array&& copy) = delete;

  Array update(const char* function, const Operand& b) const { return gpupool::apply(function, {array, b}, array); }

  const Array& array;
};

}  // namespace detail

inline Array operator+=(detail::Target a, const Operand& b) { return a.update("add", b); }
inline Array operator-=(detail::Target a, const Operand& b) { return a.update("subtract", b); }
inline Array operator*=(detail::Target a, const Operand& b) { return a.update("multiply", b); }
inline Array operator/=(detail::Target a, const Operand& b) { return a.update("divide", b); }

inline Array abs(const Array& a) { return gpupool::apply("absolute", {a}); }
inline Array sqrt(const Array& a) { return gpupool::apply("sqrt", {a}); }
inline Array exp(const Array& a) { return gpupool::apply("exp", {a}); }
inline Array log(const Array& a) { return gpupool::apply("log", {a}); }
inline Array sin(const Array& a) { return gpupool::apply("sin", {a}); }
inline Array cos(const Array& a) { return gpupool::apply("cos", {a}); }
inline Array tan(const Array& a) { return gpupool::apply("tan", {a}); }
inline Array tanh(const Array& a) { return gpupool::apply("tanh", {a}); }
inline Array floor(const Array& a) { return gpupool::apply("floor", {a}); }
inline Array ceil(const Array& a) { return gpupool::apply("ceil", {a}); }
inline Array rint(const Array& a) { return gpupool::apply("rint", {a}); }
inline Array conj(const Array& a) { return gpupool::apply("conjugate", {a}); }

inline Array power(const Operand& a, const Operand& b) { return gpupool::apply("power", {a, b}); }
inline Array arctan2(const Operand& a, const Operand& b) { return gpupool::apply("arctan2", {a, b}); }
inline Array maximum(const Operand& a, const Operand& b) { return gpupool::apply("maximum", {a, b}); }
inline Array minimum(const Operand& a, const Operand& b) { return gpupool::apply("minimum", {a, b}); }

inline Array where(const Array& condition, const Operand& a, const Operand& b) {
  return gpupool::apply("where", {condition, a, b});
}
inline Array clip(const Array& a, const Operand& low, const Operand& high) {
  return gpupool::apply("clip", {a, low, high});
}

struct FftOptions {
  Shape axes = {};     // empty: the last lengths.size() axes, or else all
  Shape lengths = {};  // NumPy's `s`
  gpupool_fft_norm norm = GPUPOOL_NORM_BACKWARD;
};

inline Array transform(gpupool_fft_kind kind, const Array& a, const FftOptions& options = {}) {
  const auto& [axes, lengths, norm] = options;
  if (!axes.empty() && !lengths.empty() && axes.size() != lengths.size()) {
    throw Error(GPUPOOL_INVALID_VALUE, "fft: there must be as many lengths as axes");
  }
  const size_t count = std::max(axes.size(), lengths.size());
  return Array(std::in_place, gpupool_fft, kind, a.handle(), count != 0 ? count : a.rank(),
               axes.empty() ? nullptr : axes.data(), lengths.empty() ? nullptr : lengths.data(), norm);
}
inline Array fftn(const Array& a, const FftOptions& options = {}) { return transform(GPUPOOL_FFT, a, options); }
inline Array ifftn(const Array& a, const FftOptions& options = {}) { return transform(GPUPOOL_IFFT, a, options); }
inline Array rfftn(const Array& a, const FftOptions& options = {}) { return transform(GPUPOOL_RFFT, a, options); }
inline Array irfftn(const Array& a, const FftOptions& options = {}) { return transform(GPUPOOL_IRFFT, a, options); }

inline Array matmul(const Array& a, const Array& b) {
  return Array(std::in_place, gpupool_matmul, a.handle(), b.handle());
}
inline void gemm(std::complex<double> alpha, const Array& a, const Array& b, std::complex<double> beta, const Array& c,
                 gpupool_transposition op_a = GPUPOOL_AS_IS, gpupool_transposition op_b = GPUPOOL_AS_IS) {
  detail::check(gpupool_gemm(detail::to_c(alpha), a.handle(), op_a, b.handle(), op_b, detail::to_c(beta), c.handle()));
}
inline void gemv(std::complex<double> alpha, const Array& a, const Array& x, std::complex<double> beta, const Array& y,
                 gpupool_transposition op_a = GPUPOOL_AS_IS) {
  detail::check(gpupool_gemv(detail::to_c(alpha), a.handle(), op_a, x.handle(), detail::to_c(beta), y.handle()));
}
inline void axpy(std::complex<double> alpha, const Array& x, const Array& y) {
  detail::check(gpupool_axpy(detail::to_c(alpha), x.handle(), y.handle()));
}
inline void scal(std::complex<double> alpha, const Array& x) {
  detail::check(gpupool_scal(detail::to_c(alpha), x.handle()));
}
inline Array dot(const Array& x, const Array& y, bool conjugate_x = false) {
  return Array(std::in_place, gpupool_dot, x.handle(), static_cast<int>(conjugate_x), y.handle());
}
inline Array nrm2(const Array& x) { return Array(std::in_place, gpupool_nrm2, x.handle()); }

inline Array zeros(DType dtype, const Shape& shape, const Client& client = {}) {
  return Array::full(dtype, shape, false, client);
}
inline Array ones(DType dtype, const Shape& shape, const Client& client = {}) {
  return Array::full(dtype, shape, true, client);
}
// `count` numbers from `first`, `step` apart.
template <detail::Number T>
Array range(int64_t count, T first = 0, T step = 1, const Client& client = {}) {
  return Array(std::in_place, gpupool_range, client.handle(), dtype_of<T>, count, Operand(first).scalar,
               Operand(step).scalar);
}

// Each draw uses the next stream of the seed.
class Random {
 public:
  explicit Random(uint64_t seed, Client client = {}) : seed_(seed), client_(std::move(client)) {}

  Array uniform(DType dtype, const Shape& shape) { return draw(GPUPOOL_UNIFORM, dtype, shape, 0, 0); }
  Array normal(DType dtype, const Shape& shape) { return draw(GPUPOOL_NORMAL, dtype, shape, 0, 0); }
  // Both bounds are included.
  template <std::integral T>
  Array integers(T least, T greatest, const Shape& shape) {
    return draw(GPUPOOL_INTEGERS, dtype_of<T>, shape, least, greatest);
  }

 private:
  Array draw(int32_t kind, DType dtype, const Shape& shape, const Operand& least, const Operand& greatest) {
    const gpupool_distribution from{kind, seed_, stream_++, least.scalar, greatest.scalar};
    return Array(std::in_place, gpupool_random, client_.handle(), &from, dtype, shape.size(), shape.data());
  }

  uint64_t seed_;
  uint64_t stream_ = 0;
  Client client_;
};

inline Array take(const Array& a, const Array& indices, int64_t axis, gpupool_bounds bounds = GPUPOOL_RAISE) {
  return Array(std::in_place, gpupool_take, a.handle(), indices.handle(), axis, bounds);
}
inline Array take_along_axis(const Array& a, const Array& indices, int64_t axis,
                             gpupool_bounds bounds = GPUPOOL_RAISE) {
  return Array(std::in_place, gpupool_take_along_axis, a.handle(), indices.handle(), axis, bounds);
}

namespace detail {

inline Array join(decltype(gpupool_concatenate)* function, const std::vector<Array>& arrays, int64_t axis) {
  std::vector<const gpupool_array*> handles(arrays.size());
  std::ranges::transform(arrays, handles.begin(), &Array::handle);
  return Array(std::in_place, function, handles.size(), handles.data(), axis, GPUPOOL_DEFAULT_DTYPE);
}

}  // namespace detail

inline Array concatenate(const std::vector<Array>& arrays, int64_t axis = 0) {
  return detail::join(gpupool_concatenate, arrays, axis);
}
inline Array stack(const std::vector<Array>& arrays, int64_t axis = 0) {
  return detail::join(gpupool_stack, arrays, axis);
}
inline Array tril(const Array& a, int64_t diagonal = 0) {
  return Array(std::in_place, gpupool_triangle, a.handle(), 0, diagonal);
}
inline Array triu(const Array& a, int64_t diagonal = 0) {
  return Array(std::in_place, gpupool_triangle, a.handle(), 1, diagonal);
}

struct Reduction {
  Shape axes = {};  // empty: all
  bool keep_axes = false;
  DType dtype = GPUPOOL_DEFAULT_DTYPE;

  gpupool_reduction plain() const {
    return {axes.size(), axes.empty() ? nullptr : axes.data(), keep_axes ? 1 : 0, dtype};
  }
};

inline Array reduce(const char* function, const Array& a, const Reduction& how = {}) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_reduce, function, a.handle(), &plain);
}
inline Array sum(const Array& a, const Reduction& how = {}) { return gpupool::reduce("add", a, how); }
inline Array prod(const Array& a, const Reduction& how = {}) { return gpupool::reduce("multiply", a, how); }
inline Array max(const Array& a, const Reduction& how = {}) { return gpupool::reduce("maximum", a, how); }
inline Array min(const Array& a, const Reduction& how = {}) { return gpupool::reduce("minimum", a, how); }
inline Array all(const Array& a, const Reduction& how = {}) { return gpupool::reduce("logical_and", a, how); }
inline Array any(const Array& a, const Reduction& how = {}) { return gpupool::reduce("logical_or", a, how); }
inline Array mean(const Array& a, const Reduction& how = {}) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_mean, a.handle(), &plain);
}
inline Array median(const Array& a, const Reduction& how = {}) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_median, a.handle(), &plain);
}
inline Array argmax(const Array& a, const Reduction& how = {}) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_argmax, a.handle(), &plain);
}
inline Array argmin(const Array& a, const Reduction& how = {}) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_argmin, a.handle(), &plain);
}
inline Array var(const Array& a, const Reduction& how = {}, double correction = 0) {
  const gpupool_reduction plain = how.plain();
  return Array(std::in_place, gpupool_var, a.handle(), &plain, correction);
}
inline Array accumulate(const char* function, const Array& a, int64_t axis, DType dtype = GPUPOOL_DEFAULT_DTYPE) {
  return Array(std::in_place, gpupool_accumulate, function, a.handle(), axis, dtype);
}
inline Array cumsum(const Array& a, int64_t axis) { return gpupool::accumulate("add", a, axis); }

// How many elements to add at each end of one axis.
struct Padding {
  int64_t before = 0;
  int64_t after = 0;
};

struct PadOptions {
  gpupool_pad_mode mode = GPUPOOL_PAD_CONSTANT;
  Operand value = false;  // the constant, or the end of a ramp
  int64_t stat_length = GPUPOOL_WHOLE_AXIS;
};

// `widths` has an entry for each axis: pad(a, {{1, 1}, {0, 2}}, {.mode = GPUPOOL_PAD_EDGE}).
inline Array pad(const Array& a, const std::vector<Padding>& widths, const PadOptions& options = {}) {
  const auto& [mode, value, stat_length] = options;
  std::vector<gpupool_padding> axes;
  axes.reserve(widths.size());
  for (const auto& [before, after] : widths)
    axes.push_back({{before, value, stat_length}, {after, value, stat_length}});
  return Array(std::in_place, gpupool_pad, a.handle(), mode, axes.size(), axes.data());
}
inline Array pad(const Array& a, const std::vector<Padding>& widths, const Operand& constant) {
  return gpupool::pad(a, widths, PadOptions{.value = constant});
}

inline Array sort(const Array& a, int64_t axis = -1, bool descending = false) {
  return Array(std::in_place, gpupool_sort, a.handle(), axis, static_cast<int>(descending));
}
inline Array argsort(const Array& a, int64_t axis = -1, bool descending = false) {
  return Array(std::in_place, gpupool_argsort, a.handle(), axis, static_cast<int>(descending));
}
inline Array searchsorted(const Array& sorted, const Array& values, bool after_equals = false) {
  return Array(std::in_place, gpupool_searchsorted, sorted.handle(), values.handle(), static_cast<int>(after_equals));
}
inline Array interp(const Array& x, const Array& xp, const Array& fp) {
  return Array(std::in_place, gpupool_interp, x.handle(), xp.handle(), fp.handle(), nullptr, nullptr);
}
inline Array interp(const Array& x, const Array& xp, const Array& fp, const Array& left, const Array& right) {
  return Array(std::in_place, gpupool_interp, x.handle(), xp.handle(), fp.handle(), left.handle(), right.handle());
}
inline Array flatnonzero(const Array& a) { return Array(std::in_place, gpupool_flatnonzero, a.handle()); }

inline Array cholesky(const Array& a, bool upper = false) {
  return Array(std::in_place, gpupool_cholesky, a.handle(), static_cast<int>(upper));
}
inline Array solve(const Array& a, const Array& b) {
  return Array(std::in_place, gpupool_solve, a.handle(), b.handle());
}
inline Array inv(const Array& a) { return Array(std::in_place, gpupool_inv, a.handle()); }
inline Array det(const Array& a) { return Array(std::in_place, gpupool_det, a.handle()); }

namespace detail {

// Calls a C function whose last two parameters are its results.
template <class Function, class... Arguments>
std::array<Array, 2> two_of(Function function, Arguments... arguments) {
  gpupool_array* first = nullptr;
  gpupool_array* second = nullptr;
  check(function(arguments..., &first, &second));
  return {Array::adopt(first), Array::adopt(second)};
}

}  // namespace detail

// These functions give their results in NumPy's order: auto [q, r] = qr(a).
inline std::array<Array, 2> slogdet(const Array& a) { return detail::two_of(gpupool_slogdet, a.handle()); }
inline std::array<Array, 2> lu(const Array& a) { return detail::two_of(gpupool_lu, a.handle()); }
inline std::array<Array, 2> qr(const Array& a, bool complete = false) {
  return detail::two_of(gpupool_qr, a.handle(), static_cast<int>(complete));
}
inline std::array<Array, 2> eigh(const Array& a, bool upper = false) {
  return detail::two_of(gpupool_eigh, a.handle(), static_cast<int>(upper));
}
inline std::array<Array, 2> eig(const Array& a) { return detail::two_of(gpupool_eig, a.handle()); }
inline std::array<Array, 3> svd(const Array& a, bool complete = true) {
  gpupool_array* s = nullptr;
  const auto [u, vh] = detail::two_of(gpupool_svd, a.handle(), static_cast<int>(complete), &s);
  return {u, Array::adopt(s), vh};
}

struct Convolution {
  std::array<int64_t, 2> stride = {1, 1};
  std::array<int64_t, 2> padding = {0, 0};
  std::array<int64_t, 2> dilation = {1, 1};
  int64_t groups = 1;
};

inline Array conv2d(const Array& input, const Array& weights, const Array& bias = {},
                    const Convolution& settings = {}) {
  const auto& [s, p, d, groups] = settings;
  const gpupool_convolution plain{{s[0], s[1]}, {p[0], p[1]}, {d[0], d[1]}, groups};
  return Array(std::in_place, gpupool_conv2d, input.handle(), weights.handle(), bias.handle(), &plain);
}

}  // namespace gpupool

#endif  // GPUPOOL_FUNCTIONS_HPP_
