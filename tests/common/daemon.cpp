#include "tests/common/daemon.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "proto/base/units.hpp"
#include "proto/os/socket.hpp"
#include "proto/os/system.hpp"

namespace gp::test {
namespace {

std::vector<std::string> command(const std::string& socket, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {GPUPOOL_DAEMON, "--socket", socket, "--backend", backend(), "--idle-exit", "120"});
  return flags;
}

}  // namespace

TemporaryDirectory::TemporaryDirectory() {
  std::string name = "/tmp/gpupool-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail(Code::kInternal, "cannot make a temporary directory");
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() { std::filesystem::remove_all(path_); }

std::string backend() {
  const std::string chosen = os::environment("GPUPOOL_BACKEND");
  return !chosen.empty() ? chosen : std::filesystem::exists("/dev/nvidiactl") ? "cuda" : "cpu";
}

Daemon::Daemon(const std::vector<std::string>& flags) : process_({.command = command(socket(), flags)}) {
  while (!os::connect(socket())) {
    if (std::string log; process_.poll() && !process_.finish(log).ok()) fail(Code::kDaemonUnavailable, log);
    std::this_thread::sleep_for(5ms);
  }
}

Daemon::~Daemon() {
  if (!process_.poll()) kill(static_cast<pid_t>(process_.pid()), SIGTERM);
  std::string log;
  EXPECT_TRUE(process_.finish(log).ok()) << log;
  EXPECT_EQ(log.find("replacing it"), std::string::npos) << log;
}

unsigned seed() {
  const std::string given = os::environment("GPUPOOL_TEST_SEED");
  const auto value = static_cast<unsigned>(given.empty() ? 1 : std::stoul(given));
  std::cout << "seed " << value << '\n';
  return value;
}

}  // namespace gp::test
