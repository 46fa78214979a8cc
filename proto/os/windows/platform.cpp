#include "proto/os/platform.hpp"

#include "proto/base/text.hpp"
#include "proto/os/library.hpp"
#include "proto/os/windows/api.hpp"

namespace gp::os {

// GetVersionEx would give the version that the program's manifest names.
std::string describe_platform() {
  const Library ntdll("ntdll.dll");
  OSVERSIONINFOW version{};
  version.dwOSVersionInfoSize = sizeof version;
  reinterpret_cast<LONG(WINAPI*)(OSVERSIONINFOW*)>(ntdll.symbol("RtlGetVersion"))(&version);
  return cat("Windows ", version.dwMajorVersion, ".", version.dwMinorVersion, ".", version.dwBuildNumber);
}

}  // namespace gp::os
