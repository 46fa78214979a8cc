// The lines that `gpupool doctor` prints.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gp::cli {

// Replaces each path in a message, since a path can name its user. A path may contain spaces, so the rest of its clause
// goes with it. The system's own files under /dev and /usr/lib stay.
std::string without_paths(const std::string& message);

// Prints each finding at once, so that the last line shows where a check has hung.
class Findings {
 public:
  // Findings that are `for_sharing` are printed without paths.
  explicit Findings(bool for_sharing) : for_sharing_(for_sharing) {}

  // Runs one check, and returns whether it passed. If `attempt` throws, that is a failure if the check is `essential`,
  // and otherwise a warning.
  bool check(std::string_view topic, bool essential, const std::function<std::string()>& attempt);
  void note(std::string_view topic, const std::string& fact) const { print("", topic, fact); }

  bool healthy() const { return healthy_; }

 private:
  void print(const char* verdict, std::string_view topic, const std::string& detail) const;

  const bool for_sharing_;
  bool healthy_ = true;
};

}  // namespace gp::cli
