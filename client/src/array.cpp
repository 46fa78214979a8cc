#include "client/src/array.hpp"

#include <algorithm>
#include <bitset>

namespace gp::client {

size_t checked_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(Code::kInvalidAxis, "axis ", axis, " is out of bounds for array of dimension ", rank);
  }
  return axis < 0 ? axis + count : axis;
}

Dims with_axis(const Dims& dims, size_t axis, int64_t value) {
  Dims result = dims;
  result.push_back(value);
  std::rotate(result.begin() + axis, result.end() - 1, result.end());
  return result;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& length = result[result.size() - shorter.size() + axis];
    if (length == 1) length = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != length) {
      fail(Code::kInvalidValue, "operands could not be broadcast together with shapes ", a, " ", b);
    }
  }
  return result;
}

Buffer::Buffer(std::shared_ptr<Session> owner, uint64_t size, const wire::Name& name)
    : session(std::move(owner)),
      bytes(size),
      secret(name.passing == wire::Passing::kMemory ? std::optional(name.secret) : std::nullopt),
      opened_as(std::make_unique<wire::Name>(name)) {
  std::tie(handle, opened_at) = session->open(size, name);
}

Buffer::~Buffer() {
  session->free(handle, bytes);
  if (!secret) return;
  const auto lock = ForkGuard::lock();
  const auto entry = session->shared_writable.find(*secret);
  if (entry != session->shared_writable.end() && entry->second.expired()) session->shared_writable.erase(entry);
}

Array Array::empty(const std::shared_ptr<Session>& session, DType dtype, const Dims& shape) {
  Array array{Layout::contiguous(dtype, shape), nullptr};
  array.buffer = std::make_shared<Buffer>(session, array.bytes());
  return array;
}

Array Array::view(const Layout& layout) const {
  layout.check_within(buffer->bytes);
  return {layout, buffer};
}

Array Array::slice(size_t axis, int64_t start, int64_t count, int64_t step) const {
  const int64_t length = shape[axis];
  if (count <= 1 && step != 0) step = 1;
  const bool inside = start >= 0 && start < length && step > -length - 1 && step <= length && step != 0 &&
                      count - 1 <= (step > 0 ? (length - 1 - start) / step : start / -step);
  if (count < 0 || (count != 0 && !inside)) {
    fail(Code::kInvalidIndex, count, " elements from ", start, " in steps of ", step, " do not fit axis ", axis,
         ", of length ", length);
  }
  Array result = *this;
  if (count != 0) result.offset_bytes += start * strides[axis];
  result.shape[axis] = count;
  result.strides[axis] *= step;
  return result;
}

Array Array::transpose(const Dims& axes) const {
  if (axes.size() != rank()) fail(Code::kInvalidValue, "axes ", axes, " don't match an array of dimension ", rank());
  Array result = *this;
  std::bitset<kMaxRank> seen;
  for (size_t to = 0; to < rank(); ++to) {
    const size_t from = checked_axis(axes[to], rank());
    if (seen[from]) fail(Code::kInvalidValue, "repeated axis in ", axes);
    seen[from] = true;
    result.shape[to] = shape[from];
    result.strides[to] = strides[from];
  }
  return result;
}

Array Array::swap_axes(size_t a, size_t b) const {
  Array result = *this;
  std::swap(result.shape[a], result.shape[b]);
  std::swap(result.strides[a], result.strides[b]);
  return result;
}

Array Array::part(int which) const {
  Array result = *this;
  result.dtype = real_of(dtype);
  result.offset_bytes += which * itemsize(result.dtype);
  return result;
}

Array Array::broadcast(const Dims& target) const {
  checked_bytes(target, dtype);
  Array result{{dtype, offset_bytes, target, Dims(target.size(), 0)}, buffer};
  for (size_t back = 1; back <= rank(); ++back) {
    const int64_t length = shape[rank() - back];
    if (back > target.size() || (length != 1 && length != target[target.size() - back])) {
      fail(Code::kInvalidValue, "could not broadcast an array of shape ", shape, " into shape ", target);
    }
    if (length != 1) result.strides[target.size() - back] = strides[rank() - back];
  }
  return result;
}

std::optional<Array> Array::try_reshape(const Dims& target) const {
  std::optional<Layout> layout = reshaped(target);
  return layout ? std::optional(Array{std::move(*layout), buffer}) : std::nullopt;
}

bool Array::overlaps(const Array& other) const {
  if (buffer != other.buffer) return false;
  const Extent mine = extent();
  const Extent theirs = other.extent();
  return mine.begin < theirs.end && theirs.begin < mine.end;
}

void Array::check_same_session(const Array& other) const {
  session().check_open();
  if (buffer->session == other.buffer->session) return;
  other.session().check_open();
  if (session().device() != other.session().device()) {
    fail(Code::kInvalidValue, "the arrays are on devices ", session().device(), " and ", other.session().device(),
         "; copy one to the other's device, and make that the current one");
  }
  fail(Code::kInvalidValue, "the arrays belong to different clients");
}

void Array::check_writable() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1)
      fail(Code::kInvalidValue, "the output is a broadcast view, and so read-only");
  }
}

}  // namespace gp::client
