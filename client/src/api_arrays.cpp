// The C API: arrays, and the jobs on them.

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <numeric>

#include "client/src/api.hpp"
#include "client/src/blas.hpp"
#include "client/src/fft.hpp"

using namespace gp;
using namespace gp::client;

namespace {

constexpr size_t kMaxOptions = 1024;

// Calls `job` with the function and its inputs.
template <class Job>
auto with_inputs(const char* name, size_t count, const gpupool_operand* operands, const Job& job) {
  const ops::Function function = ops::find_function(&required(name));
  if (count != ops::traits(function).arity) {
    fail(Code::kInvalidType, "takes ", ops::traits(function).arity, " inputs but got ", count);
  }
  std::array<Input, ops::kMaxInputs> inputs;
  std::ranges::transform(required(operands, count), inputs.begin(), input_of);
  return job(function, std::span(inputs).first(count));
}

Coefficient coefficient_of(gpupool_complex value) { return {value.real, value.imaginary}; }

Array matrix_of(const gpupool_array* array, gpupool_transposition how) {
  return transposed(array_of(array), enum_of(how, Transposition::kConjugateTransposed, "transposition"));
}

Dims last_axes(size_t count) {
  Dims axes(count, 0);
  std::iota(axes.begin(), axes.end(), -static_cast<int64_t>(count));
  return axes;
}

}  // namespace

gpupool_status gpupool_empty(gpupool_client* client, gpupool_dtype dtype, size_t rank, const int64_t* shape,
                             gpupool_array** array) {
  return guarded("empty", array, [&] {
    return Array::empty(client_of(client)->session(), checked_dtype(dtype), dims_of(shape, rank));
  });
}

void gpupool_array_free(gpupool_array* array) { delete array; }

gpupool_layout gpupool_array_layout(const gpupool_array* array) {
  if (array == nullptr) return {};
  const Array& view = array->value;
  return {static_cast<gpupool_dtype>(view.dtype), view.rank(), view.shape.data(), view.strides.data(),
          view.offset_bytes};
}

int gpupool_is_contiguous(const gpupool_array* array) {
  return array != nullptr && array->value.is_contiguous() ? 1 : 0;
}

int gpupool_same_buffer(const gpupool_array* a, const gpupool_array* b) {
  return a != nullptr && b != nullptr && a->value.buffer == b->value.buffer ? 1 : 0;
}

gpupool_status gpupool_view(const gpupool_array* array, const gpupool_layout* layout, gpupool_array** view) {
  return guarded("view", view, [&] {
    const auto& [dtype, rank, shape, strides, offset] = required(layout);
    return array_of(array).view({checked_dtype(dtype), offset, dims_of(shape, rank), dims_of(strides, rank)});
  });
}

gpupool_status gpupool_slice(const gpupool_array* array, int64_t axis, int64_t start, int64_t count, int64_t step,
                             gpupool_array** view) {
  return guarded("slice", view,
                 [&] { return array_of(array).slice(checked_axis(axis, array_of(array).rank()), start, count, step); });
}

gpupool_status gpupool_transpose(const gpupool_array* array, size_t rank, const int64_t* axes, gpupool_array** view) {
  return guarded("transpose", view, [&] {
    Dims order = axes != nullptr ? dims_of(axes, rank) : last_axes(array_of(array).rank());
    if (axes == nullptr) std::ranges::reverse(order);
    return array_of(array).transpose(order);
  });
}

gpupool_status gpupool_broadcast(const gpupool_array* array, size_t rank, const int64_t* shape, gpupool_array** view) {
  return guarded("broadcast", view, [&] { return array_of(array).broadcast(dims_of(shape, rank)); });
}

gpupool_status gpupool_reshape(const gpupool_array* array, size_t rank, const int64_t* shape, gpupool_array** result) {
  return guarded("reshape", result, [&] { return reshape(array_of(array), dims_of(shape, rank)); });
}

gpupool_status gpupool_apply(const char* function, size_t count, const gpupool_operand* inputs,
                             gpupool_array** result) {
  return guarded(or_else(function, "apply"), result, [&] { return with_inputs(function, count, inputs, compute); });
}

gpupool_status gpupool_apply_into(const char* function, size_t count, const gpupool_operand* inputs,
                                  const gpupool_array* out) {
  return guarded(or_else(function, "apply"), [&] {
    with_inputs(function, count, inputs,
                [&](ops::Function found, auto given) { compute_into(found, given, array_of(out)); });
  });
}

gpupool_status gpupool_function_gives(const char* function, gpupool_gives* gives) {
  return guarded(or_else(function, "function_gives"), [&] {
    const ops::Traits& traits = ops::traits(ops::find_function(&required(function)));
    const bool computes_in_bools = traits.otherwise == ops::Otherwise::kTruth;
    required(gives) = static_cast<gpupool_gives>(computes_in_bools ? ops::Gives::kBool : traits.gives);
  });
}

gpupool_status gpupool_assign(const gpupool_array* to, const gpupool_operand* from) {
  return guarded("assign", [&] { assign(array_of(to), input_of(required(from))); });
}

gpupool_status gpupool_cast(const gpupool_array* array, gpupool_dtype dtype, gpupool_array** result) {
  return guarded("astype", result, [&] { return cast(array_of(array), checked_dtype(dtype)); });
}

gpupool_status gpupool_fft(gpupool_fft_kind kind, const gpupool_array* array, size_t count, const int64_t* axes,
                           const int64_t* lengths, gpupool_fft_norm norm, gpupool_array** result) {
  constexpr std::array kNames{"fft", "ifft", "rfft", "irfft"};
  return guarded(kNames[kind & 3], result, [&] {
    return fft(enum_of(kind, FftKind::kRealInverse, "kind of transform"), array_of(array),
               axes != nullptr ? dims_of(axes, count) : last_axes(count),
               lengths != nullptr ? std::optional(dims_of(lengths, count)) : std::nullopt,
               enum_of(norm, FftNorm::kForward, "norm"));
  });
}

gpupool_status gpupool_matmul(const gpupool_array* a, const gpupool_array* b, gpupool_array** result) {
  return guarded("matmul", result, [&] { return matmul(array_of(a), array_of(b)); });
}

gpupool_status gpupool_gemm(gpupool_complex alpha, const gpupool_array* a, gpupool_transposition op_a,
                            const gpupool_array* b, gpupool_transposition op_b, gpupool_complex beta,
                            const gpupool_array* c) {
  return guarded("gemm", [&] {
    gemm(coefficient_of(alpha), matrix_of(a, op_a), matrix_of(b, op_b), coefficient_of(beta), array_of(c));
  });
}

gpupool_status gpupool_gemv(gpupool_complex alpha, const gpupool_array* a, gpupool_transposition op_a,
                            const gpupool_array* x, gpupool_complex beta, const gpupool_array* y) {
  return guarded(
      "gemv", [&] { gemv(coefficient_of(alpha), matrix_of(a, op_a), array_of(x), coefficient_of(beta), array_of(y)); });
}

gpupool_status gpupool_axpy(gpupool_complex alpha, const gpupool_array* x, const gpupool_array* y) {
  return guarded("axpy", [&] { axpy(coefficient_of(alpha), array_of(x), array_of(y)); });
}

gpupool_status gpupool_scal(gpupool_complex alpha, const gpupool_array* x) {
  return guarded("scal", [&] { scal(coefficient_of(alpha), array_of(x)); });
}

gpupool_status gpupool_dot(const gpupool_array* x, int conjugate_x, const gpupool_array* y, gpupool_array** result) {
  return guarded("dot", result, [&] { return dot(array_of(x), conjugate_x != 0, array_of(y)); });
}

gpupool_status gpupool_nrm2(const gpupool_array* x, gpupool_array** result) {
  return guarded("nrm2", result, [&] { return nrm2(array_of(x)); });
}

gpupool_status gpupool_kernel_create(gpupool_client* client, gpupool_code_format format, const void* code,
                                     size_t code_bytes, const char* name, size_t option_count,
                                     const char* const* options, gpupool_kernel** kernel) {
  return guarded(std::string_view(or_else(name, "kernel")).substr(0, ops::kMaxKernelNameBytes), kernel, [&] {
    if (code_bytes > ops::kMaxKernelCodeBytes || option_count > kMaxOptions) {
      fail(Code::kInvalidValue, "a kernel may have ", Bytes{ops::kMaxKernelCodeBytes}, " of code and ", kMaxOptions,
           " options, but this has ", Bytes{code_bytes}, " and ", option_count);
    }
    const auto text = required(static_cast<const char*>(code), code_bytes);
    KernelSource source{static_cast<uint32_t>(enum_of(format, GPUPOOL_CUBIN, "format")),
                        {text.begin(), text.end()},
                        &required(name),
                        {}};
    for (const char* option : required(options, option_count)) source.options.emplace_back(&required(option));
    return Kernel(client_of(client), std::move(source));
  });
}

void gpupool_kernel_free(gpupool_kernel* kernel) { delete kernel; }

gpupool_status gpupool_kernel_mark_read_only(gpupool_kernel* kernel, size_t parameter) {
  return guarded("mark_read_only", [&] { required(kernel).value.mark_read_only(parameter); });
}

gpupool_status gpupool_kernel_variable(const gpupool_kernel* kernel, const char* name, gpupool_array** array) {
  return guarded("variable", array, [&] { return required(kernel).value.variable(&required(name)); });
}

gpupool_status gpupool_launch(const gpupool_kernel* kernel, const uint32_t grid[3], const uint32_t block[3],
                              uint32_t shared_bytes, size_t count, const gpupool_argument* arguments) {
  return guarded(kernel != nullptr ? std::string_view(kernel->value.name()) : "launch", [&] {
    if (count > ops::kMaxKernelParameters) fail(Code::kInvalidType, "no kernel takes ", count, " arguments");
    ops::LaunchShape shape{{}, {}, shared_bytes};
    std::ranges::copy(required(grid, 3), shape.grid.begin());
    std::ranges::copy(required(block, 3), shape.block.begin());
    boost::container::static_vector<Argument, ops::kMaxKernelParameters> converted;
    for (const auto& [operand, data, bytes] : required(arguments, count)) {
      converted.push_back(data != nullptr ? Argument{{}, {static_cast<const std::byte*>(data), bytes}}
                                          : Argument{input_of(operand), {}});
    }
    required(kernel).value.launch(shape, {converted.data(), converted.size()});
  });
}
