// The two ways in which one process wakes another. In neither can the sleeper make the waker block.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "proto/base/units.hpp"
#include "proto/os/descriptor.hpp"

namespace gp::os {

Descriptor create_doorbell();
void ring(const Descriptor& doorbell) noexcept;

// Lets one thread sleep on many doorbells.
class DoorbellSet {
 public:
  DoorbellSet();
  void add(const Descriptor& doorbell, uint64_t tag);
  void remove(const Descriptor& doorbell) noexcept;
  // Replaces `rung` with the tags of doorbells rung since they were last reported. May return early with none.
  void wait(Duration timeout, std::vector<uint64_t>& rung);

 private:
  Descriptor set_;
};

// Sleeps while `word`, which may be in shared memory, holds `seen`. Returns early on a signal.
void sleep_while_equal(const std::atomic<uint32_t>& word, uint32_t seen, Duration timeout) noexcept;
void wake_sleepers(const std::atomic<uint32_t>& word) noexcept;

inline void prefetch_for_write([[maybe_unused]] const void* address) noexcept {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));  // the builtin gives a read prefetch unless the target CPU is named
#elif defined(__GNUC__)
  __builtin_prefetch(address, 1);
#endif
}

// One beat of a spin that has lasted `so_far`. A long spin offers its core to whoever it is waiting for.
void relax(Duration so_far) noexcept;

}  // namespace gp::os
