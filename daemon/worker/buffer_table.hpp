#pragma once

#include <memory>
#include <vector>

#include "daemon/common/ledger.hpp"
#include "daemon/worker/heap.hpp"

namespace gp {

// Shared by every buffer that a failed job has spoiled, directly or not.
struct Failure {
  Error error;
  bool reported = false;  // some wait has returned it
};

struct Buffer {
  wire::Handle handle{};
  bool live = false;
  uint64_t bytes = 0;
  Block block;  // empty if there are no bytes, or they could not be had
  uint64_t last_use = 0;
  std::shared_ptr<Failure> failure;

  bool has_memory() const { return block.bytes >= bytes; }
};

// One client's handles. Every change is written through to its ledger.
class BufferTable {
 public:
  // Takes over whatever buffers the ledger holds.
  BufferTable(Ledger& ledger, Heap& heap);

  Buffer* find(wire::Handle handle);
  // Throws kStaleHandle where find() gives null.
  Buffer& at(wire::Handle handle);

  // Throws unless a new buffer can have this handle.
  void check_unused(wire::Handle handle) const;
  // Whether a buffer with this handle, or a later one in its slot, has ever been added.
  bool has_seen(wire::Handle handle) const;

  void add(const wire::Allocate& what, const Block& block, std::shared_ptr<Failure> failure);
  void remove(Buffer& buffer);
  // Null makes the buffer good again.
  void set_failure(Buffer& buffer, std::shared_ptr<Failure> failure);

  uint64_t bytes_in_use() const { return ledger_.bytes_in_use.load(std::memory_order_relaxed); }

 private:
  void record_state(const Buffer& buffer);

  Ledger& ledger_;
  Heap& heap_;
  std::vector<Buffer> buffers_;
};

}  // namespace gp
