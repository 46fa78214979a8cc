// The direct method, a row of the output at a time, in double precision.

#include <algorithm>
#include <vector>

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {

void run_convolve(const Job& job) {
  const Operand& out = job.operands[0];
  const Operand& in = job.operands[1];
  const Operand& weights = job.operands[2];
  const auto& [stride, padding, dilation, groups] = job.convolution;
  const int64_t item = itemsize(out.dtype);
  const int64_t channels = weights.shape[1];
  const Converter widen = converter(DType::kFloat64, out.dtype);
  const Converter narrow = converter(out.dtype, DType::kFloat64);
  std::vector<double> sums(out.shape[3]);
  std::vector<double> pixels(in.shape[3]);
  std::vector<double> taps(weights.shape[3]);
  const auto load_row = [&](std::vector<double>& to, const Operand& from, int64_t row) {
    widen(reinterpret_cast<std::byte*>(to.data()), sizeof(double), from.data + row * from.shape[3] * item, item,
          from.shape[3]);
  };

  for (int64_t row = 0; row < out.count() / out.shape[3]; ++row) {
    const int64_t y = row % out.shape[2];
    const int64_t filter = row / out.shape[2] % out.shape[1];
    const int64_t image = row / out.shape[2] / out.shape[1];
    const int64_t first_plane = image * in.shape[1] + filter / (out.shape[1] / groups) * channels;
    std::ranges::fill(sums, 0);
    for (int64_t line = 0; line < channels * weights.shape[2]; ++line) {
      const int64_t source = y * stride[0] - padding[0] + line % weights.shape[2] * dilation[0];
      if (source < 0 || source >= in.shape[2]) continue;
      load_row(pixels, in, (first_plane + line / weights.shape[2]) * in.shape[2] + source);
      load_row(taps, weights, filter * channels * weights.shape[2] + line);
      for (int64_t tap = 0; tap < weights.shape[3]; ++tap) {
        for (int64_t x = 0, at = tap * dilation[1] - padding[1]; x < out.shape[3]; ++x, at += stride[1]) {
          if (at >= 0 && at < in.shape[3]) sums[x] += taps[tap] * pixels[at];
        }
      }
    }
    narrow(out.data + row * out.shape[3] * item, item, reinterpret_cast<const std::byte*>(sums.data()), sizeof(double),
           out.shape[3]);
  }
}

}  // namespace gp::cpu
