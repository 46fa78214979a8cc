#include "daemon/worker/worker.hpp"

#include <algorithm>
#include <cstdlib>

#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr ResourceCache::Limits kPlanLimits{256, 512 * kMiB};
constexpr ResourceCache::Limits kKernelLimits{1024, 256 * kMiB};
constexpr ResourceCache::Limits kGraphLimits{256, 32 * kMiB};

// Spinning clients soon yield, so half as many again as there are cores still do better than if they slept.
int64_t spare_cores(const Backend& backend) {
  return std::max<int64_t>(int64_t{os::usable_cores()} - backend.info().dispatch_threads, 1) * 3 / 2;
}

Optimisations optimisations_of(const pb::Start& start) {
  return {start.disabled_optimisations(), start.deterministic(), start.eager()};
}

ops::Signature signature_of(const std::string& name, const pb::KernelInfo& info) {
  return {printable(name), ops::unpack_parameters(info.parameters()), info.max_block_threads(),
          info.max_shared_bytes()};
}

Rulings rulings_of(const pb::Rulings& message) {
  Rulings rulings{{}, message.trial_until(), Time(Duration(message.launches_from()))};
  for (const pb::Jobs& jobs : message.verdicts()) {
    rulings.verdicts.push_back({jobs.first_ticket(), jobs.last_ticket(), jobs.kernel() != 0, to_error(jobs.failure())});
  }
  return rulings;
}

pb::KernelInfo describe_kernel(const pb::KernelImage& image, const LoadedKernel& loaded) {
  const auto parameters = image.typed() ? ops::unpack_parameters(image.parameters())
                                        : loaded.parameters.value_or(std::vector<ops::Parameter>{});
  // The driver copies as many bytes as the image says, whatever the source seemed to.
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
  return info;
}

}  // namespace

Worker::Worker(SupervisorLink& link, const pb::Start& start, const os::Descriptor& counters,
               const os::Descriptor& offers)
    : link_(link),
      counters_(counters),
      offers_(offers),
      plans_(gate_, kPlanLimits, counters_.as<WorkerCounters>().fft_plans),
      kernels_(gate_, kKernelLimits, counters_.as<WorkerCounters>().kernels),
      graphs_(gate_, kGraphLimits, counters_.as<WorkerCounters>().graphs),
      backend_(create_backend(start.device(), backend_services(start))),
      slabs_(*backend_, slab_keeper(start.keeps_slabs()), 0),
      exchange_(slabs_, offers_, counters_.as<WorkerCounters>(), {}, 0),
      watchdog_({}),
      blocking_(*backend_, watchdog_),
      load_(spare_cores(*backend_)),
      turnstile_(backend_->info().speeds.width),
      local_memory_(backend_->info(), 0),
      repertoire_(*backend_, load_, start.repertoire()),
      context_{*backend_,
               slabs_,
               exchange_,
               counters_.as<WorkerCounters>(),
               blocking_,
               kernels_,
               gate_,
               load_,
               turnstile_,
               watchdog_,
               dock_,
               local_memory_,
               notices(),
               start.ring_bytes(),
               0,
               start.pin(),
               optimisations_of(start),
               start.predecessor_end()} {
  for (TaskThread* thread : {&gate_, &requests_}) thread->post([this] { backend_->enter_thread(); });
  for (unsigned i = 0; i < backend_->info().dispatch_threads; ++i) {
    dispatchers_.push_back(std::make_unique<Dispatcher>(context_));
  }
  // Long work drains first. Meanwhile short work goes on, as it could not while the driver waited.
  if (backend_->info().gate_stalls) gate_.enclose([this] { turnstile_.close(); }, [this] { turnstile_.open(); });
  counters_.as<WorkerCounters>().heartbeat = Clock::now();
  std::thread([this] { watch_deadlines(); }).detach();
}

Backend::Services Worker::backend_services(const pb::Start& start) {
  using Services = Backend::Services;
  const auto compile = [this](std::string source, Services::Need need, Services::Compiled done) {
    pb::Link message;
    message.mutable_compile()->set_builtin(true);
    message.mutable_compile()->set_urgent(need == Services::Need::kNow);
    message.mutable_compile()->mutable_source()->set_code(std::move(source));
    link_.ask(std::move(message), [done = std::move(done)](const pb::Answer& answer) {
      done(answer.image().image(), answer.has_failure() ? std::optional(to_error(answer.failure())) : std::nullopt);
    });
  };
  return {plans_,
          kernels_,
          graphs_,
          compile,
          [this](const FftProblem& problem, std::function<void()> then) { rehearse(problem, std::move(then)); },
          [this] { return load_.has_long_job(); },
          [this] { return load_.has_several_clients(); },
          [this] { return load_.is_crowded(); },
          optimisations_of(start),
          !start.predecessor_end().empty(),
          !start.keeps_slabs()};
}

void Worker::rehearse(const FftProblem& problem, std::function<void()> then) {
  if (!load_.has_realtime_client(Clock::now())) return then();
  pb::Link message;
  pb::Rehearse& request = *message.mutable_rehearse();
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
          [this](std::string record) { repertoire_.note(std::move(record)); }};
}

pb::Device Worker::describe() const {
  const Backend::Info& info = backend_->info();
  pb::Device device;
  device.set_name(info.name);
  device.set_architecture(info.architecture);
  device.set_memory_bytes(info.memory_bytes);
  device.mutable_uuids()->Add(info.uuids.begin(), info.uuids.end());
  device.set_watchdog_us(info.watchdog / 1us);
  device.set_spin_us(info.client_spin / 1us);
  return device;
}

void Worker::serve() {
  for (;;) post(link_.receive());
}

void Worker::post(Incoming incoming) {
  requests_.post([this, request = std::make_shared<Incoming>(std::move(incoming))] {
    try {
      handle(*request);
    } catch (...) {
      link_.answer(request->message.id(), failed_answer(current_error()));
    }
  });
}

void Worker::handle(Incoming& incoming) {
  const pb::Link& message = incoming.message;
  switch (message.body_case()) {
    case pb::Link::kLimits: set_limits(message.limits()); break;
    case pb::Link::kTimeline: return link_.answer(message.id(), read_timeline(message.timeline()));
    case pb::Link::kAdoptSlab:
      slabs_.adopt(message.adopt_slab().id(), message.adopt_slab().bytes(), incoming.frame.take(0));
      break;
    case pb::Link::kAdoptOffers: exchange_.adopt_offers(); break;
    case pb::Link::kAttach: attach(incoming); break;
    case pb::Link::kRecovered: finish_recovery(); break;
    case pb::Link::kAddSegment: add_segment(incoming); return;  // these three answer later
    case pb::Link::kAddKernel: add_kernel(message); return;
    case pb::Link::kDetach: detach(message); return;
    case pb::Link::kDrain: drain(); break;
    default: fail(Code::kInternal, "the worker got a message meant for the supervisor");
  }
  link_.answer(message.id(), {});
}

void Worker::set_limits(const pb::Limits& limits) {
  slabs_.set_limit(limits.device_memory_bytes());
  context_.client_memory_bytes = limits.client_memory_bytes();
  local_memory_.set_budget(limits.local_memory_bytes());
  exchange_.set_limits(1us * static_cast<int64_t>(limits.handle_timeout_us()), limits.client_handles());
  watchdog_.set_deadlines(1us * static_cast<int64_t>(limits.job_timeout_us()),
                          1us * static_cast<int64_t>(limits.kernel_timeout_us()));
}

pb::Answer Worker::read_timeline(const pb::AskTimeline& request) const {
  auto [stretches, last, dropped] =
      context_.timeline.read(request.has_after() ? std::optional(request.after()) : std::nullopt, Clock::now());
  pb::Answer answer;
  pb::TimelinePage& page = *answer.mutable_timeline();
  page.set_last(last);
  page.set_dropped(dropped);
  for (Timeline::Stretch& stretch : stretches) {
    pb::TimelinePage::Stretch& out = *page.add_stretches();
    out.set_client(stretch.client);
    out.set_names(std::move(stretch.names));
    out.set_jobs(stretch.jobs);
    out.set_arrived(stretch.arrived.time_since_epoch().count());
    out.set_launched(stretch.launched.time_since_epoch().count());
    out.set_ended(stretch.ended.time_since_epoch().count());
  }
  return answer;
}

void Worker::attach(Incoming& incoming) {
  const pb::Attach& request = incoming.message.attach();
  Client::Parts parts{incoming.message.client(),    incoming.frame.take(0), os::Mapping(incoming.frame.take(1)), {}, {},
                      rulings_of(request.rulings())};
  size_t next = 2;
  for (const uint32_t index : request.segments()) {
    parts.segments[index] = HostSegment::open(incoming.frame.take(next++), context_);
  }
  parts.alarm = os::Alarm::take(incoming.frame, next);
  for (const pb::KernelImage& image : request.kernels()) {
    parts.kernels[image.id()] = {intern(image), signature_of(image.name(), image.info()),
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
  for (const auto& dispatcher : dispatchers_) dispatcher->start();
  if (context_.predecessor_end.empty()) repertoire_.warm();
}

void Worker::add_segment(Incoming& incoming) {
  const pb::Link& message = incoming.message;
  Dispatcher& dispatcher = dispatcher_of(message.client());
  dispatcher.with_client(message.client(),
                         [this, id = message.id(), index = message.add_segment(),
                          segment = HostSegment::open(incoming.frame.take(0), context_)](Client* client) {
                           if (client != nullptr) client->add_segment(index, segment);
                           link_.answer(id, {});
                         });
}

void Worker::add_kernel(const pb::Link& message) {
  Dispatcher& dispatcher = dispatcher_of(message.client());
  const auto code = intern(message.add_kernel());
  // The gate works in order, so the load is over when this runs.
  gate_.post([this, &dispatcher, message, code, loading = context_.load_kernel(code)] {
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
        link_.answer(id, answer);
      });
    } catch (...) {
      link_.answer(message.id(), failed_answer(current_error()));
    }
  });
}

void Worker::detach(const pb::Link& message) {
  const auto gone = [this, id = message.id()] { link_.answer(id, {}); };
  const auto served = dispatcher_by_client_.extract(message.client());
  if (!served) return gone();
  served.mapped()->detach(message.client(), gone);
}

// The supervisor ends this process, which is the only way to end a kernel.
void Worker::watch_deadlines() {
  os::set_up_thread("gpupool-watch");
  for (;;) {
    std::this_thread::sleep_for(watchdog_.period());
    counters_.as<WorkerCounters>().heartbeat = Clock::now();
    const auto overdue = watchdog_.look();
    if (!overdue) continue;
    pb::Link message;
    message.set_client(overdue->client);
    message.mutable_overdue()->set_first_ticket(overdue->first_ticket);
    message.mutable_overdue()->set_last_ticket(overdue->last_ticket);
    message.mutable_overdue()->set_kernel(overdue->kernel);
    link_.tell(message);
  }
}

void Worker::drain() {
  const auto remaining = std::make_shared<std::atomic<size_t>>(dispatchers_.size());
  for (const auto& dispatcher : dispatchers_) {
    dispatcher->drain([this, remaining] {
      if (--*remaining == 0) gate_.post([] { os::exit_now(EXIT_SUCCESS); });
    });
  }
}

Dispatcher& Worker::dispatcher_of(uint64_t client) {
  const auto found = dispatcher_by_client_.find(client);
  if (found == dispatcher_by_client_.end()) fail(Code::kDaemonUnavailable, "the client is no longer attached");
  return *found->second;
}

std::shared_ptr<const KernelCode> Worker::intern(const pb::KernelImage& image) {
  const size_t hash = std::hash<std::string>{}(image.image());
  for (auto [entry, last] = codes_.equal_range(hash); entry != last; ++entry) {
    auto code = entry->second.lock();
    if (code && code->entry == image.entry() && code->image == image.image()) return code;
  }
  std::erase_if(codes_, [](const auto& entry) { return entry.second.expired(); });
  auto code = std::make_shared<const KernelCode>(KernelCode{++last_serial_, image.image(), image.entry()});
  codes_.emplace(hash, code);
  return code;
}

}  // namespace gp
