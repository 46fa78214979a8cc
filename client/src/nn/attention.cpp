#include <atomic>
#include <limits>

#include "client/src/blas.hpp"
#include "client/src/generate.hpp"
#include "client/src/nn/common.hpp"

namespace gp::client {
namespace {

using ops::Attention;

// cuDNN compiles a kernel for each new shape, which pays only where the scores would be many.
constexpr int64_t kLeastFusedScores = int64_t{1} << 22;

struct Heads {
  const Array& queries;
  const Array& keys;
  const Array& values;

  Dims scores_shape() const { return {queries.shape[0], queries.shape[1], queries.shape[2], keys.shape[2]}; }
};

void check_heads(const Heads& heads) {
  const auto& [queries, keys, values] = heads;
  for (const Array* each : {&queries, &keys, &values}) {
    queries.check_same_session(*each);
    if (each->rank() != 4) fail(Code::kInvalidValue, "takes (batch, heads, length, features), not ", each->shape);
    if (each->dtype != queries.dtype)
      fail(Code::kInvalidType, "the dtypes ", queries.dtype, " and ", each->dtype, " differ");
  }
  checked_float(queries.dtype);
  if (keys.shape.part(0, 2) != queries.shape.part(0, 2) || keys.shape[3] != queries.shape[3] ||
      values.shape.part(0, 3) != keys.shape.part(0, 3)) {
    fail(Code::kInvalidValue, "queries of ", queries.shape, ", keys of ", keys.shape, " and values of ", values.shape,
         " do not match");
  }
}

// Returns nothing if the fused kernel does not suit the arrays, or the device has none.
std::optional<Array> fused_attention(const Attention& op, const Heads& heads) {
  static std::atomic<bool> is_refused = false;  // a refusal takes as long as a plan does
  const auto& [queries, keys, values] = heads;
  const Dims& shape = queries.shape;
  if (is_refused || values.shape != keys.shape || shape[3] == 0 ||
      volume_of(heads.scores_shape(), 0, 4) < kLeastFusedScores ||
      !Attention::takes(Layout::contiguous(queries.dtype, shape)) ||
      !Attention::takes(Layout::contiguous(keys.dtype, keys.shape))) {
    return std::nullopt;
  }
  const auto taken = [](const Array& array) { return Attention::takes(array) ? array : copy(array); };
  Array out = queries.empty_beside(queries.dtype, {shape[0], shape[2], shape[1], shape[3]}).swap_axes(1, 2);
  try {
    submit_layer(op, out, {taken(queries), taken(keys), taken(values)});
  } catch (const Error& error) {
    if (error.code() != Code::kUnsupported) throw;
    is_refused = true;
    return std::nullopt;
  }
  return out;
}

// The scores have at least float32, in which they can neither overflow nor lose their small differences.
Array composed_attention(const Attention& op, const Heads& heads, bool allows_tf32) {
  const auto& [queries, keys, values] = heads;
  const DType wide = promote(queries.dtype, DType::kFloat32);
  Array scores = queries.empty_beside(wide, heads.scores_shape());
  // TF32 holds every number of half precision exactly.
  gemm({op.scale, 0}, as_dtype(queries, wide), as_dtype(keys, wide).swap_last_axes(), ops::kZeroCoefficient, scores,
       allows_tf32 || is_half(queries.dtype));
  if (op.is_causal != 0) {
    const Array rows = reshape(count_from(scores, 0, scores.rows()), {scores.rows(), 1});
    const Array is_seen = apply(ops::Function::kGreaterEqual, rows, count_from(scores, 0, scores.columns()));
    scores = apply(ops::Function::kWhere, is_seen, scores, number(-std::numeric_limits<double>::infinity()));
  }
  scores = as_dtype(softmax({}, scores, -1), values.dtype);
  return matmul(scores, values, allows_tf32);
}

}  // namespace
}  // namespace gp::client

using namespace gp::client;

gpupool_status gpupool_nn_attention(const gpupool_array* queries, const gpupool_array* keys,
                                    const gpupool_array* values, double scale, int causal, int tf32,
                                    gpupool_array** result) {
  return guarded("attention", result, [&] {
    const Heads heads{array_of(queries), array_of(keys), array_of(values)};
    check_heads(heads);
    const Attention op{scale, causal != 0 ? 1U : 0U};
    std::optional<Array> fused = fused_attention(op, heads);
    return fused ? *fused : composed_attention(op, heads, tf32 != 0);
  });
}
