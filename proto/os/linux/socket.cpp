#include "proto/os/socket.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "proto/os/linux/errors.hpp"

namespace gp::os {
namespace {

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path) {
    fail(Code::kInvalidValue, "the socket's path has ", path.size(), " bytes but may have at most ",
         sizeof address.sun_path - 1, ": ", printable(path));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

Descriptor open_socket() {
  return Descriptor(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create a socket"));
}

}  // namespace

Peer peer_of(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(getsockopt(socket.native(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a socket's peer");
  return {peer.pid, peer.uid == geteuid(), peer.uid == 0};
}

std::optional<Descriptor> connect(const std::string& path) {
  const sockaddr_un address = address_of(path);
  Descriptor socket = open_socket();
  if (::connect(socket.native(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN) return std::nullopt;
    fail(Code::kDaemonUnavailable, "cannot connect to ", printable(path), ": ", std::generic_category().message(errno));
  }
  if (const Peer peer = peer_of(socket); !peer.same_user && !peer.administrator && geteuid() != 0) {
    fail(Code::kDaemonUnavailable, "another user's process listens at ", printable(path));
  }
  return socket;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Listener::Listener(std::string path) : path_(std::move(path)), lock_path_(path_ + ".lock") {
  lock();
  try {
    listen();
  } catch (...) {
    unlink(lock_path_.c_str());
    throw;
  }
}

Listener::~Listener() {
  unlink(path_.c_str());
  unlink(lock_path_.c_str());
}

void Listener::lock() {
  // The last holder may unlink the file between our open and our flock. Then we hold a lock that nobody else sees.
  for (;;) {
    lock_ = Descriptor(checked(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600), "create ",
                               printable(lock_path_)));
    if (flock(lock_.native(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) fail_with(errno, "lock ", printable(lock_path_));
      throw AddressInUse(Code::kDaemonUnavailable, cat("a daemon already serves ", printable(path_)));
    }
    struct stat held{};
    struct stat named{};
    fstat(lock_.native(), &held);
    if (stat(lock_path_.c_str(), &named) == 0 && named.st_ino == held.st_ino) return;
  }
}

void Listener::listen() {
  const sockaddr_un address = address_of(path_);
  if (struct stat old{}; lstat(path_.c_str(), &old) == 0) {
    if (!S_ISSOCK(old.st_mode)) fail(Code::kInvalidValue, printable(path_), " exists and is not a socket");
    if (connect(path_)) throw AddressInUse(Code::kDaemonUnavailable, cat("a program listens at ", printable(path_)));
    unlink(path_.c_str());
  }
  socket_ = open_socket();
  checked(bind(socket_.native(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind ",
          printable(path_));
  // Nobody can connect before listen(), so the mode is in force from the first connection.
  checked(chmod(path_.c_str(), 0600), "protect ", printable(path_));
  checked(::listen(socket_.native(), SOMAXCONN), "listen at ", printable(path_));
}

std::optional<Descriptor> Listener::accept() {
  const int native = accept4(socket_.native(), nullptr, nullptr, SOCK_CLOEXEC);
  if (native < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)) return std::nullopt;
  return Descriptor(checked(native, "accept a client"));
}

}  // namespace gp::os
