#include "client/src/control.hpp"

#include <bit>

#include "client/src/wait.hpp"
#include "proto/control/control.pb.h"  // for its field numbers only
#include "proto/control/endpoint.hpp"
#include "proto/os/system.hpp"
#include "proto/os/wake.hpp"
#include "proto/wire/segment.hpp"

namespace gp::client {
namespace {

using pb::Request;
using pb::Response;

std::optional<Error> failure_in(const MessageReader& response) {
  if (!response.has(Response::kFailureFieldNumber)) return std::nullopt;
  const MessageReader failure(response.bytes(Response::kFailureFieldNumber));
  return Error(failure_code(failure.number(pb::Failure::kCodeFieldNumber)),
               std::string(failure.bytes(pb::Failure::kMessageFieldNumber)));
}

}  // namespace

Control::Control(os::Descriptor socket) : channel_(std::move(socket), kMaxControlFrameBytes) {}

Welcome Control::hello(const Wish& wish, const std::string& backend, Time deadline) {
  using pb::Hello;
  MessageWriter hello;
  hello.number(Hello::kDeviceFieldNumber, wish.device)
      .bytes(Hello::kBackendFieldNumber, backend)
      .bytes(Hello::kProcessNameFieldNumber, os::own_name())
      .bytes(Hello::kChosenNameFieldNumber, os::environment("GPUPOOL_CLIENT_NAME"));
  if (wish.near) hello.number(Hello::kNearFieldNumber, *wish.near);
  if (const auto visible = os::find_environment("CUDA_VISIBLE_DEVICES")) {
    hello.bytes(Hello::kVisibleDevicesFieldNumber, *visible);
  }
  os::Frame frame = call(MessageWriter().bytes(Request::kHelloFieldNumber, hello.encoded()), deadline);
  const MessageReader welcome(MessageReader(frame.bytes).bytes(Response::kWelcomeFieldNumber));
  const std::string_view devices = welcome.bytes(pb::Welcome::kDevicesFieldNumber);
  return {std::string(welcome.bytes(pb::Welcome::kBackendFieldNumber)),
          std::string(welcome.bytes(pb::Welcome::kWhyNotCudaFieldNumber)),
          welcome.number(pb::Welcome::kRingBytesFieldNumber),
          1us * static_cast<int64_t>(welcome.number(pb::Welcome::kSpinUsFieldNumber)),
          welcome.number(pb::Welcome::kClientFieldNumber),
          static_cast<uint32_t>(welcome.number(pb::Welcome::kDeviceFieldNumber)),
          {devices.begin(), devices.end()},
          frame.take(0),
          frame.take(1),
          frame.take(2),
          os::Alarm::take(frame, 3)};
}

std::pair<uint32_t, os::Descriptor> Control::add_segment(uint64_t bytes) {
  os::Frame frame = call(MessageWriter().number(Request::kAddSegmentBytesFieldNumber, bytes));
  return {MessageReader(frame.bytes).number(Response::kSegmentFieldNumber), frame.take(0)};
}

std::pair<uint64_t, ops::Signature> Control::add_kernel(const KernelSource& source) {
  MessageWriter kernel;
  kernel.number(pb::KernelSource::kFormatFieldNumber, source.format)
      .bytes(pb::KernelSource::kCodeFieldNumber, source.code)
      .bytes(pb::KernelSource::kNameFieldNumber, source.name)
      .number(pb::KernelSource::kModuleFieldNumber, source.module);
  for (const std::string& option : source.options) kernel.bytes(pb::KernelSource::kOptionsFieldNumber, option);
  const os::Frame frame = call(MessageWriter().bytes(Request::kAddKernelFieldNumber, kernel.encoded()));
  const MessageReader info(MessageReader(frame.bytes).bytes(Response::kKernelFieldNumber));
  std::vector<ops::Variable> variables;
  for (const std::string_view encoded : info.repeated_bytes(pb::KernelInfo::kVariablesFieldNumber)) {
    using Fields = pb::KernelInfo::Variable;
    const MessageReader variable(encoded);
    variables.push_back({std::string(variable.bytes(Fields::kNameFieldNumber)),
                         variable.number(Fields::kBytesFieldNumber), variable.number(Fields::kBufferBytesFieldNumber)});
  }
  return {
      info.number(pb::KernelInfo::kIdFieldNumber),
      {printable(source.name), ops::unpack_parameters(info.bytes(pb::KernelInfo::kParametersFieldNumber)),
       static_cast<uint32_t>(info.number(pb::KernelInfo::kMaxBlockThreadsFieldNumber)),
       static_cast<uint32_t>(info.number(pb::KernelInfo::kMaxSharedBytesFieldNumber)), std::move(variables),
       info.number(pb::KernelInfo::kRegistersFieldNumber), info.number(pb::KernelInfo::kStaticSharedBytesFieldNumber),
       info.number(pb::KernelInfo::kConstantBytesFieldNumber), info.number(pb::KernelInfo::kLocalBytesFieldNumber)}};
}

std::pair<std::string, os::Descriptor> Control::add_model(std::string_view source) {
  os::Frame frame = call(MessageWriter().bytes(Request::kAddModelFieldNumber, source));
  const std::string_view answer = MessageReader(frame.bytes).bytes(Response::kModelFieldNumber);
  const bool has_upload = MessageReader(answer).has(pb::ModelAnswer::kUploadFieldNumber);
  return {std::string(answer), has_upload ? frame.take(0) : os::Descriptor()};
}

std::string Control::runtime_version() {
  const os::Frame frame = call(MessageWriter().bytes(Request::kRuntimeVersionFieldNumber, ""));
  return std::string(MessageReader(frame.bytes).bytes(Response::kRuntimeVersionFieldNumber));
}

Placement Control::export_buffer(wire::Handle handle) {
  os::Frame frame = call(MessageWriter().number(Request::kExportBufferFieldNumber, std::bit_cast<uint64_t>(handle)));
  const MessageReader place(MessageReader(frame.bytes).bytes(Response::kPlacementFieldNumber));
  return {frame.take(0), place.number(pb::Placement::kSlabBytesFieldNumber),
          place.number(pb::Placement::kOffsetBytesFieldNumber)};
}

std::string Control::status() {
  const os::Frame frame = call(MessageWriter().bytes(Request::kStatusFieldNumber, ""));
  return std::string(MessageReader(frame.bytes).bytes(Response::kStatusJsonFieldNumber));
}

std::optional<std::string> Control::poll_ending() {
  if (!channel_.hung_up()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  exchange();
  return goodbye_ ? cat("the daemon disconnected this client: ", goodbye_->what()) : "the daemon has stopped";
}

// One waiting thread polls the socket and stores each answer for its caller. The other threads sleep until it has.
os::Frame Control::call(MessageWriter request, Time deadline) {
  Wait wait(deadline);
  std::unique_lock lock(mutex_);
  const uint64_t id = ++last_id_;
  request.number(Request::kIdFieldNumber, id).number(Request::kProtocolFieldNumber, wire::kProtocolVersion);
  channel_.queue(request.encoded());
  const std::optional<os::Frame>& answer = awaited_[id];
  for (exchange(); !answer && !ended_; exchange()) {
    lock.unlock();
    Duration nap{};
    try {
      nap = wait.next_nap();
    } catch (const Error&) {
      lock.lock();
      awaited_.erase(id);
      throw;
    }
    lock.lock();
    if (answer || ended_) break;
    const bool sending = channel_.queued_frames() != 0;
    if (someone_polls_ && !sending) {
      answered_.wait_for(lock, nap);
      continue;
    }
    someone_polls_ = true;
    lock.unlock();
    channel_.wait(nap, sending);
    lock.lock();
    someone_polls_ = false;
  }
  std::optional<os::Frame> frame = std::move(awaited_.extract(id).mapped());
  if (!frame && goodbye_) throw Error(*goodbye_);
  if (!frame) throw os::HungUp();
  if (const auto failure = failure_in(MessageReader(frame->bytes))) throw Error(*failure);
  return std::move(*frame);
}

// Sends and receives what it can without blocking. While a thread polls, only that thread receives: if another took its
// answer off the socket, it would stay asleep.
void Control::exchange() {
  if (ended_) return;
  try {
    try {
      channel_.flush();
    } catch (const os::HungUp&) {  // NOLINT(bugprone-empty-catch): the daemon's goodbye may still be waiting to be read
    }
    if (someone_polls_) return;
    while (auto frame = channel_.try_receive()) {
      const MessageReader response(frame->bytes);
      const uint64_t id = response.number(Response::kIdFieldNumber);
      if (id == 0) goodbye_ = failure_in(response);
      if (const auto waiter = awaited_.find(id); waiter != awaited_.end()) waiter->second = std::move(frame);
    }
  } catch (const Error&) {
    ended_ = true;
  }
  answered_.notify_all();
}

}  // namespace gp::client
