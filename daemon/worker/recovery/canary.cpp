#include "daemon/worker/recovery/canary.hpp"

#include <array>
#include <cstdio>

namespace gp {
namespace {

constexpr auto kCanaryText = std::to_array("gpupool's canary is alive");

}  // namespace

bool Canary::takes(const os::Descriptor& descriptor, uint64_t bytes) {
  if (!backend_.info().resets_purge_memory || slab_) return false;
  if (!std::exchange(has_seen_a_slab_, true)) {
    auto slab = backend_.open_slab(descriptor, bytes);
    std::array<char, kCanaryText.size()> found{};
    backend_.copy(reinterpret_cast<std::byte*>(found.data()), slab->data(), found.size());
    if (found == kCanaryText) slab_ = std::move(slab);
  }
  if (!slab_) fail(Code::kDeviceLost, "a reset of the GPU has purged its memory");
  return true;
}

void Canary::finish_recovery() {
  if (!backend_.info().resets_purge_memory || slab_) return;
  try {
    auto [slab, descriptor] = backend_.create_slab(kSlabUnitBytes);
    if (!descriptor) return;  // no slab outlives this worker
    backend_.copy(slab->data(), reinterpret_cast<const std::byte*>(kCanaryText.data()), kCanaryText.size());
    keeper_.hold(std::move(descriptor), kSlabUnitBytes);
    slab_ = std::move(slab);
  } catch (const Error& error) {
    std::ignore = std::fprintf(stderr, "%s, so no array will outlive this worker\n", error.what());
  }
}

}  // namespace gp
