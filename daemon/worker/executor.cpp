#include "daemon/worker/executor.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/worker/check.hpp"
#include "daemon/worker/decode.hpp"

namespace gp {
namespace {

using wire::Opcode;

// Past this many, a failure is still reported by its arrays, but not by a wait for everything.
constexpr size_t kMaxUnreported = 64;

// The job for which the first one, an allocation, is made.
const Job& first_user(std::span<const Job> pending) {
  const auto user = std::ranges::find_if(pending, [&](const Job& job) {
    return !job.reply && std::ranges::count(job.operands, pending[0].buffer.handle, &Operand::handle) != 0;
  });
  return user != pending.end() ? *user : pending[0];
}

}  // namespace

Executor::Executor(uint64_t client, const Context& context, Ledger& ledger, HostSegments& host)
    : client_(client),
      context_(context),
      ledger_(ledger),
      host_(host),
      heap_(context.exchange.heap_of(client)),
      buffers_(ledger, heap_, context.exchange) {
  context.exchange.join(client, {host.header().head, ledger.retired});
}

Executor::~Executor() {
  context_.exchange.leave(client_);
  release_scratch();
  heap_->close();
}

bool Executor::execute(std::span<Job> pending, Lane& lane) {
  Job& job = pending[0];
  if (!lane.has_room()) return false;
  try {
    if (job.rejected) throw Error(*job.rejected);
    if (job.opcode == Opcode::kAllocate) return allocate(pending);
    if (job.opcode == Opcode::kFree) {
      if (!free(job, lane)) return false;
    } else if (job.opcode >= Opcode::kShare && job.opcode <= Opcode::kWithdraw) {
      if (!pass(job, lane)) return false;
    } else if (job.opcode == Opcode::kDropKernel) {
      drop_kernel(job);
    } else if (job.opcode == Opcode::kTrim) {
      if (!trim(lane)) return false;
    } else if (job.unread) {
      count_up(ledger_.jobs_skipped);
    } else if (const auto inherited = bind(job)) {
      spoil(job, inherited);
    } else if (job.opcode == Opcode::kFence) {
      if (job.operands.empty()) spoil(job, take_unreported());
    } else if (!thaw_outputs(job, lane) || !(is_blocking(job.opcode) ? call(job, lane) : launch(job, lane))) {
      return false;
    }
  } catch (...) {
    spoil(job, new_failure(job, current_error()));
  }
  needs_.reset();
  begin(job);
  return true;
}

bool Executor::allocate(std::span<Job> pending) {
  const Job& job = pending[0];
  buffers_.check_unused(job.buffer.handle);
  std::optional<Block> block = Block{};
  std::shared_ptr<Failure> failure;
  try {
    if (!job.unread && job.buffer.bytes != 0) block = try_allocate(job.buffer.bytes, "an array");
  } catch (const Error& error) {
    failure = new_failure(first_user(pending), error);
  }
  if (!block) return false;
  begin(job);
  buffers_.add(job.buffer, *block, std::move(failure));
  return true;
}

bool Executor::free(const Job& job, const Lane& lane) {
  Buffer& buffer = buffers_.at(job.buffer.handle);
  // If the worker died now, its successor would need the handle to tell the other holders that a write was lost.
  if (buffer.common && buffer.last_write > lane.retired()) return false;
  begin(job);
  buffers_.remove(buffer);
  return true;
}

bool Executor::is_common(wire::Handle handle) {
  const Buffer* buffer = buffers_.find(handle);
  return buffer != nullptr && buffer->common;
}

void Executor::check_quota(uint64_t bytes) const {
  const uint64_t offered = heap_->offered_bytes.load(std::memory_order_relaxed);
  if (buffers_.bytes_in_use() + offered + bytes <= context_.client_memory_bytes) return;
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

// Gives the operands their addresses. Returns the failure of the first that cannot serve.
std::shared_ptr<Failure> Executor::bind(Job& job) {
  for (Operand& operand : job.operands) {
    Buffer& buffer = buffers_.at(operand.handle);
    if (buffers_.failure_of(buffer) && !(buffer.has_memory() && buffer.is_overwritten_by(operand)))
      return buffer.failure;
    operand.check_within(buffer.has_memory() ? buffer.bytes : 0);
    operand.data = operand.count() != 0 ? buffer.block.data + operand.offset_bytes : nullptr;
  }
  return nullptr;
}

Needs Executor::prepare(const Job& job) const {
  if (job.opcode != Opcode::kLaunch) return context_.backend.prepare(job);
  const auto kernel = kernels_.find(job.launch.kernel);
  if (kernel == kernels_.end()) fail(Code::kStaleHandle, job.launch.kernel, " names no kernel of this client");
  check_launch(job, kernel->second.signature);
  return {context_.load(kernel->second.code)};
}

bool Executor::launch(Job& job, Lane& lane) {
  Needs& needs = needs_ ? *needs_ : needs_.emplace(prepare(job));
  const auto& resource = needs.resource;
  if (resource && !resource->ready()) return false;
  const uint64_t scratch_bytes = needs.scratch_bytes + (resource ? resource->value().scratch_bytes : 0);
  if (!reserve_scratch(scratch_bytes)) return false;

  if (job.opcode == Opcode::kUpload || job.opcode == Opcode::kDownload) {
    job.host = host_.use(job.host_ref, job.operands[0].bytes(), job.ticket);
    if (job.host == nullptr) fail(Code::kInvalidValue, "the host memory named is not in this client's arena");
    const bool up = job.opcode == Opcode::kUpload;
    count_traffic(up ? &Traffic::uploads : &Traffic::downloads);
    count_traffic(up ? &Traffic::bytes_uploaded : &Traffic::bytes_downloaded, job.operands[0].bytes());
  }
  begin(job);
  if (scratch_bytes != 0) scratch_last_use_ = job.ticket;
  note_used(job);
  lane.run(job, std::move(needs.resource), scratch_.data);
  count_up(ledger_.jobs_run);
  return true;
}

// The job runs on a thread of its own, and alone: after all of this client's earlier jobs, and before any later one.
bool Executor::call(const Job& job, const Lane& lane) {
  Needs& needs = needs_ ? *needs_ : needs_.emplace();
  if (!call_) {
    if (lane.in_flight() || !reserve_scratch(needs.scratch_bytes)) return false;
    begin(job);
    note_used(job);
    call_ = context_.blocking.start(job, {scratch_.data, scratch_.bytes});
  }
  if (calling()) return false;
  const auto finished = std::move(call_);
  if (finished->error) throw Error(*finished->error);
  needs.scratch_bytes = finished->scratch_wanted_bytes;
  if (needs.scratch_bytes != 0) return false;
  count_up(ledger_.jobs_run);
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

void Executor::note_used(const Job& job) {
  for (const Operand& operand : job.operands) {
    Buffer& buffer = buffers_.at(operand.handle);
    buffer.last_use = job.ticket;
    if (wire::writes(operand.access)) buffer.last_write = job.ticket;
    if (buffer.failure) buffers_.set_failure(buffer, nullptr, job.ticket);  // bind() has seen that it is overwritten
  }
}

void Executor::count_traffic(std::atomic<uint64_t> Traffic::* counter, uint64_t amount) {
  count_up(ledger_.traffic.*counter, amount);
  (context_.traffic.*counter).fetch_add(amount, std::memory_order_relaxed);
}

// The supervisor keeps the kernel until its launches have retired, since a new worker would need it for them.
void Executor::drop_kernel(const Job& job) {
  if (kernels_.erase(job.launch.kernel) != 0) dropped_kernels_.emplace_back(job.ticket, job.launch.kernel);
}

void Executor::retire(uint64_t ticket) {
  if (last_offer_ > ledger_.retired.load(std::memory_order_relaxed)) context_.exchange.settle(client_, ticket);
  ledger_.retired.store(ticket, std::memory_order_release);
  buffers_.retire(ticket);
  heap_->retire(ticket);
  for (; !dropped_kernels_.empty() && dropped_kernels_.front().first <= ticket; dropped_kernels_.pop_front()) {
    context_.notices.kernel_dropped(client_, dropped_kernels_.front().second);
  }
}

void Executor::release_scratch() { heap_->free(std::exchange(scratch_, {}), scratch_last_use_); }

void Executor::lose(Job& job) {
  // A kernel that was unfinished when the device faulted is the likeliest cause of every loss after it.
  const bool suspect = context_.predecessor_faulted && job.opcode == Opcode::kLaunch;
  const auto loss = [&] {
    if (suspect || !loss_) {
      loss_ = new_failure(job, context_.loss(suspect ? Code::kKernelFault : Code::kDeviceLost));
    }
    return loss_;
  };
  // An unfinished offer is the Exchange's to fail.
  constexpr std::array kHarmless{Opcode::kTrim, Opcode::kFork, Opcode::kWithdraw};
  if (std::ranges::count(kHarmless, job.opcode) != 0) return;
  if (job.opcode == Opcode::kAllocate || job.opcode == Opcode::kOpen) {
    if (job.rejected || buffers_.has_seen(job.buffer.handle)) return;
    buffers_.check_unused(job.buffer.handle);
    buffers_.add(job.buffer, {}, loss());
  } else if (job.opcode == Opcode::kFree) {
    if (Buffer* buffer = buffers_.find(job.buffer.handle)) buffers_.remove(*buffer);
  } else if (job.opcode == Opcode::kDropKernel) {
    drop_kernel(job);
  } else if (job.opcode == Opcode::kShare) {
    Buffer* buffer = job.rejected ? nullptr : buffers_.find(job.operands[0].handle);
    if (buffer != nullptr && buffers_.was_thawed_by(*buffer, job.ticket))
      buffers_.set_failure(*buffer, loss(), job.ticket);
  } else if (job.opcode != Opcode::kFence) {
    spoil(job, loss());
  } else if (job.operands.empty()) {
    spoil(job, take_unreported());
  } else {
    Buffer* buffer = buffers_.find(job.operands[0].handle);
    spoil(job, buffer != nullptr ? buffers_.failure_of(*buffer) : loss());
  }
}

std::shared_ptr<Failure> Executor::new_failure(const Job& job, const Error& error) {
  const auto kernel = job.opcode == Opcode::kLaunch ? kernels_.find(job.launch.kernel) : kernels_.end();
  const std::string_view name = kernel != kernels_.end() ? kernel->second.signature.name : job_name(job);
  return add_unreported({error.code(), cat(name, ": ", error.what())});
}

std::shared_ptr<Failure> Executor::add_unreported(const Error& error) {
  auto failure = std::make_shared<Failure>(Failure{error});
  std::erase_if(unreported_, [](const auto& earlier) { return earlier->reported; });
  if (unreported_.size() < kMaxUnreported) unreported_.push_back(failure);
  return failure;
}

// The oldest, which stands for them all.
std::shared_ptr<Failure> Executor::take_unreported() {
  const auto oldest = std::ranges::find(unreported_, false, &Failure::reported);
  auto failure = oldest != unreported_.end() ? *oldest : nullptr;
  unreported_.clear();
  return failure;
}

void Executor::spoil(const Job& job, const std::shared_ptr<Failure>& failure) {
  if (!failure) return;
  begin(job);
  for (const Operand& operand : job.operands) {
    Buffer* buffer = wire::writes(operand.access) ? buffers_.find(operand.handle) : nullptr;
    if (buffer != nullptr) buffers_.set_failure(*buffer, failure, job.ticket);
  }
  std::byte* place = job.reply ? host_.use(*job.reply, sizeof(wire::Reply), job.ticket) : nullptr;
  if (place == nullptr) return;
  wire::Reply reply{static_cast<uint32_t>(failure->error.code()), 0, {}};
  reply.message_bytes = std::string_view(failure->error.what()).copy(reply.message.data(), reply.message.size());
  std::memcpy(place, &reply, sizeof reply);
  failure->reported = true;
  if (job.unwatched) add_unreported(failure->error);
}

}  // namespace gp
