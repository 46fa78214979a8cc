#include <algorithm>
#include <array>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "daemon/cli/admin.hpp"
#include "daemon/cli/commands.hpp"
#include "proto/os/terminal.hpp"
#include "proto/wire/segment.hpp"

namespace gp::cli {
namespace {

using Json = nlohmann::json;

struct Look {
  Json status;  // null if no daemon answered
  Time at;
};

struct Order {
  char key;
  const char* name;
  const char* field;
};
constexpr auto kOrders = std::to_array<Order>({{'g', "GPU time", "device_seconds"},
                                               {'w', "queue time", "queue_seconds"},
                                               {'j', "jobs", "jobs_run"},
                                               {'m', "memory", "bytes_in_use"}});

struct Frame {
  std::vector<std::string> lines;
  size_t heading = SIZE_MAX;
};

Look look(const std::string& socket) {
  try {
    auto daemon = Admin::find(socket);
    Json status = daemon ? Json::parse(daemon->status_json()) : Json();
    if (daemon && status.at("protocol") != wire::kProtocolVersion) {
      fail(Code::kDaemonUnavailable, "the daemon at ", socket, " is of another version; see `gpupool doctor`");
    }
    return {std::move(status), Clock::now()};
  } catch (const os::HungUp&) {
    return {{}, Clock::now()};
  }
}

// The rows of one list, with each total turned into its rate. A new row's whole total counts as since the last look.
std::vector<Json> with_rates(const Look& before, const Look& now, const char* list,
                             std::initializer_list<const char*> keys) {
  const auto key_of = [&](const Json& row) {
    std::string key;
    for (const char* field : keys) key += row.at(field).dump() + " ";
    return key;
  };
  std::map<std::string, const Json*> earlier;
  if (!before.status.is_null() && before.status.at("instance") == now.status.at("instance")) {
    for (const Json& row : before.status.at(list)) earlier[key_of(row)] = &row;
  }
  const double seconds = std::chrono::duration<double>(now.at - before.at).count();
  auto rows = now.status.at(list).get<std::vector<Json>>();
  for (Json& row : rows) {
    const Json* old = earlier[key_of(row)];
    for (const char* field : {"jobs_run", "device_seconds", "queue_seconds", "bytes_uploaded", "bytes_downloaded"}) {
      row[field] =
          std::max(row.at(field).get<double>() - (old != nullptr ? old->at(field).get<double>() : 0), 0.0) / seconds;
    }
  }
  return rows;
}

std::string text_of(const Json& value) {
  return value.is_string() ? printable(value.get<std::string>()) : value.dump();
}
std::string size_of(const Json& value) { return cat(Bytes{value.get<uint64_t>()}); }
std::string count_of(const Json& value) { return cat(std::llround(value.get<double>())); }
std::string percent_of(const Json& value) { return cat(std::llround(100 * value.get<double>()), "%"); }

std::string table_row(const std::array<std::string, 9>& cells) {
  constexpr std::array kWidths{7, 4, 9, 11, 11, 8, 6, 6};
  std::ostringstream line;
  for (size_t i = 0; i < kWidths.size(); ++i) line << std::setw(kWidths[i]) << cells[i];
  line << "  " << cells.back();
  return line.str();
}

Frame render(const std::string& socket, const Look& before, const Look& now, const Order& order) {
  const Json& daemon = now.status;
  if (daemon.is_null()) return {{cat("No daemon answers at ", printable(socket))}};
  Frame frame{{cat("gpupool ", text_of(daemon.at("version")), ", process ", text_of(daemon.at("pid")), ", at ",
                   text_of(daemon.at("socket")))}};
  std::vector<std::string>& lines = frame.lines;
  for (const Json& trouble : daemon.at("troubles")) lines.push_back("Trouble: " + text_of(trouble));
  for (const Json& worker : with_rates(before, now, "workers", {"device", "uid"})) {
    lines.push_back(cat("device ", text_of(worker.at("device")), ": ", text_of(worker.at("name")), ", ",
                        text_of(worker.at("state")), ", user ", text_of(worker.at("uid")), ", clients ",
                        text_of(worker.at("clients")), ", restarts ", text_of(worker.at("restarts"))));
    lines.push_back(cat("  memory  ", size_of(worker.at("bytes_in_use")), " in use, ",
                        size_of(worker.at("bytes_reserved")), " reserved, of ", size_of(worker.at("bytes_total"))));
    if (worker.value("models", 0) != 0) {
      lines.push_back(cat("  models  ", text_of(worker.at("models")), " loaded, ",
                          text_of(worker.at("model_instances")), " instances, ", size_of(worker.at("model_bytes"))));
    }
    lines.push_back(cat("  work    ", count_of(worker.at("jobs_run")), " jobs/s, GPU ",
                        percent_of(worker.at("device_seconds")), ", ", size_of(worker.at("bytes_uploaded")), "/s up, ",
                        size_of(worker.at("bytes_downloaded")), "/s down"));
  }
  lines.emplace_back();
  frame.heading = lines.size();
  lines.push_back(table_row({"PID", "DEV", "PRIORITY", "MEMORY", "PINNED", "JOBS/S", "QUEUE", "GPU", "NAME"}));
  std::vector<Json> clients = with_rates(before, now, "clients", {"id"});
  std::ranges::sort(clients, {}, [&](const Json& row) {
    return std::pair(-row.at(order.field).get<double>(), row.at("id").get<uint64_t>());
  });
  for (const Json& client : clients) {
    lines.push_back(table_row({client.at("pid") != 0 ? text_of(client.at("pid")) : "-", text_of(client.at("device")),
                               text_of(client.at("priority")), size_of(client.at("bytes_in_use")),
                               size_of(client.at("pinned_bytes")), count_of(client.at("jobs_run")),
                               percent_of(client.at("queue_seconds")), percent_of(client.at("device_seconds")),
                               text_of(client.at("name"))}));
  }
  return frame;
}

void show(Frame frame, const Order& order) {
  const size_t room = std::max<size_t>(os::Screen::size().rows, 2) - 1;
  const size_t hidden = frame.lines.size() - std::min(frame.lines.size(), room);
  frame.lines.resize(room);
  frame.lines.push_back(cat(hidden != 0 ? cat(hidden, " more. ") : "", "By ", order.name,
                            ". Keys: g GPU, w queue, j jobs, m memory, q quit"));
  os::Screen::show(frame.lines, frame.heading);
}

void watch(const std::string& socket, Look now, Duration interval) {
  os::catch_interruptions();
  const os::Screen screen;
  const Order* order = kOrders.data();
  Look before;
  for (Time next = now.at + std::min<Duration>(interval, 200ms); !os::was_interrupted();) {
    if (Clock::now() >= next) {
      before = std::exchange(now, look(socket));
      next = now.at + interval;
    }
    if (before.at != Time()) show(render(socket, before, now, *order), *order);
    const char key = os::Screen::await_key(next - Clock::now()).value_or('\0');
    if (key == 'q') return;
    if (const auto chosen = std::ranges::find(kOrders, key, &Order::key); chosen != kOrders.end()) order = &*chosen;
  }
}

}  // namespace

int top(const std::string& socket, Duration interval, unsigned frames) {
  Look now = look(socket);
  if (frames == 0 && os::Screen::is_available()) {
    try {
      watch(socket, std::move(now), interval);
    } catch (const Error&) {
      if (!os::was_interrupted()) throw;
    }
    return EXIT_SUCCESS;
  }
  for (unsigned frame = 0; frame < std::max(frames, 1U) && !now.status.is_null(); ++frame) {
    std::this_thread::sleep_for(interval);
    const Look before = std::exchange(now, look(socket));
    std::cout << (frame != 0 ? "\n" : "") << join(render(socket, before, now, kOrders[0]).lines, "\n") << '\n'
              << std::flush;
  }
  if (now.status.is_null()) fail(Code::kDaemonUnavailable, "no daemon answers at ", socket);
  return EXIT_SUCCESS;
}

}  // namespace gp::cli
