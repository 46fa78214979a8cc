#include "pinned.hpp"

#include <map>

#include "errors.hpp"
#include "table_lock.hpp"

namespace gpupool_torch {
namespace {

using Block = gpupool::HostBuffer<std::byte>;
using Blocks = std::map<const std::byte*, Block>;

// By their first byte. Guarded by lock_tables(), and never destroyed.
Blocks& blocks() {
  static auto* const blocks = new Blocks;
  return *blocks;
}

void free_block(void* address) {
  Blocks::node_type freed;  // outlives the lock
  const auto lock = lock_tables();
  freed = blocks().extract(static_cast<const std::byte*>(address));
}

class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, c10::kCPU};
    const Block block = translating_errors("pinning memory", [&] { return Block(bytes); });
    std::byte* address = block.data();
    const auto lock = lock_tables();
    blocks().emplace(address, block);
    return {address, address, free_block, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_block; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

c10::Allocator* pinned_allocator() {
  static auto* const allocator = new PinnedAllocator;
  return allocator;
}

bool is_pinned(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto lock = lock_tables();
  const auto after = blocks().upper_bound(byte);
  if (after == blocks().begin()) return false;
  const auto& [first, block] = *std::prev(after);
  return byte < first + block.size();
}

}  // namespace gpupool_torch
