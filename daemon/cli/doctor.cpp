// Tries each thing that gpupool needs, for real, and says what it found.

#include <cstdlib>
#include <functional>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/common/helpers.hpp"
#include "daemon/common/ledger.hpp"
#include "daemon/common/link.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/memory.hpp"
#include "proto/os/process.hpp"
#include "proto/os/socket.hpp"

namespace gp::cli {
namespace {

// Starts a helper as the daemon would, and asks it one thing.
pb::Answer try_helper(const char* role, const std::string& backend, const pb::Link& request,
                      std::vector<os::SharedDescriptor> descriptors = {}) {
  auto [ours, theirs] = os::socket_pair();
  os::Process helper({.command = {helper_path(role, backend)}, .link = &theirs});
  theirs.close();
  os::Channel link(std::move(ours), kMaxLinkFrameBytes);
  try {
    link.send(request.SerializeAsString(), std::move(descriptors));
    const auto frame = receive_within(link, 120s);
    if (!frame) fail(Code::kTimeout, "the ", role, " did not answer");
    pb::Answer answer = parse<pb::Link>(frame->bytes).answer();
    if (answer.has_failure()) throw to_error(answer.failure());
    return answer;
  } catch (const os::HungUp&) {
    std::string output;
    const os::Exit exit = helper.finish(output);
    fail(Code::kInternal, "the ", role, " ", exit.describe(), ": ", output.substr(0, output.find('\n')));
  }
}

std::string try_worker(const std::string& backend) {
  pb::Link request;
  request.mutable_start();
  const auto counters = os::share(os::create_shared_memory("gpupool-counters", sizeof(WorkerCounters)));
  const auto offers = os::share(os::create_shared_memory("gpupool-offers", sizeof(OfferLedger)));
  const pb::Device device = try_helper("worker", backend, request, {counters, offers}).device();
  return cat(device.name(), ", ", Bytes{device.memory_bytes()});
}

std::string try_compiler(const std::string& backend) {
  pb::Link request;
  request.mutable_compile()->set_architecture("sm_80");
  request.mutable_compile()->mutable_source()->set_code("__global__ void probe(float* x) { *x = threadIdx.x; }");
  request.mutable_compile()->mutable_source()->set_name("probe");
  try_helper("compiler", backend, request);
  return cat("custom kernels compile for the ", backend, " backend");
}

class Report {
 public:
  // What `attempt` throws is a warning, unless gpupool cannot work without it. True if it passed.
  bool check(const char* topic, bool essential, const std::function<std::string()>& attempt) {
    try {
      print("ok", topic, attempt());
      return true;
    } catch (...) {
      print(essential ? "FAILED" : "warning", topic, current_error().what());
      healthy_ = healthy_ && !essential;
      return false;
    }
  }

  bool healthy() const { return healthy_; }

 private:
  static void print(const char* verdict, const char* topic, const std::string& detail) {
    std::cout << std::left << std::setw(9) << verdict << std::setw(13) << topic << printable(detail) << '\n'
              << std::flush;
  }

  bool healthy_ = true;
};

}  // namespace

int doctor(const std::string& socket) {
  std::cout << "gpupool " << version() << ", protocol version " << wire::kProtocolVersion << '\n';
  const std::string wanted = choose_backend("");
  Report report;
  nlohmann::json daemon;
  report.check("daemon", true, [&] {
    const auto document = fetch_status(socket);
    if (!document && os::environment("GPUPOOL_AUTOSTART") == "0") {
      fail(Code::kDaemonUnavailable, "none answers at ", socket, " and GPUPOOL_AUTOSTART is 0; run gpupoold");
    }
    if (!document) return cat("none answers at ", socket, "; the first client will start one");
    daemon = nlohmann::json::parse(*document);
    if (daemon.at("protocol") != wire::kProtocolVersion) {
      fail(Code::kDaemonUnavailable, "the one at ", socket, " speaks protocol version ", daemon.at("protocol").dump(),
           "; run `gpupool stop`, or use another socket");
    }
    return cat("process ", daemon.at("pid").dump(), " answers at ", socket);
  });

  const bool has_cuda = report.check("cuda", wanted == "cuda", [&] {
    if (daemon.is_null() && wanted == "cpu") fail(Code::kUnsupported, "not tried, because GPUPOOL_BACKEND is cpu");
    if (daemon.is_null()) return try_worker("cuda");
    const auto& why_not = daemon.at("why_not_cuda");
    if (!why_not.is_null()) fail(Code::kUnsupported, "jobs run on the CPU: ", why_not.get<std::string>());
    return daemon.at("devices").at(0).at("name").get<std::string>();
  });
  if (!has_cuda) report.check("cpu", true, [] { return try_worker("cpu"); });
  report.check("compiler", has_cuda, [&] { return try_compiler(has_cuda ? "cuda" : "cpu"); });
  report.check("cache", false, [] {
    std::string directory = os::cache_directory();
    if (directory.empty())
      fail(Code::kUnsupported, "none is writable, so kernels are compiled anew; set GPUPOOL_CACHE_DIR");
    return directory;
  });
  report.check("descriptors", false, [] {
    const uint64_t limit = os::raise_descriptor_limit();
    if (limit < 16384)
      fail(Code::kOutOfMemory, "the limit is ", limit, " and a client takes six or more; raise `ulimit -Hn`");
    return cat("the limit is ", limit);
  });
  return report.healthy() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace gp::cli
