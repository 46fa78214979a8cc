#include "proto/os/scratch_file.hpp"

#include <array>

#include "proto/os/memory.hpp"
#include "proto/os/system.hpp"
#include "proto/os/windows/api.hpp"

// This header must come after <windows.h>.
#include <winioctl.h>

namespace gp::os {
namespace {

OVERLAPPED position_of(uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return position;
}

}  // namespace

Descriptor create_scratch_file(const std::string& directory) {
  const std::wstring temporary = text_from([](wchar_t* text, DWORD size) { return GetTempPathW(size, text); });
  std::array<uint64_t, 1> number{};
  fill_randomly(number);
  for (const std::wstring& place : {widen(directory), temporary}) {
    if (place.empty()) continue;
    const std::wstring path = place + widen(cat("\\gpupool-", number[0]));
    Descriptor file = own(CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                                      FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, nullptr));
    if (!file) continue;
    DWORD returned = 0;
    DeviceIoControl(handle_of(file), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &returned, nullptr);
    return file;
  }
  fail_with(GetLastError(), "create a temporary file");
}

// The paging file backs all shared memory.
Descriptor create_disk_backed_memory(const std::string& /*directory*/, const char* label, uint64_t bytes) {
  return create_shared_memory(label, bytes);
}

void write_at(const Descriptor& file, uint64_t offset, std::span<const std::byte> bytes) {
  OVERLAPPED position = position_of(offset);
  DWORD done = 0;
  checked(WriteFile(handle_of(file), bytes.data(), static_cast<DWORD>(bytes.size()), &done, &position),
          "write a temporary file");
}

void read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> bytes) {
  OVERLAPPED position = position_of(offset);
  DWORD done = 0;
  checked(ReadFile(handle_of(file), bytes.data(), static_cast<DWORD>(bytes.size()), &done, &position),
          "read a temporary file");
  if (done != bytes.size()) fail(Code::kInternal, "a temporary file has been cut short");
}

uint64_t free_disk_bytes(const Descriptor& file) {
  const std::wstring path =
      text_from([&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(handle_of(file), text, size, 0); });
  ULARGE_INTEGER available{};
  checked(GetDiskFreeSpaceExW(path.substr(0, path.rfind(L'\\') + 1).c_str(), &available, nullptr, nullptr),
          "ask about a disk");
  return available.QuadPart;
}

void discard_at(const Descriptor& file, uint64_t offset, uint64_t bytes) noexcept {
  FILE_ZERO_DATA_INFORMATION range{};
  range.FileOffset.QuadPart = static_cast<LONGLONG>(offset);
  range.BeyondFinalZero.QuadPart = static_cast<LONGLONG>(offset + bytes);
  DWORD returned = 0;
  DeviceIoControl(handle_of(file), FSCTL_SET_ZERO_DATA, &range, sizeof range, nullptr, 0, &returned, nullptr);
}

}  // namespace gp::os
