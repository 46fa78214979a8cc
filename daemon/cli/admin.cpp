#include "daemon/cli/admin.hpp"

#include "daemon/common/link.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/socket.hpp"
#include "proto/wire/segment.hpp"

namespace gp::cli {
namespace {

constexpr auto kPatience = 60s;  // a daemon that is starting answers once its device is warm

std::optional<os::Channel> open(const std::string& path) {
  auto socket = os::connect(path);
  return socket ? std::make_optional<os::Channel>(std::move(*socket), kMaxControlFrameBytes) : std::nullopt;
}

pb::Response call(os::Channel& channel, pb::Request request) {
  request.set_id(1);
  request.set_protocol(wire::kProtocolVersion);
  channel.send(request.SerializeAsString());
  const auto frame = receive_within(channel, kPatience);
  if (!frame) fail(Code::kTimeout, "the daemon did not answer in ", kPatience.count(), " seconds");
  auto response = parse<pb::Response>(frame->bytes);
  if (response.has_failure()) throw to_error(response.failure());
  return response;
}

}  // namespace

std::optional<os::Frame> receive_within(os::Channel& channel, Duration timeout) {
  for (const Time deadline = Clock::now() + timeout; Clock::now() < deadline; channel.wait(deadline - Clock::now())) {
    if (auto frame = channel.try_receive()) return frame;
  }
  return std::nullopt;
}

std::optional<std::string> fetch_status(const std::string& socket) {
  auto channel = open(socket);
  if (!channel) return std::nullopt;
  pb::Request request;
  request.mutable_status();
  return call(*channel, request).status_json();
}

bool stop_daemon(const std::string& socket) {
  auto channel = open(socket);
  if (!channel) return false;
  pb::Request request;
  request.mutable_stop();
  try {
    call(*channel, request);
    for (;;) channel->receive();  // the daemon bounds its own draining
  } catch (const os::HungUp&) {
    return true;
  }
}

}  // namespace gp::cli
