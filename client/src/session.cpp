#include "client/src/session.hpp"

#include <algorithm>

#include "client/src/fork_guard.hpp"
#include "client/src/wait.hpp"
#include "proto/os/system.hpp"
#include "proto/os/wake.hpp"

namespace gp::client {
namespace {

constexpr const char* kLost = "this array was lost with the connection to its daemon; make it again";
// Back-pressure: with this much staging waiting for its jobs, a transfer waits for them rather than grow the arena.
constexpr uint64_t kMaxUnretiredBytes = 16 * kMiB;
constexpr uint64_t kMinGrowthBytes = 4 * kMiB;
constexpr uint64_t kMaxGrowthBytes = 64 * kMiB;
constexpr size_t kMostResultSegments = wire::kMaxSegments / 2;
// A worker that is awake answers within this time, which is less than handing over Python's global lock would take.
constexpr Duration kQuickAnswer = 20us;

}  // namespace

Session::Session(std::unique_ptr<Control> control, Welcome welcome, std::optional<Duration> spin)
    : control_(std::move(control)),
      arena_(os::Mapping(welcome.segment), wire::kRingOffset + welcome.ring_bytes),
      ring_(arena_.first_segment(), welcome.ring_bytes, std::move(welcome.doorbell), std::move(welcome.alarm)),
      fork_locks_(std::move(welcome.fork_locks)),
      id_(welcome.client),
      fork_secret_(new_secret()),
      is_cuda_(welcome.backend == "cuda"),
      device_(welcome.device),
      devices_(std::move(welcome.devices)),
      spin_(spin.value_or(welcome.spin)) {
  ForkGuard::add(*this);
}

Session::~Session() {
  ForkGuard::remove(*this);
  // The Control may record waiting threads that a forked child does not have, and destroying it would wait for them.
  if (state_ == State::kInherited) ForkGuard::keep_forever(std::move(control_));
}

bool Session::seems_open() {
  const Time now = Clock::now();
  if (is_open() && now >= next_look_.load(std::memory_order_relaxed)) {
    next_look_.store(now + 1ms, std::memory_order_relaxed);
    if (control_->poll_ending()) state_ = State::kEnded;
  }
  return is_open();
}

void Session::check_open() const {
  if (is_open()) return;
  fail(Code::kStaleHandle, state_ == State::kInherited ? "this belongs to the process that forked this one" : kLost);
}

wire::Secret Session::new_secret() {
  const auto lock = ForkGuard::lock();
  if (random_left_ == 0) {
    os::fill_randomly(random_);
    random_left_ = random_.size();
  }
  random_left_ -= 2;
  return {random_[random_left_], random_[random_left_ + 1]};
}

void Session::throw_if_ended() {
  if (state_ == State::kInherited) check_open();
  if (const auto why = control_->poll_ending()) {
    state_ = State::kEnded;
    fail(Code::kDaemonUnavailable, *why);
  }
}

uint64_t Session::submit(wire::RecordBuilder& record) {
  check_open();
  const std::span<const std::byte> bytes = record.finish();
  Ring::Need need{record.may_need_workspace() ? workspace_bytes(bytes) : 0};
  budget.check_workspace(need.workspace_bytes);
  bool insists = false;
  const auto reserve_or_shrink = [&] {
    try {
      reserve(need, insists);
    } catch (const Error& error) {
      if (error.code() != Code::kOutOfMemory || !shrink_workspace(bytes, need)) throw;
    }
  };
  for (uint64_t room_at = 0;; room_at != 0 ? wait(room_at) : reserve_or_shrink()) {
    if (const auto ticket = ring_.try_submit(bytes, room_at, &need)) return *ticket;
  }
}

// After it has refused a workspace, the worker names a smaller one if the job can work in parts. False if it has not.
bool Session::shrink_workspace(std::span<const std::byte> record, Ring::Need& need) {
  if (need.lacking.purpose != wire::BlockRequest::Purpose::kWorkspace) return false;
  ring_.forget_workspace(Reservation::workspace_key(record));
  const uint64_t refused_bytes = std::exchange(need.workspace_bytes, workspace_bytes(record));
  if (need.workspace_bytes < refused_bytes) return true;
  ring_.forget_workspace(Reservation::workspace_key(record));  // there may be room for a faster size next time
  return false;
}

uint64_t Session::workspace_bytes(std::span<const std::byte> record) {
  if (record.size() > sizeof(wire::WorkspaceQuery)) return 0;  // no valid job of these kinds is so long
  for (const uint64_t key = Reservation::workspace_key(record);;) {
    if (const auto bytes = ring_.known_workspace(key)) return *bytes;
    const auto [call, is_own] = ring_.ask_about_workspace(record);
    await(*call);
    if (is_own && call->failure) throw Error(*call->failure);
  }
}

// Makes one attempt to reserve the memory that a record lacks. After a first refusal, the client gives up its own spare
// blocks, and the next attempt insists.
void Session::reserve(const Ring::Need& need, bool& insists) {
  if (need.lacking.block_bytes == 0 || (!insists && ring_.should_release_spares())) return release_spares();
  wire::BlockRequest request = need.lacking;
  request.insists = insists ? 1 : 0;
  const auto [call, is_own] = ring_.ask_for_blocks(request);
  await(*call);
  if (!is_own || call->answer != 0) return;
  if (call->failure && std::exchange(insists, true)) throw Error(*call->failure);
  release_spares();
}

void Session::release_spares() {
  check_open();
  for (uint64_t room_at = 0; !ring_.try_release_spares(room_at);) wait(room_at);
}

void Session::await(const Reservation::Call& call) {
  const auto is_answered = [&] { return call.answered.load() >= call.number; };
  const Time start = Clock::now();
  const auto spin = [&](Duration longest) {
    for (Time now = Clock::now(); !is_answered() && now < start + longest; now = Clock::now()) os::relax(now - start);
  };
  spin(std::min(spin_, kQuickAnswer));
  if (!is_answered()) {
    ring_.ring();
    Wait wait;
    if (!ring_.is_crowded()) spin(spin_);
    for (bool slept = false; !is_answered(); slept = true) {
      if (slept) throw_if_ended();
      ring_.sleep(call, wait.next_nap());
    }
  }
  ring_.collect_answers();
}

wire::Handle Session::allocate(uint64_t bytes) {
  check_open();
  if (const uint64_t limit = ring_.memory_limit_bytes(); bytes > limit) {
    fail(Code::kOutOfMemory, "cannot allocate ", Bytes{bytes}, " for an array: a client may hold ", Bytes{limit});
  }
  return budget.charge(bytes, [&] {
    Ring::Need need;
    bool insists = false;
    for (uint64_t room_at = 0;; room_at != 0 ? wait(room_at) : reserve(need, insists)) {
      if (const auto handle = ring_.try_allocate(bytes, room_at, &need)) return *handle;
    }
  });
}

std::pair<wire::Handle, uint64_t> Session::open(uint64_t bytes, const wire::Name& name) {
  check_open();
  return budget.charge(bytes, [&] {
    for (uint64_t room_at = 0;; wait(room_at)) {
      if (const auto opened = ring_.try_open(bytes, name, room_at)) return *opened;
    }
  });
}

bool Session::may_have_refused(uint64_t ticket) {
  wait(ticket);
  return ring_.may_have_refused(ticket);
}

wire::Name Session::inherited(wire::Handle handle) const {
  if (forked_at_ == 0) fail(Code::kStaleHandle, kLost);
  return {fork_secret_, id_, forked_at_, handle, wire::Passing::kInherited, 0};
}

uint64_t Session::submit_offer(wire::RecordBuilder& record) {
  const uint64_t ticket = submit(record);
  ring_.promise(ticket);
  return ticket;
}

uint64_t Session::submit_transfer(wire::RecordBuilder& record) {
  const uint64_t ticket = submit(record);
  for (uint64_t last = last_transfer_; last < ticket && !last_transfer_.compare_exchange_weak(last, ticket);) {
  }
  return ticket;
}

void Session::remember_range(wire::Handle handle, const Layout& view, Range range, uint64_t ticket) {
  if (is_open()) ring_.remember_range(handle, view, range, ticket);
}

std::optional<Range> Session::known_range(wire::Handle handle, const Layout& view) {
  check_open();
  return ring_.known_range(handle, view);
}

uint64_t Session::last_ticket() {
  check_open();
  return ring_.last_ticket();
}

void Session::prioritise(wire::Priority priority) {
  submit(wire::RecordBuilder(wire::Opcode::kPrioritise).param(priority));
}

void Session::free(wire::Handle handle, uint64_t bytes) noexcept {
  budget.refund(bytes);
  if (is_open()) ring_.free(handle);
}

void Session::drop_kernel(uint64_t id) noexcept {
  if (is_open()) ring_.drop_kernel(id);
}

void Session::wait(uint64_t ticket, Time deadline) {
  if (state_ == State::kInherited) check_open();
  if (ring_.completed() >= ticket) return;
  Wait wait(deadline);
  const Time start = Clock::now();
  const Time spin_until = ring_.is_crowded() ? start : std::min(start + spin_, deadline);
  for (Time now = start; now < spin_until; now = Clock::now()) {
    if (ring_.completed() >= ticket) return;
    os::relax(now - start);
  }
  try {
    for (bool slept = false; ring_.completed() < ticket; slept = true) {
      if (slept || Clock::now() >= deadline) throw_if_ended();
      ring_.sleep(ticket, wait.next_nap());
    }
  } catch (const Error& error) {
    // A daemon that is stopping finishes the job just before it hangs up.
    if (error.code() != Code::kDaemonUnavailable || ring_.completed() < ticket) throw;
  }
}

Arena::Block Session::take_host(uint64_t bytes, Arena::Use use) {
  check_open();
  const uint64_t most_kept = ring_.pinned_limit_bytes() / 2;  // the rest is for staging
  if (use != Arena::Use::kStaging && (bytes > most_kept || arena_.kept_bytes() + bytes > most_kept)) {
    fail(Code::kOutOfMemory, "cannot pin ", Bytes{bytes}, " beside the ", Bytes{arena_.kept_bytes()},
         " that this client holds: the limit is ", Bytes{most_kept});
  }
  for (;;) {
    if (const auto block = arena_.try_take(bytes, use, ring_.completed())) return *block;
    const Arena::Usage usage = arena_.usage(use);
    const bool large = bytes >= kMinGrowthBytes;
    if (usage.unretired_bytes >= std::max(kMaxUnretiredBytes, bytes) ||
        (large && usage.emptying_bytes >= round_up(bytes, os::kPageBytes))) {
      wait(usage.next_free_at);
      continue;
    }
    const uint64_t most_growth = std::min(kMaxGrowthBytes, std::max(most_kept / 8, kMinGrowthBytes));
    const uint64_t growth = std::max(bytes, std::clamp(usage.total_bytes, kMinGrowthBytes, most_growth));
    try {
      if (use == Arena::Use::kResult && usage.segments >= kMostResultSegments) {
        fail(Code::kOutOfMemory, "results take ", usage.segments, " parts of this client's pinned memory already");
      }
      auto [index, memory] = ask([&](Control& control) { return control.add_segment(growth); });
      arena_.add(index, std::move(memory), use, large ? bytes : 0);
    } catch (const Error& error) {
      if (error.code() != Code::kOutOfMemory || usage.next_free_at == 0) throw;
      wait(usage.next_free_at);
    }
  }
}

void Session::give_host(const Arena::Block& block) noexcept { arena_.give(block, last_transfer_); }

}  // namespace gp::client
