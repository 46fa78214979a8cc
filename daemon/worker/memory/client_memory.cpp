#include "daemon/worker/memory/client_memory.hpp"

#include <algorithm>

namespace gp {
namespace {

// With this much busy, a fence is cheaper than another block.
constexpr uint64_t kMostBusyBytes = 64 * kMiB;
constexpr uint64_t kAlwaysKeptIdleBytes = 32 * kMiB;  // by a client that is at work
constexpr Duration kGrowForLaterEvery = 10ms;
// A client's unread records may free arrays. They are waited for while its jobs run, and for this long while none does:
// the client may itself be waiting for memory.
constexpr Duration kWaitForFrees = 20ms;

}  // namespace

ClientMemory::ClientMemory(uint64_t client, const Context& context, Ledger& ledger, wire::Header& header)
    : context_(context),
      ledger_(ledger),
      header_(header),
      heap_(context.exchange.heap_of(client)),
      spares_(ledger, *heap_),
      launched_(ledger.retired),
      fenced_(launched_) {
  if (is_revoked()) revoked_at_ = header.spares_lease.load() & ~wire::kSparesRevoked;
}

uint64_t ClientMemory::used_bytes() const {
  return ledger_.bytes_in_use.load(std::memory_order_relaxed) + ledger_.model_bytes.load(std::memory_order_relaxed) +
         spares_.bytes() + job_bytes_ + heap_->offered_bytes.load(std::memory_order_relaxed);
}

bool ClientMemory::fits_quota(uint64_t bytes) const { return used_bytes() + bytes <= context_.client_memory_bytes; }

uint64_t ClientMemory::room_bytes() const {
  const uint64_t quota = context_.client_memory_bytes;
  return quota - std::min(quota, used_bytes() - spares_.bytes());
}

std::optional<Block> ClientMemory::allocate_at_hand(uint64_t bytes) {
  return fits_quota(bytes) ? heap_->take_at_hand(wire::block_bytes(bytes)) : std::nullopt;
}

std::optional<Block> ClientMemory::allocate(const Want& want, Attempt& attempt) {
  if (attempt.reclaiming) {
    if (!attempt.reclaiming->done.load(std::memory_order_acquire)) return std::nullopt;
    if (!std::exchange(attempt.reclaiming, nullptr)->is_worth_repeating) {
      attempt.next = attempt.next == Attempt::Next::kReleaseAll ? Attempt::Next::kSpill : Attempt::Next::kGiveUp;
    }
  }
  const bool is_over_quota = !fits_quota(want.bytes - std::min(want.bytes, want.replaced_bytes));
  try {
    if (is_over_quota) fail(Code::kOutOfMemory, "a client may hold ", Bytes{context_.client_memory_bytes});
    const auto block = heap_->allocate(wire::block_bytes(want.bytes), context_.client_memory_bytes, attempt.growth);
    if (block) attempt = {};
    return block;
  } catch (const Error& error) {
    attempt.growth.reset();
    if (want.insists && make_room(want, is_over_quota, attempt)) return std::nullopt;
    attempt = {};
    const uint64_t offered = heap_->offered_bytes;
    fail(error.code(), "cannot allocate ", Bytes{want.bytes}, " for ", want.what, " beside the ",
         Bytes{ledger_.bytes_in_use + ledger_.model_bytes}, " that this client holds",
         offered != 0 ? cat(" and the ", Bytes{offered}, " in its handles and tokens") : "", ": ", error.what());
  }
}

// Starts the next thing that could free memory. False if none is left.
bool ClientMemory::make_room(const Want& want, bool is_over_quota, Attempt& attempt) {
  using enum Attempt::Next;
  if (attempt.next == kReleaseOwn) {
    revoke();
    attempt.next = kReleaseAll;
    return true;
  }
  if (spares_.is_releasing()) return true;
  // Of all that can be spared, only the client's own instances of models count against its quota.
  if (attempt.next == kReleaseAll && is_over_quota && ledger_.model_bytes == 0) attempt.next = kSpill;
  if (attempt.next == kReleaseAll) attempt.reclaiming = context_.reclaimer.release_spares();
  if (attempt.next == kSpill)
    attempt.reclaiming = context_.reclaimer.spill(want.bytes, is_over_quota ? heap_ : nullptr);
  return attempt.reclaiming != nullptr;
}

std::optional<Block> ClientMemory::take(const Want& want, Attempt& attempt) {
  const uint64_t bytes = wire::block_bytes(want.bytes);
  if (const auto spare = spares_.take(bytes)) {
    attempt = {};
    return spare;
  }
  if (!spares_.has_busy(bytes)) return allocate(want, attempt);
  if (spares_.busy_bytes() >= kMostBusyBytes) return std::nullopt;
  const auto block = allocate_at_hand(bytes);
  if (!block) grow_for_later(bytes);
  return block;
}

// Nobody waits for the slab, so it becomes a spare one of this client's, and is at hand the next time.
void ClientMemory::grow_for_later(uint64_t bytes) {
  const Time now = Clock::now();
  if (now < next_growth_ || !fits_quota(round_up(bytes, kSlabUnitBytes))) return;
  next_growth_ = now + kGrowForLaterEvery;
  context_.slabs.request(heap_->owner(), {bytes, bytes, UINT64_MAX});
}

void ClientMemory::give_back(const Block& block, uint64_t last_use, bool has_older_values) {
  if (block.bytes == 0) return;
  if (!keeps_spares_) return spares_.release(block, last_use);
  spares_.add(block, last_use, has_older_values && last_use > fenced_);
}

void ClientMemory::grant(const Block& block, uint64_t released_at) {
  if (released_at > launched_) return spares_.add_early(block, released_at);
  give_back(block, 0, false);
}

void ClientMemory::release_one(uint64_t bytes) {
  if (const auto block = spares_.take(wire::block_bytes(bytes))) spares_.release(*block, ledger_.begun);
}

void ClientMemory::release_spares(uint64_t ticket) {
  spares_.release_all();
  spares_.accept_early(ticket);
  keeps_spares_ = true;
  if (revoked_at_ && *revoked_at_ >= ticket) return;  // the lease that this record renewed has been revoked too
  revoked_at_.reset();
  until_done_.reset();
}

void ClientMemory::revoke(std::shared_ptr<void> until_done) {
  revoked_at_ = header_.spares_lease.fetch_or(wire::kSparesRevoked) & ~wire::kSparesRevoked;
  if (until_done) {
    until_done_ = std::move(until_done);
    done_at_ = std::max({*revoked_at_, header_.head.load(), header_.quiet_head.load()});
    awaited_since_ = last_running_ = Clock::now();
  }
  follow_revocation(false);
}

void ClientMemory::follow_revocation(bool is_running) {
  if (keeps_spares_ && launched_ >= revoked_at_) {
    keeps_spares_ = false;
    spares_.release_all();
  }
  if (!until_done_) return;
  const Time now = Clock::now();
  if (is_running) last_running_ = now;
  const bool is_done = spares_.bytes() == 0 && (launched_ >= done_at_ || now - last_running_ >= kWaitForFrees);
  if (is_done || now - awaited_since_ >= Reclaimer::kLongestWait) until_done_.reset();
}

// A revocation takes the spares that are in use too. A loop then gets other addresses, and its library calls must all
// be captured again. The idle spares would soon be back too, since a temporary that is fused away is reserved but never
// used. So a client that is at work may keep some idle spares.
void ClientMemory::tidy() {
  const uint64_t idle_bytes = spares_.count_idle_bytes();
  const bool is_at_work = std::exchange(launched_at_tidy_, launched_) != launched_;
  const uint64_t kept_bytes = is_at_work ? std::max(kAlwaysKeptIdleBytes, (used_bytes() - idle_bytes) / 4) : 0;
  if (idle_bytes > kept_bytes && idle_bytes >= std::min(spares_.bytes(), kSlabUnitBytes)) revoke();
}

void ClientMemory::fenced(uint64_t ticket) {
  fenced_ = ticket;
  spares_.fenced();
}

void ClientMemory::retire(uint64_t ticket) { spares_.retire(ticket); }

}  // namespace gp
