#pragma once

#include <atomic>

#include "proto/base/error.hpp"
#include "proto/wire/reservation.hpp"

namespace gp::client {

// The limit that a program sets on its own device memory, and the bytes that count against it. The daemon's quota
// applies as well. Thread-safe, and never blocks.
class Budget {
 public:
  uint64_t limit_bytes() const { return limit_bytes_; }  // 0: none
  void set_limit(uint64_t bytes) { limit_bytes_ = bytes; }

  // Counts a new array's block, and returns what `create` does. Throws kOutOfMemory if the block exceeds the limit.
  template <class Create>
  auto charge(uint64_t array_bytes, const Create& create) {
    const uint64_t bytes = wire::block_bytes(array_bytes);
    const uint64_t before = held_bytes_.fetch_add(bytes, std::memory_order_relaxed);
    try {
      check(bytes, before, "an array");
      return create();
    } catch (...) {
      refund(array_bytes);
      throw;
    }
  }
  void refund(uint64_t array_bytes) noexcept {
    held_bytes_.fetch_sub(wire::block_bytes(array_bytes), std::memory_order_relaxed);
  }
  void check_workspace(uint64_t bytes) const { check(bytes, held_bytes_, "a workspace"); }

 private:
  void check(uint64_t bytes, uint64_t held_bytes, const char* what) const {
    const uint64_t limit = limit_bytes_;
    if (limit == 0 || bytes == 0 || held_bytes + bytes <= limit) return;
    fail(Code::kOutOfMemory, "cannot allocate ", Bytes{bytes}, " for ", what, " beside the ", Bytes{held_bytes},
         " in this client's arrays: the program has set a limit of ", Bytes{limit});
  }

  std::atomic<uint64_t> limit_bytes_ = 0;
  std::atomic<uint64_t> held_bytes_ = 0;
};

}  // namespace gp::client
