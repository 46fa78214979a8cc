#include "daemon/supervisor/connection.hpp"

#include <bit>

#include "daemon/supervisor/log.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/ops/kernel.hpp"
#include "proto/os/process.hpp"

namespace gp {
namespace {

constexpr uint64_t kFirstArenaBytes = 1536 * kKiB;
constexpr uint64_t kMaxSharedBytes = 2 * kGiB;
constexpr size_t kMaxKernels = 4096;
constexpr uint64_t kMaxKernelBytes = 256 * kMiB;
constexpr size_t kMaxUnanswered = 256;

void throw_if_failed(const pb::Answer& answer) {
  if (answer.has_failure()) throw to_error(answer.failure());
}

ClientRecord::Segment new_segment(uint64_t bytes) {
  return {os::share(os::create_shared_memory("gpupool-arena", bytes)), bytes};
}

}  // namespace

Connection::Connection(EventLoop& loop, Owner& owner, const Settings& settings, uint64_t id, os::Descriptor socket,
                       const os::Peer& peer)
    : owner_(owner),
      settings_(settings),
      id_(id),
      pid_(peer.pid),
      channel_(loop, os::Channel(std::move(socket), kMaxControlFrameBytes, os::Channel::Descriptors::kDiscard),
               {[this](os::Frame& frame) { on_request(parse<pb::Request>(frame.bytes)); },
                [this](const Error& why) {
                  close(why.code() == Code::kDaemonUnavailable ? std::nullopt : std::optional(why));
                }}),
      process_(os::watch_process(peer.pid)) {
  // The socket alone would not do: a child that the client forked may hold it open.
  if (process_) process_watch_.emplace(loop, process_).when_readable([this] { close(std::nullopt); });
}

template <class Step>
auto Connection::later(uint64_t id, const Step& step) {
  return [weak = weak_from_this(), id, step](auto&&... arguments) {
    const auto self = weak.lock();
    if (!self || self->closed_) return;
    try {
      step(arguments...);
    } catch (...) {
      self->refuse(id, current_error());
    }
  };
}

void Connection::close(const std::optional<Error>& why) {
  if (std::exchange(closed_, true)) return;
  if (why) {
    log::warn("disconnecting process ", pid_, ": ", why->what());
    refuse(0, *why);
  }
  channel_.close();
  process_watch_.reset();
  if (record_) worker_->detach(id_);
  owner_.closed(id_);
}

void Connection::on_request(const pb::Request& request) {
  if (++unanswered_ + channel_.unsent_frames() > kMaxUnanswered) {
    fail(Code::kInvalidValue, "more than ", kMaxUnanswered, " requests are outstanding");
  }
  later(request.id(), [&] { handle(request); })();
}

void Connection::handle(const pb::Request& request) {
  const uint64_t id = request.id();
  if (request.has_stop()) {
    respond(id, {});
    owner_.stop(cat("process ", pid_, " asked"));
  } else if (request.has_status()) {
    owner_.with_worker(0, later(id, [this, id](WorkerHost* /*worker*/, const std::optional<Error>& error) {
                         if (error) throw Error(*error);
                         pb::Response response;
                         response.set_status_json(owner_.status_json());
                         respond(id, std::move(response));
                       }));
  } else if (request.protocol() != wire::kProtocolVersion) {
    fail(Code::kDaemonUnavailable, "the daemon at ", printable(settings_.socket), " is gpupool ", version(),
         " and speaks protocol version ", wire::kProtocolVersion, ", but this client speaks version ",
         request.protocol(), "; give each its own socket, or leave GPUPOOL_SOCKET unset");
  } else if (request.has_hello() && !greeted_) {
    hello(id, request.hello());
  } else if (!record_ || !record_->attached() || request.has_hello()) {
    fail(Code::kInvalidValue, "a connection says hello once, before anything else");
  } else if (request.has_add_segment_bytes()) {
    add_segment(id, request.add_segment_bytes());
  } else if (request.has_add_kernel()) {
    add_kernel(id, request.add_kernel());
  } else if (request.has_export_buffer()) {
    export_buffer(id, std::bit_cast<wire::Handle>(request.export_buffer()));
  } else {
    fail(Code::kUnsupported, "the daemon does not know this request");
  }
}

void Connection::hello(uint64_t id, const pb::Hello& hello) {
  greeted_ = true;
  owner_.with_worker(hello.device(), later(id, [this, id, wanted = hello.backend()](WorkerHost* worker,
                                                                                    const std::optional<Error>& error) {
                       if (error) throw Error(*error);
                       if (wanted != "auto" && wanted != worker->backend()) {
                         fail(Code::kDaemonUnavailable, "the ", printable(wanted),
                              " backend was asked for, but the daemon at ", printable(settings_.socket), " serves ",
                              worker->backend(), owner_.why_not_cuda().empty() ? "" : ": ", owner_.why_not_cuda());
                       }
                       welcome(id, *worker);
                     }));
}

void Connection::welcome(uint64_t id, WorkerHost& worker) {
  auto record = std::make_shared<ClientRecord>();
  record->id = id_;
  record->pid = pid_;
  record->evict = later(0, [this](const Error& why) { close(why); });
  record->segments[0] = new_segment(wire::kRingOffset + settings_.ring_bytes + kFirstArenaBytes);
  record_ = std::move(record);
  worker_ = &worker;
  worker.attach(
      record_, later(id, [this, id](const pb::Answer& answer) {
        throw_if_failed(answer);
        record_->segments[0].known_to_worker = true;
        const pb::Device device = worker_->description();
        const uint64_t quota = settings_.client_memory_bytes;
        pb::Response response;
        pb::Welcome& welcome = *response.mutable_welcome();
        welcome.set_backend(worker_->backend());
        welcome.set_why_not_cuda(owner_.why_not_cuda());
        welcome.set_ring_bytes(settings_.ring_bytes);
        welcome.set_memory_limit_bytes(quota != 0 ? std::min(quota, device.memory_bytes()) : device.memory_bytes());
        welcome.set_spin_us(device.spin_us());
        welcome.set_client(id_);
        respond(id, std::move(response), {record_->segments[0].memory, record_->doorbell});
      }));
}

void Connection::add_segment(uint64_t id, uint64_t bytes) {
  uint32_t index = 1;
  while (record_->segments.contains(index)) ++index;
  if (bytes == 0 || bytes > wire::kMaxSegmentBytes || index >= wire::kMaxSegments ||
      record_->shared_bytes() + bytes > kMaxSharedBytes) {
    fail(Code::kOutOfMemory, "cannot add ", Bytes{bytes}, " to the ", Bytes{record_->shared_bytes()},
         " of pinned memory that this client has: the limits are ", Bytes{wire::kMaxSegmentBytes}, " at once, and ",
         Bytes{kMaxSharedBytes}, " in ", wire::kMaxSegments, " parts");
  }
  const os::SharedDescriptor memory = (record_->segments[index] = new_segment(round_up(bytes, os::kPageBytes))).memory;
  pb::Link message;
  message.set_client(id_);
  message.set_add_segment(index);
  worker_->ask(std::move(message), {memory}, later(id, [this, id, index, memory](const pb::Answer& answer) {
                 if (answer.has_failure()) record_->segments.erase(index);
                 throw_if_failed(answer);
                 record_->segments.at(index).known_to_worker = true;
                 pb::Response response;
                 response.set_segment(index);
                 respond(id, std::move(response), {memory});
               }));
}

void Connection::add_kernel(uint64_t id, const pb::KernelSource& source) {
  const std::string& name = source.name();
  if (name.empty() || name.size() > ops::kMaxKernelNameBytes || name != printable(name)) {
    fail(Code::kInvalidValue, "a kernel's name is 1 to ", ops::kMaxKernelNameBytes, " printable bytes");
  }
  if (source.format() == pb::KernelSource::CUDA && source.code().find('\0') != std::string::npos) {
    fail(Code::kCompileError, "the source has a NUL character at byte ", source.code().find('\0'));
  }
  pb::Compile request;
  *request.mutable_source() = source;
  worker_->compile(std::move(request), later(id, [this, id, name](pb::Answer& answer) {
                     throw_if_failed(answer);
                     answer.mutable_image()->set_name(name);
                     load_kernel(id, std::move(*answer.mutable_image()));
                   }));
}

void Connection::load_kernel(uint64_t id, pb::KernelImage image) {
  if (record_->kernels.size() >= kMaxKernels || record_->kernel_bytes() + image.image().size() > kMaxKernelBytes) {
    fail(Code::kOutOfMemory, "a client may hold ", kMaxKernels, " kernels, of ", Bytes{kMaxKernelBytes}, " in all");
  }
  image.set_id(++record_->last_kernel);
  pb::Link message;
  message.set_client(id_);
  *message.mutable_add_kernel() = image;
  worker_->ask(std::move(message), {}, later(id, [this, id, image](const pb::Answer& answer) {
                 throw_if_failed(answer);
                 *(record_->kernels[image.id()] = image).mutable_info() = answer.kernel();
                 pb::Response response;
                 *response.mutable_kernel() = answer.kernel();
                 respond(id, std::move(response));
               }));
}

void Connection::export_buffer(uint64_t id, wire::Handle handle) {
  const Ledger& ledger = record_->ledger.as<Ledger>();
  const LedgerEntry* entry = handle.slot < ledger.entry_count ? &ledger.entries[handle.slot] : nullptr;
  const auto state = entry != nullptr ? entry->state.load() : LedgerEntry::State{};
  const bool usable = state.live && state.placed && state.shared && state.generation == handle.generation;
  const WorkerHost::HeldSlab* slab = usable ? worker_->slab(entry->place.slab) : nullptr;
  if (slab == nullptr) fail(Code::kStaleHandle, "the handle names no shared array of this client that has memory");
  pb::Response response;
  response.mutable_placement()->set_slab_bytes(slab->bytes);
  response.mutable_placement()->set_offset_bytes(entry->place.offset_bytes);
  respond(id, std::move(response), {slab->descriptor});
}

void Connection::respond(uint64_t id, pb::Response response, std::vector<os::SharedDescriptor> descriptors) {
  --unanswered_;
  response.set_id(id);
  channel_.send(response.SerializeAsString(), std::move(descriptors));
}

void Connection::refuse(uint64_t id, const Error& error) {
  pb::Response response;
  set_failure(*response.mutable_failure(), error);
  respond(id, std::move(response));
}

}  // namespace gp
