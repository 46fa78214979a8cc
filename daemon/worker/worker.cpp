#include "daemon/worker/worker.hpp"

#include <algorithm>
#include <cstdlib>

#include "daemon/worker/watch_thread.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr ResourceCache::Limits kPlanLimits{256, 512 * kMiB};
constexpr ResourceCache::Limits kKernelLimits{1024, 256 * kMiB};
constexpr ResourceCache::Limits kGraphLimits{512, 64 * kMiB};
// A built-in job counts as risky, and might reach the deadline, if its estimated time is at least 1/kRiskDivisor of
// that deadline.
constexpr int kRiskDivisor = 50;
// Longer than the watchdog takes to see a slow job.
constexpr Duration kWaitForNoLongJob = 2s;

// How many active clients may spin. Spinning clients soon yield, so 1.5 of them per spare core still do better than if
// they slept.
int64_t spare_cores(const Backend& backend) {
  return std::max<int64_t>(int64_t{os::usable_cores()} - backend.info().dispatch_threads, 1) * 3 / 2;
}

Optimisations optimisations_of(const pb::Start& start) {
  return {start.disabled_optimisations(), start.deterministic(), start.eager()};
}

ops::Signature signature_of(const std::string& name, const pb::KernelInfo& info) {
  ops::Signature signature{printable(name), ops::unpack_parameters(info.parameters()), info.max_block_threads(),
                           info.max_shared_bytes()};
  for (const auto& each : info.variables())
    signature.variables.push_back({each.name(), each.bytes(), each.buffer_bytes()});
  return signature;
}

RecoveryPlan recovery_plan_of(const pb::RecoveryPlan& message) {
  RecoveryPlan recovery_plan{.verdicts = {},
                             .trial_until = message.trial_until(),
                             .head_start = std::chrono::microseconds(message.head_start_us()),
                             .launches_from = Time(Duration(message.launches_from()))};
  for (const pb::Jobs& jobs : message.verdicts()) {
    recovery_plan.verdicts.push_back(
        {jobs.first_ticket(), jobs.last_ticket(), jobs.kernel() != 0, to_error(jobs.failure())});
  }
  return recovery_plan;
}

pb::KernelInfo describe_kernel(const pb::KernelImage& image, const LoadedKernel& loaded) {
  const auto parameters = image.typed() ? ops::unpack_parameters(image.parameters())
                                        : loaded.parameters.value_or(std::vector<ops::Parameter>{});
  // The driver copies as many bytes as the image says, whatever the source seemed to declare.
  if (loaded.parameters &&
      !std::ranges::equal(parameters, *loaded.parameters, {}, &ops::Parameter::bytes, &ops::Parameter::bytes)) {
    fail(Code::kCompileError, "the compiled kernel's parameters differ from those that its source declares");
  }
  size_t bytes = 0;
  for (const ops::Parameter& parameter : parameters) bytes += parameter.bytes;
  if (parameters.size() > ops::kMaxKernelParameters || bytes > ops::kMaxKernelArgumentBytes) {
    fail(Code::kUnsupported, "a kernel may have ", ops::kMaxKernelParameters, " parameters of ",
         ops::kMaxKernelArgumentBytes, " bytes in all, but this one has ", parameters.size(), " of ", bytes);
  }
  pb::KernelInfo info;
  info.set_id(image.id());
  info.set_parameters(ops::pack_parameters(parameters));
  info.set_max_block_threads(loaded.max_block_threads);
  info.set_max_shared_bytes(loaded.max_shared_bytes);
  info.set_registers(loaded.registers);
  info.set_static_shared_bytes(loaded.static_shared_bytes);
  info.set_constant_bytes(loaded.constant_bytes);
  info.set_local_bytes(loaded.local_bytes);
  for (const Variable& variable : loaded.variables ? loaded.variables->all : std::span<const Variable>()) {
    pb::KernelInfo::Variable& added = *info.add_variables();
    added.set_name(variable.name);
    added.set_bytes(variable.bytes);
    added.set_buffer_bytes(variable.buffer_bytes());
  }
  return info;
}

}  // namespace

Worker::Worker(SupervisorLink& link, const pb::Start& start, Files files)
    : link_(link),
      counters_(files.counters),
      offers_(files.offers),
      plans_(loader_thread_, kPlanLimits, counters_.as<WorkerCounters>().fft_plans),
      kernels_(loader_thread_, kKernelLimits, counters_.as<WorkerCounters>().kernels),
      graphs_(loader_thread_, kGraphLimits, counters_.as<WorkerCounters>().graphs),
      general_kernels_(loader_thread_, {SIZE_MAX, UINT64_MAX}, counters_.as<WorkerCounters>().general_kernels),
      backend_(create_backend(start.device(), backend_services(start))),
      slabs_(*backend_, slab_keeper(start.keeps_slabs()), 0),
      canary_(*backend_, slab_keeper(start.keeps_slabs())),
      spill_file_(*backend_, std::move(files.spill), counters_.as<WorkerCounters>().bytes_spilled),
      exchange_(slabs_, spill_file_, offers_, std::move(files.fork_locks), counters_.as<WorkerCounters>()),
      reclaimer_(*backend_, slabs_, exchange_, spill_file_,
                 [this](const std::shared_ptr<void>& until_done) {
                   for (const auto& dispatcher : dispatchers_) dispatcher->revoke_spares(until_done);
                   models_.release_unused(until_done);
                 }),
      watchdog_({}, backend_->info().speeds.width == 1 ? backend_->info().speeds.blocks_to_fill : UINT64_MAX),
      library_threads_(*backend_, watchdog_, [this] { reclaimer_.release_spares_and_wait(); }),
      load_(spare_cores(*backend_)),
      fair_scheduler_(backend_->info().speeds.width),
      local_memory_(backend_->info(), 0),
      warm_up_list_(*backend_, load_, start.warm_up_list()),
      context_{*backend_,
               slabs_,
               exchange_,
               reclaimer_,
               counters_.as<WorkerCounters>(),
               library_threads_,
               kernels_,
               loader_thread_,
               load_,
               fair_scheduler_,
               isolation_,
               watchdog_,
               suspect_lock_,
               local_memory_,
               notices(),
               start.ring_bytes(),
               0,
               start.pin(),
               optimisations_of(start),
               start.predecessor_end()},
      models_({*backend_, slabs_, reclaimer_, watchdog_, context_.counters, context_.client_memory_bytes,
               context_.optimisations}) {
  for (TaskThread* thread : {&loader_thread_, &requests_}) thread->post([this] { backend_->enter_thread(); });
  for (unsigned i = 0; i < backend_->info().dispatch_threads; ++i) {
    dispatchers_.push_back(std::make_unique<Dispatcher>(context_));
  }
  // Before the loader thread's calls, long work is left to drain. Short work goes on meanwhile, which it could not do
  // if the waiting happened inside the driver.
  if (backend_->info().loader_thread_stalls)
    loader_thread_.enclose([this] { fair_scheduler_.close(); }, [this] { fair_scheduler_.open(); });
  counters_.as<WorkerCounters>().heartbeat = Clock::now();
  std::thread([this] { watch(link_, context_, models_); }).detach();
}

Backend::Services Worker::backend_services(const pb::Start& start) {
  using Services = Backend::Services;
  const auto compile = [this](std::string source, Services::Need need, Services::Compiled done) {
    pb::Link message;
    message.mutable_compile()->set_builtin(true);
    message.mutable_compile()->set_urgent(need == Services::Need::kNow);
    message.mutable_compile()->mutable_source()->set_code(std::move(source));
    link_.ask(std::move(message), [this, need, done = std::move(done)](const pb::Answer& answer) {
      const auto deliver = [done, answer] {
        done(answer.image().image(), answer.has_failure() ? std::optional(to_error(answer.failure())) : std::nullopt);
      };
      if (need == Services::Need::kNow) return deliver();
      deferring_thread_.post([this, deliver, since = Clock::now()] {
        wait_to_load(since);
        deliver();
      });
    });
  };
  return {loader_thread_,
          plans_,
          kernels_,
          graphs_,
          general_kernels_,
          compile,
          [this](const ops::FftProblem& problem, std::function<void()> then) { precompile(problem, std::move(then)); },
          [this] { return load_.has_long_job(); },
          [this] { return load_.has_several_clients(); },
          [this] { return load_.is_crowded(); },
          optimisations_of(start),
          !start.keeps_slabs(),
          !start.avoids_stream_memory_ops()};
}

// Loading a kernel waits for the running jobs, and holds up every client meanwhile. So this returns once no long job is
// running. A busy device may always have one. So after kWaitForNoLongJob, this waits only for the slow jobs, which have
// run for a second or so.
void Worker::wait_to_load(Time since) {
  while (load_.has_long_job() && (Clock::now() - since < kWaitForNoLongJob || watchdog_.sees_a_slow_job())) {
    std::this_thread::sleep_for(5ms);
  }
}

void Worker::precompile(const ops::FftProblem& problem, std::function<void()> then) {
  if (!load_.has_realtime_client(Clock::now())) return then();
  pb::Link message;
  pb::Precompile& request = *message.mutable_precompile();
  request.set_type(static_cast<uint32_t>(problem.type));
  request.set_is_double(problem.is_double);
  request.set_interleaved(problem.interleaved);
  request.set_batch(problem.batch);
  request.mutable_lengths()->Add(problem.lengths.begin(), problem.lengths.end());
  link_.ask(std::move(message), [then = std::move(then)](const pb::Answer& /*answer*/) { then(); });
}

SlabPool::Keeper Worker::slab_keeper(bool keeps_slabs) {
  return {[this, keeps_slabs](os::Descriptor descriptor, uint64_t bytes) {
            if (keeps_slabs) descriptor.close();
            pb::Link message;
            message.mutable_hold_slab()->set_bytes(bytes);
            message.mutable_hold_slab()->set_is_kept(!descriptor);
            return link_.ask_and_wait(std::move(message), {os::share(std::move(descriptor))}).slab();
          },
          [this](uint64_t id) {
            pb::Link message;
            message.set_drop_slab(id);
            link_.ask_and_wait(std::move(message));
          }};
}

Context::Notices Worker::notices() {
  const auto tell = [this](uint64_t client, const auto& fill) {
    pb::Link message;
    message.set_client(client);
    fill(message);
    link_.tell(message);
  };
  return {[tell](uint64_t client, uint32_t index) { tell(client, [&](pb::Link& m) { m.set_drop_segment(index); }); },
          [tell](uint64_t client, uint64_t id) { tell(client, [&](pb::Link& m) { m.set_drop_kernel(id); }); },
          [tell](uint64_t client, const Error& why) {
            tell(client, [&](pb::Link& m) { set_failure(*m.mutable_evict(), why); });
          },
          [this](std::string record) { warm_up_list_.note(std::move(record)); }};
}

pb::Device Worker::describe() const {
  const Backend::Info& info = backend_->info();
  pb::Device device;
  device.set_name(info.name);
  device.set_architecture(info.architecture);
  device.set_memory_bytes(info.memory_bytes);
  device.mutable_uuids()->Add(info.uuids.begin(), info.uuids.end());
  device.set_spared_bytes(info.spared_bytes);
  device.set_resets_purge_memory(info.resets_purge_memory);
  device.set_spin_us(info.client_spin / 1us);
  const ModelDevice& models = backend_->model_device();
  device.mutable_models()->set_captures(models.captures());
  device.mutable_models()->set_fuses_layers(models.fuses_layers() && context_.optimisations.has(Optimisation::kFusion));
  device.mutable_models()->set_has_tf32(models.has_tf32());
  for (const auto& [name, value] : backend_->attributes()) (*device.mutable_attributes())[name] = value;
  for (const auto& [name, value] : backend_->features()) (*device.mutable_features())[name] = value;
  return device;
}

void Worker::serve() {
  for (;;) post(link_.receive());
}

void Worker::answer(uint64_t id, const pb::Answer& answer) {
  watchdog_.end_request(id);
  link_.answer(id, answer);
}

void Worker::post(Incoming incoming) {
  if (const pb::Link& message = incoming.message;
      message.has_attach() || message.has_add_segment() || message.has_add_kernel()) {
    watchdog_.begin_request(message.id(), message.client());
  }
  requests_.post([this, request = std::make_shared<Incoming>(std::move(incoming))] {
    try {
      handle(*request);
    } catch (...) {
      answer(request->message.id(), failed_answer(current_error()));
    }
  });
}

void Worker::handle(Incoming& incoming) {
  const pb::Link& message = incoming.message;
  switch (message.body_case()) {
    case pb::Link::kLimits: set_limits(message.limits()); break;
    case pb::Link::kTimeline: return answer(message.id(), read_timeline(message.timeline()));
    case pb::Link::kAdoptSlab: adopt_slab(message.adopt_slab(), incoming.frame.take(0)); break;
    case pb::Link::kAdoptOffers: exchange_.adopt_offers(); break;
    case pb::Link::kAttach: attach(incoming); break;
    case pb::Link::kRecovered: finish_recovery(); break;
    case pb::Link::kAddSegment: add_segment(incoming); return;  // these four answer later
    case pb::Link::kAddKernel: add_kernel(message); return;
    case pb::Link::kAddModel: add_model(incoming); return;
    case pb::Link::kDetach: detach(message); return;
    case pb::Link::kDrain: drain(); break;
    default: fail(Code::kInternal, "the worker got a message meant for the supervisor");
  }
  answer(message.id(), {});
}

void Worker::set_limits(const pb::Limits& limits) {
  slabs_.set_limit(limits.device_memory_bytes());
  context_.client_memory_bytes = limits.client_memory_bytes();
  local_memory_.set_budget(limits.local_memory_bytes());
  exchange_.set_limits(1us * static_cast<int64_t>(limits.handle_timeout_us()), limits.client_handles());
  spill_file_.set_limit(limits.spill_bytes());
  const Duration deadline = 1us * static_cast<int64_t>(limits.job_timeout_us());
  watchdog_.set_limits({deadline, limits.job_timeout_is_absolute()});
  isolation_.set_risky_work(deadline != Duration{} ? deadline / kRiskDivisor : Duration::max());
}

pb::Answer Worker::read_timeline(const pb::AskTimeline& request) const {
  auto [time_slices, last, dropped] =
      context_.timeline.read(request.has_after() ? std::optional(request.after()) : std::nullopt, Clock::now());
  pb::Answer answer;
  pb::TimelinePage& page = *answer.mutable_timeline();
  page.set_last(last);
  page.set_dropped(dropped);
  for (Timeline::TimeSlice& time_slice : time_slices) {
    pb::TimelinePage::TimeSlice& out = *page.add_time_slices();
    out.set_client(time_slice.client);
    out.set_names(std::move(time_slice.names));
    out.set_jobs(time_slice.jobs);
    out.set_arrived(time_slice.arrived.time_since_epoch().count());
    out.set_launched(time_slice.launched.time_since_epoch().count());
    out.set_ended(time_slice.ended.time_since_epoch().count());
  }
  return answer;
}

void Worker::adopt_slab(const pb::Slab& slab, const os::Descriptor& descriptor) {
  if (!canary_.takes(descriptor, slab.bytes())) slabs_.adopt(slab.id(), slab.bytes(), descriptor);
}

void Worker::attach(Incoming& incoming) {
  const pb::Attach& request = incoming.message.attach();
  Client::Parts parts{incoming.message.client(),
                      incoming.frame.take(0),
                      os::Mapping(incoming.frame.take(1)),
                      {},
                      {},
                      recovery_plan_of(request.recovery_plan())};
  size_t next = 2;
  for (const uint32_t index : request.segments()) {
    parts.segments[index] = HostSegment::open(incoming.frame.take(next++), context_);
  }
  parts.alarm = os::Alarm::take(incoming.frame, next);
  for (const pb::KernelImage& image : request.kernels()) {
    parts.kernels[image.id()] = {intern(image, incoming.message.client()), signature_of(image.name(), image.info()),
                                 image.has_refusal() ? std::optional(to_error(image.refusal())) : std::nullopt};
  }
  Dispatcher& dispatcher = **std::ranges::min_element(dispatchers_, {}, &Dispatcher::client_count);
  auto client = std::make_shared<Client>(std::move(parts), context_, dispatcher.streams());
  if (request.departed()) client->depart();
  dispatcher.attach(std::move(client));
  dispatcher_by_client_[incoming.message.client()] = &dispatcher;
}

// No job runs before this, since a client's heap may have blocks in it that only a later client's ledger names.
void Worker::finish_recovery() {
  exchange_.finish_recovery();
  slabs_.finish_recovery();
  canary_.finish_recovery();
  for (const auto& dispatcher : dispatchers_) dispatcher->start();
  if (context_.predecessor_end.empty()) warm_up_list_.warm();
}

void Worker::add_segment(Incoming& incoming) {
  const pb::Link& message = incoming.message;
  Dispatcher& dispatcher = dispatcher_of(message.client());
  dispatcher.with_client(message.client(),
                         [this, id = message.id(), index = message.add_segment(),
                          segment = HostSegment::open(incoming.frame.take(0), context_)](Client* client) {
                           if (client != nullptr) client->add_segment(index, segment);
                           answer(id, {});
                         });
}

void Worker::add_kernel(const pb::Link& message) {
  Dispatcher& dispatcher = dispatcher_of(message.client());
  const auto code = intern(message.add_kernel(), message.client());
  // The loader thread works in order, so the load is over when this runs.
  loader_thread_.post([this, &dispatcher, message, code, loading = context_.load_kernel(code)] {
    try {
      if (!loading->ready()) {  // another thread found it missing first, and has yet to queue the load
        post({message, {}});
        return;
      }
      pb::Answer answer;
      *answer.mutable_kernel() = describe_kernel(message.add_kernel(), loading->value<LoadedKernel>());
      const ClientKernel kernel{code, signature_of(message.add_kernel().name(), answer.kernel())};
      dispatcher.with_client(message.client(), [this, id = message.id(), answer, kernel](Client* client) {
        if (client != nullptr) client->add_kernel(answer.kernel().id(), kernel);
        this->answer(id, answer);
      });
    } catch (...) {
      answer(message.id(), failed_answer(current_error()));
    }
  });
}

void Worker::add_model(Incoming& incoming) {
  const pb::Link& message = incoming.message;
  const pb::AddModel& request = message.add_model();
  Dispatcher& dispatcher = dispatcher_of(message.client());
  const ClientModel model{request.name(), models_.find_or_add(request.image(), incoming.frame.take(0))};
  const auto give = [this, id = message.id(), number = request.id(), model,
                     is_handed_over = request.is_handed_over()](Client* client) {
    try {
      if (client != nullptr) client->add_model(number, model, is_handed_over);
      pb::Answer described;
      if (!is_handed_over) *described.mutable_model() = model.model->info();
      answer(id, described);
    } catch (...) {
      answer(id, failed_answer(current_error()));
    }
  };
  if (request.is_handed_over()) return dispatcher.with_client(message.client(), give);
  model.model->load([this, &dispatcher, id = message.id(), client = message.client(), give](const auto& error) {
    error ? answer(id, failed_answer(*error)) : dispatcher.with_client(client, give);
  });
}

void Worker::detach(const pb::Link& message) {
  const auto gone = [this, id = message.id()] { answer(id, {}); };
  const auto served = dispatcher_by_client_.extract(message.client());
  if (!served) return gone();
  served.mapped()->detach(message.client(), gone);
}

void Worker::drain() {
  const auto remaining = std::make_shared<std::atomic<size_t>>(dispatchers_.size());
  for (const auto& dispatcher : dispatchers_) {
    dispatcher->drain([this, remaining] {
      if (--*remaining == 0) loader_thread_.post([] { os::exit_now(EXIT_SUCCESS); });
    });
  }
}

Dispatcher& Worker::dispatcher_of(uint64_t client) {
  const auto found = dispatcher_by_client_.find(client);
  if (found == dispatcher_by_client_.end()) fail(Code::kDaemonUnavailable, "the client is no longer attached");
  return *found->second;
}

std::shared_ptr<const KernelCode> Worker::intern(const pb::KernelImage& image, uint64_t client) {
  const bool is_owned = image.variables_size() != 0;
  const std::array<uint64_t, 3> key{std::hash<std::string>{}(image.image()), is_owned ? client : 0,
                                    is_owned ? image.module() : 0};
  KernelCode fresh{++last_serial_, image.image(), image.entry(), is_owned ? last_serial_ : 0};
  for (auto [entry, last] = codes_.equal_range(key); entry != last; ++entry) {
    auto code = entry->second.lock();
    if (!code || code->image != image.image()) continue;
    if (code->entry == image.entry()) return code;
    fresh.instance = code->instance;
  }
  for (const auto& each : image.variables())
    fresh.variables.push_back({each.name(), each.is_constant(), each.offset(), each.bytes()});
  std::erase_if(codes_, [](const auto& entry) { return entry.second.expired(); });
  auto code = std::make_shared<const KernelCode>(std::move(fresh));
  codes_.emplace(key, code);
  return code;
}

}  // namespace gp
