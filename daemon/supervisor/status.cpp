#include "daemon/supervisor/status.hpp"

#include <nlohmann/json.hpp>

#include "proto/control/endpoint.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

using Json = nlohmann::ordered_json;

Json with_traffic(Json figures, const Traffic& traffic) {
  figures["uploads"] = traffic.uploads.load();
  figures["bytes_uploaded"] = traffic.bytes_uploaded.load();
  figures["downloads"] = traffic.downloads.load();
  figures["bytes_downloaded"] = traffic.bytes_downloaded.load();
  figures["copies_on_write"] = traffic.copies_on_write.load();
  return figures;
}

}  // namespace

std::string status_json(const Settings& settings, const std::string& why_not_cuda, const Workers& workers) {
  Json devices = Json::array();
  Json clients = Json::array();
  for (const auto& [device, worker] : workers) {
    if (!worker->started()) continue;
    const WorkerCounters& counters = worker->counters();
    uint64_t bytes_in_use = counters.bytes_shared;
    for (const auto& [id, client] : worker->clients()) {
      const Ledger& ledger = client->ledger.as<Ledger>();
      const uint64_t bytes = ledger.bytes_in_use;
      bytes_in_use += bytes - std::min(bytes, ledger.bytes_shared.load());
      clients.push_back(with_traffic({{"pid", client->pid},
                                      {"name", printable(os::process_name(client->pid))},
                                      {"device", device},
                                      {"bytes_in_use", bytes},
                                      {"pinned_bytes", client->shared_bytes()},
                                      {"kernels", client->kernels.size()},
                                      {"jobs_run", ledger.jobs_run.load()},
                                      {"jobs_skipped", ledger.jobs_skipped.load()}},
                                     ledger.traffic));
    }
    const auto pid = worker->pid();
    devices.push_back(with_traffic({{"device", device},
                                    {"backend", worker->backend()},
                                    {"name", printable(worker->description().name())},
                                    {"architecture", printable(worker->description().architecture())},
                                    {"state", worker->ready() ? "ready" : "restarting"},
                                    {"worker_pid", pid ? Json(*pid) : Json()},
                                    {"restarts", worker->restarts()},
                                    {"bytes_in_use", bytes_in_use},
                                    {"bytes_reserved", worker->reserved_bytes()},
                                    {"bytes_total", worker->description().memory_bytes()},
                                    {"fft_plans", counters.fft_plans.load()},
                                    {"kernels", counters.kernels.load()},
                                    {"handles", counters.offers.load()}},
                                   counters.traffic));
  }
  return Json{{"pid", os::process_id()},
              {"version", version()},
              {"protocol", wire::kProtocolVersion},
              {"socket", printable(settings.socket)},
              {"why_not_cuda", why_not_cuda.empty() ? Json() : Json(printable(why_not_cuda))},
              {"devices", devices},
              {"workers", devices},
              {"clients", clients}}
      .dump();
}

}  // namespace gp
