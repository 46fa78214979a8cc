#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "proto/base/error.hpp"
#include "proto/base/units.hpp"
#include "proto/os/descriptor.hpp"

namespace gp::os {

struct Frame {
  std::string bytes;
  std::vector<Descriptor> descriptors;

  // Moves one out. Throws if it did not arrive, which happens at the receiver's limit of open descriptors.
  Descriptor take(size_t index);
};

// The peer has closed its end.
struct HungUp : Error {
  HungUp() : Error(Code::kDaemonUnavailable, "the connection was closed") {}
};

// Messages and descriptors over a local stream. Each frame is its length in 4 bytes, then that many bytes.
// One thread may send while another receives.
class Channel {
 public:
  enum class Descriptors : uint8_t { kAccept, kDiscard };

  Channel(Descriptor socket, size_t max_frame_bytes, Descriptors descriptors = Descriptors::kAccept);

  void queue(std::string_view bytes, std::vector<SharedDescriptor> descriptors = {});
  // Writes what it can without blocking; true once nothing is queued.
  bool flush();
  size_t queued_frames() const { return outgoing_.size(); }
  // Throws on a frame past the limit, before reading it.
  std::optional<Frame> try_receive();

  void send(std::string_view bytes, std::vector<SharedDescriptor> descriptors = {});
  Frame receive();

  // Returns when there is something to read, or (if asked) room to write, or on a signal or the timeout.
  void wait(Duration timeout, bool or_writable = false) const;
  bool hung_up() const;

  const Descriptor& socket() const { return socket_; }
  void close() noexcept { socket_.close(); }

 private:
  struct Outgoing {
    std::string bytes;
    std::vector<SharedDescriptor> descriptors;
    size_t sent = 0;
  };

  size_t read_some(char* into, size_t bytes);

  Descriptor socket_;
  size_t max_frame_bytes_;
  Descriptors descriptors_;
  std::deque<Outgoing> outgoing_;
  std::array<char, 4> length_{};
  size_t length_read_ = 0;
  Frame incoming_;
};

}  // namespace gp::os
