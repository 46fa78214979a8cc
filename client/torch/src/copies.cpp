// Copying between the host and the device and within the device, and filling.

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/native/RangeUtils.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>

#include <numeric>

#include "kernel.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

using gpupool::detail::check;

// A copy within one dtype only moves bits, so it works for the dtypes that gpupool lacks too.
DType dtype_for_bits(const Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type();
  return dtype_of(type == at::kComplexHalf ? at::kUInt32 : c10::isFloat8Type(type) ? at::kByte : type);
}

bool is_same_kind(const Tensor& a, const Tensor& b) {
  return a.scalar_type() == b.scalar_type() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

// The order of axes in which a tensor without gaps or overlaps is row-major.
Shape memory_order(const Tensor& dense) {
  Shape axes(dense.dim());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return dense.stride(axis); });
  return axes;
}

void copy_within_device(const Tensor& to, const Tensor& from) {
  if (is_same_kind(to, from)) {
    write_as(to, dtype_for_bits(to)).assign(read_as(from, dtype_for_bits(from)));
    return;
  }
  Array values = read(from);
  if (to.is_conj() && from.is_complex()) values = gpupool::conj(values);
  const DType dtype = dtype_of(to.scalar_type());
  write_as(to, dtype).assign(to.is_neg() ? -values.astype(dtype) : values);
}

// In these two, the tensors have the same sizes and kind, and the one on the host is dense.
void upload(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Array ordered = write_as(to, dtype_for_bits(to)).transpose(memory_order(from));
  check((non_blocking ? gpupool_start_upload : gpupool_upload)(ordered.handle(), from.const_data_ptr(), from.nbytes()));
}

void download(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Array ordered = read_as(from, dtype_for_bits(from)).transpose(memory_order(to));
  if (!non_blocking) return check(gpupool_download(ordered.handle(), to.mutable_data_ptr(), to.nbytes()));
  const gpupool::Future unwatched(std::in_place, gpupool_start_download, ordered.handle(), to.mutable_data_ptr(),
                                  to.nbytes());
}

void copy_from_host(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Tensor dense = (from.is_non_overlapping_and_dense() ? from : from.contiguous()).resolve_conj().resolve_neg();
  if (is_same_kind(to, dense) && to.sizes() == dense.sizes()) return upload(to, dense, non_blocking);
  const Tensor staged = empty_strided_tensor(dense.sizes(), dense.strides(), dense.scalar_type());
  upload(staged, dense, non_blocking);
  copy_within_device(to, staged);
}

void copy_to_host(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (!to.is_non_overlapping_and_dense() || to.is_conj() || to.is_neg()) {
    const Tensor dense = at::empty(to.sizes(), to.options());
    copy_to_host(dense, from, false);
    to.copy_(dense);
  } else if (is_same_kind(to, from) && to.sizes() == from.sizes()) {
    download(to, from, non_blocking);
  } else {
    const Tensor staged = empty_strided_tensor(to.sizes(), to.strides(), to.scalar_type());
    copy_within_device(staged, from);
    download(to, staged, non_blocking);
  }
}

void copy(const Tensor& to, const Tensor& from, bool non_blocking) {
  TORCH_CHECK_NOT_IMPLEMENTED(!from.is_meta(), "Cannot copy out of meta tensor; no data!");
  TORCH_CHECK(!to._is_zerotensor(), "ZeroTensors are immutable. Please materialize the tensor using `.clone()`");
  if (from._is_zerotensor()) return static_cast<void>(to.zero_());
  if (to.is_same(from) || to.is_meta()) return;
  TORCH_CHECK(at::is_expandable_to(from.sizes(), to.sizes()), "output with shape ", to.sizes(),
              " doesn't match the broadcast shape ", at::infer_size(to.sizes(), from.sizes()));
  at::assert_no_internal_overlap(to);
  if (from.is_complex() && !to.is_complex() && to.scalar_type() != at::kBool) {
    TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
  }
  if (to.numel() == 0) return;
  if (to.is_cpu()) return copy_to_host(to, from, non_blocking);
  if (from.is_cpu()) return copy_from_host(to, from, non_blocking);
  if (to.device() == from.device()) return copy_within_device(to, from);
  to.copy_(from.cpu());
}

// Unlike other writes, a fill may go to an expanded tensor.
Tensor without_repeats(const Tensor& tensor) {
  Tensor narrowed = tensor;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.stride(axis) == 0 && tensor.size(axis) > 1) narrowed = narrowed.narrow(axis, 0, 1);
  }
  return narrowed;
}

void fill(const Tensor& tensor, const at::Scalar& number) {
  checked_number(number, tensor.scalar_type()).write_to(write(without_repeats(tensor)));
}

void fill_from_tensor(const Tensor& tensor, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ", value.dim(),
              " dimensions.");
  if (value.device() == tensor.device()) return copy_within_device(without_repeats(tensor), value);
  tensor.fill_(value.item());
}

void zero(const Tensor& tensor) { write_as(without_repeats(tensor), dtype_for_bits(tensor)).assign(false); }

at::Scalar item(const Tensor& tensor) {
  TORCH_CHECK(tensor.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  const Tensor host = at::empty({}, at::dtype(tensor.dtype()));
  copy_to_host(host, tensor.dim() == 0 ? tensor : tensor.as_strided({}, {}), false);
  return host.item();
}

Tensor arange(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step, const Tensor& out) {
  const at::ScalarType type = out.scalar_type();
  TORCH_CHECK_NOT_IMPLEMENTED(type != at::kBool && !c10::isComplexType(type), "arange is not implemented for ", type);
  const int64_t count = type == at::kLong ? at::native::compute_arange_size<int64_t>(start, end, step)
                                          : at::native::compute_arange_size<double>(start, end, step);
  if (out.numel() != count) at::native::resize_output(out, {count});
  const at::ScalarType wide = c10::isFloatingType(type) ? at::kDouble : at::kLong;
  const Array range(std::in_place, gpupool_range, nullptr, dtype_of(type), count,
                    Value::number(start, wide).operand().scalar, Value::number(step, wide).operand().scalar);
  write(out).assign(range.reshape(out.sizes().vec()));
  return out;
}

}  // namespace

void register_copies() {
  implement("copy_", copy);
  implement("fill_.Scalar", fill);
  implement("fill_.Tensor", fill_from_tensor);
  implement("zero_", zero);
  implement("_local_scalar_dense", item);
  implement("arange.start_out", arange);
}

}  // namespace gpupool_torch
