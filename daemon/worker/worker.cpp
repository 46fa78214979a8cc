#include "daemon/worker/worker.hpp"

#include <algorithm>
#include <cstdlib>

#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr ResourceCache::Limits kPlanLimits{256, 512 * kMiB};
constexpr ResourceCache::Limits kKernelLimits{1024, 256 * kMiB};

uint64_t limited(uint64_t available, uint64_t limit) { return limit != 0 ? std::min(available, limit) : available; }

ops::Signature signature_of(const std::string& name, const pb::KernelInfo& info) {
  return {printable(name), ops::unpack_parameters(info.parameters()), info.max_block_threads(),
          info.max_shared_bytes()};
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
      backend_(create_backend(start.device(), backend_services())),
      memory_bytes_(limited(backend_->info().memory_bytes, start.device_memory_bytes())),
      slabs_(*backend_, slab_keeper(), memory_bytes_),
      exchange_(slabs_, offers_, counters_.as<WorkerCounters>(), 1us * static_cast<int64_t>(start.handle_timeout_us())),
      blocking_(*backend_),
      context_{*backend_,
               slabs_,
               exchange_,
               counters_.as<WorkerCounters>().traffic,
               blocking_,
               kernels_,
               gate_,
               notices(),
               start.ring_bytes(),
               limited(memory_bytes_, start.client_memory_bytes()),
               start.pin(),
               start.predecessor_end(),
               start.predecessor_faulted()} {
  for (TaskThread* thread : {&gate_, &requests_}) thread->post([this] { backend_->enter_thread(); });
  for (unsigned i = 0; i < backend_->info().dispatch_threads; ++i) {
    dispatchers_.push_back(std::make_unique<Dispatcher>(context_));
  }
}

Backend::Services Worker::backend_services() {
  return {plans_, kernels_, [this](std::string source, std::function<void(std::string, std::optional<Error>)> done) {
            pb::Link message;
            message.mutable_compile()->set_builtin(true);
            message.mutable_compile()->mutable_source()->set_code(std::move(source));
            link_.ask(std::move(message), [done = std::move(done)](const pb::Answer& answer) {
              done(answer.image().image(),
                   answer.has_failure() ? std::optional(to_error(answer.failure())) : std::nullopt);
            });
          }};
}

SlabPool::Keeper Worker::slab_keeper() {
  return {[this](os::Descriptor descriptor, uint64_t bytes) {
            pb::Link message;
            message.mutable_hold_slab()->set_bytes(bytes);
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
          }};
}

pb::Device Worker::describe() const {
  const Backend::Info& info = backend_->info();
  pb::Device device;
  device.set_name(info.name);
  device.set_architecture(info.architecture);
  device.set_memory_bytes(memory_bytes_);
  device.set_spin_us(info.spin / 1us);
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
    case pb::Link::kAdoptSlab:
      slabs_.adopt(message.adopt_slab().id(), message.adopt_slab().bytes(), incoming.frame.take(0));
      break;
    case pb::Link::kAdoptOffers: exchange_.adopt_offers(); break;
    case pb::Link::kAttach: attach(incoming); break;
    case pb::Link::kRecovered: finish_recovery(); break;
    case pb::Link::kAddSegment: add_segment(incoming); return;  // these two answer later
    case pb::Link::kAddKernel: add_kernel(message); return;
    case pb::Link::kDetach:
      if (const auto served = dispatcher_by_client_.extract(message.client()))
        served.mapped()->detach(message.client());
      break;
    case pb::Link::kDrain: drain(); break;
    default: fail(Code::kInternal, "the worker got a message meant for the supervisor");
  }
  link_.answer(message.id(), {});
}

void Worker::attach(Incoming& incoming) {
  const pb::Attach& request = incoming.message.attach();
  Client::Parts parts{incoming.message.client(), incoming.frame.take(0), os::Mapping(incoming.frame.take(1)), {}, {}};
  size_t next = 2;
  for (const uint32_t index : request.segments()) {
    parts.segments[index] = HostSegment::open(incoming.frame.take(next++), context_);
  }
  for (const pb::KernelImage& image : request.kernels()) {
    parts.kernels[image.id()] = {intern(image), signature_of(image.name(), image.info())};
  }
  Dispatcher& dispatcher = **std::ranges::min_element(dispatchers_, {}, &Dispatcher::client_count);
  dispatcher.attach(std::make_shared<Client>(std::move(parts), context_, dispatcher.streams()));
  dispatcher_by_client_[incoming.message.client()] = &dispatcher;
}

// No job runs before this, since a client's heap may have blocks in it that only a later client's ledger names.
void Worker::finish_recovery() {
  exchange_.finish_recovery(context_.loss());
  slabs_.finish_recovery();
  for (const auto& dispatcher : dispatchers_) dispatcher->start();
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
  gate_.post([this, &dispatcher, message, code, loading = context_.load(code)] {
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
