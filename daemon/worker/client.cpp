#include "daemon/worker/client.hpp"

#include <algorithm>

#include "proto/os/wake.hpp"

namespace gp {
namespace {

// Jobs that nobody waits for are launched after this much silence.
constexpr Duration kSilence = 100us;

}  // namespace

Client::Client(Parts parts, const Context& context, std::span<SharedStream> streams)
    : id_(parts.id),
      context_(context),
      doorbell_(std::move(parts.doorbell)),
      ledger_memory_(std::move(parts.ledger)),
      ledger_(ledger_memory_.as<Ledger>()),
      host_(parts.segments.at(0)),
      header_(host_.header()),
      reader_(host_.first(), context.ring_bytes, finished_before_takeover()),
      graph_([this](wire::Handle handle) { return executor_.is_common(handle); }),
      executor_(id_, context, ledger_, host_),
      lane_(streams, reader_.position()),
      last_moved_(Clock::now()) {
  for (auto& [index, segment] : parts.segments) host_.add(index, std::move(segment));
  for (auto& [id, kernel] : parts.kernels) add_kernel(id, std::move(kernel));
  recover();
}

// The device tells the client of a completion before the worker notes it, so only the client's counter is sure to
// be current. It can be believed here: nothing of the last worker's still runs, so a lie spoils only the liar's data.
uint64_t Client::finished_before_takeover() const {
  return std::clamp(header_.completed.load(), ledger_.retired.load(), ledger_.begun.load());
}

void Client::recover() {
  const uint64_t begun = ledger_.begun;
  context_.exchange.settle(id_, reader_.position());
  ledger_.retired = reader_.position();
  for (Job job; reader_.next(begun, job);) executor_.lose(job);
  lane_.advance(begun);
  // The last worker may have died owing a wake-up.
  header_.wakes.fetch_add(1);
  os::wake_sleepers(header_.wakes);
}

bool Client::step(Time now) {
  bool moved = retire();
  if (!graph_.sealed()) moved |= read(now);
  if (graph_.sealed() && launch()) {
    moved = true;
    retire();
  }
  if (moved) last_moved_ = now;
  return moved;
}

// Pairs with the client's stores in Ring::publish and Ring::release. Either head may be behind the other.
uint64_t Client::unread_until(const std::atomic<uint64_t>& head) const {
  return last_ticket_ ? *last_ticket_ : std::max(reader_.position(), head.load());
}

bool Client::read(Time now) {
  const uint64_t before = reader_.position();
  uint64_t end = unread_until(header_.head);
  const bool silent = end == before && now - last_read_ >= kSilence;
  if (silent) {
    end = unread_until(header_.quiet_head);
  } else if (end != before) {
    last_read_ = now;
  }
  if (end != before && std::exchange(dozing_, false)) header_.wants_doorbell.store(0, std::memory_order_relaxed);
  try {
    while (end != before && !graph_.sealed() && reader_.next(end, graph_.next())) graph_.commit();
  } catch (const Error& error) {
    context_.notices.evicted(id_, error);
    abandon();
  }
  if (silent && !graph_.sealed() && !graph_.empty()) {
    graph_.seal();
    last_read_ = now;
  }
  return end != before;
}

bool Client::launch() {
  const uint64_t before = lane_.launched();
  while (graph_.sealed() && executor_.execute(graph_.jobs(), lane_)) {
    lane_.advance(graph_.jobs()[0].ticket);
    graph_.pop();
  }
  // Also when a job must wait: it may be waiting for these to retire.
  lane_.mark(host_.completed_on_device());
  return lane_.launched() != before;
}

bool Client::retire() {
  if (!lane_.poll()) return false;
  const uint64_t ticket = lane_.retired();
  executor_.retire(ticket);
  // Not while the device may be writing a later ticket. A locked instruction would not exclude it.
  const bool device_writes = lane_.in_flight() && host_.completed_on_device() != nullptr;
  if (!device_writes && header_.completed.load(std::memory_order_relaxed) != ticket) header_.completed.store(ticket);
  // Pairs with the client's Ring::sleep: it sees the completion, or we see what it awaits.
  const uint64_t awaited = header_.awaited.fetch_add(0);
  if (awaited != 0 && awaited <= ticket) {
    header_.awaited.store(0);
    header_.wakes.fetch_add(1);
    os::wake_sleepers(header_.wakes);
  }
  return true;
}

bool Client::doze() {
  if (last_ticket_ || graph_.sealed()) return true;  // no record could be read now
  dozing_ = true;
  header_.wants_doorbell.store(1);
  return std::max(unread_until(header_.head), unread_until(header_.quiet_head)) == reader_.position();
}

void Client::tidy(Time now) {
  if (now >= give_up_at_) abandon();
  if (!busy()) executor_.release_scratch();
  revoke(HostSegments::Which::kIdle);
}

// A client whose results keep growing asks for segments faster than tidy() would take the outgrown ones.
void Client::add_segment(uint32_t index, std::shared_ptr<HostSegment> segment) {
  revoke(HostSegments::Which::kGivenUp);
  header_.leases.at(index).store(0);  // the last segment here may have left it revoked
  host_.add(index, std::move(segment));
}

void Client::revoke(HostSegments::Which which) {
  host_.revoke(which, lane_.retired(), [this](uint32_t index) { context_.notices.segment_dropped(id_, index); });
}

void Client::close() { last_ticket_ = unread_until(header_.head); }

void Client::depart() {
  const uint64_t promised = std::min(header_.promised.load(), unread_until(header_.head));
  if (promised <= lane_.launched()) return abandon();
  last_ticket_ = std::max(promised, reader_.position());
  give_up_at_ = Clock::now() + context_.exchange.timeout();
}

void Client::abandon() {
  graph_.clear();
  last_ticket_ = reader_.position();
}

}  // namespace gp
