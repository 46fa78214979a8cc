#include "proto/ops/image_rules.hpp"

#include "proto/base/error.hpp"
#include "proto/base/layout.hpp"

namespace gp::ops {
namespace {

int64_t checked_image_count(const Dims& shape) {
  const int64_t count = checked_count(shape);
  if (count >= kMaxImageElements) fail(Code::kUnsupported, "an image has fewer than 2^30 elements, not shape ", shape);
  return count;
}

void check_axes(size_t count, const char* what) {
  if (count < 1 || count > kMaxImageAxes) fail(Code::kUnsupported, what, " 1 to ", kMaxImageAxes, " axes, not ", count);
}

bool is_float(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat64; }

void require_images(Operands operands, bool takes_bytes) {
  require_operands(operands, 3, wire::Access::kWrite);
  const DType dtype = operands[0].dtype;
  const bool is_allowed = is_float(dtype) || (takes_bytes && dtype == DType::kUInt8);
  require(is_allowed && operands[1].dtype == dtype && is_float(operands[2].dtype), operands, "the dtypes do not match");
  require_packed_and_apart(operands);
}

}  // namespace

void check_filter(const Filter& filter, const Dims& shape, const Dims& weights) {
  if (filter.kind > Filter::Kind::kRank || filter.border > Border::kConstant) {
    fail(Code::kInvalidValue, "there is no such kind of filter or border");
  }
  check_axes(weights.size(), "a filter may span");
  checked_image_count(shape);
  const int64_t taps = checked_image_count(weights);
  if (taps == 0) fail(Code::kInvalidValue, "the weights are empty");
  if (filter.kind == Filter::Kind::kRank && (filter.rank < 0 || filter.rank >= taps)) {
    fail(Code::kInvalidValue, "rank ", filter.rank, " is not within a footprint of ", taps);
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    const int axis = filter.axes[i];
    if (axis < 0 || axis >= std::ssize(shape) || std::count(filter.axes, filter.axes + i, axis) != 0) {
      fail(Code::kInvalidAxis, "axis ", axis, " is repeated, or out of bounds for array of dimension ", shape.size());
    }
    if (filter.centres[i] < 0 || filter.centres[i] >= weights[i]) {
      fail(Code::kInvalidValue, "the origin along axis ", axis, " lies outside the filter's ", weights[i], " elements");
    }
  }
}

void check_sampling(const Sampling& sampling, const Dims& output, const Dims& input, const Dims& map) {
  if (sampling.kernel > Sampling::Kernel::kKeys || sampling.border > Border::kOverlap) {
    fail(Code::kInvalidValue, "there is no such interpolation or border");
  }
  check_axes(sampling.axes, "one can interpolate along");
  if (input.size() < sampling.axes)
    fail(Code::kInvalidValue, "the map is for ", sampling.axes, " axes, but the input has shape ", input);
  const Dims carried = input.part(sampling.axes, input.size() - sampling.axes);
  if (output.size() < carried.size() || output.part(output.size() - carried.size(), carried.size()) != carried) {
    fail(Code::kInvalidValue, "an output of shape ", output, " does not end with the input's other axes, ", carried);
  }
  const Dims points = output.part(0, output.size() - carried.size());
  Dims wanted{sampling.axes};
  if (sampling.affine != 0) {
    check_axes(points.size(), "an affine map's output may have");
    wanted.push_back(std::ssize(points) + 1);
  } else {
    for (const int64_t length : points) wanted.push_back(length);
  }
  if (map != wanted) fail(Code::kInvalidValue, "the map has shape ", map, " but must have ", wanted);
  if (checked_image_count(input) == 0 && checked_image_count(output) != 0)
    fail(Code::kInvalidValue, "the input is empty");
  checked_image_count(output);
}

void ImageFilter::check(Operands operands) const {
  require_images(operands, false);
  require(operands[2].dtype == operands[0].dtype, operands, "the dtypes do not match");
  require(operands[0].shape == operands[1].shape, operands, "the shapes do not match");
  check_filter(settings, operands[1].shape, operands[2].shape);
}

void Resample::check(Operands operands) const {
  require_images(operands, true);
  check_sampling(settings, operands[0].shape, operands[1].shape, operands[2].shape);
}

}  // namespace gp::ops
