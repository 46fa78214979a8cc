#include "proto/os/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "proto/os/linux/errors.hpp"
#include "proto/os/linux/timespec.hpp"

namespace gp::os {
namespace {

constexpr size_t kMaxDescriptors = 128;
// A frame's buffer grows as its bytes arrive, so a length alone costs the receiver little.
constexpr size_t kReadStepBytes = 256 * kKiB;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes;
};

}  // namespace

Descriptor Frame::take(size_t index) {
  if (index >= descriptors.size()) fail_with(EMFILE, "receive a descriptor");
  return std::move(descriptors[index]);
}

Channel::Channel(Descriptor socket, size_t max_frame_bytes, Descriptors descriptors)
    : socket_(std::move(socket)), max_frame_bytes_(max_frame_bytes), descriptors_(descriptors) {}

void Channel::queue(std::string_view bytes, std::vector<SharedDescriptor> descriptors) {
  if (bytes.size() > max_frame_bytes_ || descriptors.size() > kMaxDescriptors) {
    fail(Code::kInvalidValue, "a message of ", Bytes{bytes.size()}, " is past the limit of ", Bytes{max_frame_bytes_});
  }
  const auto length = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(bytes.size()));
  outgoing_.push_back({std::string(length.begin(), length.end()).append(bytes), std::move(descriptors)});
}

bool Channel::flush() {
  while (!outgoing_.empty()) {
    Outgoing& frame = outgoing_.front();
    iovec rest{frame.bytes.data() + frame.sent, frame.bytes.size() - frame.sent};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    ControlBuffer control{};
    if (frame.sent == 0 && !frame.descriptors.empty()) {
      message.msg_control = control.bytes.data();
      message.msg_controllen = CMSG_SPACE(frame.descriptors.size() * sizeof(int));
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      header->cmsg_len = CMSG_LEN(frame.descriptors.size() * sizeof(int));
      for (size_t i = 0; i < frame.descriptors.size(); ++i) {
        const int native = frame.descriptors[i]->native();
        std::memcpy(CMSG_DATA(header) + i * sizeof native, &native, sizeof native);
      }
    }
    const ssize_t sent = sendmsg(socket_.native(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) throw HungUp();
    frame.sent += checked(sent, "send a message");
    if (frame.sent == frame.bytes.size()) outgoing_.pop_front();
  }
  return true;
}

// Never reads past the current frame, so any descriptors that come along are that frame's.
size_t Channel::read_some(char* into, size_t bytes) {  // NOLINT(readability-non-const-parameter): recvmsg writes
  iovec rest{into, bytes};
  msghdr message{};
  message.msg_iov = &rest;
  message.msg_iovlen = 1;
  ControlBuffer control;
  if (descriptors_ == Descriptors::kAccept) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
  }
  const ssize_t count = recvmsg(socket_.native(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (count == 0 || (count < 0 && errno == ECONNRESET)) throw HungUp();
  checked(count, "receive a message");
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
      int native = -1;
      std::memcpy(&native, CMSG_DATA(header) + offset, sizeof native);
      incoming_.descriptors.emplace_back(native);
    }
  }
  return count;
}

std::optional<Frame> Channel::try_receive() {
  while (length_read_ < length_.size()) {
    const size_t count = read_some(&length_[length_read_], length_.size() - length_read_);
    if (count == 0) return std::nullopt;
    length_read_ += count;
  }
  const size_t length = std::bit_cast<uint32_t>(length_);
  if (length > max_frame_bytes_) {
    fail(Code::kInvalidValue, "a message of ", Bytes{length}, " is past the limit of ", Bytes{max_frame_bytes_});
  }
  for (std::string& body = incoming_.bytes; body.size() < length;) {
    const size_t have = body.size();
    body.resize(std::min(length, have + kReadStepBytes));
    body.resize(have + read_some(&body[have], body.size() - have));
    if (body.size() == have) return std::nullopt;
  }
  length_read_ = 0;
  return std::exchange(incoming_, {});
}

void Channel::send(std::string_view bytes, std::vector<SharedDescriptor> descriptors) {
  queue(bytes, std::move(descriptors));
  while (!flush()) {
    pollfd writable{socket_.native(), POLLOUT, 0};
    poll(&writable, 1, -1);
  }
}

Frame Channel::receive() {
  for (;;) {
    if (auto frame = try_receive()) return std::move(*frame);
    wait(3600s);
  }
}

void Channel::wait(Duration timeout, bool or_writable) const {
  pollfd events{socket_.native(), static_cast<short>(or_writable ? POLLIN | POLLOUT : POLLIN), 0};
  const timespec span = to_timespec(timeout);
  ppoll(&events, 1, &span, nullptr);
}

bool Channel::hung_up() const {
  pollfd events{socket_.native(), POLLRDHUP, 0};
  return poll(&events, 1, 0) > 0;
}

}  // namespace gp::os
