#include "daemon/cli/device_report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/self_test.hpp"
#include "proto/os/process.hpp"
#include "proto/os/socket.hpp"
#include "proto/os/system.hpp"

namespace gp::cli {
namespace {

using Json = nlohmann::json;

// The attributes that decide how gpupool treats a GPU. None of them identifies one card.
constexpr std::array kReportedAttributes{"DriverVersion", "MultiProcessorCount", "SingleToDoublePrecisionPerfRatio",
                                         "KernelExecTimeout", "ComputeMode"};

// It has a socket of its own, so that no other program comes to depend on it. It exits by itself if this process is
// killed.
class TemporaryDaemon {
 public:
  TemporaryDaemon()
      : process_({.command = {os::executable_directory() + "/gpupoold", "--socket", socket, "--metrics=off",
                              "--no-warm", "--no-standby", "--job-timeout=60", "--idle-exit=60"}}) {
    while (!os::connect(socket)) {
      if (std::string log; process_.poll()) {
        const os::Exit exit = process_.finish(log);
        fail(Code::kDaemonUnavailable, "gpupoold ", exit.describe(), "; run it to see why");
      }
      std::this_thread::sleep_for(5ms);
    }
  }
  TemporaryDaemon(const TemporaryDaemon&) = delete;
  TemporaryDaemon& operator=(const TemporaryDaemon&) = delete;
  ~TemporaryDaemon() {
    try {
      Admin::require(socket).stop();
    } catch (...) {  // NOLINT(bugprone-empty-catch): destroying `process_` kills it
    }
  }

  const std::string socket = os::private_socket_path(cat("self-test-", os::process_id()));

 private:
  os::Process process_;
};

// The status of the device that the client's jobs go to.
Json device_of(const gpupool::Client& client) {
  const Json status = Json::parse(client.status_json());
  for (const Json& each : status.at("clients")) {
    if (each.at("you").get<bool>()) return status.at("devices").at(each.at("device").get<size_t>());
  }
  return status.at("devices").at(0);
}

void describe(const Json& device, const Findings& findings) {
  const auto text = [&](const char* key) { return device.at(key).get<std::string>(); };
  findings.note("device", cat(text("name"), ", ", text("architecture"), ", ", text("backend"), " backend, ",
                              Bytes{device.at("bytes_total").get<uint64_t>()}, " for clients"));
  if (text("backend") != "cuda") return;
  const Json& attributes = device.at("attributes");
  for (const char* name : kReportedAttributes) {
    if (attributes.contains(name)) findings.note("attribute", cat(name, " = ", attributes.at(name).dump()));
  }
  const auto features = device.value("features", std::map<std::string, std::string>());
  for (const auto& [name, value] : features) findings.note("feature", cat(name, " = ", value));
}

// A driver that holds launches back shows here, as milliseconds.
std::string time_round_trips(const gpupool::Client& client) {
  std::array<Duration, 101> times{};
  for (Duration& time : times) {
    const Time start = Clock::now();
    gpupool::Array::from(std::array{1.0F}, {1}, client).get<float>();
    time = Clock::now() - start;
  }
  std::ranges::sort(times);
  return cat(times[times.size() / 2] / 1us, " microseconds, the median of an upload and a download");
}

// A job that needs a library which is not installed gives only a warning.
void run_self_test(const SelfTest& test, const gpupool::Client& client, Findings& findings) {
  const Time start = Clock::now();
  std::exception_ptr failure;
  bool is_unsupported = false;
  try {
    test.run(client);
  } catch (const gpupool::Error& error) {
    is_unsupported = error.status() == GPUPOOL_UNSUPPORTED;
    failure = std::current_exception();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  findings.check(test.topic, !is_unsupported, [&] {
    if (failure) std::rethrow_exception(failure);
    return cat((Clock::now() - start) / 1ms, " ms");
  });
}

}  // namespace

void report_on_device(const std::string& socket, Findings& findings) {
  std::optional<TemporaryDaemon> own;
  gpupool::Client client;
  Json before;
  const bool is_connected = findings.check("self-test", true, [&] {
    const std::string used = Admin::find(socket) ? socket : own.emplace().socket;
    // Naming the backend keeps the client from warning of the CPU, which the findings above have done.
    const Json status = Json::parse(Admin::require(used).status_json());
    const auto backend = status.at("devices").at(0).at("backend").get<std::string>();
    client = gpupool::Client({.socket = used, .backend = backend, .autostart = false});
    client.synchronize();
    before = device_of(client);
    return own ? "on a daemon of its own" : "on the running daemon";
  });
  if (!is_connected) return;
  describe(before, findings);
  for (const SelfTest& test : self_tests()) run_self_test(test, client, findings);
  findings.check("round trip", true, [&] { return time_round_trips(client); });
  findings.check("worker", true, [&] {
    const Json after = device_of(client);
    const int64_t restarts = after.at("restarts").get<int64_t>() - before.at("restarts").get<int64_t>();
    if (restarts != 0) fail(Code::kDeviceLost, "it was replaced ", restarts, " times during the self-test");
    return cat("it was not replaced, and pinning has failed ", after.at("pin_failures").dump(), " times");
  });
}

}  // namespace gp::cli
