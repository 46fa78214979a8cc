#include "proto/os/library.hpp"

#include <array>
#include <filesystem>
#include <mutex>

#include "proto/os/system.hpp"
#include "proto/os/windows/api.hpp"

namespace gp::os {
namespace {

// The loader takes only files. The file is deleted when the returned descriptor is closed, unless the process is killed
// while the library is loaded.
Descriptor write_temporary(const std::wstring& path, std::string_view bytes) {
  constexpr const char* kDoing = "write a kernel to the temporary directory";
  Descriptor file =
      own(CreateFileW(path.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW, FILE_ATTRIBUTE_TEMPORARY, nullptr));
  DWORD written = 0;
  const bool whole =
      file && WriteFile(handle_of(file), bytes.data(), static_cast<DWORD>(bytes.size()), &written, nullptr) != FALSE;
  const DWORD error = GetLastError();
  if (!file) fail_with(error, kDoing);
  file.close();  // a file cannot be loaded while it is open for writing
  file = own(CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                         FILE_FLAG_DELETE_ON_CLOSE, nullptr));
  if (!whole || !file) fail_with(whole ? GetLastError() : error, kDoing);
  return file;
}

// Removes the kernel files that killed processes have left. The system refuses to delete a loaded file, and a recent
// one is kept because it may be about to be loaded.
void remove_leftovers(const std::filesystem::path& directory) {
  const auto written_by = std::filesystem::file_time_type::clock::now() - 60s;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
    if (entry.path().filename().native().starts_with(L"gpupool-kernel-") &&
        entry.last_write_time(ignored) < written_by) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

}  // namespace

std::string library_search(const std::vector<std::string>& directories) {
  // The directories go first, since PATH is seldom chosen with these libraries in mind, and may name an older toolkit.
  return cat("PATH=", join(directories, ";"), directories.empty() ? "" : ";", environment("PATH"));
}

Library::Library(const char* name) { open(name); }

Library::Library(Image image) {
  std::array<uint64_t, 1> random{};
  fill_randomly(random);
  const std::wstring directory = text_from([](wchar_t* into, DWORD size) { return GetTempPathW(size, into); });
  static std::once_flag swept;
  std::call_once(swept, remove_leftovers, directory);
  const std::string path = cat(narrow(directory), "gpupool-kernel-", random[0], ".dll");
  file_ = write_temporary(widen(path), image.bytes);
  open(path.c_str());
}

Library::~Library() { FreeLibrary(static_cast<HMODULE>(handle_)); }

void Library::open(const char* name) {
  // A library that is named by its path may need others that lie beside it, where the loader does not look by default.
  std::filesystem::path path = widen(name);
  handle_ =
      LoadLibraryExW(path.make_preferred().c_str(), nullptr, path.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
  if (handle_ != nullptr) return;
  const DWORD error = GetLastError();
  fail(Code::kUnsupported, name, ": ", describe_error(error));
}

void* Library::symbol(const char* name) const {
  const FARPROC address = GetProcAddress(static_cast<HMODULE>(handle_), name);
  if (address == nullptr) fail(Code::kUnsupported, "the library has no symbol ", name);
  return reinterpret_cast<void*>(address);
}

}  // namespace gp::os
