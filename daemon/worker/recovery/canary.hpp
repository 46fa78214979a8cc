#pragma once

#include "daemon/worker/memory/slab_pool.hpp"

namespace gp {

// Tells whether the slabs of an earlier worker still have their contents. Under WDDM a reset of the GPU purges them,
// and a worker that ends just afterwards, for another reason, never reports the reset.
//
// The canary is a slab with known contents. It is made before any other, so the supervisor hands it over first. On a
// device whose memory is never purged there is no canary, and these members do nothing.
class Canary {
 public:
  Canary(Backend& backend, SlabPool::Keeper keeper) : backend_(backend), keeper_(std::move(keeper)) {}

  // Call it for each slab that is handed over. Returns whether that slab is the canary. Throws if the slab's contents
  // cannot be trusted.
  bool takes(const os::Descriptor& descriptor, uint64_t bytes);
  // Makes a canary unless a live one was handed over. Call it before any job runs.
  void finish_recovery();

 private:
  Backend& backend_;
  const SlabPool::Keeper keeper_;
  bool has_seen_a_slab_ = false;
  std::unique_ptr<Slab> slab_;
};

}  // namespace gp
