#include "proto/os/accounts.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "proto/base/error.hpp"
#include "proto/base/units.hpp"

namespace gp::os {
namespace {

template <class Entry, class Id>
uint64_t find(const char* kind, const std::string& name, int (*look_up)(const char*, Entry*, char*, size_t, Entry**),
              Id Entry::* id) {
  std::vector<char> text(kMiB);  // a group's entry lists all its members
  Entry entry{};
  Entry* found = nullptr;
  if (look_up(name.c_str(), &entry, text.data(), text.size(), &found) == 0 && found != nullptr) return entry.*id;
  if (const auto number = whole_number(name); number && std::in_range<Id>(*number)) return *number;
  fail(Code::kInvalidValue, "there is no ", kind, " '", printable(name), "'");
}

}  // namespace

uint64_t own_user() { return geteuid(); }
uint64_t find_user(const std::string& name) { return find("user", name, getpwnam_r, &passwd::pw_uid); }
uint64_t find_group(const std::string& name) { return find("group", name, getgrnam_r, &group::gr_gid); }

}  // namespace gp::os
