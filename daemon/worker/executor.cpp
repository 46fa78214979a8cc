#include "daemon/worker/executor.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/worker/check.hpp"
#include "daemon/worker/decode.hpp"

namespace gp {
namespace {

using wire::Opcode;

// The job for which the first one, an allocation, is made.
const Job& first_user(std::span<const Job> pending) {
  const auto user = std::ranges::find_if(pending, [&](const Job& job) {
    return !job.reply && std::ranges::count(job.operands, pending[0].buffer.handle, &Operand::handle) != 0;
  });
  return user != pending.end() ? *user : pending[0];
}

}  // namespace

Executor::Executor(uint64_t client, const Context& context, Ledger& ledger, HostSegments& host,
                   const RingReader& reader, Rulings rulings)
    : client_(client),
      context_(context),
      ledger_(ledger),
      host_(host),
      reader_(reader),
      heap_(context.exchange.heap_of(client)),
      failures_(ledger),
      buffers_(ledger, heap_, context.exchange, failures_),
      replay_(reader, ledger.interrupted, buffers_, std::move(rulings), context.loss(), context.dock),
      pace_(context.turnstile, context.backend.info().speeds),
      fuser_(context.optimisations) {
  pace_.set_priority(ledger.priority);
  context.exchange.join(client, {host.header().head, ledger.retired});
}

Executor::~Executor() {
  context_.exchange.leave(client_);
  release_scratch();
  release_reserved(0);
  heap_->close();
}

size_t Executor::execute(std::span<Job> pending, Lane& lane, Time now) {
  now_ = now;
  lane.set_urgent(pace_.is_realtime());
  if (pace_.is_realtime()) context_.load.note_realtime_job(now);
  if (!lane.has_room() || !buffers_.has_room()) return 0;
  if (found_.records == 0) {
    const bool seated = lane.could_seat(pending) && is_ordinary(pending);
    if (seated) lane.take_seat();
    found_ = seated ? Fuser::Finding{pending.size(), nullptr} : fuser_.find(pending);
  }
  if (found_.fused != nullptr) {
    const Outcome outcome = execute_fused(pending.first(found_.records), *found_.fused, lane);
    if (outcome == Outcome::kMustWait) return 0;
    if (outcome == Outcome::kDone) return std::exchange(found_, {}).records;
    found_.fused = nullptr;
  }
  if (!execute_one(pending, lane)) return 0;
  --found_.records;
  return 1;
}

bool Executor::execute_one(std::span<Job> pending, Lane& lane) {
  Job& job = pending[0];
  try {
    if (job.rejected) throw Error(*job.rejected);
    if (job.opcode == Opcode::kAllocate) return allocate(pending);
    if (job.opcode == Opcode::kFree) {
      begin(job);
      buffers_.remove(buffers_.at(job.buffer.handle));
    } else if (job.opcode >= Opcode::kShare && job.opcode <= Opcode::kWithdraw) {
      if (!pass(job, lane)) return false;
    } else if (job.opcode == Opcode::kDropKernel) {
      drop_kernel(job);
    } else if (job.opcode == Opcode::kTrim) {
      if (!trim(lane)) return false;
    } else if (job.opcode == Opcode::kPrioritise) {
      ledger_.priority = job.priority;
      pace_.set_priority(job.priority);
    } else if (job.unread) {
      skip(job);
    } else if (!run(job, lane)) {
      return false;
    }
  } catch (...) {
    spoil(job, new_failure(job, current_error()));
  }
  needs_.reset();
  begin(job);
  return true;
}

bool Executor::run(Job& job, Lane& lane) {
  // A job that is merely lost passes on an input's failure, which may well be the cause.
  if (job.lost && job.lost->code() != Code::kDeviceLost) throw Error(*job.lost);
  if (const auto inherited = bind(job)) {
    spoil(job, inherited);
  } else if (job.opcode == Opcode::kFence) {
    if (job.operands.empty()) spoil(job, failures_.take_unreported(job.ticket));
  } else {
    const bool runs = !job.lost || replay_.is_on_trial(job);
    if (runs && !(thaw_outputs(job, lane) && (is_blocking(job.opcode) ? call(job, lane) : launch(job, lane))))
      return false;
    if (job.lost) throw Error(*job.lost);
  }
  return true;
}

// The next worker might not skip it.
void Executor::skip(const Job& job) {
  for (const Operand& operand : job.operands) {
    if (Buffer* buffer = buffers_.find(operand.handle)) buffer->last_use = std::max(buffer->last_use, job.ticket);
  }
  count_up(ledger_.jobs_skipped);
}

bool Executor::allocate(std::span<Job> pending) {
  const Job& job = pending[0];
  buffers_.check_unused(job.buffer.handle);
  std::optional<Block> block = Block{};
  std::shared_ptr<Failure> failure;
  try {
    if (!job.unread && job.buffer.bytes != 0) block = try_allocate_array(job.buffer.bytes);
  } catch (const Error& error) {
    failure = new_failure(first_user(pending), error, job.ticket);
  }
  if (!block) return false;
  begin(job);
  buffers_.add(job.buffer, *block, std::move(failure));
  buffers_.at(job.buffer.handle).last_use = job.ticket;
  return true;
}

bool Executor::is_common(wire::Handle handle) {
  const Buffer* buffer = buffers_.find(handle);
  return buffer != nullptr && buffer->common;
}

std::string_view Executor::name_of(const Job& job) const {
  const auto kernel = job.opcode == Opcode::kLaunch ? kernels_.find(job.launch.kernel) : kernels_.end();
  return kernel != kernels_.end() ? kernel->second.signature.name : job_name(job);
}

bool Executor::fits_quota(uint64_t bytes) const {
  return buffers_.bytes_in_use() + heap_->offered_bytes.load(std::memory_order_relaxed) + bytes <=
         context_.client_memory_bytes;
}

void Executor::check_quota(uint64_t bytes) const {
  if (fits_quota(bytes)) return;
  const uint64_t offered = heap_->offered_bytes.load(std::memory_order_relaxed);
  fail(Code::kOutOfMemory, "a client may hold ", Bytes{context_.client_memory_bytes},
       offered != 0 ? cat(", and this one has ", Bytes{offered}, " in handles and tokens that have not expired") : "");
}

std::optional<Block> Executor::try_allocate(uint64_t bytes, const char* what, bool adds_to_quota) {
  try {
    check_quota(adds_to_quota ? bytes : 0);
    return heap_->allocate(bytes);
  } catch (const Error& error) {
    if (scratch_.bytes != 0) {  // an earlier job's work area may be what is in the way
      release_scratch();
      return std::nullopt;
    }
    if (context_.exchange.drop_superseded(client_)) return std::nullopt;
    fail(error.code(), "cannot allocate ", Bytes{bytes}, " for ", what, " beside the ", Bytes{buffers_.bytes_in_use()},
         " that this client holds: ", error.what());
  }
}

std::optional<Block> Executor::try_allocate_array(uint64_t bytes) {
  const auto block = fits_quota(bytes) ? buffers_.take_temporary(bytes) : std::nullopt;
  return block ? block : try_allocate(bytes, "an array");
}

// Gives the operands their addresses. Returns the failure of the first that cannot serve.
std::shared_ptr<Failure> Executor::bind(Job& job) {
  for (Operand& operand : job.operands) {
    Buffer& buffer = buffers_.at(operand.handle);
    buffer.last_use = job.ticket;
    if (buffers_.failure_of(buffer) && !(buffer.has_memory() && buffer.is_overwritten_by(operand)))
      return buffer.failure;
    operand.check_within(buffer.has_memory() ? buffer.bytes : 0);
    operand.data = operand.count() != 0 ? buffer.block.data + operand.offset_bytes : nullptr;
  }
  return nullptr;
}

Needs Executor::prepare(const Job& job) const {
  if (job.opcode != Opcode::kLaunch) {
    Needs needs = context_.backend.prepare(job);
    if (needs.resource && can_be_warmed(job.opcode) && context_.notices.first_use && needs.resource->is_news()) {
      context_.notices.first_use(reader_.record_of(job));
    }
    return needs;
  }
  const auto kernel = kernels_.find(job.launch.kernel);
  if (kernel == kernels_.end()) fail(Code::kStaleHandle, job.launch.kernel, " names no kernel of this client");
  if (kernel->second.refusal) throw Error(*kernel->second.refusal);
  check_launch(job, kernel->second.signature);
  return {context_.load_kernel(kernel->second.code)};
}

bool Executor::admit_custom(const Job& job, const LoadedKernel& kernel) {
  const bool reserves = context_.local_memory.check(kernel);
  if (!replay_.may_launch(job, now_) || !pace_.admit(job, now_)) return false;
  if (reserves && std::exchange(local_memory_until_, job.ticket) == 0) context_.local_memory.enter();
  begin(job);
  if (ledger_.last_kernel.load(std::memory_order_relaxed) != job.launch.kernel) {
    ledger_.other_launch = ledger_.last_launch.load();
    ledger_.last_kernel = job.launch.kernel;
  }
  ledger_.last_launch.store(job.ticket, std::memory_order_release);
  return true;
}

bool Executor::launch(Job& job, Lane& lane) {
  // Integers combine to the same in any order.
  job.fold.in_order = context_.optimisations.deterministic && job.opcode == Opcode::kScatter &&
                      (job.fold.function == ops::Function::kCopy || is_inexact(job.fold.loop));
  job.urgent = pace_.is_realtime();
  Needs& needs = needs_ ? *needs_ : needs_.emplace(prepare(job));
  const auto& resource = needs.resource;
  if (resource && !resource->ready()) return false;
  const uint64_t scratch_bytes = needs.scratch_bytes + (resource ? resource->value().scratch_bytes : 0);
  if (!reserve_scratch(scratch_bytes)) return false;

  if (job.opcode == Opcode::kUpload || job.opcode == Opcode::kDownload) {
    job.host = host_.use(job.host_ref, job.operands[0].bytes(), job.ticket);
    if (job.host == nullptr) fail(Code::kInvalidValue, "the host memory named is not in this client's arena");
    const std::span pinned = host_.use_on_device(job.host_ref.segment, job.ticket);
    job.host_on_device = pinned.empty() ? nullptr : pinned.data() + job.host_ref.offset_bytes;
  }
  if (job.opcode == Opcode::kLaunch ? !admit_custom(job, resource->value<LoadedKernel>()) : !pace_.admit(job, now_)) {
    return false;
  }
  begin(job);
  if (scratch_bytes != 0) scratch_last_use_ = job.ticket;
  note_used(job, job.ticket);
  lane.run(job, std::move(needs.resource), scratch_.data);
  count_job(job);
  return true;
}

// The job runs on a thread of its own, and alone: after all of this client's earlier jobs, and before any later one.
bool Executor::call(const Job& job, const Lane& lane) {
  Needs& needs = needs_ ? *needs_ : needs_.emplace();
  if (!call_) {
    if (lane.in_flight() || !reserve_scratch(needs.scratch_bytes)) return false;
    begin(job);
    note_used(job, job.ticket);
    call_ = context_.blocking.start(client_, job, {scratch_.data, scratch_.bytes});
  }
  if (calling()) return false;
  const auto finished = std::move(call_);
  if (finished->error) throw Error(*finished->error);
  needs.scratch_bytes = finished->scratch_wanted_bytes;
  if (needs.scratch_bytes != 0) return false;
  count_job(job);
  return true;
}

bool Executor::trim(const Lane& lane) {
  if (!trimming_) {
    if (lane.retired() != lane.launched()) return false;
    release_scratch();
    trimming_ = context_.slabs.release_spares_of(client_);
  }
  if (!trimming_->ready.load(std::memory_order_acquire)) return false;
  trimming_.reset();
  return true;
}

bool Executor::reserve_scratch(uint64_t bytes) {
  if (bytes <= scratch_.bytes) return true;
  release_scratch();
  scratch_ = try_allocate(bytes, "a work area").value_or(Block{});
  return scratch_.bytes != 0;
}

void Executor::note_used(const Job& job, uint64_t ticket) {
  for (const Operand& operand : job.operands) {
    Buffer& buffer = buffers_.at(operand.handle);
    buffer.last_use = ticket;
    if (wire::writes(operand.access)) buffers_.note_written(buffer, ticket);
    if (buffer.failure) buffers_.set_failure(buffer, nullptr, ticket);  // bind() has seen that it is overwritten
  }
}

void Executor::count_job(const Job& job) {
  count_up(ledger_.jobs_run);
  const bool up = job.opcode == Opcode::kUpload;
  if (!up && job.opcode != Opcode::kDownload) return;
  count_traffic(up ? &Traffic::uploads : &Traffic::downloads);
  count_traffic(up ? &Traffic::bytes_uploaded : &Traffic::bytes_downloaded, job.operands[0].bytes());
}

void Executor::count_traffic(std::atomic<uint64_t> Traffic::* counter, uint64_t amount) {
  count_up(ledger_.traffic.*counter, amount);
  auto& parts = context_.counters.traffic;
  (parts[client_ % parts.size()].*counter).fetch_add(amount, std::memory_order_relaxed);
}

// The supervisor keeps the kernel until its launches have retired, since a new worker would need it for them.
void Executor::drop_kernel(const Job& job) {
  if (kernels_.erase(job.launch.kernel) != 0) dropped_kernels_.emplace_back(job.ticket, job.launch.kernel);
}

void Executor::marked(uint64_t ticket) {
  buffers_.end_stretch(ticket);
  pace_.marked(ticket);
}

void Executor::retire(uint64_t ticket, Time now) {
  ledger_.retired.store(ticket, std::memory_order_release);
  replay_.retire(ticket);
  pace_.retire(ticket, now);
  if (local_memory_until_ != 0 && local_memory_until_ <= ticket) {
    local_memory_until_ = 0;
    context_.local_memory.leave(now);
  }
  buffers_.retire(ticket);
  heap_->retire(ticket);
  for (; !dropped_kernels_.empty() && dropped_kernels_.front().first <= ticket; dropped_kernels_.pop_front()) {
    pace_.forget(dropped_kernels_.front().second);
    context_.notices.kernel_dropped(client_, dropped_kernels_.front().second);
  }
}

void Executor::release_scratch() { heap_->free(std::exchange(scratch_, {}), scratch_last_use_); }

// It is made by the record with `ticket`, if that is not the job.
std::shared_ptr<Failure> Executor::new_failure(const Job& job, const Error& error, uint64_t ticket) {
  return failures_.add({error.code(), cat(name_of(job), ": ", error.what())}, ticket != 0 ? ticket : job.ticket);
}

void Executor::spoil(const Job& job, const std::shared_ptr<Failure>& failure) {
  if (!failure) return;
  begin(job);
  for (const Operand& operand : job.operands) {
    Buffer* buffer = buffers_.find(operand.handle);
    if (buffer == nullptr) continue;
    buffer->last_use = std::max(buffer->last_use, job.ticket);
    if (wire::writes(operand.access)) buffers_.set_failure(*buffer, failure, job.ticket);
  }
  std::byte* place = job.reply ? host_.use(*job.reply, sizeof(wire::Reply), job.ticket) : nullptr;
  if (place == nullptr) return;
  const wire::Reply reply = reply_for(failure->error);
  std::memcpy(place, &reply, sizeof reply);
  failures_.report(*failure, job.ticket);
  if (job.unwatched) failures_.add(failure->error, job.ticket);
}

}  // namespace gp
