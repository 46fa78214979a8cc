// Products of matrices and vectors, and attention.

#include <ATen/Context.h>
#include <ATen/ops/addmm_meta.h>
#include <ATen/ops/addmv_meta.h>
#include <ATen/ops/bmm_meta.h>
#include <ATen/ops/mm_meta.h>

#include <gpupool/nn.hpp>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

bool matmul_allows_tf32() {
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
         at::Float32Precision::TF32;
}

void check_same_dtype(const Array& a, const Array& b) {
  TORCH_CHECK(a.dtype() == b.dtype(),
              "expected the operands to have the same dtype, but got: ", scalar_type_of(a.dtype()),
              " != ", scalar_type_of(b.dtype()));
}

Array matrix_product(const Array& a, const Array& b) {
  check_same_dtype(a, b);
  return gpupool::nn::matmul(a, b, {.tf32 = matmul_allows_tf32()});
}

void multiply(Outputs& out, const Array& a, const Array& b) { out.set(matrix_product(a, b)); }

// The sum is a job of its own, so that the daemon can fuse it with an activation that follows.
void multiply_and_add(Outputs& out, const Array& addend, const Array& a, const Array& b, const at::Scalar& beta,
                      const at::Scalar& alpha) {
  const at::ScalarType type = scalar_type_of(a.dtype());
  check_same_dtype(addend, a);
  check_same_dtype(a, b);
  const Value of_addend = Value::number(beta, at::toOpMathType(type));
  const Value of_product = Value::number(alpha, at::toOpMathType(type));
  // In half precision, a product that alpha scales down may be too great to store before that.
  const DType dtype = of_product.is_number(1) ? a.dtype() : widened(a.dtype());
  Value result =
      gpupool::nn::matmul(as_dtype(a, dtype), as_dtype(b, dtype), {.tf32 = matmul_allows_tf32() || dtype != a.dtype()});
  if (!of_product.is_number(1)) result = result * of_product;
  // With a beta of 0, not even a NaN of the addend counts.
  if (!of_addend.is_number(0))
    result = of_addend.is_number(1) ? result + addend : multiply_add(addend, of_addend, result);
  result.write_to(out.array());
}

// PyTorch's own meta class for baddbmm copies the addend to the output.
struct BatchedAddmm : at::meta::structured_bmm {
  void meta(const Tensor& /*addend*/, const Tensor& a, const Tensor& b) { structured_bmm::meta(a, b); }
};

Array inner_product(const Array& x, const Array& y) {
  TORCH_CHECK(x.rank() == 1 && y.rank() == 1, "1D tensors expected, but got ", x.rank(), "D and ", y.rank(),
              "D tensors");
  TORCH_CHECK(x.size() == y.size(), "inconsistent tensor size, expected tensor [", x.size(), "] and src [", y.size(),
              "] to have the same number of elements");
  return matrix_product(x, y);
}

// Declines whatever gpupool's attention lacks, which PyTorch then composes of matrix products.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& mask, double dropout,
                 bool is_causal, std::optional<double> scale) {
  const auto is_like_queries = [&](const Tensor& each) {
    return each.dim() == 4 && each.numel() != 0 && each.dtype() == queries.dtype() &&
           each.device() == queries.device() && each.sizes().slice(0, 2) == queries.sizes().slice(0, 2);
  };
  if (mask.defined() || dropout != 0 || !queries.is_floating_point() ||
      !std::ranges::all_of(std::array{queries, keys, values}, is_like_queries)) {
    return {};
  }
  return tensor_of(
      gpupool::nn::attention(read(queries), read(keys), read(values), {scale, is_causal, matmul_allows_tf32()}));
}

}  // namespace

void register_matmul() {
  using namespace at::meta;
  structured<structured_mm>("mm", multiply);
  structured<structured_bmm>("bmm", multiply);
  structured<structured_addmm>("addmm", multiply_and_add);
  structured<structured_addmv>("addmv", multiply_and_add);
  structured<BatchedAddmm>("baddbmm", multiply_and_add);
  implement("dot", inner_product);
  implement("vdot", +[](const Tensor& x, const Array& y) { return inner_product(read(x.conj()), y); });
  implement_without_gradient("scaled_dot_product_attention", attention);
}

}  // namespace gpupool_torch
