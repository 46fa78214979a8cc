#include "daemon/cli/findings.hpp"

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <iostream>

#include "proto/base/error.hpp"

namespace gp::cli {
namespace {

bool starts_with_path(std::string_view text) {
  if (text.starts_with("/dev/") || text.starts_with("/usr/lib/")) return false;
  const bool has_drive = text.size() > 2 && text[1] == ':' && (text[2] == '\\' || text[2] == '/');
  return has_drive || text.starts_with('/') || text.starts_with(R"(\\)");
}

}  // namespace

std::string without_paths(const std::string& message) {
  std::string kept;
  for (size_t at = 0; at < message.size();) {
    const bool starts_word = at == 0 || std::isalnum(static_cast<unsigned char>(message[at - 1])) == 0;
    if (starts_word && starts_with_path(std::string_view(message).substr(at))) {
      kept += "PATH";
      at = std::min(message.find("; ", at), message.find(": ", at));
    } else {
      kept += message[at++];
    }
  }
  return kept;
}

bool Findings::check(std::string_view topic, bool essential, const std::function<std::string()>& attempt) {
  try {
    print("ok", topic, attempt());
    return true;
  } catch (...) {
    print(essential ? "FAILED" : "warning", topic, current_error().what());
    healthy_ = healthy_ && !essential;
    return false;
  }
}

void Findings::print(const char* verdict, std::string_view topic, const std::string& detail) const {
  std::cout << std::left << std::setw(9) << verdict << std::setw(12) << topic << ' '
            << printable(for_sharing_ ? without_paths(detail) : detail) << '\n'
            << std::flush;
}

}  // namespace gp::cli
