#pragma once

#include <memory>

#include "client/src/fork_guard.hpp"
#include "client/src/session.hpp"
#include "proto/base/layout.hpp"

namespace gp::client {

struct Buffer {
  Buffer(std::shared_ptr<Session> owner, uint64_t size)
      : session(std::move(owner)), bytes(size), handle(session->allocate(size)) {}
  Buffer(std::shared_ptr<Session> owner, uint64_t size, const wire::Name& name);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Whether, in a forked child, the buffer is still the parent's. While it is, read the other members under
  // ForkGuard::lock().
  bool is_inherited() const { return generation.load(std::memory_order_acquire) != ForkGuard::generation(); }

  mutable std::shared_ptr<Session> session;
  const uint32_t device = session->device();
  const uint64_t bytes;
  mutable wire::Handle handle{};
  mutable std::optional<wire::Secret> secret;  // set once other processes may share the memory; under ForkGuard::lock()
  mutable std::atomic<uint64_t> generation = ForkGuard::generation();
  // For a received buffer that is not yet known to have its memory: the ticket of its kOpen, and the offer's name.
  mutable std::atomic<uint64_t> opened_at = 0;
  const std::unique_ptr<const wire::Name> opened_as;
};

// A view of a buffer. Making one submits no job.
struct Array : Layout {
  std::shared_ptr<const Buffer> buffer;

  static Array empty(const std::shared_ptr<Session>& session, DType dtype, const Dims& shape);
  // A new array in the same session.
  Array empty_beside(DType new_dtype, const Dims& new_shape) const {
    return empty(buffer->session, new_dtype, new_shape);
  }

  Session& session() const { return *buffer->session; }
  void add_to(wire::RecordBuilder& record, wire::Access access) const { record.view(buffer->handle, *this, access); }
  // Notes that the range, if there is one, holds the array's values once the record with this ticket has run.
  void remember_range(std::optional<Range> range, uint64_t ticket) const {
    if (range) session().remember_range(buffer->handle, *this, *range, ticket);
  }

  Array view(const Layout& layout) const;
  Array slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Array transpose(const Dims& axes) const;
  Array swap_axes(size_t a, size_t b) const;
  Array swap_last_axes() const { return swap_axes(rank() - 2, rank() - 1); }
  // A view of a complex array's real parts (0) or imaginary parts (1).
  Array part(int which) const;
  Array broadcast(const Dims& target) const;
  // As Layout::reshaped.
  std::optional<Array> try_reshape(const Dims& target) const;

  // For a stack of matrices: the shape without the last two axes.
  Dims batch_shape() const { return shape.part(0, rank() - 2); }
  int64_t rows() const { return shape[rank() - 2]; }
  int64_t columns() const { return shape.back(); }

  bool is_same_view(const Array& other) const { return buffer == other.buffer && Layout::operator==(other); }
  // Whether the two arrays may share an element. May be true of views that only interleave.
  bool overlaps(const Array& other) const;
  // Throws unless both arrays belong to the same open session.
  void check_same_session(const Array& other) const;
  // Throws if several elements have the same address.
  void check_writable() const;
};

// Counts a negative axis from the end. Throws if it is out of range.
size_t checked_axis(int64_t axis, size_t rank);
// `dims` with `value` inserted at `axis`.
Dims with_axis(const Dims& dims, size_t axis, int64_t value);
// Broadcasts two shapes by NumPy's rule. Throws if they do not fit.
Dims broadcast_shapes(const Dims& a, const Dims& b);

}  // namespace gp::client
