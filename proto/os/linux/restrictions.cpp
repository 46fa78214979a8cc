#include "proto/os/restrictions.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <tuple>

#include "proto/base/text.hpp"
#include "proto/base/units.hpp"
#include "proto/os/linux/files.hpp"

namespace gp::os {
namespace {

constexpr pid_t kInit = 1;
constexpr rlim_t kUsualStackBytes = 8 * kMiB;
constexpr unsigned long kUsualTimerSlackNs = 50'000;

// The resource limits that can harm a daemon, each with the least value that does not.
struct Need {
  int resource;
  const char* name;
  rlim_t enough;
};
constexpr auto kNeeds = std::to_array<Need>({{RLIMIT_CPU, "RLIMIT_CPU", RLIM_INFINITY},
                                             {RLIMIT_FSIZE, "RLIMIT_FSIZE", RLIM_INFINITY},
                                             {RLIMIT_DATA, "RLIMIT_DATA", RLIM_INFINITY},
                                             {RLIMIT_AS, "RLIMIT_AS", RLIM_INFINITY},
                                             {RLIMIT_STACK, "RLIMIT_STACK", kUsualStackBytes},
                                             {RLIMIT_MEMLOCK, "RLIMIT_MEMLOCK", 8 * kMiB},
                                             {RLIMIT_NOFILE, "RLIMIT_NOFILE", 16384},
                                             {RLIMIT_NPROC, "RLIMIT_NPROC", 16384}});

// Reads /proc, because prlimit() answers only about processes of the caller's own user.
std::optional<rlim_t> hard_limit_of_init(int resource) {
  constexpr size_t kHardColumn = 47;
  const std::vector<std::string> rows = split(read_small_file("/proc/1/limits"), '\n');
  const size_t row = resource + 1;
  if (row >= rows.size() || rows[row].size() <= kHardColumn) return std::nullopt;
  const char* text = &rows[row][kHardColumn];
  return std::string_view(text).starts_with("unlimited") ? RLIM_INFINITY : std::strtoull(text, nullptr, 10);
}

int niceness(pid_t process) {
  errno = 0;
  const int value = getpriority(PRIO_PROCESS, process);
  return errno == 0 ? value : 0;
}

int oom_score_adj(pid_t process) {
  const std::string text = read_small_file(cat("/proc/", process == 0 ? "self" : cat(process), "/oom_score_adj"));
  return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

// The unrestricted value of a setting for which higher is worse. That is process 1's value if this process has the same
// one or if it is above 0, and otherwise 0.
int usual(int (*value_of)(pid_t)) {
  const int inits = value_of(kInit);
  return value_of(0) == inits ? inits : std::max(inits, 0);
}

bool runs_only_when_idle(pid_t process) { return (sched_getscheduler(process) & ~SCHED_RESET_ON_FORK) == SCHED_IDLE; }

// A line of /proc/PID/cgroup.
struct Cgroup {
  std::string controllers;  // empty in cgroup v2
  std::string path;
};

std::vector<Cgroup> cgroups_of(const char* process) {
  std::vector<Cgroup> cgroups;
  for (const std::string& line : split(read_small_file(cat("/proc/", process, "/cgroup")), '\n')) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(":/", first);
    if (second != std::string::npos) cgroups.push_back({line.substr(first, second - first), line.substr(second + 1)});
  }
  return cgroups;
}

// Whether the cgroup caps memory, processor time or cores. Each list below has cgroup v2's files, then v1's.
bool has_limit(const Cgroup& cgroup) {
  const std::string directory = cat("/sys/fs/cgroup/", cgroup.controllers, cgroup.path, "/");
  const auto is_finite = [&](const char* file) {
    const int64_t limit = std::strtoll(read_small_file(directory + file).c_str(), nullptr, 10);
    return limit > 0 && limit < INT64_MAX / 2;
  };
  const auto is_narrowed = [&](const char* file) {
    const std::string cores = read_small_file(directory + file);
    return !cores.empty() && cores != read_small_file(cat(directory, "../", file));
  };
  constexpr std::array kCaps{"memory.max", "memory.high", "cpu.max", "memory.limit_in_bytes", "cpu.cfs_quota_us"};
  constexpr std::array kCores{"cpuset.cpus.effective", "cpuset.effective_cpus"};
  return std::ranges::any_of(kCaps, is_finite) || std::ranges::any_of(kCores, is_narrowed);
}

// Adds, for each hierarchy, the innermost cgroup that has a limit and contains this process but not process 1.
void add_cgroups(std::vector<std::string>& found) {
  const std::vector<Cgroup> inits = cgroups_of("1");
  for (Cgroup own : cgroups_of("self")) {
    const auto init = std::ranges::find(inits, own.controllers, &Cgroup::controllers);
    const std::string shared = cat(init != inits.end() ? init->path : "", "/");
    for (; own.path.size() > 1 && !shared.starts_with(own.path + "/"); own.path.resize(own.path.rfind('/'))) {
      if (!has_limit(own)) continue;
      found.push_back(cat("cgroup ", own.controllers, ":", own.path));
      break;
    }
  }
}

void raise_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  const auto need = std::ranges::find(kNeeds, resource, &Need::resource);
  const rlim_t wanted = hard_limit_of_init(resource).value_or(need != kNeeds.end() ? need->enough : 0);
  for (const rlim_t hard : {std::max(wanted, limit.rlim_max), limit.rlim_max}) {
    // The soft limit on the stack is also the size of each thread's stack, so it is not raised further. Core dumps are
    // off, because workers crash as a matter of course.
    const rlim_t soft = resource == RLIMIT_STACK  ? std::min(hard, kUsualStackBytes)
                        : resource == RLIMIT_CORE ? 0
                                                  : hard;
    const rlimit raised{soft, hard};
    if (setrlimit(resource, &raised) == 0) return;
  }
}

}  // namespace

std::string restrictions() {
  std::vector<std::string> found;
  for (const Need& need : kNeeds) {
    rlimit limit{};
    getrlimit(need.resource, &limit);
    if (limit.rlim_max < need.enough && limit.rlim_max < hard_limit_of_init(need.resource).value_or(need.enough)) {
      found.push_back(cat(need.name, " ", limit.rlim_max));
    }
  }
  if (niceness(0) > usual(niceness)) found.push_back(cat("nice ", niceness(0)));
  if (const int adjustment = oom_score_adj(0); adjustment > 0 && adjustment > usual(oom_score_adj)) {
    found.push_back(cat("oom_score_adj ", adjustment));
  }
  if (runs_only_when_idle(0) && !runs_only_when_idle(kInit)) found.emplace_back("SCHED_IDLE");
  add_cgroups(found);
  return join(found);
}

// Errors are ignored. Without privilege the system refuses some of these calls, and restrictions() reports what is
// left.
void shed_restrictions() {
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) raise_limit(resource);

  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_OTHER, &no_priority);
  setpriority(PRIO_PROCESS, 0, usual(niceness));
  constexpr int kIoPriorityOfProcess = 1;  // IOPRIO_WHO_PROCESS
  syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, 0);
  prctl(PR_SET_TIMERSLACK, kUsualTimerSlackNs);

  cpu_set_t every_core;  // the system ignores cores that are missing or forbidden
  std::memset(&every_core, 0xff, sizeof every_core);
  sched_setaffinity(0, sizeof every_core, &every_core);
  syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);

  const std::string adjustment = cat(usual(oom_score_adj));
  const Descriptor file(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  std::ignore = write(file.native(), adjustment.data(), adjustment.size());
  umask(S_IRWXG | S_IRWXO);

  for (const char* name : kTuningVariables) unsetenv(name);
}

}  // namespace gp::os
