// gpupoold: the supervisor. It loads no CUDA.

#include <CLI/CLI.hpp>
#include <bit>
#include <cstdlib>
#include <iostream>

#include "daemon/supervisor/log.hpp"
#include "daemon/supervisor/supervisor.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/process.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

void add_size(CLI::App& app, const std::string& name, uint64_t& target, const std::string& help) {
  app.add_option_function<std::string>(
         name, [&target](const std::string& text) { target = parse_bytes(text); }, help)
      ->type_name("BYTES");
}

CLI::Option* add_seconds(CLI::App& app, const std::string& name, Duration& target, const std::string& help) {
  const auto set = [&target, name](double seconds) {
    if (std::isnan(seconds) || seconds < 0 || seconds > 1e9) fail(Code::kInvalidValue, name, " must be from 0 to 1e9");
    target = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
  };
  return app.add_option_function<double>(name, set, help)->type_name("SECONDS");
}

void add_options(CLI::App& app, Settings& settings) {
  app.set_version_flag("--version", cat("gpupoold ", version()));
  app.add_option("--socket", settings.socket, "Where to listen (default: GPUPOOL_SOCKET, else a private path)")
      ->type_name("PATH");
  app.add_option("--backend", settings.backend,
                 "auto takes CUDA if it can, and says so if not (default: GPUPOOL_BACKEND, else auto)")
      ->type_name("auto|cuda|cpu");
  add_size(app, "--client-memory", settings.client_memory_bytes,
           "Device memory that one client may hold, such as 2GiB");
  add_size(app, "--device-memory", settings.device_memory_bytes, "Device memory that all clients together may hold");
  add_size(app, "--ring-size", settings.ring_bytes, "Each client's command ring: a power of two (default: 256KiB)");
  app.add_flag("!--no-pin", settings.pin, "Pin no client memory; transfers are then slower");
  add_seconds(app, "--idle-exit", settings.idle_exit, "Exit after this long with no client (default: never)");
  add_seconds(app, "--drain-timeout", settings.drain_limit, "How long submitted jobs get when stopping (default: 10)");
  add_seconds(app, "--handle-timeout", settings.handle_timeout,
              "How long an array sent to another process waits to be opened (default: 300)")
      ->envname("GPUPOOL_HANDLE_TIMEOUT");
}

void complete(Settings& settings) {
  settings.backend = choose_backend(settings.backend);
  settings.socket = choose_socket(settings.socket);
  if (settings.handle_timeout < 1ms) fail(Code::kInvalidValue, "--handle-timeout must be at least 0.001");
  if (!std::has_single_bit(settings.ring_bytes) || settings.ring_bytes < wire::kMinRingBytes ||
      settings.ring_bytes > 64 * kMiB) {
    fail(Code::kInvalidValue, "--ring-size must be a power of two from ", Bytes{wire::kMinRingBytes}, " to 64 MiB");
  }
}

int run(int argc, char** argv) {
  std::function<void(int, const std::string&)> report = [](int /*code*/, const std::string& message) {
    if (!message.empty()) std::cerr << message << '\n';
  };
  try {
    CLI::App app("Runs FFT, BLAS and kernel jobs on the GPU for clients that never load CUDA.", "gpupoold");
    Settings settings;
    add_options(app, settings);
    bool detach = false;
    app.add_flag("--detach", detach, "Go to the background once ready, and log to the cache directory");
    CLI11_PARSE(app, argc, argv);
    complete(settings);

    // Resolved now, in case it is relative: a detached daemon leaves its directory.
    const std::string cache = os::cache_directory();
    if (!cache.empty()) os::set_environment("GPUPOOL_CACHE_DIR", cache);
    if (detach) report = os::detach();
    log::open(detach && !cache.empty() ? cache + "/daemon.log" : "");
    os::raise_descriptor_limit();

    EventLoop loop;
    const Supervisor supervisor(loop, settings, [&] { report(EXIT_SUCCESS, ""); });
    loop.run();
    if (const auto& failure = supervisor.failure()) throw Error(*failure);
    report(EXIT_SUCCESS, "");
    return EXIT_SUCCESS;
  } catch (const os::AddressInUse& error) {
    report(kExitAlreadyRunning, cat("gpupoold: ", error.what()));
    return kExitAlreadyRunning;
  } catch (...) {
    report(EXIT_FAILURE, cat("gpupoold: ", printable(current_error().what())));
    return EXIT_FAILURE;
  }
}

}  // namespace
}  // namespace gp

int main(int argc, char** argv) { return gp::run(argc, argv); }
