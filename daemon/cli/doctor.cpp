// `gpupool doctor`: tries out each thing that gpupool needs, and says what it found.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/device_report.hpp"
#include "daemon/cli/findings.hpp"
#include "daemon/common/helpers.hpp"
#include "daemon/common/link.hpp"
#include "daemon/common/worker_files.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/confine.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/library.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/platform.hpp"
#include "proto/os/process.hpp"
#include "proto/os/socket.hpp"
#include "proto/os/system.hpp"

namespace gp::cli {
namespace {

using Json = nlohmann::json;

// Linux's default limit on locked memory. NVIDIA's driver seldom counts pinned memory against the limit.
constexpr uint64_t kUsualLockLimit = 8 * kMiB;

// Starts a helper as the daemon would, and asks it one thing.
pb::Answer try_helper(const char* role, const std::string& backend, const pb::Link& request,
                      std::vector<os::SharedDescriptor> descriptors = {}) {
  os::Process helper(helper_options(role, backend));
  os::Channel link(helper.take_link(), kMaxLinkFrameBytes);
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
    fail(Code::kInternal, "the ", role, " ", describe_end(exit, output.substr(0, output.find('\n'))));
  }
}

// Leaves the device's architecture in `architecture`.
std::string try_worker(const std::string& backend, std::string& architecture) {
  pb::Link request;
  request.mutable_start();
  const pb::Device device = try_helper("worker", backend, request, WorkerFiles::create().descriptors()).device();
  architecture = device.architecture();
  return cat(device.name(), ", ", Bytes{device.memory_bytes()});
}

std::string try_compiler(const std::string& backend, const std::string& architecture) {
  pb::Link request;
  request.mutable_compile()->set_architecture(architecture);
  request.mutable_compile()->mutable_source()->set_code("__global__ void probe(float* x) { *x = threadIdx.x; }");
  request.mutable_compile()->mutable_source()->set_name("probe");
  try_helper("compiler", backend, request);
  return cat("custom kernels compile for the ", backend, " backend");
}

// The daemon looks for the runtime in its own environment, which is taken to be like this one.
std::string try_models(bool for_gpu) {
  pb::Link request;
  request.mutable_inspect()->set_for_gpu(for_gpu);
  const pb::Inspection found = try_helper("inspector", "cpu", request).inspection();
  if (!found.runtime_warning().empty()) fail(Code::kUnsupported, found.runtime_warning());
  return cat("ONNX Runtime ", found.runtime_version(), for_gpu ? ", with the CUDA provider" : "");
}

// Leaves the status in `daemon`, if one of this version answers.
std::string try_daemon(const std::string& socket, Json& daemon) {
  auto admin = Admin::find(socket);
  if (!admin) {
    std::string hint = mention_private_daemons(socket);
    if (socket != os::kServiceSocket && os::has_socket(os::kServiceSocket)) {
      hint += cat(". For this machine's service, set GPUPOOL_SOCKET=", os::kServiceSocket);
    }
    if (os::environment("GPUPOOL_AUTOSTART") == "0") {
      fail(Code::kDaemonUnavailable, "none answers at ", socket, " and GPUPOOL_AUTOSTART is 0; run gpupoold", hint);
    }
    if (!os::can_listen_at(socket)) {
      fail(Code::kDaemonUnavailable, "none answers at ", socket, ", and this user cannot start one in ",
           os::to_path(socket).parent_path().string(), "; start the service, or unset GPUPOOL_SOCKET");
    }
    return cat("none answers at ", socket, "; the first client will start one", hint);
  }
  Json status = Json::parse(admin->status_json());
  if (status.at("protocol") != wire::kProtocolVersion) {
    fail(Code::kDaemonUnavailable, "the one at ", socket, " is gpupool ", status.at("version").get<std::string>(),
         " and speaks protocol version ", status.at("protocol").dump(),
         "; install that version here, or run `gpupool stop`, or use another socket");
  }
  daemon = std::move(status);
  if (const auto troubles = daemon.at("troubles").get<std::vector<std::string>>(); !troubles.empty()) {
    fail(Code::kDaemonUnavailable, join(troubles, "; "), "; its log says more");
  }
  return cat("process ", daemon.at("pid").dump(), " answers at ", socket);
}

// Checks the settings as a daemon that a client started would read them. A refusal can quote a user's name.
std::string try_settings(bool for_sharing) {
  os::Process checker({.command = {os::executable_directory() + "/gpupoold", "--check"}});
  std::string output;
  if (checker.finish(output).ok()) return "gpupoold accepts them";
  fail(Code::kInvalidValue, for_sharing ? "`gpupoold --check` refuses them" : output.substr(0, output.find('\n')));
}

std::string try_driver() {
  try {
    const os::Library driver(os::gpu::kDriver);
  } catch (const Error&) {
    fail(Code::kUnsupported, os::gpu::kDriver, " is missing; install NVIDIA's driver, or give the container a GPU");
  }
  return "it is installed";
}

std::string try_pinning(const Json& daemon) {
  const char* cure = "; raise the daemon's `ulimit -l`, or its unit's LimitMEMLOCK";
  uint64_t failures = 0;
  for (const Json& worker : daemon.is_null() ? Json::array() : daemon.at("workers")) {
    failures += worker.at("pin_failures").get<uint64_t>();
  }
  if (failures != 0) fail(Code::kOutOfMemory, "it has failed ", failures, " times, which slows transfers", cure);
  if (const uint64_t limit = os::lock_limit_bytes(); daemon.is_null() && limit < kUsualLockLimit) {
    fail(Code::kOutOfMemory, "only ", Bytes{limit}, " may be locked, so it may fail and slow transfers", cure);
  }
  return daemon.is_null() ? "the limit on locked memory is not low" : "it has never failed";
}

}  // namespace

int doctor(const std::string& socket, bool reports) {
  std::cout << "gpupool " << version() << ", protocol version " << wire::kProtocolVersion << '\n';
  const std::string wanted = choose_backend("");
  Findings findings(reports);
  if (reports) {
    findings.note("system", cat(os::describe_platform(), ", ", os::usable_cores(), " cores, ",
                                Bytes{os::physical_memory_bytes()}));
  }
  Json daemon;
  std::string architecture = "sm_80";  // stays if the daemon's first device has no worker yet
  findings.check("daemon", true, [&] { return try_daemon(socket, daemon); });
  if (daemon.is_null()) findings.check("settings", true, [&] { return try_settings(reports); });
  if (daemon.is_null() && wanted != "cpu") findings.check("driver", wanted == "cuda", try_driver);
  const bool has_cuda = findings.check("cuda", wanted == "cuda", [&] {
    if (daemon.is_null() && wanted == "cpu") fail(Code::kUnsupported, "not tried, because GPUPOOL_BACKEND is cpu");
    if (daemon.is_null()) return try_worker("cuda", architecture);
    const auto& why_not = daemon.at("why_not_cuda");
    if (!why_not.is_null()) fail(Code::kUnsupported, "jobs run on the CPU: ", why_not.get<std::string>());
    const Json& device = daemon.at("devices").at(0);
    if (device.at("name").get<std::string>().empty()) return std::string("the daemon serves it");
    architecture = device.at("architecture");
    return device.at("name").get<std::string>();
  });
  if (!has_cuda) findings.check("cpu", true, [&] { return try_worker("cpu", architecture); });
  // A running daemon may have libraries that this process cannot see, as when this one is in a container.
  findings.check("compiler", has_cuda && daemon.is_null(),
                 [&] { return try_compiler(has_cuda ? "cuda" : "cpu", architecture); });
  if (has_cuda) {
    findings.check("confinement", false, [] {
      const std::string why = os::why_no_confinement();
      if (!why.empty()) fail(Code::kUnsupported, "a kernel's source can include any of your files, because ", why);
      return "a kernel's source can include only the toolkit's headers";
    });
  }
  findings.check("models", false, [&] { return try_models(has_cuda); });
  findings.check("pinning", false, [&] { return try_pinning(daemon); });
  findings.check("cache", false, [] {
    std::string directory = os::cache_directory();
    if (directory.empty())
      fail(Code::kUnsupported, "none is writable, so kernels are compiled anew; set GPUPOOL_CACHE_DIR");
    return directory;
  });
  findings.check("descriptors", false, [] {
    const uint64_t limit = os::raise_descriptor_limit();
    if (limit < 16384)
      fail(Code::kOutOfMemory, "the limit is ", limit, " and a client takes six or more; raise `ulimit -Hn`");
    return cat("the limit is ", limit);
  });
  if (reports) report_on_device(socket, findings);
  return findings.healthy() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace gp::cli
