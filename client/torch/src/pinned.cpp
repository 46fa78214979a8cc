#include "pinned.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty_native.h>
#include <ATen/ops/empty_strided_native.h>
#include <torch/library.h>

#include <map>

#include "errors.hpp"
#include "registration.hpp"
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

constexpr c10::DispatchKeySet kOnHost(c10::DispatchKey::CPU);

at::Tensor empty_on_host(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> layout,
                         std::optional<at::Device> device, std::optional<bool> pinned,
                         std::optional<at::MemoryFormat> format) {
  if (!pinned.value_or(false)) return at::native::empty_cpu(sizes, type, layout, device, pinned, format);
  return at::detail::empty_generic(sizes, pinned_allocator(), kOnHost, c10::dtype_or_default(type), format);
}

at::Tensor empty_with_strides_on_host(at::IntArrayRef sizes, at::IntArrayRef strides,
                                      std::optional<at::ScalarType> type, std::optional<at::Layout> layout,
                                      std::optional<at::Device> device, std::optional<bool> pinned) {
  if (!pinned.value_or(false)) return at::native::empty_strided_cpu(sizes, strides, type, layout, device, pinned);
  return at::detail::empty_strided_generic(sizes, strides, pinned_allocator(), kOnHost, c10::dtype_or_default(type));
}

class IgnoredWarnings final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

// Wherever there is a GPU, PyTorch's own kernels for the CPU pin memory through CUDA, which opens a context. These
// replace them.
void register_pinned() {
  IgnoredWarnings about_replacing_kernels;
  const c10::WarningUtils::WarningHandlerGuard guard(&about_replacing_kernels);
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  library->impl("empty.memory_format", empty_on_host);
  library->impl("empty_strided", empty_with_strides_on_host);
}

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
