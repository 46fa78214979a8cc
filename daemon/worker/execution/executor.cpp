#include "daemon/worker/execution/executor.hpp"

#include <algorithm>

#include "daemon/worker/intake/decode.hpp"

namespace gp {
namespace {

using wire::Opcode;

// A kernel or plan that cannot be loaded for lack of memory is tried again for this long.
constexpr Duration kWaitForMemory = 10s;

// `pending[0]` is an allocation. Returns the first job that uses its buffer and has no reply, or else the allocation
// itself.
const Job& first_user(std::span<const Job> pending) {
  const auto user = std::ranges::find_if(pending, [&](const Job& job) {
    return !job.reply && std::ranges::count(job.operands, pending[0].buffer.handle, &Operand::handle) != 0;
  });
  return user != pending.end() ? *user : pending[0];
}

}  // namespace

Executor::Executor(uint64_t client, const Context& context, Ledger& ledger, HostSegments& host,
                   const RingReader& reader, RecoveryPlan recovery_plan)
    : context_(context),
      reader_(reader),
      client_(client, context, ledger, host),
      reservations_(context, ledger, host.header(), client_.memory, client_.buffers),
      protection_(context, ledger, host, client_.memory, client_.buffers),
      recovery_(reader, ledger, client_.buffers, std::move(recovery_plan), context.loss(), context.suspect_lock),
      time_slicer_(context.fair_scheduler, context.backend.info().speeds),
      kernels_(client_),
      models_(client_),
      sharing_(client_, recovery_.until()),
      fuser_(context.optimisations) {
  time_slicer_.set_priority(ledger.priority);
  protection_.undo();
  client_.memory.recover();
}

void Executor::add_kernel(uint64_t id, ClientKernel kernel) {
  kernels_.add(id, std::move(kernel));
  protection_.set_has_kernels(true);
}

void Executor::add_model(uint64_t id, ClientModel model, bool is_handed_over) {
  models_.add(id, std::move(model), is_handed_over);
  protection_.set_has_kernels(true);
}

size_t Executor::execute(std::span<Job> pending, Lane& lane, Time now) {
  now_ = now;
  lane.set_urgent(time_slicer_.is_realtime());
  if (time_slicer_.is_realtime()) context_.load.note_realtime_job(now);
  is_excused_ = false;
  if (!lane.has_room() || !client_.buffers.has_room() || lane.retired() < retires_first_) return 0;
  if (found_.records == 0) {
    const bool batched = lane.could_batch(pending) && is_ordinary(pending);
    if (batched) lane.take_batch_slot();
    found_ = batched ? Fuser::Finding{pending.size(), nullptr} : fuser_.find(pending);
  }
  if (found_.fused != nullptr) {
    const Outcome outcome = execute_fused(pending.first(found_.records), *found_.fused, lane);
    if (outcome == Outcome::kMustWait) return 0;
    if (outcome == Outcome::kDone) return std::exchange(found_, {}).records;
    found_.fused = nullptr;
  }
  if (!execute_one(pending, lane)) {
    if (needs_ && needs_->resource && !needs_->resource->ready()) prepare_ahead(pending.subspan(1));
    return 0;
  }
  --found_.records;
  return 1;
}

// While one job waits for a compile, the kernels of the jobs behind it are compiled too.
void Executor::prepare_ahead(std::span<Job> later) {
  for (Job& job : later) {
    if (job.ticket <= prepared_until_) continue;
    prepared_until_ = job.ticket;
    if (job.rejected || job.unread || !can_be_warmed(job)) continue;
    set_hints(job);
    try {
      needs_of(job);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the job meets the error again at its turn
    }
  }
}

bool Executor::execute_one(std::span<Job> pending, Lane& lane) {
  const Job& job = pending[0];
  try {
    if (job.rejected) throw Error(*job.rejected);
    if (!dispatch(pending, lane)) return false;
  } catch (...) {
    client_.books.poison(job, new_failure(job, current_error()));
  }
  client_.books.begin(job);
  end_job();
  if (job.reply) protection_.note_wait(job);
  return true;
}

bool Executor::dispatch(std::span<Job> pending, Lane& lane) {
  Job& job = pending[0];
  switch (job.opcode) {
    case Opcode::kOperation:
    case Opcode::kLaunch:
    case Opcode::kRunModel:
    case Opcode::kUpload:
    case Opcode::kDownload:
    case Opcode::kWait:
      if (!job.unread) return run(job, lane);
      client_.books.note_skipped(job);
      break;
    case Opcode::kAllocate: return allocate(pending);
    case Opcode::kFree:
      client_.books.begin(job);
      client_.buffers.remove(client_.buffers.at(job.buffer.handle));
      break;
    case Opcode::kShare:
    case Opcode::kFork:
    case Opcode::kOpen:
    case Opcode::kWithdraw:
      if (sharing_.execute(job, lane)) break;
      is_excused_ = lane.is_idle() && sharing_.waits_for_sender(job);
      return false;
    case Opcode::kDropKernel:
      kernels_.drop(job);
      models_.drop(job);
      protection_.set_has_kernels(!kernels_.empty() || !models_.empty());
      break;
    case Opcode::kTrim: return trim(lane);
    case Opcode::kReleaseSpares:
      client_.books.begin(job);
      client_.memory.release_spares(job.ticket);
      break;
    case Opcode::kPrioritise:
      client_.ledger.priority = job.priority;
      time_slicer_.set_priority(job.priority);
      break;
    case Opcode::kUnknown: break;  // such a record has been rejected
  }
  return true;
}

void Executor::end_job() {
  models_.stop_waiting();
  needs_.reset();
  client_.job_memory.end_job();
  short_of_memory_since_.reset();
  is_protected_ = false;
}

bool Executor::allocate(std::span<Job> pending) {
  const Job& job = pending[0];
  client_.buffers.check_unused(job.buffer.handle);
  std::optional<Block> block = Block{};
  std::shared_ptr<Failure> failure;
  try {
    if (!job.unread && job.buffer.bytes != 0) block = client_.job_memory.take({job.buffer.bytes, "an array"});
  } catch (const Error& error) {
    failure = client_.books.add_failure(name_of(first_user(pending)), error, job.ticket);
  }
  if (!block) return false;
  client_.books.begin(job);
  client_.buffers.add(job.buffer, *block, std::move(failure));
  client_.buffers.at(job.buffer.handle).last_use = job.ticket;
  return true;
}

bool Executor::trim(const Lane& lane) {
  if (!trimming_) {
    if (!lane.is_idle()) return false;
    trimming_ = context_.slabs.release_spares_of(client_.id);
  }
  if (!trimming_->ready.load(std::memory_order_acquire)) return false;
  trimming_.reset();
  return true;
}

bool Executor::run(Job& job, Lane& lane) {
  // A job that was merely lost with the last worker goes on to inherit any input's failure, which may well be the
  // cause.
  if (job.lost && job.lost->code() != Code::kDeviceLost) throw Error(*job.lost);
  if (job.opcode == Opcode::kLaunch && !job.lost && !kernels_.revive_variables(job)) return false;
  if (const auto inherited = client_.job_memory.bind(job)) {
    client_.books.poison(job, inherited);
    return true;
  }
  if (job.opcode == Opcode::kWait) {
    if (job.operands.empty()) client_.books.report_unreported(job);
    return true;
  }
  if (!job.lost || (job.is_custom() && recovery_.is_on_trial(job))) {
    set_hints(job);
    if (!sharing_.copy_outputs_on_write(job, lane)) return false;
    const bool has_run = job.opcode == Opcode::kRunModel ? run_model(job, lane)
                         : job.properties().blocks       ? run_on_library_thread(job, lane)
                                                         : run_on_stream(job, lane);
    if (!has_run) return false;
  }
  if (job.lost) throw Error(*job.lost);
  return true;
}

bool Executor::run_on_stream(Job& job, Lane& lane) {
  if (!prepare(job)) return false;
  if (job.is_transfer()) client_.job_memory.bind_host(job);
  const LoadedKernel* kernel = nullptr;
  if (job.opcode == Opcode::kLaunch) {
    kernel = &needs_->resource->value<LoadedKernel>();  // NOLINT(bugprone-unchecked-optional-access)
    if (!kernels_.adapt_variables(job, *kernel, lane)) return false;
    if (job.launch.only_variables) return true;
  }
  const bool has_waited_for_copies = is_protected_;
  if (!is_protected_) {
    if (!admit(job, kernel, lane)) return false;
    protect(job, lane);
  }
  if (!protection_.have_copies_been_counted(lane)) return false;
  // If the job has waited for its undo copies, its reads were noted in an earlier time slice. Protection would then
  // miss a later job that overwrites what this one reads, so this job gets a time slice to itself.
  if (has_waited_for_copies) retires_first_ = job.ticket;
  launch(job, kernel, lane);
  client_.books.count_job(job);
  return true;
}

void Executor::set_hints(Job& job) const {
  job.urgent = time_slicer_.is_realtime();
  job.deterministic = context_.optimisations.deterministic;
}

Needs Executor::needs_of(const Job& job) const {
  if (job.opcode == Opcode::kLaunch) return {kernels_.prepare(job)};
  Needs needs = context_.backend.prepare_at_once(job.checked());
  if (needs.resource && can_be_warmed(job) && context_.notices.first_use && needs.resource->is_news()) {
    context_.notices.first_use(reader_.record_of(job));
  }
  return needs;
}

// Gets the job's kernel or plan, and its scratch. Throws if they cannot be had. A fused job has `needs_` already, and
// gives up at the first lack of memory, since its records may do with less one by one.
bool Executor::prepare(const Job& job) {
  if (making_room_ && !making_room_->done.load(std::memory_order_acquire)) return false;
  making_room_.reset();
  const bool insists = job.fused_kernel.empty();
  const auto& [resource, scratch_bytes] = needs_ ? *needs_ : needs_.emplace(needs_of(job));
  if (resource && !resource->ready()) return false;
  uint64_t all_scratch_bytes = scratch_bytes;
  try {
    if (resource) all_scratch_bytes += resource->value().scratch_bytes;
  } catch (const Error& error) {
    if (!short_of_memory_since_) short_of_memory_since_ = now_;
    if (!insists || error.code() != Code::kOutOfMemory || now_ > *short_of_memory_since_ + kWaitForMemory) throw;
    needs_.reset();
    making_room_ = context_.reclaimer.release_spares();
    return false;
  }
  return client_.job_memory.take_scratch(all_scratch_bytes, insists);
}

// The part of admission that keeps recovery sound. `work` is the job's estimated time.
bool Executor::is_safe_to_start(Job& job, Duration work, const Lane& lane) {
  job.risky = job.is_custom() || work >= context_.isolation.risky_work();
  job.on_trial = job.risky && recovery_.is_on_trial(job);
  is_excused_ = job.risky && !recovery_.may_launch(job, now_);
  return !is_excused_ && protection_.admit(job, work, lane, now_);
}

// If this returns true, the job must be launched. `kernel` is null unless the job launches a custom kernel.
bool Executor::admit(Job& job, const LoadedKernel* kernel, const Lane& lane, bool takes_turn) {
  const bool reserves_local_memory = kernel != nullptr && context_.local_memory.check(*kernel);
  const Duration work = time_slicer_.estimate(job);
  if (!is_safe_to_start(job, work, lane)) return false;
  if (takes_turn && !time_slicer_.admit(job, work, now_)) {
    protection_.cancel();
    return false;
  }
  if (job.is_custom()) kernels_.begin(job, reserves_local_memory);
  return true;
}

void Executor::protect(const Job& job, Lane& lane) {
  client_.books.begin(job);
  protection_.commit(job, lane);
  is_protected_ = true;
}

void Executor::launch(Job& job, const LoadedKernel* kernel, Lane& lane) {
  if (kernel != nullptr) kernels_.copy_variables_in(job, *kernel, lane);
  if (job.fused_kernel.empty()) client_.books.note_used(job, job.ticket);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  lane.run(job.checked(), std::move(needs_->resource), client_.job_memory.scratch().data());
  if (kernel != nullptr) kernels_.copy_variables_out(job, *kernel, lane);
}

// The job runs alone: after all of this client's earlier jobs, and before any later one.
bool Executor::run_on_library_thread(Job& job, Lane& lane) {
  if (!needs_) needs_ = {nullptr, reservations_.blocking_scratch_bytes(job)};
  if (!call_) {
    if (!lane.is_idle() || !prepare(job)) return false;
    if (!is_protected_) {
      if (!is_safe_to_start(job, time_slicer_.estimate(job), lane)) return false;
      protect(job, lane);
    }
    if (lane.in_flight() || !protection_.have_copies_been_counted(lane)) return false;  // its undo copies are running
    client_.books.note_used(job, job.ticket);
    call_ = context_.library_threads.start(client_.ledger.priority, client_.id, job.checked(),
                                           client_.job_memory.scratch());
  }
  if (calling()) return false;
  const auto finished = std::move(call_);
  if (finished->scratch_wanted_bytes != 0) {
    needs_ = {nullptr, reservations_.blocking_scratch_bytes(job) = finished->scratch_wanted_bytes};
    return false;
  }
  retires_first_ = job.ticket;
  if (finished->error) throw Error(*finished->error);
  client_.books.count_job(job);
  return true;
}

// A captured run goes to the lane like any other job. The rest run alone, as a blocking job does.
bool Executor::run_model(Job& job, Lane& lane) {
  if (!call_) {
    is_excused_ = !models_.prepare(job);
    if (is_excused_) return false;
    const bool replays = models_.has_instance(job);
    if (!replays && (!lane.is_idle() || !models_.has_session(job))) return false;
    // A run that makes plans takes no turn from the fair scheduler. Such a run leaves the device idle, perhaps for
    // seconds, and the loader thread would have to wait for the turn to end.
    if (!admit(job, nullptr, lane, !models_.must_plan())) {
      if (is_excused_) models_.stop_waiting();  // the wait after a fault can be long, and others need the session
      return false;
    }
    protect(job, lane);
    client_.books.note_used(job, job.ticket);
    if (replays) {
      models_.replay(job, lane);
      client_.books.count_job(job);
      return true;
    }
    call_ = models_.start(job);
  }
  if (calling()) return false;
  retires_first_ = job.ticket;
  models_.finish(job, *std::exchange(call_, nullptr));
  client_.books.count_job(job);
  return true;
}

// Gets all that the records need before it begins the first, and then begins them all at once. So they retire together,
// and a new worker finds either all begun or none.
Executor::Outcome Executor::execute_fused(std::span<const Job> records, Job& fused, Lane& lane) {
  Outcome outcome = Outcome::kDeclined;
  try {
    outcome = get_fused_ready(records, fused, lane);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one by one, they may do with less memory, or say why not
  }
  if (outcome == Outcome::kMustWait) return outcome;
  if (outcome == Outcome::kDone) {
    std::optional<Error> error;
    try {
      protect(fused, lane);
      launch(fused, nullptr, lane);
      count_up(client_.ledger.jobs_fused, fused.fused_kernel.jobs);
    } catch (...) {
      error = current_error();
    }
    account_for(records);
    if (records.back().reply) protection_.note_wait(records.back());
    if (error) {
      const auto failure = new_failure(records.back(), *error);
      for (const Job& job : records) client_.books.poison(job, failure);
    }
  }
  end_job();
  return outcome;
}

Executor::Outcome Executor::get_fused_ready(std::span<const Job> records, Job& fused, const Lane& lane) {
  if (!is_ordinary(records) || Protection::overwrites_own_upload(fused)) return Outcome::kDeclined;
  // A fused job could include records from after the trial, and would then wait for ever for that trial to end.
  if (recovery_.is_on_trial(records.front())) return Outcome::kDeclined;
  if (!needs_) {
    fused.check();
    needs_ = context_.backend.prepare_fused_kernel(fused.checked(), last_fused_kernel_);
    if (!needs_) return Outcome::kDeclined;
  }
  if (!client_.job_memory.take_blocks_for(records) || !prepare(fused)) return Outcome::kMustWait;
  if (!client_.job_memory.bind_fused(fused) || protection_.might_wait_for_copies(fused)) return Outcome::kDeclined;
  return admit(fused, nullptr, lane) ? Outcome::kDone : Outcome::kMustWait;
}

// Whether no record is lost, touches a poisoned buffer, or writes a shared one.
bool Executor::is_ordinary(std::span<const Job> records) {
  const auto is_plain = [&](const Operand& operand) {
    Buffer* buffer = client_.buffers.find(operand.handle);  // null if these records allocate it
    return buffer == nullptr ||
           (!client_.buffers.failure_of(*buffer) && !(buffer->hold && wire::writes(operand.access)));
  };
  return std::ranges::all_of(records, [&](const Job& job) {
    return job.unread || (!job.lost && std::ranges::all_of(job.operands, is_plain));
  });
}

// Does the bookkeeping for fused records, whose work the fused kernel does. Only a client that misuses handles can meet
// an error here, and the error poisons only that client's results.
void Executor::account_for(std::span<const Job> records) {
  BufferTable& buffers = client_.buffers;
  const uint64_t ticket = records.back().ticket;
  for (const Job& job : records) {
    try {
      if (job.opcode == Opcode::kAllocate) {
        buffers.check_unused(job.buffer.handle);
        buffers.add(job.buffer, client_.job_memory.block_for(job), nullptr);
        buffers.at(job.buffer.handle).last_use = ticket;
      } else if (job.opcode == Opcode::kFree) {
        buffers.remove(buffers.at(job.buffer.handle));
      } else if (job.unread) {
        client_.books.note_skipped(job);
      } else {
        client_.books.note_used(job, ticket);
        client_.books.count_job(job);
      }
    } catch (const Error& error) {
      client_.books.poison(job, new_failure(job, error));
    }
  }
}

bool Executor::is_shared_writable(wire::Handle handle) {
  const Buffer* buffer = client_.buffers.find(handle);
  return buffer != nullptr && buffer->shared_writable;
}

std::string_view Executor::name_of(const Job& job) const {
  if (const ClientModel* model = models_.find(job)) return model->name;
  const ClientKernel* kernel = kernels_.find(job);
  return kernel != nullptr ? kernel->signature.name : job_name(job);
}

std::shared_ptr<Failure> Executor::new_failure(const Job& job, const Error& error) {
  return client_.books.add_failure(name_of(job), error, job.ticket);
}

void Executor::fenced(uint64_t ticket) {
  client_.memory.fenced(ticket);
  protection_.fenced();
  time_slicer_.fenced(ticket);
}

void Executor::retire(uint64_t ticket, Time now) {
  client_.ledger.retired.store(ticket, std::memory_order_release);
  recovery_.retire(ticket);
  time_slicer_.retire(ticket, now);
  client_.buffers.retire(ticket);
  client_.memory.retire(ticket);
  protection_.retire(ticket);
  for (const std::vector<uint64_t>& dropped : {kernels_.retire(ticket, now), models_.retire(ticket)}) {
    for (const uint64_t id : dropped) {
      time_slicer_.forget(id);
      context_.notices.kernel_dropped(client_.id, id);
    }
  }
}

}  // namespace gp
