#pragma once

#include <array>
#include <cstring>
#include <span>

#include "proto/base/error.hpp"
#include "proto/base/layout.hpp"
#include "proto/base/units.hpp"
#include "proto/wire/record.hpp"

namespace gp::wire {

// Encodes one record on the stack. All parameters go in before the first view.
class RecordBuilder {
 public:
  explicit RecordBuilder(Opcode opcode, uint8_t flags = 0) : header_{sizeof header_, opcode, flags, 0, 0, 0} {}

  RecordBuilder& param_bytes(const void* data, size_t bytes) {
    header_.param_bytes += put(data, bytes);
    return *this;
  }

  template <class T>
  RecordBuilder& param(const T& value) {
    return param_bytes(&value, sizeof value);
  }

  RecordBuilder& view(Handle handle, const Layout& layout, Access access) {
    const auto rank = static_cast<uint32_t>(layout.rank());
    const ViewHeader view{handle, layout.offset_bytes, static_cast<uint8_t>(layout.dtype), access, 0, rank};
    put(&view, sizeof view);
    for (const int64_t length : layout.shape) put(&length, sizeof length);
    for (const int64_t stride : layout.strides) put(&stride, sizeof stride);
    ++header_.view_count;
    return *this;
  }

  std::span<const std::byte> finish() {
    std::memcpy(bytes_.data(), &header_, sizeof header_);
    return {bytes_.data(), header_.bytes};
  }

 private:
  uint32_t put(const void* data, size_t bytes) {
    const auto padded = static_cast<uint32_t>(round_up(bytes, 8));
    if (bytes > bytes_.size() - header_.bytes) {
      fail(Code::kInvalidValue, "a job's description may take at most ", kMaxRecordBytes, " bytes");
    }
    std::memcpy(&bytes_[header_.bytes], data, bytes);
    std::memset(bytes_.data() + header_.bytes + bytes, 0, padded - bytes);
    header_.bytes += padded;
    return padded;
  }

  RecordHeader header_;
  std::array<std::byte, kMaxRecordBytes> bytes_;
};

}  // namespace gp::wire
