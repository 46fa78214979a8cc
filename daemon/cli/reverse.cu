// The self-test's custom kernel. It takes one block of 64 threads.
extern "C" __global__ void reverse(float* values) {
  __shared__ float copy[64];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = copy[63 - threadIdx.x];
}
