#include "proto/ops/convolution.hpp"

#include "proto/base/error.hpp"

namespace gp::ops {
namespace {

// cuDNN counts in int. It also keeps the arithmetic below from overflowing.
void check_range(const char* name, int64_t value, int64_t least) {
  if (value < least || value > INT32_MAX) {
    fail(Code::kInvalidValue, name, " is ", value, " but must be from ", least, " to ", INT32_MAX);
  }
}

}  // namespace

Dims Convolution::output_shape(const Dims& input, const Dims& weights) const {
  if (input.size() != 4 || weights.size() != 4) {
    fail(Code::kInvalidValue, "the input and the weights need four dimensions, but have shapes ", input, " and ",
         weights);
  }
  check_range("groups", groups, 1);
  for (const int64_t length : input) check_range("a length of the input", length, 0);
  for (const int64_t length : weights) check_range("a length of the weights", length, 1);
  if (weights[0] % groups != 0)
    fail(Code::kInvalidValue, weights[0], " filters do not divide into ", groups, " groups");
  if (input[1] != weights[1] * groups) {
    fail(Code::kInvalidValue, "weights of shape ", weights, " in ", groups, " groups need ", weights[1] * groups,
         " input channels, but there are ", input[1]);
  }
  Dims output{input[0], weights[0]};
  for (size_t axis = 0; axis < 2; ++axis) {
    check_range("stride", stride[axis], 1);
    check_range("padding", padding[axis], 0);
    check_range("dilation", dilation[axis], 1);
    const int64_t padded = input[2 + axis] + 2 * padding[axis];
    const int64_t reach = (weights[2 + axis] - 1) * dilation[axis] + 1;
    if (reach > padded) {
      fail(Code::kInvalidValue, "the filter's ", axis == 0 ? "height" : "width", " of ", reach,
           " is more than the padded input's ", padded);
    }
    output.push_back((padded - reach) / stride[axis] + 1);
  }
  return output;
}

}  // namespace gp::ops
