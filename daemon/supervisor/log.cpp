#include "daemon/supervisor/log.hpp"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "proto/base/units.hpp"

namespace gp::log {

void open(const std::string& path) {
  spdlog::set_default_logger(path.empty() ? spdlog::stderr_logger_mt("gpupoold")
                                          : spdlog::rotating_logger_mt("gpupoold", path, 4 * kMiB, 1));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e gpupoold[%P] %l: %v");
  spdlog::flush_on(spdlog::level::info);
}

void write(bool warning, const std::string& message) {
  const std::string line = printable(message);
  spdlog::default_logger_raw()->log(warning ? spdlog::level::warn : spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace gp::log
