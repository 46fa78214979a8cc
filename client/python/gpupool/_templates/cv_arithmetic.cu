// Saturating arithmetic on two uint8 images, in one pass.

// The result is first * a + second * b + product * a * b + offset, or the magnitude of that.
struct Terms {
  float first, second, product, offset;
  int takes_magnitude;
};

constexpr int kElementsAtOnce = 8;

__global__ void combine(const unsigned char* as, const unsigned char* bs, unsigned char* out, int count, Terms terms) {
  const int start = blockIdx.x * blockDim.x * kElementsAtOnce + threadIdx.x;
  float values[kElementsAtOnce];
  for (int i = 0; i < kElementsAtOnce; ++i) {
    const int element = min(start + i * int(blockDim.x), count - 1);
    const float a = as[element], b = bs[element];
    values[i] = terms.first * a + terms.second * b + terms.product * (a * b) + terms.offset;
  }
  for (int i = 0; i < kElementsAtOnce; ++i) {
    const int element = start + i * int(blockDim.x);
    if (element < count)
      out[element] = saturate_cast<unsigned char>(terms.takes_magnitude ? fabsf(values[i]) : values[i]);
  }
}
