// gpupool: the command-line tool.

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/commands.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/system.hpp"

namespace {

// Returns the index of the first word after the subcommand `run`, if there is that subcommand. The parser must not see
// those words, since it would take the command's options for gpupool's.
std::optional<int> start_of_command(int argc, char** argv) {
  int index = 1;
  while (index < argc && argv[index][0] == '-') index += std::string_view(argv[index]) == "--socket" ? 2 : 1;
  if (index >= argc || std::string_view(argv[index]) != "run") return std::nullopt;
  const std::string_view next = index + 1 < argc ? argv[index + 1] : "";
  if (next == "-h" || next == "--help") return std::nullopt;
  return index + 1;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gp;
  try {
    const auto command_start = start_of_command(argc, argv);
    if (!command_start) os::set_up_program();  // a command would inherit these settings
    CLI::App app("Looks at and controls the gpupool daemon.", "gpupool");
    std::string socket;
    app.set_version_flag("--version", cat("gpupool ", version()));
    app.add_option("--socket", socket, "The daemon's socket (default: GPUPOOL_SOCKET, else a private path)")
        ->option_text("PATH");
    app.require_subcommand(1)->fallthrough();
    auto* status = app.add_subcommand("status", "Show the daemon's devices and clients");
    bool as_json = false;
    status->add_flag("--json", as_json, "Print JSON");
    auto* top = app.add_subcommand("top", "Watch each client's memory, job rate and time");
    double interval = 1;
    unsigned frames = 0;
    top->add_option("-d,--interval", interval, "Between two looks (default: 1)")->option_text("SECONDS");
    top->add_option("-n,--frames", frames, "Print so many as plain text, and exit")->option_text("COUNT");
    auto* trace = app.add_subcommand("trace", "Record a timeline of jobs, for Perfetto");
    std::string output = "gpupool-trace.json";
    double length = 5;
    trace->add_option("-o,--output", output, "Where to write it (default: gpupool-trace.json)")->option_text("FILE");
    trace->add_option("-t,--seconds", length, "How long, unless Ctrl-C comes first (default: 5)")
        ->option_text("SECONDS");
    auto* doctor = app.add_subcommand("doctor", "Check that gpupool can work here, and say why not");
    bool reports = false;
    doctor->add_flag("--report", reports,
                     "Also test every kind of job, and print a block that is fit for a bug report");
    app.add_subcommand("stop", "Let submitted jobs finish, then stop the daemon");
    auto* run = app.add_subcommand("run", "Run an unchanged program, with gpupool in place of ONNX Runtime");
    run->footer("Every word after `run` belongs to the command, as in: gpupool run python app.py --verbose");
    const int own_words = command_start.value_or(argc);
    CLI11_PARSE(app, own_words, argv);
    if (*run) return cli::run(socket, {argv + own_words, argv + argc});

    const auto time_of = [](const char* flag, double seconds) {
      if (seconds >= 0.05 && seconds <= 1e6) return std::chrono::round<Duration>(seconds * 1s);
      fail(Code::kInvalidValue, flag, " must be from 0.05 to 1e6 seconds");
    };
    socket = find_socket(socket);
    if (*status) return cli::status(socket, as_json);
    if (*top) return cli::top(socket, time_of("--interval", interval), frames);
    if (*trace) return cli::trace(socket, output, time_of("--seconds", length));
    if (*doctor) return cli::doctor(socket, reports);
    auto daemon = cli::Admin::find(socket);
    if (daemon) daemon->stop();
    std::cout << (daemon ? "Stopped the daemon at " : "No daemon answers at ") << printable(socket)
              << (daemon ? "" : cli::mention_private_daemons(socket)) << '\n';
    return EXIT_SUCCESS;
  } catch (...) {
    std::cerr << "gpupool: " << printable(current_error().what()) << '\n';
    return EXIT_FAILURE;
  }
}
