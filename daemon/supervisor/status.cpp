#include "daemon/supervisor/status.hpp"

#include <nlohmann/json.hpp>

#include "proto/control/endpoint.hpp"
#include "proto/os/accounts.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }
Json or_null(const std::string& text) { return !text.empty() ? Json(printable(text)) : Json(); }

const char* name_of(wire::Priority priority) {
  return priority == wire::Priority::kRealtime ? "realtime" : priority == wire::Priority::kBatch ? "batch" : "normal";
}

template <class Parts>
Json with_totals(Json figures, const Usage& usage, const Parts& traffic) {
  figures["jobs_run"] = usage.jobs;
  figures["device_seconds"] = static_cast<double>(usage.device_ns) / 1e9;
  figures["queue_seconds"] = static_cast<double>(usage.queued_ns) / 1e9;
  const auto add = [&](const char* name, std::atomic<uint64_t> Traffic::* counter) {
    uint64_t total = 0;
    for (const Traffic& part : traffic) total += part.*counter;
    figures[name] = total;
  };
  add("uploads", &Traffic::uploads);
  add("bytes_uploaded", &Traffic::bytes_uploaded);
  add("downloads", &Traffic::downloads);
  add("bytes_downloaded", &Traffic::bytes_downloaded);
  add("copies_on_write", &Traffic::copies_on_write);
  return figures;
}

Json describe(const ClientRecord& client, uint32_t device, const Reader& reader) {
  const Ledger& ledger = client.ledger.as<Ledger>();
  return with_totals({{"id", client.who.serial},
                      {"pid", client.who.pid},
                      {"uid", client.who.user},
                      {"name", client.who.name()},
                      {"you", client.id == reader.connection},
                      {"device", device},
                      {"priority", name_of(ledger.priority)},
                      {"bytes_in_use", ledger.bytes_in_use + ledger.model_bytes},
                      {"model_bytes", ledger.model_bytes.load()},
                      {"pinned_bytes", client.shared_bytes()},
                      {"kernels", client.kernels.size()},
                      {"models", client.models.size()},
                      {"jobs_skipped", ledger.jobs_skipped.load()},
                      {"jobs_fused", ledger.jobs_fused.load()},
                      {"jobs_batched", ledger.jobs_batched.load()},
                      {"model_replays", ledger.model_replays.load()},
                      {"undo_copies", ledger.undo_count.load()}},
                     client.usage(), std::span(&ledger.traffic, 1));
}

// `worker` is null if the device has none that has started.
Json describe(const Fleet& fleet, WorkerKey key, const WorkerHost* worker) {
  static const WorkerCounters kNothing{};
  const WorkerCounters& counters = worker != nullptr ? worker->counters() : kNothing;
  const pb::Device device = worker != nullptr ? worker->description() : pb::Device();
  const std::map<std::string, int64_t> attributes(device.attributes().begin(), device.attributes().end());
  const std::map<std::string, std::string> features(device.features().begin(), device.features().end());
  return with_totals({{"device", key.device},
                      {"uid", key.domain == Access::kOwners ? os::own_user() : key.domain},
                      {"backend", fleet.backend()},
                      {"name", printable(device.name())},
                      {"architecture", printable(device.architecture())},
                      {"attributes", attributes},
                      {"features", features},
                      {"uuid", or_null(fleet.devices().uuid_of(key.device))},
                      {"state", fleet.state_of(key)},
                      {"worker_pid", or_null(worker != nullptr ? worker->pid() : std::nullopt)},
                      {"standby_pid", or_null(worker != nullptr ? worker->standby_pid() : std::nullopt)},
                      {"restarts", worker != nullptr ? worker->restarts() : 0},
                      {"clients", worker != nullptr ? worker->client_count() : 0},
                      {"bytes_in_use", worker != nullptr ? worker->bytes_in_use() : 0},
                      {"bytes_reserved", worker != nullptr ? worker->reserved_bytes() : 0},
                      {"bytes_spilled", counters.bytes_spilled.load()},
                      {"bytes_total", worker != nullptr ? worker->limits().device_memory_bytes() : 0},
                      {"fft_plans", counters.fft_plans.load()},
                      {"kernels", counters.kernels.load()},
                      {"graphs", counters.graphs.load()},
                      {"general_kernels", counters.general_kernels.load()},
                      {"models", counters.models.load()},
                      {"model_sessions", counters.model_sessions.load()},
                      {"model_fused_layers", counters.model_fused_layers.load()},
                      {"model_instances", counters.model_instances.load()},
                      {"model_bytes", counters.model_bytes.load()},
                      {"handles", counters.offers.load()},
                      {"pin_failures", counters.pin_failures.load()}},
                     worker != nullptr ? worker->usage() : Usage{}, counters.traffic);
}

}  // namespace

std::vector<std::string> troubles_of(const Overview& daemon, const Reader& reader) {
  const Fleet& fleet = daemon.fleet;
  if (fleet.is_draining()) return {"the daemon is stopping"};
  if (!fleet.has_started()) return {"the daemon is starting"};
  std::vector<std::string> troubles;
  for (const auto& [key, worker] : fleet.workers()) {
    const std::string_view state = fleet.state_of(key);
    if (!worker->started() || state == "ready" || !daemon.settings.access.may_see(reader.peer, key.domain)) continue;
    troubles.push_back(cat("a worker of device ", key.device, " is ", state));
  }
  for (const auto& [device, failure] : fleet.failures()) {
    const auto serves_it = [&](const auto& entry) { return entry.first.device == device && entry.second->started(); };
    if (std::ranges::any_of(fleet.workers(), serves_it)) continue;  // only one user's worker has failed
    troubles.push_back(cat("device ", device, " is unavailable: ", printable(failure.why)));
  }
  return troubles;
}

Json status_of(const Overview& daemon, const Reader& reader) {
  const auto& [settings, fleet, metrics_address, instance] = daemon;
  Json workers = Json::array();
  Json clients = Json::array();
  for (const auto& [key, worker] : fleet.workers()) {
    if (!worker->started() || !settings.access.may_see(reader.peer, key.domain)) continue;
    workers.push_back(describe(fleet, key, worker.get()));
    for (const auto& [id, client] : worker->clients()) {
      if (client->departed || !Access::may_see_user(reader.peer, client->who.user)) continue;
      clients.push_back(describe(*client, key.device, reader));
    }
  }
  Json devices = Json::array();
  for (WorkerKey key{settings.access.domain_of(reader.peer), 0}; key.device < fleet.devices().size(); ++key.device) {
    devices.push_back(describe(fleet, key, fleet.find_started(key)));
  }
  return {{"pid", os::process_id()},
          {"instance", cat(instance)},
          {"version", version()},
          {"protocol", wire::kProtocolVersion},
          {"socket", printable(settings.socket)},
          {"metrics", or_null(metrics_address)},
          {"why_not_cuda", or_null(fleet.why_not_cuda())},
          {"troubles", troubles_of(daemon, reader)},
          {"devices", std::move(devices)},
          {"workers", std::move(workers)},
          {"clients", std::move(clients)}};
}

std::string status_json(const Overview& daemon, const Reader& reader) { return status_of(daemon, reader).dump(); }

}  // namespace gp
