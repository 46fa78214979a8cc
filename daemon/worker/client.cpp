#include "daemon/worker/client.hpp"

#include <algorithm>

namespace gp {
namespace {

// Jobs that nobody waits for are launched after this much silence.
constexpr Duration kSilence = 100us;
// The jobs of a lone client are also launched once they have this much arithmetic, if it has nothing running.
constexpr double kFlopsWorthStarting = 1e9;
// With several clients, a window that has that much arithmetic is launched once it also has this many records. This
// rule does not depend on timing, so a program's loop gives the same windows each time, and they can become graphs.
constexpr size_t kFewestRecordsToStart = 64;
// Launching a long window takes a millisecond. The thread's other clients get a turn after this much of it.
constexpr Duration kTurn = 80us;
// Fences between the pieces of an upload can halve what the link carries both ways, so they are put off. A client waits
// for such a fence only to reuse its staging memory, of which it may have twice kMostUnfencedBytes.
constexpr int64_t kMostUnfencedBytes = 8 * kMiB;
constexpr Duration kLongestUnfenced = 3ms;

}  // namespace

Client::Client(Parts parts, const Context& context, SharedStreams& streams)
    : id_(parts.id),
      context_(context),
      doorbell_(std::move(parts.doorbell)),
      alarm_(std::move(parts.alarm)),
      ledger_memory_(std::move(parts.ledger)),
      ledger_(ledger_memory_.as<Ledger>()),
      host_(parts.segments.at(0)),
      header_(host_.header()),
      reader_(host_.first(), context.ring_bytes, ledger_.retired),
      window_([this](wire::Handle handle) { return executor_.is_shared_writable(handle); }),
      executor_(id_, context, ledger_, host_, reader_, std::move(parts.recovery_plan)),
      lane_(id_, streams, reader_.position()),
      time_account_(id_, ledger_, context),
      progress_{header_, ledger_.retired},
      last_moved_(Clock::now()) {
  for (auto& [index, segment] : parts.segments) host_.add(index, std::move(segment));
  for (auto& [id, kernel] : parts.kernels) add_kernel(id, std::move(kernel));
  header_.completed.store(reader_.position());
  header_.crowded.store(0);
  wake();  // the last worker may have died before it could wake the client
  context.watchdog.join(id_, progress_);
}

Client::~Client() {
  context_.watchdog.leave(id_);
  if (progress_.has_left) decline_unopened_offers();
}

// A handle can be opened once, and the client has used up those in the records that will never run. Nobody else will
// open them, so their memory would otherwise wait for as long as any of the sender's relatives lives.
void Client::decline_unopened_offers() {
  RingReader reader(host_.first(), context_.ring_bytes, lane_.launched());
  const uint64_t end = std::max(header_.head.load(), reader.position());
  try {
    for (Job job; reader.next(end, job);) {
      if (job.opcode == wire::Opcode::kOpen && !job.rejected && job.name.passing == wire::Passing::kValue)
        context_.exchange.decline(job.name);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the ring is broken, so the remaining offers must expire
  }
}

bool Client::step(Time now) {
  bool moved = retire(now);
  const bool was_asked = is_asked();
  if (was_asked && answer(now)) moved = true;
  if (!window_.sealed() && read(now)) {
    moved = true;
    retire(now);  // the client may have seen its last job finish first, and an idle lane has its choice of streams
  }
  if (window_.sealed() && launch(now)) {
    moved = true;
    retire(now);
  }
  if (now >= fence_due_) fence();
  executor_.recovery().check_head_start(now);
  const bool is_running = lane_.in_flight() || executor_.calling();
  executor_.memory().launched(lane_.launched(), is_running || moved);
  progress_.is_excused.store(executor_.is_excused(), std::memory_order_relaxed);
  if (moved) last_moved_ = now;
  using enum TimeAccount::Activity;
  const bool waits = window_.sealed() || (was_asked && is_asked());
  time_account_.note(is_running ? kRunning : waits ? kWaiting : kIdle, now);
  return moved;
}

bool Client::answer(Time now) {
  const bool is_new = executor_.reservations().has_new_question();
  const bool answered = executor_.reservations().answer(lane_);
  // Waiting for an answer does not count as silence, so the job window stays open for more jobs to fuse.
  if (answered || executor_.reservations().is_about_to_answer()) last_read_ = now;
  if (answered && header_.awaited.fetch_add(0) != 0) wake();
  return is_new || answered;
}

// Pairs with the client's stores in Ring::publish and Ring::release. Either head may be behind the other.
uint64_t Client::unread_until(const std::atomic<uint64_t>& head) const {
  return last_ticket_ ? *last_ticket_ : std::max({reader_.position(), head.load(), executor_.recovery().until()});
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
  if (end != before && crowded_ != context_.load.is_crowded()) {
    crowded_ = !crowded_;
    header_.crowded.store(crowded_ ? 1 : 0, std::memory_order_relaxed);
  }
  if (end != before) reader_.prefetch(end);
  if (window_.empty()) time_account_.arrived(now);
  const bool is_alone = !context_.load.has_several_clients();
  try {
    while (end != before && !window_.sealed() && reader_.next(end, window_.next())) {
      executor_.recovery().review(window_.next());
      window_.commit();
      if (!is_alone && !window_.sealed() && window_.flops() >= kFlopsWorthStarting &&
          window_.jobs().size() >= kFewestRecordsToStart)
        window_.seal();
    }
  } catch (const Error& error) {
    context_.notices.evicted(id_, error);
    abandon();
  }
  const bool leaves_device_idle = is_alone && window_.flops() >= kFlopsWorthStarting && !lane_.in_flight();
  if ((silent || leaves_device_idle) && !window_.sealed() && !window_.empty()) {
    window_.seal();
    last_read_ = now;
  }
  return end != before;
}

bool Client::launch(Time now) {
  const uint64_t before = lane_.launched();
  const Job& last = window_.jobs().back();
  const bool uploads = last.opcode == wire::Opcode::kUpload && last.flush && !last.rejected;
  const int64_t upload_bytes = uploads ? last.operands[0].bytes() : 0;
  bool waits = false;
  while (window_.sealed()) {
    const size_t records = executor_.execute(window_.jobs(), lane_, now);
    if (time_account_.is_traced(now)) trace(window_.jobs().first(records), now);
    waits = records == 0;
    if (waits) break;
    lane_.advance(window_.jobs()[records - 1].ticket);
    window_.pop(records);
    if (lane_.is_on_a_stream() && Clock::now() - now > kTurn) break;
  }
  // If a job must wait, the fence is not put off: that job may be waiting for the launched ones to retire.
  const bool can_put_off =
      !waits && lane_.is_on_a_stream() &&
      (window_.sealed() || (uploads && (unfenced_upload_bytes_ += upload_bytes) < kMostUnfencedBytes));
  if (can_put_off) {
    fence_due_ = std::min(fence_due_, now + kLongestUnfenced);
  } else {
    fence();
  }
  return lane_.launched() != before;
}

void Client::trace(std::span<const Job> records, Time now) {
  using enum wire::Opcode;
  if (executor_.calling()) time_account_.began(now);
  for (const Job& job : records) {
    const bool is_work = job.opcode == kOperation || job.is_custom() || job.is_transfer();
    if (is_work && !job.unread && !job.rejected) time_account_.launched(executor_.name_of(job), now);
  }
}

void Client::fence() {
  time_account_.fenced(lane_.launched());
  lane_.fence(host_.completed_on_device());
  executor_.fenced(lane_.launched());
  fence_due_ = Time::max();
  unfenced_upload_bytes_ = 0;
}

bool Client::retire(Time now) {
  const bool fenced = lane_.in_flight() && host_.completed_on_device() != nullptr;
  if (!lane_.poll()) return false;
  const uint64_t ticket = lane_.retired();
  executor_.retire(ticket, now);
  time_account_.retired(ticket, now);
  count_up(ledger_.jobs_batched, lane_.take_batched_jobs());
  // After a fence, the host must not store the ticket: the device has written it, and may be writing a later one. Even
  // a locked instruction would not exclude the device.
  if (!fenced) header_.completed.store(ticket);
  // Pairs with the client's Ring::sleep: either the client sees the completion, or this thread sees the awaited ticket.
  const uint64_t awaited = header_.awaited.fetch_add(0);
  if (awaited != 0 && awaited <= ticket) wake();
  return true;
}

void Client::wake() {
  header_.awaited.store(0);
  header_.wakes.fetch_add(1);
  alarm_.wake_all(header_.wakes);
}

bool Client::doze() {
  if (last_ticket_ || window_.sealed()) return true;  // no record could be read now
  dozing_ = true;
  header_.wants_doorbell.store(1);
  return !executor_.reservations().has_new_question() &&
         std::max(unread_until(header_.head), unread_until(header_.quiet_head)) == reader_.position();
}

void Client::tidy() {
  if (!executor_.reservations().is_insisting()) executor_.memory().tidy();
  executor_.models().tidy();
  revoke(HostSegments::Which::kIdle);
}

void Client::revoke_spares(const std::shared_ptr<void>& until_done) {
  executor_.models().release_instances(until_done);
  if (!executor_.reservations().is_insisting()) executor_.memory().revoke(until_done);
}

// A client whose results keep growing asks for segments faster than tidy() would take the outgrown ones.
void Client::add_segment(uint32_t index, std::shared_ptr<HostSegment> segment) {
  revoke(HostSegments::Which::kGivenUp);
  header_.leases.at(index).store(0);  // the previous segment at this index may have left the lease revoked
  host_.add(index, std::move(segment));
}

void Client::revoke(HostSegments::Which which) {
  host_.revoke(which, lane_.retired(), [this](uint32_t index) { context_.notices.segment_dropped(id_, index); });
}

void Client::close() { last_ticket_ = unread_until(header_.head); }

void Client::depart() {
  progress_.has_left = true;
  const uint64_t promised = std::min(header_.promised.load(), unread_until(header_.head));
  executor_.recovery().give_up_after(promised);
  const uint64_t last = std::max(promised, executor_.recovery().until());
  if (last <= lane_.launched()) return abandon();
  last_ticket_ = std::max(last, reader_.position());
}

void Client::abandon() {
  executor_.models().cancel();
  window_.clear();
  last_ticket_ = reader_.position();
}

}  // namespace gp
