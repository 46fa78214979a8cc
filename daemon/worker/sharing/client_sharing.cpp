#include "daemon/worker/sharing/client_sharing.hpp"

#include <algorithm>

#include "daemon/worker/intake/decode.hpp"

namespace gp {
namespace {

using wire::Opcode;
using wire::Passing;

// A fork offers every buffer. Other clients get a turn after this many.
constexpr size_t kSlotsPerTurn = 1024;

}  // namespace

ClientSharing::ClientSharing(ClientState& client, uint64_t interrupted)
    : client_(client), buffers_(client.buffers), exchange_(client.context.exchange), interrupted_(interrupted) {
  exchange_.join(client.id, {client.host.header().head, client.ledger.retired, client.ledger.family});
}

ClientSharing::~ClientSharing() {
  exchange_.leave(client_.id);
  if (opened_) exchange_.put_back(opened_name_);
}

bool ClientSharing::waits_for_sender(const Job& job) const {
  if (job.opcode != Opcode::kOpen && job.opcode != Opcode::kWithdraw) return false;
  const bool comes_later = job.name.sender == client_.id && job.name.ticket >= job.ticket;  // a false name
  return !comes_later && exchange_.is_pending(job.name);
}

bool ClientSharing::execute(const Job& job, Lane& lane) {
  if (!lane.is_idle() || waits_for_sender(job)) return false;
  if (job.opcode == Opcode::kShare) return share(job, lane);
  if (job.opcode == Opcode::kFork) return offer_to_fork(job);
  if (job.opcode == Opcode::kOpen) return open(job);
  exchange_.withdraw(job.name);
  return true;
}

// If the buffer needs a copy, this is called again once that has been made.
bool ClientSharing::share(const Job& job, Lane& lane) {
  Buffer& buffer = buffers_.at(job.operands[0].handle);
  const wire::Name name{job.share.secret, client_.id, job.ticket, {}, job.share.passing, 0};
  if (name.passing == Passing::kValue && job.share.keeps != 0 && buffer.shared_writable) {  // which cannot be frozen
    if (snapshot_) {
      exchange_.offer(name, std::exchange(snapshot_, {}), error_of(buffer), true);
      return true;
    }
    if (auto block = copy_of(buffer, true, job, lane)) {
      client_.memory.unlist(*block);
      snapshot_ = exchange_.share(client_.memory.heap(), *block, buffer.bytes);
    }
    return false;
  }
  if (name.passing == Passing::kMemory && (!copy_on_write(buffer, true, job, lane) || lane.in_flight())) return false;
  buffers_.commit();
  client_.books.begin(job);
  buffers_.share(buffer);
  exchange_.offer(name, buffer.hold, error_of(buffer), name.passing == Passing::kValue || job.share.keeps != 0);
  buffer.shared_writable = buffer.shared_writable || name.passing == Passing::kMemory;
  return true;
}

bool ClientSharing::offer_to_fork(const Job& job) {
  client_.books.begin(job);
  const std::span rest = buffers_.slots().subspan(offered_slots_);
  for (Buffer& buffer : rest.first(std::min(rest.size(), kSlotsPerTurn))) {
    if (!buffer.live) continue;
    buffers_.share(buffer);
    buffer.offered_to_fork = true;
    exchange_.offer_to_child({job.fork.secret, client_.id, job.ticket, buffer.handle, Passing::kInherited, 0},
                             buffer.hold, error_of(buffer), job.fork.is_watched != 0);
  }
  const bool done = rest.size() <= kSlotsPerTurn;
  offered_slots_ = done ? 0 : offered_slots_ + kSlotsPerTurn;
  return done;
}

std::optional<Error> ClientSharing::error_of(Buffer& buffer) {
  const auto& failure = buffers_.failure_of(buffer);
  return failure ? std::optional(failure->error) : std::nullopt;
}

bool ClientSharing::open(const Job& job) {
  if (job.ticket <= interrupted_ && buffers_.find(job.buffer.handle) != nullptr) {
    // The last worker took the buffer, but may have died before it withdrew the offer.
    if (job.name.passing == Passing::kValue) exchange_.withdraw(job.name);
    return true;
  }
  buffers_.check_unused(job.buffer.handle);
  client_.books.begin(job);
  try {
    if (!opened_) {
      // What this client's own offers keep is left out, since it may be what is being opened.
      if (buffers_.bytes_in_use() + job.buffer.bytes > client_.context.client_memory_bytes) {
        fail(Code::kOutOfMemory, "cannot take ", Bytes{job.buffer.bytes}, " beside the ",
             Bytes{buffers_.bytes_in_use()}, " that this client holds: a client may hold ",
             Bytes{client_.context.client_memory_bytes});
      }
      opened_ = exchange_.open(opened_name_ = job.name, job.buffer.bytes, client_.memory.heap());
    }
    Exchange::Opened& opened = *opened_;
    if (!restore(opened.hold)) return false;
    buffers_.add(job.buffer, std::move(opened));
    buffers_.commit();
    if (job.name.passing == Passing::kValue) exchange_.withdraw(job.name);
    if (!client_.memory.fits_quota(0)) client_.memory.revoke();
  } catch (const Error& error) {
    if (opened_) exchange_.put_back(job.name);
    if (error.code() == Code::kOutOfMemory) client_.host.header().open_refused_at = job.ticket;
    buffers_.add(job.buffer, {}, client_.books.add_failure(job_name(job), error, job.ticket));
  }
  opened_.reset();
  return true;
}

// Brings the memory back to the device, if it has been spilled.
bool ClientSharing::restore(const Hold& hold) {
  if (restoring_) {
    if (!restoring_->done.load(std::memory_order_acquire)) return false;
    if (const auto error = std::exchange(restoring_, nullptr)->error) throw Error(*error);
  }
  if (!exchange_.is_spilled(hold)) return true;
  if (const auto block = client_.job_memory.allocate({hold->bytes(), "an array that another process has sent"})) {
    restoring_ = client_.context.reclaimer.restore(hold, client_.memory.heap(), *block);
  }
  return false;
}

bool ClientSharing::copy_outputs_on_write(Job& job, Lane& lane) {
  for (const Operand& operand : job.operands) {
    if (!wire::writes(operand.access)) continue;
    Buffer& buffer = buffers_.at(operand.handle);
    if (!buffer.is_frozen()) continue;
    const bool replaced =
        buffer.is_overwritten_by(operand) && std::ranges::count(job.operands, operand.handle, &Operand::handle) == 1;
    if (!copy_on_write(buffer, !replaced, job, lane)) return false;
    for (Operand& other : job.operands) {
      if (other.handle == operand.handle && other.data != nullptr) other.data = buffer.block.data + other.offset_bytes;
    }
  }
  return true;
}

bool ClientSharing::copy_on_write(Buffer& buffer, bool keeps_values, const Job& job, Lane& lane) {
  if (!buffer.is_frozen()) return true;
  if (buffers_.take_back(buffer, job.ticket)) {
    client_.job_memory.stop_waiting();
    client_.memory.release_one(buffer.bytes);
    return true;
  }
  const auto block = copy_of(buffer, keeps_values, job, lane);
  if (block) buffers_.move(buffer, *block, job.ticket);
  return block.has_value();
}

std::optional<Block> ClientSharing::copy_of(Buffer& buffer, bool keeps_values, const Job& job, Lane& lane) {
  const ClientMemory::Want want{buffer.bytes, "a copy of a shared array", true,
                                buffer.shared_writable ? 0 : buffer.bytes};
  const auto block = buffer.block.bytes != 0 ? client_.job_memory.take(want) : Block{};
  if (!block) return block;
  client_.books.begin(job);
  if (!keeps_values || block->bytes == 0) return block;
  buffer.last_use = job.ticket;
  try {
    lane.run(copy_job(block->data, buffer.block.data, buffer.bytes, job.ticket).checked(), nullptr, nullptr);
  } catch (const Error&) {
    client_.memory.give_back(*block, job.ticket, false);
    throw;
  }
  client_.books.count_traffic(&Traffic::copies_on_write);
  return block;
}

}  // namespace gp
