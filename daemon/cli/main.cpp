// gpupool: the command-line tool.

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/commands.hpp"
#include "proto/control/endpoint.hpp"

int main(int argc, char** argv) {
  using namespace gp;
  try {
    CLI::App app("Looks at and controls the gpupool daemon.", "gpupool");
    std::string socket;
    app.set_version_flag("--version", cat("gpupool ", version()));
    app.add_option("--socket", socket, "The daemon's socket (default: GPUPOOL_SOCKET, else a private path)")
        ->type_name("PATH");
    app.require_subcommand(1)->fallthrough();
    auto* status = app.add_subcommand("status", "Show the daemon's devices and clients");
    bool as_json = false;
    status->add_flag("--json", as_json, "Print JSON");
    const auto* doctor = app.add_subcommand("doctor", "Check that gpupool can work here, and say why not");
    app.add_subcommand("stop", "Let submitted jobs finish, then stop the daemon");
    CLI11_PARSE(app, argc, argv);

    socket = choose_socket(socket);
    if (*status) return cli::status(socket, as_json);
    if (*doctor) return cli::doctor(socket);
    std::cout << (cli::stop_daemon(socket) ? "Stopped the daemon at " : "No daemon answers at ") << printable(socket)
              << '\n';
    return EXIT_SUCCESS;
  } catch (...) {
    std::cerr << "gpupool: " << printable(current_error().what()) << '\n';
    return EXIT_FAILURE;
  }
}
