#include "daemon/worker/memory/spare_blocks.hpp"

#include <algorithm>

namespace gp {

SpareBlocks::~SpareBlocks() {
  for (const auto& [size, spares] : ready_) {
    for (const Spare& spare : spares) heap_.free(spare.block);
  }
  for (const auto* spares : {&busy_, &early_, &releasing_}) {
    for (const Spare& spare : *spares) heap_.free(spare.block);
  }
}

void SpareBlocks::recover() {
  for (uint32_t row = 0; row < ledger_.spare_count; ++row) {
    SpareRecord& record = ledger_.spares.at(row);
    auto block = record.slab != 0 ? heap_.claim(record.slab, record.offset_bytes, record.bytes) : std::nullopt;
    if (!block) {
      record.slab = 0;
      unused_rows_.push_back(row);
      continue;
    }
    block->row = row;
    if (record.released_at > retired_) {
      add_early(*block, record.released_at);
    } else {
      add(*block, 0, false);
    }
  }
}

// If the ledger's table is full the block stays unlisted. The only cost is that the next worker will not reserve it.
void SpareBlocks::list(Block& block, uint64_t released_at) {
  if (block.row != Block::kUnlisted) return;
  if (unused_rows_.empty()) {
    if (ledger_.spare_count == ledger_.spares.size()) return;
    grow(ledger_.spares, ledger_.spare_count);
    unused_rows_.push_back(ledger_.spare_count++);
  }
  block.row = unused_rows_.back();
  unused_rows_.pop_back();
  SpareRecord& record = ledger_.spares[block.row];
  record.offset_bytes = block.offset_bytes;
  record.bytes = block.bytes;
  record.released_at = released_at;
  record.slab = block.slab;
}

void SpareBlocks::unlist(Block& block) {
  if (block.row == Block::kUnlisted) return;
  ledger_.spares[block.row].slab = 0;
  unused_rows_.push_back(std::exchange(block.row, Block::kUnlisted));
}

void SpareBlocks::add_early(Block block, uint64_t released_at) {
  list(block, released_at);
  bytes_ += block.bytes;
  early_.push_back({block, released_at});
}

void SpareBlocks::add(Block block, uint64_t last_use, bool is_busy) {
  list(block, 0);
  bytes_ += block.bytes;
  if (!is_busy) return add_ready({block, last_use});
  busy_bytes_ += block.bytes;
  busy_.push_back({block, last_use});
}

void SpareBlocks::add_ready(const Spare& spare) {
  std::vector<Spare>& alike = ready_[spare.block.bytes];
  alike.push_back(spare);
  std::ranges::push_heap(alike, comes_later);
}

void SpareBlocks::fenced() {
  for (const Spare& spare : busy_) add_ready(spare);
  busy_.clear();
  busy_bytes_ = 0;
}

std::optional<Block> SpareBlocks::take(uint64_t bytes) {
  const auto found = ready_.find(bytes);
  if (found == ready_.end() || found->second.empty()) return std::nullopt;
  std::ranges::pop_heap(found->second, comes_later);
  const Block block = found->second.back().block;
  found->second.pop_back();
  bytes_ -= bytes;
  return block;
}

bool SpareBlocks::has_busy(uint64_t bytes) const {
  return std::ranges::any_of(busy_, [&](const Spare& spare) { return spare.block.bytes == bytes; });
}

void SpareBlocks::release(const Block& block, uint64_t last_use) {
  if (last_use > retired_) {
    bytes_ += block.bytes;
    releasing_.push_back({block, last_use});
    return;
  }
  Block unused = block;
  unlist(unused);
  heap_.free(unused);
}

void SpareBlocks::release_all() {
  fenced();
  for (const auto& [size, spares] : std::exchange(ready_, {})) {
    bytes_ -= size * spares.size();
    for (const Spare& spare : spares) release(spare.block, spare.ticket);
  }
}

void SpareBlocks::accept_early(uint64_t ticket) {
  std::erase_if(early_, [&](const Spare& spare) {
    if (spare.ticket <= ticket) add_ready({spare.block, 0});
    return spare.ticket <= ticket;
  });
}

void SpareBlocks::retire(uint64_t ticket) {
  retired_ = ticket;
  std::erase_if(releasing_, [&](const Spare& spare) {
    if (spare.ticket > ticket) return false;
    bytes_ -= spare.block.bytes;
    release(spare.block, spare.ticket);
    return true;
  });
}

uint64_t SpareBlocks::count_idle_bytes() {
  std::erase_if(ready_, [](const auto& entry) { return entry.second.empty(); });
  uint64_t idle_bytes = 0;
  for (auto& [size, spares] : ready_) {
    for (Spare& spare : spares) idle_bytes += std::exchange(spare.is_idle, true) ? size : 0;
  }
  return idle_bytes;
}

}  // namespace gp
