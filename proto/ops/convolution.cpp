#include "proto/ops/convolution.hpp"

namespace gp::ops {

// cuDNN counts in int. That limit also keeps the arithmetic here from overflowing.
Dims Convolution::output_shape(const Dims& input, const Dims& weights) const {
  if (weights.size() < 3 || weights.size() > 2 + kMaxSpatialAxes || input.size() != weights.size()) {
    fail(Code::kInvalidValue, "the input and the weights need equally many dimensions, three to five, but have shapes ",
         input, " and ", weights);
  }
  check_range("groups", groups, 1);
  for (const int64_t length : input) check_range("a length of the input", length, 0);
  for (const int64_t length : weights) check_range("a length of the weights", length, 1);
  if (weights[0] % groups != 0) {
    fail(Code::kInvalidValue, weights[0], " filters do not divide into ", groups, " groups");
  }
  if (input[1] != weights[1] * groups) {
    fail(Code::kInvalidValue, "weights of shape ", weights, " in ", groups, " groups need ", weights[1] * groups,
         " input channels, but there are ", input[1]);
  }
  Dims output{input[0], weights[0]};
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    check_range("stride", stride[axis], 1);
    check_range("padding", padding[axis], 0);
    check_range("dilation", dilation[axis], 1);
    const int64_t padded = input[2 + axis] + 2 * padding[axis];
    const int64_t reach = (weights[2 + axis] - 1) * dilation[axis] + 1;
    if (reach > padded) {
      const char* side = std::array{"depth", "height", "width"}[axis + 2 + kMaxSpatialAxes - input.size()];
      fail(Code::kInvalidValue, "the filter's ", side, " of ", reach, " is more than the padded input's ", padded);
    }
    output.push_back((padded - reach) / stride[axis] + 1);
  }
  return output;
}

Convolution::Arrays Convolution::arrays_in(Operands operands) const {
  if (pass == Pass::kForward) return {operands[1], operands[2], operands[0]};
  if (pass == Pass::kInputGradient) return {operands[0], operands[1], operands[2]};
  return {operands[1], operands[0], operands[2]};
}

void Convolution::check(Operands operands) const {
  require(pass <= Pass::kWeightGradient, operands, "there is no such pass");
  require_operands(operands, 3, wire::Access::kWrite);
  const auto [input, weights, output] = arrays_in(operands);
  require(output.shape == output_shape(input.shape, weights.shape), operands, "the shapes do not match");
  for (const Operand& operand : operands) {
    require(kind(operand.dtype) == Kind::kFloat && operand.dtype == input.dtype, operands,
            "one floating-point dtype is needed");
    require(operand.offset_bytes % kAlignmentBytes == 0, operands, "an operand is not aligned");
  }
  require_packed_and_apart(operands);
}

Cost Convolution::cost(Operands operands) const {
  const auto [input, weights, output] = arrays_in(operands);
  return {.flops = 2 * count_of(output) * count_of(weights) / static_cast<double>(weights.shape[0]),
          .uses_half_precision = is_half(input.dtype)};
}

}  // namespace gp::ops
