// Reads a record that this process has built.
#pragma once

#include <cstring>
#include <span>

#include "proto/wire/record.hpp"

namespace gp::client {

template <class T>
T read_at(std::span<const std::byte> record, size_t offset) {
  T value;
  std::memcpy(&value, &record[offset], sizeof value);
  return value;
}

// Calls `visit` with each view's header, and the bytes of its shape and strides.
template <class Visit>
void for_each_view(std::span<const std::byte> record, const Visit& visit) {
  const auto header = read_at<wire::RecordHeader>(record, 0);
  for (size_t offset = sizeof header + header.param_bytes; offset < record.size();) {
    const auto view = read_at<wire::ViewHeader>(record, offset);
    const auto axes = record.subspan(offset + sizeof view, 2 * sizeof(int64_t) * view.rank);
    visit(view, axes);
    offset += sizeof view + axes.size();
  }
}

// Whether the record lets other processes write to the buffer of its view.
inline bool makes_shared_writable(std::span<const std::byte> record) {
  const auto header = read_at<wire::RecordHeader>(record, 0);
  return header.opcode == wire::Opcode::kShare &&
         read_at<wire::Share>(record, sizeof header).passing == wire::Passing::kMemory;
}

}  // namespace gp::client
