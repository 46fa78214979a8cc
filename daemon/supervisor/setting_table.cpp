#include "daemon/supervisor/setting_table.hpp"

#include <bit>
#include <charconv>
#include <cmath>

#include "daemon/common/ledger.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/accounts.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

using Text = const std::string&;

[[noreturn]] void refuse(Text text, const auto&... why) {
  fail(Code::kInvalidValue, "'", printable(text), "' ", why...);
}

// The number is NaN if the text does not start with one.
std::pair<double, std::string> number_and_unit(Text text) {
  double number = NAN;
  std::string unit(std::from_chars(text.data(), text.data() + text.size(), number).ptr);
  std::erase(unit, ' ');
  return {number, unit};
}

uint32_t parse_count(Text text, uint32_t least, uint32_t most) {
  const auto [number, unit] = number_and_unit(text);
  if (unit.empty() && number >= least && number <= most && number == std::floor(number)) {
    return static_cast<uint32_t>(number);
  }
  refuse(text, "must be a whole number from ", least, " to ", most);
}

Duration parse_time(Text text) {
  const std::map<std::string, double> units{{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto [number, unit] = number_and_unit(text);
  if (std::isnan(number) || !units.contains(unit)) refuse(text, "is not a time; write one like 30, 500ms or 5min");
  const std::chrono::duration<double> time(number * units.at(unit));
  if (time < 0s || time > 1'000'000'000s) refuse(text, "must be from 0 to 1e9 seconds");
  return std::chrono::round<Duration>(time);
}

Duration parse_timeout(Text text) {
  const Duration time = parse_time(text);
  if (time < 1ms) refuse(text, "must be at least 0.001 seconds");
  return time;
}

Amount parse_amount(Text text) {
  const auto [number, unit] = number_and_unit(text);
  if (unit != "%") return {.bytes = parse_bytes(text)};
  if (number > 0 && number <= 100) return {.share = number / 100};
  refuse(text, "must be above 0% and at most 100%");
}

uint64_t parse_host_bytes(Text text) { return parse_amount(text).of(os::physical_memory_bytes()); }

Duration parse_deadline(Text text) {
  const Duration time = parse_time(text);
  if (time != Duration{} && time < 10ms) refuse(text, "must be at least 0.01 seconds, or 0 for no limit");
  return time;
}

void set_client_pinned(Settings& settings, Text text) {
  settings.limits.client_pinned_bytes = parse_host_bytes(text);
  if (settings.limits.client_pinned_bytes < std::max(64 * kMiB, 4 * settings.ring_bytes)) {
    refuse(text, "must be at least 64 MiB, and four times the ring's size");
  }
}

void set_compile_memory(Settings& settings, Text text) {
  const uint64_t bytes = settings.limits.compile_memory_bytes = parse_host_bytes(text);
  if (bytes != 0 && bytes < 256 * kMiB) refuse(text, "must be at least 256 MiB, or 0 for no limit");
}

void set_ring_size(Settings& settings, Text text) {
  const uint64_t bytes = settings.ring_bytes = parse_bytes(text);
  if (!std::has_single_bit(bytes) || bytes < wire::kMinRingBytes || bytes > 64 * kMiB) {
    refuse(text, "must be a power of two from ", Bytes{wire::kMinRingBytes}, " to 64 MiB");
  }
}

void add_device(Settings& settings, Text text) {
  if (settings.devices.size() == wire::kMaxDevices)
    refuse(text, "is one more than the ", wire::kMaxDevices, " allowed");
  settings.devices.push_back(parse_count(text, 0, wire::kMaxDevices - 1));
}

void set_metrics(Settings& settings, Text text) {
  if (text == "off") return;
  const size_t colon = text.rfind(':');
  std::string host = colon != std::string::npos ? text.substr(0, colon) : "";
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string port = colon != std::string::npos ? text.substr(colon + 1) : text;
  if (port.empty() || port.find_first_not_of("0123456789") != std::string::npos) {
    refuse(text, "has no port; write one like 9464 or 0.0.0.0:9464");
  }
  settings.metrics = {host.empty() || host == "localhost" ? "127.0.0.1" : host,
                      static_cast<uint16_t>(parse_count(port, 0, UINT16_MAX))};
}

void disable_optimisation(Settings& settings, Text name) {
  const auto found = std::ranges::find(kOptimisationNames, name);
  if (found == kOptimisationNames.end()) refuse(name, "is not one of ", join(kOptimisationNames));
  settings.optimisations.disabled |= 1U << (found - kOptimisationNames.begin());
}

void share_worker(Settings& settings, Text list) {
  if (!settings.access.is_shared()) refuse(list, "admits nobody; it needs allow-user or allow-group too");
  std::set<uint64_t> users;
  for (Text name : split(list)) users.insert(os::find_user(name));
  if (users.size() < 2) refuse(list, R"(shares with nobody; write "ann,bob", or in a file [["ann", "bob"]])");
  const bool with_owner = users.contains(os::own_user()) || users.contains(0);
  for (const uint64_t user : users) {
    if (settings.access.domains.emplace(user, with_owner ? Access::kOwners : *users.begin()).second) continue;
    refuse(list, "has user ", user, ", who would be in two lists");
  }
}

using enum Setting::Kind;

// Settings are applied in this order.
constexpr auto kSettings = std::to_array<Setting>({
    {"socket", kValue, "PATH", false, "Where to listen (default: a path private to this user)",
     [](Settings& s, Text text) { s.socket = text; }},
    {"backend", kValue, "auto|cuda|cpu", false, "auto takes CUDA if it can, and says so if not (default: auto)",
     [](Settings& s, Text text) { s.backend = choose_backend(to_lower(text)); }},
    {"devices", kList, "GPU,GPU", false, "The GPUs to serve, by CUDA's numbers, each perhaps twice (default: all)",
     add_device},
    {"metrics", kValue, "[ADDRESS:]PORT", false, "Serve /metrics and /health, by default on loopback (default: off)",
     set_metrics},
    {"cache-dir", kValue, "PATH", false, "For compiled kernels (default: gpupool, in the user's cache)",
     [](Settings& s, Text text) { s.cache_directory = text; }},
    {"allow-user", kList, "NAME,NAME", false, "Admit these users too, each to a worker of their own",
     [](Settings& s, Text text) { s.access.users.insert(os::find_user(text)); }},
    {"allow-group", kList, "NAME,NAME", false, "Likewise the members of these groups",
     [](Settings& s, Text text) { s.access.groups.insert(os::find_group(text)); }},
    {"share-worker", kLists, "NAME,NAME", false, "Put these users, who trust each other, in one worker", share_worker},
    {"ring-size", kValue, "BYTES", false, "Each client's command ring: a power of two (default: 256KiB)",
     set_ring_size},
    {"pin", kOn, "", false, "Pin no client memory; transfers are then slower",
     [](Settings& s, Text text) { s.pin = parse_switch(text); }},
    {"export", kOn, "", false, "Ask the driver for no handles to memory; arrays then end with their worker",
     [](Settings& s, Text text) { s.exports = parse_switch(text); }},
    {"stream-memory-ops", kOn, "", false, "Have a kernel report each result, in place of the driver's own writes",
     [](Settings& s, Text text) { s.stream_memory_ops = parse_switch(text); }},
    {"standby", kOn, "", false, "Keep no second worker started; recovery is then slower",
     [](Settings& s, Text text) { s.standby = parse_switch(text); }},
    {"warm", kOn, "", false, "Neither remember plans and kernels, nor build them at the start",
     [](Settings& s, Text text) { s.warm = parse_switch(text); }},
    {"without", kList, "NAME,NAME", false, "Turn off some of fusion, direct, batching, replay and general",
     disable_optimisation},
    {"deterministic", kOff, "", false, "Let no result's bits depend on timing or on other clients",
     [](Settings& s, Text text) { s.optimisations.deterministic = parse_switch(text); }},
    {"eager", kOff, "", false, "Compile a fused kernel at its first use, and wait for it",
     [](Settings& s, Text text) { s.optimisations.eager = parse_switch(text); }},

    {"device-memory", kValue, "BYTES", true, "Memory of a device that a worker's clients may hold, such as 8GiB or 50%",
     [](Settings& s, Text text) { s.limits.device_memory = parse_amount(text); }},
    {"client-memory", kValue, "BYTES", true, "How much of that one client may hold",
     [](Settings& s, Text text) { s.limits.client_memory = parse_amount(text); }},
    {"local-memory", kValue, "BYTES", true, "Device memory that kernels' local arrays may reserve (default: 25%)",
     [](Settings& s, Text text) { s.limits.local_memory = parse_amount(text); }},
    {"client-pinned", kValue, "BYTES", true, "Host memory that one client may pin (default: 2GiB)", set_client_pinned},
    {"client-handles", kValue, "COUNT", true, "Handles and tokens that one client may have open (default: 262144)",
     [](Settings& s, Text text) { s.limits.client_handles = parse_count(text, 1, kMaxOffers); }},
    {"user-connections", kValue, "COUNT", true, "Connections that each user but the owner may have (default: 2048)",
     [](Settings& s, Text text) { s.limits.user_connections = parse_count(text, 1, UINT32_MAX); }},
    {"job-timeout", kValue, "SECONDS", true,
     "End any job that runs for this long, or 0 for none ever (default: see the next)",
     [](Settings& s, Text text) { s.limits.job_timeout = parse_deadline(text); }},
    {"blocking-timeout", kValue, "SECONDS", true,
     "Otherwise end it only if it holds up another client, or its own has gone (default: 60; on the CPU 600)",
     [](Settings& s, Text text) { s.limits.blocking_timeout = parse_deadline(text); }},
    {"fault-limit", kValue, "COUNT", true,
     "Refuse a kernel after so many faults or timeouts in ten minutes, or 0 for never (default: 3)",
     [](Settings& s, Text text) { s.limits.fault_limit = parse_count(text, 0, UINT32_MAX); }},
    {"handle-timeout", kValue, "SECONDS", true,
     "How long an array sent to another process waits on the device before it goes to disk (default: 300)",
     [](Settings& s, Text text) { s.limits.handle_timeout = parse_timeout(text); }},
    {"spill-limit", kValue, "BYTES", true,
     "How much may wait on disk for each worker; the oldest goes first (default: 64GiB)",
     [](Settings& s, Text text) { s.limits.spill_bytes = parse_bytes(text); }},
    {"compile-timeout", kValue, "SECONDS", true, "How long a custom kernel may take to compile (default: 120)",
     [](Settings& s, Text text) { s.limits.compile_timeout = parse_timeout(text); }},
    {"compile-memory", kValue, "BYTES", true, "Memory that its compiler may take (default: 4GiB)", set_compile_memory},
    {"drain-timeout", kValue, "SECONDS", true, "How long submitted jobs get when stopping (default: 10)",
     [](Settings& s, Text text) { s.limits.drain_timeout = parse_time(text); }},
    {"idle-exit", kValue, "SECONDS", true, "Exit after this long with no client, or 0 for never (default: 0)",
     [](Settings& s, Text text) { s.limits.idle_exit = parse_time(text); }},
    {"idle-worker", kValue, "SECONDS", true,
     "End any worker but the first after this long unused, or 0 for never (default: 30)",
     [](Settings& s, Text text) { s.limits.idle_worker = parse_time(text); }},
});

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

bool parse_switch(Text text) {
  constexpr std::array<std::string_view, 8> kWords{"0", "false", "no", "off", "1", "true", "yes", "on"};
  const auto found = std::ranges::find(kWords, to_lower(text));
  if (found == kWords.end()) refuse(text, "must be true or false");
  return found - kWords.begin() >= 4;
}

}  // namespace gp
